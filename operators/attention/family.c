// Attention as a family of the catalogue, and as a flat list of arguments.
#include "operators/attention/run.h"
#include "operators/catalogue.h"
#include "operators/reader.h"
#include "operators/tuning.h"
#include "runtime/error.h"

#include <assert.h>
#include <inttypes.h>
#include <stdio.h>

typedef struct AttentionRequest {
  Request request;
  AttentionProblem problem;
} AttentionRequest;

// Stored choices name the facts so.
static const char *const fact_names[] = {"B", "H", "Hkv", "S", "Skv", "D", "left", "right", "kind"};

static const AttentionProblem *problem_of(const Request *request) {
  return &((const AttentionRequest *)request)->problem;
}

static Request *make_request(AttentionRequest *r, const CuteCatalogue *catalogue,
                             const CuteAttention *attention, const char *target) {
  const AttentionProblem *p = &r->problem;
  if (!catalogue || !cute_attention_read(&r->problem, attention) ||
      !cute_request_start(&r->request, &cute_attention_family, p->device, target))
    return NULL;
  bool traits[] = {p->is_backward,
                   p->is_packed,
                   p->is_paged,
                   p->bottom_right,
                   p->deterministic,
                   p->softcap != 0,
                   p->score,
                   p->operands[SLOT_BIAS].rank,
                   p->operands[SLOT_Q].dtype.code == kDLBfloat,
                   p->has_regular_pages,
                   p->has_lengths && !p->is_paged};
  int64_t kind = 0;
  for (size_t i = 0; i < sizeof traits / sizeof *traits; i++)
    kind |= (int64_t)traits[i] << i;
  int64_t facts[] = {p->sequences, p->heads, p->key_heads, p->queries, p->keys,
                     p->width,     p->left,  p->right,     kind};
  static_assert(sizeof facts / sizeof *facts == sizeof fact_names / sizeof *fact_names,
                "each has a name");
  memcpy(r->request.question.facts, facts, sizeof facts);
  return &r->request;
}

static bool serves(const VariantEntry *entry, const Request *request) {
  return cute_attention_serves(entry, problem_of(request), request->question.target);
}

static double seconds(const VariantEntry *entry, const Request *request, double limit) {
  (void)limit;
  const AttentionEntry *e = cute_attention_entry(entry);
  return e->kernel->seconds(e->design, problem_of(request));
}

static bool set_up(CuteOperator *op, const Request *request) {
  (void)request;
  char *name = NULL;
  if (asprintf(&name, "attention_%s.%s", op->entry->variant.name, op->target->name) < 0)
    return CUTE_OUT_OF_MEMORY();
  op->metadata.name = name;
  op->metadata.accumulator = (DLDataType){kDLFloat, 32, 1};
  return true;
}

static const char *describe(Arena *arena, const Request *request, int age) {
  const char *text = "attention";
  for (size_t i = 0; i < sizeof fact_names / sizeof *fact_names; i++)
    text = cute_arena_format(arena, "%s, %s %" PRId64, text, fact_names[i],
                             request->question.facts[i]);
  return age ? NULL : text;
}

const OperatorFamily cute_attention_family = {.noun = "attention",
                                              .list = cute_attention_list,
                                              .serves = serves,
                                              .seconds = seconds,
                                              .set_up = set_up,
                                              .describe = describe};

CuteSelection *cute_attention_select(CuteCatalogue *catalogue, const CuteAttention *attention,
                                     const char *target) {
  AttentionRequest request;
  return cute_catalogue_rank(catalogue, make_request(&request, catalogue, attention, target));
}

CuteOperator *cute_attention_best(CuteCatalogue *catalogue, const CuteAttention *attention,
                                  const char *target) {
  AttentionRequest request;
  return cute_catalogue_first(catalogue, make_request(&request, catalogue, attention, target));
}

typedef struct AttentionTrial {
  CuteAttention attention;
  AttentionRun run;
} AttentionTrial;

static const Job *plan_trial(void *data, const CuteOperator *op) {
  AttentionTrial *trial = data;
  return cute_attention_plan(&trial->run, op, &trial->attention);
}

CuteOperator *cute_attention_tune(CuteCatalogue *catalogue, const CuteAttention *attention,
                                  CuteOperator *const *operators, int count,
                                  CuteTuningHandler *handler, void *data) {
  AttentionRequest request;
  AttentionTrial trial;
  CuteAttention *a = &trial.attention;
  Tuning tuning = {make_request(&request, catalogue, attention, CUTE_DEFAULT_TARGET),
                   {&a->o, &a->lse},
                   plan_trial,
                   &trial};
  if (tuning.request) {
    *a = *attention;
    if (request.problem.is_backward)
      tuning = (Tuning){tuning.request, {&a->dq, &a->dk, &a->dv}, plan_trial, &trial};
  }
  return cute_tuning_run(catalogue, &tuning, operators, count, handler, data);
}

// ---- For bindings

static int64_t take_side(ArgumentReader *r) {
  const CuteArgument *side =
      cute_take(r, "window", CUTE_ARGUMENT_INT, "two integers, or None for an open side");
  if (side && side->as.integer < 0)
    r->failed = !CUTE_REFUSE("a side of 'window' cannot be %" PRId64 "; None leaves it open",
                             side->as.integer);
  return side ? side->as.integer : CUTE_WINDOW_OPEN;
}

// The description marks a default with a number, which must therefore not be given.
static double take_unlike(ArgumentReader *r, const char *name, double mark) {
  bool is_given = r->next < r->end && r->next->kind != CUTE_ARGUMENT_NONE;
  double number = cute_take_number(r, name, mark);
  if (is_given && !r->failed && (number == mark || isnan(number)))
    r->failed = !CUTE_REFUSE("'%s' cannot be %g; None gives the default", name, number);
  return number;
}

CuteStatus cute_attention_from_arguments(const CuteArgument *arguments, int count,
                                         CuteAttention *attention, void **workspace,
                                         size_t *workspace_size) {
  enum { D_O = 5 };
  ArgumentReader r = {arguments, arguments + count, false};
  CuteAttention *a = attention;
  bool is_forward = count <= D_O || arguments[D_O].kind == CUTE_ARGUMENT_NONE;
  *a = (CuteAttention){.size = sizeof *a};
  a->q = cute_take_tensor(&r, "q", false);
  a->k = cute_take_tensor(&r, "k", false);
  a->v = cute_take_tensor(&r, "v", false);
  a->o = cute_take_tensor(&r, "o", is_forward);
  a->lse = cute_take_tensor(&r, "lse", is_forward);
  a->d_o = cute_take_tensor(&r, "do", false);
  a->dq = cute_take_tensor(&r, "dq", true);
  a->dk = cute_take_tensor(&r, "dk", true);
  a->dv = cute_take_tensor(&r, "dv", true);
  a->q_starts = cute_take_tensor(&r, "q_starts", false);
  a->k_starts = cute_take_tensor(&r, "k_starts", false);
  a->page_table = cute_take_tensor(&r, "page_table", false);
  a->lengths = cute_take_tensor(&r, "lengths", false);
  a->bias = cute_take_tensor(&r, "bias", false);
  a->aux = cute_take_tensor(&r, "aux", false);
  a->scale = take_unlike(&r, "scale", NAN);
  a->softcap = take_unlike(&r, "softcap", 0);
  a->left = take_side(&r);
  a->right = take_side(&r);
  a->causal = cute_take_truth(&r, "causal");
  a->bottom_right = cute_take_truth(&r, "bottom_right");
  a->deterministic = cute_take_truth(&r, "deterministic");
  a->score = cute_take_text(&r, "score");
  a->source = cute_take_text(&r, "source");
  return cute_status(cute_take_workspace(&r, a->q, "q", workspace, workspace_size));
}
