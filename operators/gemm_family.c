// GEMM as a family of the catalogue.
#include "operators/catalogue.h"
#include "operators/cost.h"
#include "operators/gemm.h"
#include "operators/row_ranges.h"
#include "operators/tuning.h"

#include <assert.h>
#include <inttypes.h>
#include <string.h>

// It has no padding.
typedef struct GemmFacts {
  int64_t batch, m, n, k;
  uint64_t activation; // a hash of its name and source
  Form forms[ROLES];
  int16_t off_line[B + 1];
  int16_t int4_group, scales_blocks;
  DLDataType accumulator;
  uint8_t grouping, fast_accumulation, tf32, is_fused;
} GemmFacts;

typedef struct GemmRequest {
  Request request;
  Problem problem;
  GemmFacts facts;
} GemmRequest;

static const GemmRequest *gemm_of(const Request *request) { return (const GemmRequest *)request; }

static uint64_t hash_text(const char *text) {
  return text ? cute_operators_hash(text, strlen(text)) : 0;
}

static Request *make_request(GemmRequest *r, const CuteCatalogue *catalogue, const CuteGemm *gemm,
                             const char *target) {
  const Problem *p = &r->problem;
  if (!catalogue || !cute_problem_read(&r->problem, gemm) ||
      !cute_request_start(&r->request, &cute_gemm_family, p->device, target))
    return NULL;
  r->facts =
      (GemmFacts){p->batch,
                  p->m,
                  p->n,
                  p->k,
                  .activation = hash_text(p->activation) ^ hash_text(p->source),
                  .accumulator = p->accumulator,
                  .fast_accumulation = p->fast_accumulation,
                  .tf32 = p->tf32,
                  .int4_group = (int16_t)p->int4_group,
                  .scales_blocks = (int16_t)(p->micro_block ? p->micro_block : p->scales_blocks),
                  .grouping = (uint8_t)p->grouping,
                  .is_fused = cute_problem_is_fused(p)};
  for (Role role = A; role < ROLES; role++)
    r->facts.forms[role] = cute_problem_form(p, role);
  for (Role role = A; role <= B; role++)
    r->facts.off_line[role] = (int16_t)cute_cost_off_line(p, role, r->facts.forms[role]);
  static_assert(sizeof r->facts <= sizeof r->request.question.facts, "a question holds the facts");
  memcpy(r->request.question.facts, &r->facts, sizeof r->facts);
  return &r->request;
}

static bool serves(const VariantEntry *entry, const Request *request) {
  return cute_entry_serves_types(entry, &gemm_of(request)->problem);
}

static bool fits(const VariantEntry *entry, const Request *request) {
  return cute_entry_serves_run(entry, &gemm_of(request)->problem);
}

static bool doubts(const VariantEntry *entry, const Request *request) {
  return cute_entry_is_doubtful(entry, &gemm_of(request)->problem);
}

static double seconds(const VariantEntry *entry, const Request *request, double limit) {
  const GemmRequest *r = gemm_of(request);
  return cute_cost_seconds(entry, &r->problem, r->facts.forms, limit);
}

static void least_seconds(const VariantEntry *const *entries, int count, const Request *request,
                          double *times) {
  const GemmRequest *r = gemm_of(request);
  cute_cost_least_seconds(entries, count, &r->problem, r->facts.forms, times);
}

static bool set_up(CuteOperator *op, const Request *request) {
  return cute_gemm_set_up(op, &gemm_of(request)->problem);
}

static bool repeats(const CuteOperator *op, const Request *request) {
  const GemmRequest *r = gemm_of(request);
  return op->grouping == r->problem.grouping &&
         cute_dtype_equal(op->metadata.accumulator,
                          cute_entry_accumulator(op->entry, &r->problem)) &&
         memcmp(op->forms, r->facts.forms, sizeof op->forms) == 0;
}

// It ends with how far the lines of `a` and `b` are off the cache's, and for an epilogue with its
// activation. An older one lacks the last or both of these, and holds for any.
static const char *describe(Arena *arena, const Request *request, int age) {
  const GemmFacts *f = &gemm_of(request)->facts;
  age += !f->is_fused;
  if (age > 2)
    return NULL;
  const char *text = cute_arena_format(
      arena, "%" PRId64 "x%" PRId64 "x%" PRId64 "x%" PRId64 " in %s%s%s%s", f->m, f->n, f->k,
      f->batch, cute_dtype_name(f->accumulator), f->fast_accumulation ? " fast" : "",
      f->tf32 ? " tf32" : "", f->is_fused ? " fused" : "");
  if (f->int4_group)
    text = cute_arena_format(arena, "%s, 4 bits by %d", text, f->int4_group);
  if (f->scales_blocks)
    text = cute_arena_format(arena, "%s, scaled blocks", text);
  if (f->grouping)
    text = cute_arena_format(arena, "%s, groups of %s", text,
                             f->grouping == GROUPS_OF_K ? "K" : "rows");
  for (Role role = A; role < ROLES; role++) {
    Form form = f->forms[role];
    if (form.dtype.bits)
      text = cute_arena_format(arena, "%s, %s %s %d%d%d%d", text, cute_role_names[role],
                               cute_dtype_name(form.dtype), form.major, form.aligned,
                               form.broadcast[0], form.broadcast[1]);
  }
  if (age < 2)
    text = cute_arena_format(arena, "%s, lines %d%d", text, f->off_line[A], f->off_line[B]);
  return age ? text : cute_arena_format(arena, "%s, activation %" PRIx64, text, f->activation);
}

const OperatorFamily cute_gemm_family = {.noun = "GEMM",
                                         .list = cute_variants_list,
                                         .serves = serves,
                                         .fits = fits,
                                         .extents =
                                             offsetof(GemmFacts, activation) / sizeof(int64_t),
                                         .doubts = doubts,
                                         .seconds = seconds,
                                         .least_seconds = least_seconds,
                                         .set_up = set_up,
                                         .repeats = repeats,
                                         .describe = describe};

CuteSelection *cute_catalogue_select(CuteCatalogue *catalogue, const CuteGemm *gemm,
                                     const char *target) {
  GemmRequest request;
  return cute_catalogue_rank(catalogue, make_request(&request, catalogue, gemm, target));
}

CuteOperator *cute_catalogue_best(CuteCatalogue *catalogue, const CuteGemm *gemm,
                                  const char *target) {
  GemmRequest request;
  return cute_catalogue_first(catalogue, make_request(&request, catalogue, gemm, target));
}

CuteOperator *cute_gemm_best_to_keep(CuteCatalogue *catalogue, const CuteGemm *gemm,
                                     const char *target) {
  static_assert(offsetof(GemmFacts, m) == ROWS_FACT * sizeof(int64_t), "ranges are of M");
  GemmRequest request;
  return cute_catalogue_first_to_keep(catalogue, make_request(&request, catalogue, gemm, target));
}

typedef struct GemmTrial {
  CuteGemm gemm;
  GemmRun run;
} GemmTrial;

static const Job *plan_trial(void *data, const CuteOperator *op) {
  GemmTrial *trial = data;
  return cute_gemm_plan(&trial->run, op, &trial->gemm);
}

CuteOperator *cute_catalogue_tune(CuteCatalogue *catalogue, const CuteGemm *gemm,
                                  CuteOperator *const *operators, int count,
                                  CuteTuningHandler *handler, void *data) {
  GemmRequest request;
  GemmTrial trial;
  Tuning tuning = {make_request(&request, catalogue, gemm, CUTE_DEFAULT_TARGET),
                   {&trial.gemm.d},
                   plan_trial,
                   &trial};
  if (tuning.request)
    trial.gemm = cute_gemm_whole(gemm);
  return cute_tuning_run(catalogue, &tuning, operators, count, handler, data);
}
