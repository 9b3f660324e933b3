// Repeats a simulated call under other schedules, or with other unwritten memory, and compares the
// results.
#include "runtime/schedules.h"

#include "runtime/error.h"
#include "runtime/number.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

// The elements of a tensor that the entry may write, in row-major order.
typedef struct SavedTensor {
  const Memory *memory;
  Element element;
  int64_t count;
  char *input, *result;
} SavedTensor;

typedef struct Repetition {
  Callable *callable;
  const Packing *packing;
  int count;
  SavedTensor *tensors;
  UnwrittenTrial *trial;
} Repetition;

static int64_t offset_of(const Memory *memory, int64_t index) {
  int64_t offset = 0;
  for (int mode = memory->rank - 1; mode >= 0; index /= memory->extents[mode--])
    offset += index % memory->extents[mode] * memory->strides[mode];
  return offset;
}

static uint64_t present_bits(const SavedTensor *tensor, int64_t index) {
  return cute_bits_load(tensor->element, tensor->memory->address, offset_of(tensor->memory, index));
}

static void save(const SavedTensor *tensor, char *to) {
  for (int64_t i = 0; i < tensor->count; i++)
    cute_bits_store(tensor->element, to, i, present_bits(tensor, i));
}

static void restore(const SavedTensor *tensor, const char *from) {
  for (int64_t i = 0; i < tensor->count; i++)
    cute_bits_store(tensor->element, (char *)tensor->memory->address, offset_of(tensor->memory, i),
                    cute_bits_load(tensor->element, from, i));
}

static bool save_input(SavedTensor *tensor, const Memory *memory) {
  if (memory->rank < 0)
    return CUTE_REFUSE(
        "schedules start from the same inputs, but '%s' is a pointer that is written "
        "and has no extents; pass a tensor",
        memory->pattern->name);
  *tensor = (SavedTensor){.memory = memory, .count = 1};
  for (int mode = 0; mode < memory->rank; mode++)
    tensor->count *= memory->extents[mode];
  size_t size = ((size_t)memory->pattern->dtype.bits + 7) / 8;
  tensor->input = cute_allocate((size_t)tensor->count + 1, size);
  tensor->result = cute_allocate((size_t)tensor->count + 1, size);
  if (!tensor->input || !tensor->result ||
      !cute_dtype_element(memory->pattern->dtype, &tensor->element))
    return false;
  save(tensor, tensor->input);
  return true;
}

static bool report_difference(const SavedTensor *tensor, int64_t index, int64_t differences) {
  const Memory *memory = tensor->memory;
  char coordinates[256] = "";
  int64_t inner = tensor->count;
  for (int mode = 0, used = 0; mode < memory->rank && used < (int)sizeof coordinates; mode++) {
    inner /= memory->extents[mode];
    used += snprintf(coordinates + used, sizeof coordinates - (size_t)used, "%s%" PRId64,
                     mode ? "," : "", index / inner % memory->extents[mode]);
  }
  int digits = memory->pattern->dtype.bits == 64 ? 17 : 10;
  return CUTE_FAIL(
      CUTE_ERROR_RUN,
      "the result depends on the schedule: %" PRId64 " of %" PRId64 " elements of '%s' differ; "
      "the first, at (%s), is %.*g, and was %.*g in the first run",
      differences, tensor->count, memory->pattern->name, coordinates, digits,
      cute_bits_number(tensor->element, present_bits(tensor, index)), digits,
      cute_bits_number(tensor->element, cute_bits_load(tensor->element, tensor->result, index)));
}

static bool compare(const SavedTensor *tensor) {
  int64_t first = 0, differences = 0;
  for (int64_t i = 0; i < tensor->count; i++)
    if (present_bits(tensor, i) != cute_bits_load(tensor->element, tensor->result, i) &&
        !differences++)
      first = i;
  return !differences || report_difference(tensor, first, differences);
}

static bool run_named(const Repetition *r, Schedule schedule, bool compares) {
  bool ok = cute_callable_run(r->callable, r->packing, NULL, schedule);
  for (int i = 0; ok && compares && i < r->count; i++)
    ok = compare(&r->tensors[i]);
  const Module *module = r->callable->modules[0];
  if (ok || !schedule.seed || !module || cute_error_status() != CUTE_ERROR_RUN)
    return ok;
  // The end of a message that is too long gives way to the seed.
  enum { NOTE_SIZE = 128 };
  int sm_count = cute_schedule_sm_count(module, schedule);
  return CUTE_FAIL(CUTE_ERROR_RUN,
                   "%.*s\nnote: that was with seed %" PRIu64 ", on %d SM%s; --seed %" PRIu64
                   " repeats it",
                   ERROR_MESSAGE_SIZE - NOTE_SIZE, cute_error_message(), schedule.seed, sm_count,
                   sm_count == 1 ? "" : "s", schedule.seed);
}

static bool repeat(const Repetition *r, uint64_t seed, UnwrittenTrial *trial) {
  for (int i = 0; i < r->count; i++)
    restore(&r->tensors[i], r->tensors[i].input);
  return run_named(r, (Schedule){seed, .quiet = true, trial}, true);
}

// Such memory holds NaNs, and in these runs zeros and then large numbers.
static bool ignores_unwritten(const Repetition *r) {
  return !r->trial->has_printed &&
         repeat(r, r->callable->seed, &(UnwrittenTrial){.flipped = 0xff}) &&
         repeat(r, r->callable->seed, &(UnwrittenTrial){.flipped = 0x84});
}

// `ok` tells how the first run went.
static bool run_again(const Repetition *r, bool ok) {
  bool is_suspect = r->trial && r->trial->was_read && (ok || cute_error_status() == CUTE_ERROR_RUN);
  if (!is_suspect && (!ok || !r->callable->more_schedules))
    return ok;
  for (int i = 0; i < r->count; i++)
    save(&r->tensors[i], r->tensors[i].result);
  if (is_suspect && !(ok && ignores_unwritten(r)))
    ok = repeat(r, r->callable->seed, NULL); // which reports the read
  for (int run = 0; ok && run < r->callable->more_schedules; run++)
    ok = repeat(r, r->callable->seed + 1 + (uint64_t)run, r->trial);
  for (int i = 0; i < r->count; i++)
    restore(&r->tensors[i], r->tensors[i].result);
  return ok;
}

bool cute_schedules_run(Callable *callable, const Packing *packing) {
  bool excuses = callable->excuses_unwritten;
  for (int i = 0; i < callable->signature.memory_count; i++)
    excuses &= packing->memories[i].rank >= 0 || !packing->memories[i].pattern->written;
  int count = callable->more_schedules || excuses ? callable->signature.memory_count : 0;
  UnwrittenTrial trial = {0};
  Repetition r = {callable, packing, 0, cute_allocate((size_t)count + 1, sizeof(SavedTensor)),
                  excuses ? &trial : NULL};
  bool ok = r.tensors;
  for (int i = 0; ok && i < count; i++)
    if (packing->memories[i].pattern->written)
      ok = save_input(&r.tensors[r.count++], &packing->memories[i]);
  ok = ok && run_again(&r, run_named(&r, (Schedule){callable->seed, .trial = r.trial}, false));
  for (int i = 0; i < r.count; i++) {
    free(r.tensors[i].input);
    free(r.tensors[i].result);
  }
  free(r.tensors);
  return ok;
}
