// Stores the autotuner's choices.
//
// A choice is a file of three lines in the cache's folder: the format and its version, the device
// and problem, and a variant's name. One that cannot be understood is ignored.
#include "operators/choices.h"

#include "cache/folder.h"
#include "runtime/driver.h"
#include "runtime/error.h"
#include "runtime/file.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define FORMAT_LINE "cute-mlir tuning 1"

typedef struct TuningRecord {
  Arena arena;
  CuteCatalogue *catalogue;
  const Request *request;
  const char *choice; // to be kept
  bool is_written;
  char *found;
  const char *path, *head; // the file, and its first two lines
} TuningRecord;

// ---- In files

static const char *device_text(Arena *arena, int number) {
  const Gpu *gpu = number < 0 ? NULL : cute_gpu_find(number);
  char name[128] = "";
  if (!gpu || !CUTE_DRIVER(cuDeviceGetName, name, sizeof name - 1, gpu->handle))
    return "simulator";
  return cute_arena_format(arena, "%s with %d SMs", name, gpu->sm_count);
}

static bool locate(TuningRecord *r, const char *folder, int age) {
  const Question *q = &r->request->question;
  const char *problem = q->family->describe(&r->arena, r->request, age);
  if (!problem)
    return false;
  r->head = cute_arena_format(&r->arena, FORMAT_LINE "\n%s, %s, %s\n",
                              device_text(&r->arena, (int)q->gpu), q->target->name, problem);
  r->path = cute_arena_format(&r->arena, "%s/%016" PRIx64 ".cute-tuning", folder,
                              cute_operators_hash(r->head, strlen(r->head)));
  return true;
}

static bool read_file(TuningRecord *r) {
  Bytes contents = {0};
  if (!cute_file_read(r->path, &contents))
    return false;
  const char *text = contents.data;
  size_t length = strlen(r->head);
  if (strncmp(text, r->head, length) == 0)
    r->found = strndup(text + length, strcspn(text + length, "\n"));
  free((void *)contents.data);
  return r->found;
}

static bool read_record(void *data) {
  TuningRecord *r = data;
  const char *folder = cute_cache_folder_open(&r->arena, NULL);
  for (int age = 0; folder && locate(r, folder, age); age++)
    if (read_file(r))
      return true;
  return false;
}

static bool write_record(void *data) {
  enum { OWNER_ONLY = 0600 };
  TuningRecord *r = data;
  bool caches = r->catalogue->settings.flags[CUTE_FLAG_CACHE];
  const char *folder = caches ? cute_cache_folder_open(&r->arena, NULL) : NULL;
  if (!folder)
    return true;
  locate(r, folder, 0);
  const char *text = cute_arena_format(&r->arena, "%s%s\n", r->head, r->choice);
  r->is_written = cute_file_write(r->path, (Bytes){text, strlen(text)}, OWNER_ONLY);
  return r->is_written;
}

// ---- In the catalogue, under its lock

typedef struct KeptChoice {
  Question question;
  const char *variant;
  struct KeptChoice *next;
} KeptChoice;

// The link that points to the question's choice, or else the NULL at the end of the list.
static KeptChoice **find_link(CuteCatalogue *catalogue, const Question *question) {
  KeptChoice **link = &catalogue->choices;
  while (*link && memcmp(&(*link)->question, question, sizeof *question) != 0)
    link = &(*link)->next;
  return link;
}

// An older choice goes in any case, since it would hide the file.
static bool replace_kept(void *data) {
  const TuningRecord *r = data;
  KeptChoice **link = find_link(r->catalogue, &r->request->question),
             *rest = *link ? (*link)->next : NULL;
  if (!r->is_written) {
    Arena *arena = &r->catalogue->arena;
    KeptChoice *kept = CUTE_NEW(arena, KeptChoice, 1);
    *kept = (KeptChoice){r->request->question, cute_arena_format(arena, "%s", r->choice), rest};
    rest = kept;
  }
  *link = rest;
  return true;
}

// ---- Either

char *cute_choice_find(CuteCatalogue *catalogue, const Request *request) {
  pthread_mutex_lock(&catalogue->lock);
  const KeptChoice *kept = *find_link(catalogue, &request->question);
  pthread_mutex_unlock(&catalogue->lock);
  if (kept)
    return cute_duplicate(kept->variant);
  TuningRecord record = {.request = request};
  cute_guard(&record.arena, read_record, &record);
  cute_arena_release(&record.arena);
  return record.found;
}

bool cute_choice_keep(CuteCatalogue *catalogue, const Request *request, const char *variant) {
  TuningRecord record = {.catalogue = catalogue, .request = request, .choice = variant};
  bool ok = cute_guard(&record.arena, write_record, &record);
  cute_arena_release(&record.arena);
  pthread_mutex_lock(&catalogue->lock);
  ok = ok && cute_guard(&catalogue->arena, replace_kept, &record);
  pthread_mutex_unlock(&catalogue->lock);
  cute_catalogues_forget();
  return ok;
}
