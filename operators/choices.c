// Stores the autotuner's choices.
//
// A choice is a file of three lines in the cache's folder: the format and its version, the device
// and problem, and a variant's name. One that cannot be understood is ignored.
#include "operators/choices.h"

#include "cache/folder.h"
#include "runtime/driver.h"
#include "runtime/error.h"
#include "runtime/file.h"

#include <dirent.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define FORMAT_LINE "cute-mlir tuning 1"
#define SUFFIX ".cute-tuning"

typedef struct TuningRecord {
  Arena arena;
  CuteCatalogue *catalogue;
  const Request *request;
  const char *choice; // to be kept
  bool is_written;
  bool uses_index;
  char *found;
  uint64_t name;
  const char *head; // the file's first two lines
} TuningRecord;

// ---- In files

static const char *device_text(Arena *arena, int number) {
  const Gpu *gpu = number < 0 ? NULL : cute_gpu_find(number);
  char name[128] = "";
  if (!gpu || !CUTE_DRIVER(cuDeviceGetName, name, sizeof name - 1, gpu->handle))
    return "simulator";
  return cute_arena_format(arena, "%s with %d SMs", name, gpu->sm_count);
}

static bool describe(TuningRecord *r, int age) {
  const Question *q = &r->request->question;
  const char *problem = q->family->describe(&r->arena, r->request, age);
  if (!problem)
    return false;
  r->head = cute_arena_format(&r->arena, FORMAT_LINE "\n%s, %s, %s\n",
                              device_text(&r->arena, (int)q->gpu), q->target->name, problem);
  r->name = cute_operators_hash(r->head, strlen(r->head));
  return true;
}

static const char *path_in(TuningRecord *r, const char *folder) {
  return cute_arena_format(&r->arena, "%s/%016" PRIx64 SUFFIX, folder, r->name);
}

static bool read_file(TuningRecord *r) {
  const char *folder = cute_cache_folder_open(&r->arena, NULL);
  Bytes contents = {0};
  if (!folder || !cute_file_read(path_in(r, folder), &contents))
    return false;
  const char *text = contents.data;
  size_t length = strlen(r->head);
  if (strncmp(text, r->head, length) == 0)
    r->found = strndup(text + length, strcspn(text + length, "\n"));
  free((void *)contents.data);
  return r->found;
}

static int compare_names(const void *a, const void *b) {
  uint64_t left = *(const uint64_t *)a, right = *(const uint64_t *)b;
  return (left > right) - (left < right);
}

static bool may_exist(const TuningRecord *r) {
  if (!r->uses_index)
    return true;
  const ChoiceIndex *index = &r->catalogue->stored;
  pthread_mutex_lock(&r->catalogue->lock);
  bool is_listed =
      index->count && bsearch(&r->name, index->names, index->count, sizeof r->name, compare_names);
  pthread_mutex_unlock(&r->catalogue->lock);
  return is_listed;
}

static bool read_record(void *data) {
  TuningRecord *r = data;
  for (int age = 0; describe(r, age); age++)
    if (may_exist(r) && read_file(r))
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
  describe(r, 0);
  const char *text = cute_arena_format(&r->arena, "%s%s\n", r->head, r->choice);
  r->is_written = cute_file_write(path_in(r, folder), (Bytes){text, strlen(text)}, OWNER_ONLY);
  return r->is_written;
}

// ---- In the catalogue, under its lock

static void list_files(ChoiceIndex *index, const char *folder) {
  DIR *files = opendir(folder);
  size_t room = 0;
  index->count = 0;
  for (const struct dirent *file; files && (file = readdir(files));) {
    char *end = NULL;
    uint64_t name = strtoull(file->d_name, &end, 16);
    if (strcmp(end, SUFFIX) != 0)
      continue;
    if (index->count == room) {
      room = 2 * room + 16;
      uint64_t *names = reallocarray(index->names, room, sizeof name);
      if (!names)
        break;
      index->names = names;
    }
    index->names[index->count++] = name;
  }
  if (files)
    closedir(files);
  if (index->count)
    qsort(index->names, index->count, sizeof *index->names, compare_names);
}

static bool update_index(void *data) {
  TuningRecord *r = data;
  ChoiceIndex *index = &r->catalogue->stored;
  const char *folder = cute_cache_folder_open(&r->arena, NULL);
  struct stat status = {0};
  if (!folder || stat(folder, &status) != 0)
    index->count = 0;
  else if (memcmp(&status.st_mtim, &index->changed, sizeof index->changed) != 0)
    list_files(index, folder);
  index->changed = status.st_mtim;
  return true;
}

// Whether there are any files of choices.
static bool refresh_index(TuningRecord *r, uint64_t generation) {
  ChoiceIndex *index = &r->catalogue->stored;
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
  if (index->generation != generation)
    index->changed = (struct timespec){0};
  if (index->generation != generation || index->checked != now.tv_sec)
    cute_guard(&r->arena, update_index, r);
  index->generation = generation;
  index->checked = now.tv_sec;
  return index->count;
}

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

// A `generation` of 0 asks the disk itself.
static char *find_choice(CuteCatalogue *catalogue, const Request *request, uint64_t generation) {
  TuningRecord record = {.catalogue = catalogue, .request = request, .uses_index = generation};
  pthread_mutex_lock(&catalogue->lock);
  const KeptChoice *kept = *find_link(catalogue, &request->question);
  bool may_have_file = !generation || refresh_index(&record, generation);
  pthread_mutex_unlock(&catalogue->lock);
  if (kept)
    record.found = cute_duplicate(kept->variant);
  else if (may_have_file)
    cute_guard(&record.arena, read_record, &record);
  cute_arena_release(&record.arena);
  return record.found;
}

char *cute_choice_find(CuteCatalogue *catalogue, const Request *request) {
  return find_choice(catalogue, request, 0);
}

char *cute_choice_find_quickly(CuteCatalogue *catalogue, const Request *request,
                               uint64_t generation) {
  return find_choice(catalogue, request, generation);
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
