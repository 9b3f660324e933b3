// A trial's outcome is stored as a choice of the autotuner is, for a problem of its own.
#include "operators/trials.h"

#include "cache/folder.h"
#include "operators/choices.h"
#include "runtime/error.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

// Another release has other kernels.
static const char *describe(Arena *arena, const Request *request, int age) {
  (void)request;
  return age ? NULL : cute_arena_format(arena, "trial of release %s", cute_version());
}

// It is for the GPU's own target, whatever a GEMM is compiled for.
static bool start_request(Request *request, int device) {
  static const OperatorFamily trial = {.noun = "trial", .describe = describe};
  const char *target = cute_device_target(device);
  return target && cute_request_start(request, &trial, (DLDevice){kDLCUDA, device}, target);
}

static bool has_folder(void *arena) {
  return cute_cache_folder_open(arena, NULL) ||
         CUTE_REFUSE("the trial's outcome cannot be stored, since there is no disk cache");
}

static bool can_store(const CuteCatalogue *catalogue) {
  Arena arena = {0};
  bool ok = !catalogue->settings.flags[CUTE_FLAG_CACHE] || cute_guard(&arena, has_folder, &arena);
  cute_arena_release(&arena);
  return ok;
}

CuteStatus cute_catalogue_record_trial(CuteCatalogue *catalogue, int device, bool passed) {
  Request request;
  return cute_status(
      cute_operators_require(catalogue, "catalogue") &&
      (device >= 0 || CUTE_REFUSE("a trial is on a GPU, not on device %d", device)) &&
      start_request(&request, device) && can_store(catalogue) &&
      cute_choice_keep(catalogue, &request, passed ? "passed" : "failed"));
}

bool cute_trial_is_due(CuteCatalogue *catalogue, const Request *request) {
  static atomic_flag has_warned = ATOMIC_FLAG_INIT;
  const Question *q = &request->question;
  if (q->gpu < 0 || q->family != &cute_gemm_family || !cute_target_has_tcgen05(q->target))
    return false;
  Request own;
  // The trial of a GPU without tcgen05 runs other kernels.
  if (!start_request(&own, (int)q->gpu) || !cute_target_has_tcgen05(own.question.target))
    return true;
  char *outcome = cute_choice_find(catalogue, &own);
  bool is_due = !outcome || strcmp(outcome, "passed") != 0;
  free(outcome);
  const Settings *settings = &catalogue->settings;
  if (is_due && settings->handler && !atomic_flag_test_and_set(&has_warned))
    settings->handler(settings->data, false,
                      "warning: the sm100 operators, which use tcgen05, have not passed a trial on "
                      "this model of GPU, so they come last. Run the command cute-trial, which "
                      "tries them and lets them come first");
  return is_due;
}
