// The autotuner, and the store of its choices.
//
// A choice is a file of three lines in the cache's folder: the format and its version, the device
// and problem, and a variant's name. One that cannot be understood is ignored.
#include "operators/catalogue.h"

#include "capi/cache_folder.h"
#include "capi/file.h"
#include "operators/targets.h"
#include "runtime/driver.h"
#include "runtime/error.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define FORMAT_LINE "cute-mlir tuning 1"

typedef struct Record {
  Arena arena;
  const Question *question;
  const char *choice; // to be written
  char *found;
  const char *path, *head; // the file, and its first two lines
} Record;

static const char *device_text(Arena *arena, int number) {
  const Gpu *gpu = number < 0 ? NULL : cute_gpu_find(number);
  char name[128] = "";
  if (!gpu || !CUTE_DRIVER(cuDeviceGetName, name, sizeof name - 1, gpu->handle))
    return "simulator";
  return cute_arena_format(arena, "%s with %d SMs", name, gpu->sm_count);
}

// False where there is no cache.
static bool locate(Record *r) {
  const Question *q = r->question;
  const char *folder = cute_cache_folder_open(&r->arena, NULL);
  if (!folder)
    return false;
  const char *text = cute_arena_format(
      &r->arena, "%s, %s, %" PRId64 "x%" PRId64 "x%" PRId64 "x%" PRId64 " in %s%s%s",
      device_text(&r->arena, q->gpu), q->target->name, q->m, q->n, q->k, q->batch,
      cute_dtype_name(q->accumulator), q->fast_accumulation ? " fast" : "",
      q->is_fused ? " fused" : "");
  for (Role role = A; role < ROLES; role++) {
    Form form = q->forms[role];
    if (form.dtype.bits)
      text = cute_arena_format(&r->arena, "%s, %s %s %d%d%d%d", text, cute_role_names[role],
                               cute_dtype_name(form.dtype), form.major, form.aligned,
                               form.broadcast[0], form.broadcast[1]);
  }
  r->head = cute_arena_format(&r->arena, FORMAT_LINE "\n%s\n", text);
  r->path = cute_arena_format(&r->arena, "%s/%016" PRIx64 ".cute-tuning", folder,
                              cute_operators_hash(r->head, strlen(r->head)));
  return true;
}

static bool read_record(void *data) {
  Record *r = data;
  Bytes contents = {0};
  if (!locate(r) || !cute_file_read(r->path, &contents))
    return true;
  const char *text = contents.data;
  size_t length = strlen(r->head);
  if (strncmp(text, r->head, length) == 0)
    r->found = strndup(text + length, strcspn(text + length, "\n"));
  free((void *)contents.data);
  return true;
}

static bool write_record(void *data) {
  enum { OWNER_ONLY = 0600 };
  Record *r = data;
  if (!locate(r))
    return true;
  const char *text = cute_arena_format(&r->arena, "%s%s\n", r->head, r->choice);
  return cute_file_write(r->path, (Bytes){text, strlen(text)}, OWNER_ONLY);
}

char *cute_tuning_read(const Question *question) {
  Record record = {.question = question};
  cute_guard(&record.arena, read_record, &record);
  cute_arena_release(&record.arena);
  return record.found;
}

static bool store_choice(const Problem *problem, const CuteOperator *op) {
  Question question = cute_question_make(problem, op->target);
  Record record = {.question = &question, .choice = op->entry->variant.name};
  bool ok = cute_guard(&record.arena, write_record, &record);
  cute_arena_release(&record.arena);
  return ok;
}

// ---- Measuring

typedef struct Trial {
  CuteOperator *op;
  CuteGemm gemm;
  void *workspace;
  size_t workspace_size;
} Trial;

static CuteStatus run_trial(void *data, void *stream) {
  Trial *t = data;
  return cute_operator_run(t->op, &t->gemm, t->workspace, t->workspace_size, stream);
}

// The first run, which compiles, is not timed.
static bool measure(Trial *t, DLDevice device, double *seconds) {
  if (cute_operator_workspace_size(t->op, &t->gemm, &t->workspace_size) != CUTE_OK)
    return false;
  t->workspace = cute_device_allocate(device, t->workspace_size);
  bool ok = t->workspace && run_trial(t, NULL) == CUTE_OK &&
            cute_device_synchronize(device, NULL) == CUTE_OK &&
            cute_device_time(device, run_trial, t, seconds) == CUTE_OK;
  cute_device_free(device, t->workspace);
  return ok;
}

static CuteOperator *find_fastest(Trial *trial, DLDevice device, CuteOperator *const *operators,
                                  int count, CuteTuningHandler *handler, void *data) {
  CuteOperator *best = NULL;
  double least = INFINITY, seconds = 0;
  for (int i = 0; i < count; i++) {
    trial->op = operators[i];
    if (!measure(trial, device, &seconds))
      return NULL;
    if (handler && !handler(data, i + 1, count, trial->op, seconds)) {
      cute_error_set(CUTE_ERROR_RUN, "tuning was stopped after %d of %d operators", i + 1, count);
      return NULL;
    }
    if (seconds < least) {
      least = seconds;
      best = trial->op;
    }
  }
  return best;
}

// Inputs may still be on their way on any stream.
static bool wait_for_device(DLDevice device) {
  Visit visit;
  if (!cute_device_enter(device, &visit))
    return false;
  bool ok = !cute_device_is_gpu(device) ||
            cute_driver_check(cute_driver.cuCtxSynchronize(), "cuCtxSynchronize");
  cute_gpu_leave(&visit);
  return ok;
}

CuteOperator *cute_catalogue_tune(CuteCatalogue *catalogue, const CuteGemm *gemm,
                                  CuteOperator *const *operators, int count,
                                  CuteTuningHandler *handler, void *data) {
  enum { SLACK = 256 };
  Problem problem;
  if (!cute_problem_read(&problem, gemm) || !wait_for_device(problem.device) ||
      !(count > 0 || CUTE_REFUSE("there is no operator to tune")))
    return NULL;
  // The trials write to a twin of d, with the same strides and alignment.
  int64_t begin, end;
  cute_matrix_span(&problem.operands[D], &begin, &end);
  DLTensor twin = *gemm->d;
  twin.data = cute_device_allocate(problem.device, (size_t)(end - begin) + SLACK);
  twin.byte_offset =
      ((uintptr_t)problem.operands[D].data + (uint64_t)begin) % SLACK - (uint64_t)begin;
  Trial trial = {.gemm = *gemm};
  trial.gemm.d = &twin;
  CuteOperator *best =
      twin.data ? find_fastest(&trial, problem.device, operators, count, handler, data) : NULL;
  cute_device_free(problem.device, twin.data);
  if (!best || !store_choice(&problem, best))
    return NULL;
  cute_catalogue_forget(catalogue);
  return best;
}
