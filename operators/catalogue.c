// The catalogue: its variants, and the choice among them.
#include "operators/catalogue.h"

#include "compiler/kernel_library.h"
#include "operators/choices.h"
#include "operators/cost.h"
#include "operators/targets.h"
#include "operators/user.h"
#include "runtime/driver.h"
#include "runtime/error.h"

#include <stdlib.h>
#include <string.h>

// Counts what may have changed an answer. Catalogues share it, since they share stored choices.
static _Atomic uint64_t generation;

void cute_catalogues_forget(void) { generation++; }

static bool list_own(void *data) {
  CuteCatalogue *catalogue = data;
  const char *folder = cute_library_directory();
  if (folder)
    cute_variants_list(&catalogue->arena, folder, &catalogue->entries, &catalogue->count);
  return folder || CUTE_FAIL(CUTE_ERROR_FILE, "the kernel library is not installed");
}

CuteCatalogue *cute_catalogue_create(void) {
  CuteCatalogue *catalogue = cute_allocate(1, sizeof *catalogue);
  if (!catalogue)
    return NULL;
  pthread_mutex_init(&catalogue->lock, NULL);
  catalogue->settings.flags[CUTE_FLAG_CACHE] = true;
  if (cute_guard(&catalogue->arena, list_own, catalogue))
    return catalogue;
  cute_catalogue_destroy(catalogue);
  return NULL;
}

void cute_catalogue_destroy(CuteCatalogue *catalogue) {
  if (!catalogue)
    return;
  for (CuteOperator *op = catalogue->operators, *next; op; op = next) {
    next = op->next;
    cute_operator_destroy(op);
  }
  cute_arena_release(&catalogue->arena);
  pthread_mutex_destroy(&catalogue->lock);
  free(catalogue);
}

CuteStatus cute_catalogue_set_flag(CuteCatalogue *catalogue, CuteFlag flag, bool on) {
  if (!cute_operators_require(catalogue, "catalogue"))
    return cute_error_status();
  if ((unsigned)flag >= FLAG_COUNT)
    return cute_status(CUTE_REFUSE("%d is no flag", flag));
  catalogue->settings.flags[flag] = on;
  return CUTE_OK;
}

void cute_catalogue_on_diagnostic(CuteCatalogue *catalogue, CuteDiagnosticHandler *handler,
                                  void *data) {
  if (!catalogue)
    return;
  catalogue->settings.handler = handler;
  catalogue->settings.data = data;
}

const CuteVariant *cute_catalogue_variant(CuteCatalogue *catalogue, int index) {
  if (!catalogue)
    return NULL;
  pthread_mutex_lock(&catalogue->lock);
  const VariantEntry *entry =
      index >= 0 && index < catalogue->count ? catalogue->entries[index] : NULL;
  pthread_mutex_unlock(&catalogue->lock);
  return entry ? &entry->variant : NULL;
}

// ---- A user's variants

typedef struct Addition {
  CuteCatalogue *catalogue;
  const CuteVariant *variant;
} Addition;

static bool add_variant(void *data) {
  CuteCatalogue *catalogue = ((Addition *)data)->catalogue;
  VariantEntry *entry = cute_user_entry_create(&catalogue->arena, ((Addition *)data)->variant);
  if (!entry)
    return false;
  for (int i = 0; i < catalogue->count; i++)
    if (strcmp(catalogue->entries[i]->variant.name, entry->variant.name) == 0)
      return CUTE_REFUSE("the catalogue already has a variant '%s'", entry->variant.name);
  CUTE_PUSH(&catalogue->arena, catalogue->entries, catalogue->count, entry);
  return true;
}

CuteStatus cute_catalogue_add(CuteCatalogue *catalogue, const CuteVariant *variant) {
  if (!cute_operators_require(catalogue, "catalogue"))
    return cute_error_status();
  pthread_mutex_lock(&catalogue->lock);
  bool ok = cute_guard(&catalogue->arena, add_variant, &(Addition){catalogue, variant});
  pthread_mutex_unlock(&catalogue->lock);
  cute_catalogues_forget();
  return cute_status(ok);
}

// ---- Choosing

struct CuteSelection {
  Arena arena;
  CuteCandidate *candidates;
  int count;
};

typedef struct Choice {
  CuteCatalogue *catalogue;
  Problem problem;
  Question question;
  const char *tuned;
  CuteSelection *selection;
} Choice;

Question cute_question_make(const Problem *p, const Target *target) {
  Question question = {p->batch,
                       p->m,
                       p->n,
                       p->k,
                       target,
                       .accumulator = p->accumulator,
                       .gpu = (int16_t)(cute_device_is_gpu(p->device) ? p->device.device_id : -1),
                       .fast_accumulation = p->fast_accumulation,
                       .is_fused = cute_problem_is_fused(p)};
  for (Role role = A; role < ROLES; role++)
    question.forms[role] = cute_problem_form(p, role);
  for (Role role = A; role <= B; role++)
    question.off_line[role] = cute_cost_off_line(p, role, question.forms[role]);
  return question;
}

// FNV-1a. Files are named by it, so it must not change.
uint64_t cute_operators_hash(const void *data, size_t size) {
  uint64_t hash = 0xcbf29ce484222325;
  for (size_t i = 0; i < size; i++)
    hash = (hash ^ ((const uint8_t *)data)[i]) * 0x100000001b3;
  return hash;
}

static bool start_choice(Choice *c, CuteCatalogue *catalogue, const CuteGemm *gemm,
                         const char *target_name) {
  if (!cute_operators_require(catalogue, "catalogue"))
    return false;
  c->catalogue = catalogue;
  const Target *target = cute_problem_read(&c->problem, gemm)
                             ? cute_operators_target(target_name, c->problem.device)
                             : NULL;
  if (target)
    c->question = cute_question_make(&c->problem, target);
  return target;
}

static CuteOperator *intern(const Choice *c, const VariantEntry *entry) {
  const Question *q = &c->question;
  DLDataType accumulator = cute_entry_accumulator(entry, &c->problem);
  for (CuteOperator *op = c->catalogue->operators; op; op = op->next)
    if (op->entry == entry && op->target == q->target &&
        cute_dtype_equal(op->metadata.accumulator, accumulator) &&
        memcmp(op->forms, q->forms, sizeof op->forms) == 0)
      return op;
  CuteOperator *op = cute_operator_create(entry, q->target, &c->problem, &c->catalogue->settings);
  if (op) {
    op->next = c->catalogue->operators;
    c->catalogue->operators = op;
  }
  return op;
}

static bool goes_before(const Choice *c, const CuteCandidate *x, const CuteCandidate *y) {
  if (!x->op || !y->op)
    return x->op;
  if (c->tuned && strcmp(y->variant->name, c->tuned) == 0)
    return false;
  if (c->tuned && strcmp(x->variant->name, c->tuned) == 0)
    return true;
  bool doubts_x = cute_entry_is_doubtful(x->op->entry, &c->problem);
  bool doubts_y = cute_entry_is_doubtful(y->op->entry, &c->problem);
  return doubts_x == doubts_y ? x->seconds < y->seconds : doubts_y;
}

static bool rank_variants(void *data) {
  const Choice *c = data;
  CuteSelection *s = c->selection;
  s->candidates = CUTE_NEW(&s->arena, CuteCandidate, c->catalogue->count);
  for (; s->count < c->catalogue->count; s->count++) {
    const VariantEntry *entry = c->catalogue->entries[s->count];
    CuteCandidate candidate = {.variant = &entry->variant};
    if (cute_entry_serves_target(entry, c->question.target) &&
        cute_entry_serves_types(entry, &c->problem) && cute_entry_serves_run(entry, &c->problem)) {
      candidate.op = intern(c, entry);
      if (!candidate.op)
        return false;
      candidate.seconds = cute_cost_seconds(entry, &c->problem, c->question.forms);
    } else {
      candidate.rejection = cute_arena_format(&s->arena, "%s", cute_error_message());
    }
    int place = s->count;
    for (; place > 0 && goes_before(c, &candidate, &s->candidates[place - 1]); place--)
      s->candidates[place] = s->candidates[place - 1];
    s->candidates[place] = candidate;
  }
  return true;
}

static CuteSelection *make_selection(Choice *c) {
  c->selection = cute_allocate(1, sizeof *c->selection);
  if (!c->selection)
    return NULL;
  char *tuned = cute_choice_find(c->catalogue, &c->question);
  c->tuned = tuned;
  pthread_mutex_lock(&c->catalogue->lock);
  bool ok = cute_guard(&c->selection->arena, rank_variants, c);
  pthread_mutex_unlock(&c->catalogue->lock);
  free(tuned);
  if (ok)
    return c->selection;
  cute_selection_destroy(c->selection);
  return NULL;
}

CuteSelection *cute_catalogue_select(CuteCatalogue *catalogue, const CuteGemm *gemm,
                                     const char *target) {
  Choice choice;
  return start_choice(&choice, catalogue, gemm, target) ? make_selection(&choice) : NULL;
}

const CuteCandidate *cute_selection_candidate(const CuteSelection *selection, int index) {
  return selection && index >= 0 && index < selection->count ? &selection->candidates[index] : NULL;
}

void cute_selection_destroy(CuteSelection *selection) {
  if (selection)
    cute_arena_release(&selection->arena);
  free(selection);
}

CuteOperator *cute_catalogue_best(CuteCatalogue *catalogue, const CuteGemm *gemm,
                                  const char *target) {
  Choice c;
  if (!start_choice(&c, catalogue, gemm, target))
    return NULL;
  size_t slot = (cute_operators_hash(&c.question, sizeof c.question) >> 32) % MEMO_SIZE;
  uint64_t now = generation;
  pthread_mutex_lock(&catalogue->lock);
  bool is_known = catalogue->memo[slot].generation == now &&
                  memcmp(&catalogue->memo[slot].question, &c.question, sizeof c.question) == 0;
  CuteOperator *best = is_known ? catalogue->memo[slot].answer : NULL;
  pthread_mutex_unlock(&catalogue->lock);
  CuteSelection *selection = best ? NULL : make_selection(&c);
  if (!selection)
    return best;
  // The kernel without tensor cores takes every valid GEMM.
  best = selection->candidates[0].op;
  cute_selection_destroy(selection);
  pthread_mutex_lock(&catalogue->lock);
  catalogue->memo[slot].question = c.question;
  catalogue->memo[slot].answer = best;
  catalogue->memo[slot].generation = now;
  pthread_mutex_unlock(&catalogue->lock);
  return best;
}
