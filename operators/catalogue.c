// The catalogue: its variants, and the choice among them.
#include "operators/catalogue.h"

#include "compiler/kernel_library.h"
#include "operators/choices.h"
#include "operators/row_ranges.h"
#include "operators/targets.h"
#include "operators/trials.h"
#include "operators/user.h"
#include "runtime/driver.h"
#include "runtime/error.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

// Counts what may have changed an answer. Catalogues share it, since they share stored choices.
static _Atomic uint64_t generation = 1;

void cute_catalogues_forget(void) { generation++; }

static bool list_own(void *data) {
  CuteCatalogue *catalogue = data;
  const char *folder = cute_library_directory();
  static const OperatorFamily *const families[FAMILIES] = {&cute_gemm_family,
                                                           &cute_attention_family};
  for (int i = 0; folder && i < FAMILIES; i++) {
    Shelf *shelf = &catalogue->shelves[i];
    shelf->family = families[i];
    shelf->family->list(&catalogue->arena, folder, &shelf->entries, &shelf->count);
  }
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

static void release_shortlist(Shortlist *list) {
  free((void *)list->entries);
  free(list->least_seconds);
}

void cute_catalogue_destroy(CuteCatalogue *catalogue) {
  if (!catalogue)
    return;
  for (CuteOperator *op = catalogue->operators, *next; op; op = next) {
    next = op->next;
    cute_operator_destroy(op);
  }
  for (int i = 0; i < SHORTLISTS; i++)
    release_shortlist(&catalogue->shortlists[i]);
  free(catalogue->stored.names);
  cute_row_ranges_destroy(catalogue->precompiled);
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
      index >= 0 && index < catalogue->shelves->count ? catalogue->shelves->entries[index] : NULL;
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
  for (int i = 0; i < catalogue->shelves->count; i++)
    if (strcmp(catalogue->shelves->entries[i]->variant.name, entry->variant.name) == 0)
      return CUTE_REFUSE("the catalogue already has a variant '%s'", entry->variant.name);
  CUTE_PUSH(&catalogue->arena, catalogue->shelves->entries, catalogue->shelves->count, entry);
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
  const Request *request;
  const char *tuned;
  bool awaits_trial;
  CuteSelection *selection;
} Choice;

bool cute_request_start(Request *request, const OperatorFamily *family, DLDevice device,
                        const char *target) {
  *request = (Request){{family,
                        cute_operators_target(target, device),
                        cute_device_is_gpu(device) ? device.device_id : -1,
                        {0}},
                       device};
  return request->question.target;
}

// FNV-1a. Files are named by it, so it must not change.
uint64_t cute_operators_hash(const void *data, size_t size) {
  uint64_t hash = 0xcbf29ce484222325;
  for (size_t i = 0; i < size; i++)
    hash = (hash ^ ((const uint8_t *)data)[i]) * 0x100000001b3;
  return hash;
}

static CuteOperator *intern(const Choice *c, const VariantEntry *entry) {
  const Question *q = &c->request->question;
  for (CuteOperator *op = c->catalogue->operators; op; op = op->next)
    if (op->entry == entry && op->target == q->target &&
        (!q->family->repeats || q->family->repeats(op, c->request)))
      return op;
  CuteOperator *op = cute_operator_create(entry, c->request, &c->catalogue->settings);
  if (op) {
    op->next = c->catalogue->operators;
    c->catalogue->operators = op;
  }
  return op;
}

// Variants go in the order of their tiers, and then of their times.
typedef enum Tier {
  TIER_TUNED,
  TIER_TCGEN05,
  TIER_USUAL,
  TIER_UNTRIED,
  TIER_DOUBTFUL,
  TIER_REJECTED
} Tier;

typedef struct Standing {
  Tier tier;
  double seconds;
} Standing;

static Tier tier_of(const Choice *c, const VariantEntry *entry) {
  const OperatorFamily *family = c->request->question.family;
  Tier tier = family->doubts && family->doubts(entry, c->request) ? TIER_DOUBTFUL : TIER_USUAL;
  if (entry->engine == ENGINE_TCGEN05)
    tier = c->awaits_trial ? TIER_UNTRIED : TIER_TCGEN05;
  if (c->tuned && strcmp(entry->variant.name, c->tuned) == 0)
    tier = TIER_TUNED;
  return tier;
}

// What it would be if the variant serves. See `seconds` in family.h for the limit.
static Standing estimate(const Choice *c, const VariantEntry *entry, double least, double limit) {
  double seconds = c->request->question.family->seconds(entry, c->request, limit);
  return (Standing){tier_of(c, entry), fmax(least, seconds)};
}

static bool fits(const Choice *c, const VariantEntry *entry) {
  const OperatorFamily *family = c->request->question.family;
  return !family->fits || family->fits(entry, c->request);
}

// For a rejected variant, the reason is recorded.
static Standing judge(const Choice *c, const VariantEntry *entry) {
  const Question *q = &c->request->question;
  if (!cute_entry_serves_target(entry, q->target) || !q->family->serves(entry, c->request) ||
      !fits(c, entry))
    return (Standing){TIER_REJECTED, 0};
  double least = 0;
  if (q->family->least_seconds)
    q->family->least_seconds(&entry, 1, c->request, &least);
  return estimate(c, entry, least, INFINITY);
}

static bool goes_before(Standing x, Standing y) {
  return x.tier == y.tier ? x.seconds < y.seconds : x.tier < y.tier;
}

static const Shelf *shelf_of(const Choice *c) {
  const Shelf *shelf = c->catalogue->shelves;
  while (shelf->family != c->request->question.family)
    shelf++;
  return shelf;
}

static bool rank_variants(void *data) {
  const Choice *c = data;
  CuteSelection *s = c->selection;
  const Shelf *shelf = shelf_of(c);
  s->candidates = CUTE_NEW(&s->arena, CuteCandidate, shelf->count);
  Standing *standings = CUTE_NEW(&s->arena, Standing, shelf->count);
  for (; s->count < shelf->count; s->count++) {
    const VariantEntry *entry = shelf->entries[s->count];
    Standing standing = judge(c, entry);
    CuteCandidate candidate = {.variant = &entry->variant,
                               .seconds = standing.seconds,
                               .is_untried = standing.tier == TIER_UNTRIED};
    if (standing.tier == TIER_REJECTED)
      candidate.rejection = cute_arena_format(&s->arena, "%s", cute_error_message());
    else
      candidate.op = intern(c, entry);
    if (!candidate.op && !candidate.rejection)
      return false;
    int place = s->count;
    for (; place > 0 && goes_before(standing, standings[place - 1]); place--) {
      s->candidates[place] = s->candidates[place - 1];
      standings[place] = standings[place - 1];
    }
    s->candidates[place] = candidate;
    standings[place] = standing;
  }
  return true;
}

static size_t slot_of(const Question *question) {
  return cute_operators_hash(question, sizeof *question) >> 32;
}

// NULL without memory.
static Shortlist *find_shortlist(const Choice *c) {
  const Shelf *shelf = shelf_of(c);
  Question kind = c->request->question;
  memset(kind.facts, 0, (size_t)shelf->family->extents * sizeof *kind.facts);
  Shortlist *list = &c->catalogue->shortlists[slot_of(&kind) % SHORTLISTS];
  if (list->shelved == shelf->count && memcmp(&list->kind, &kind, sizeof kind) == 0)
    return list;
  const VariantEntry **entries =
      (const VariantEntry **)cute_allocate((size_t)shelf->count, sizeof *entries);
  Shortlist made = {kind, shelf->count, entries,
                    cute_allocate((size_t)shelf->count, sizeof *made.least_seconds), 0};
  bool is_made = made.entries && made.least_seconds;
  release_shortlist(is_made ? list : &made);
  if (!is_made)
    return NULL;
  *list = made;
  for (int i = 0; i < shelf->count; i++)
    if (cute_entry_serves_target(shelf->entries[i], kind.target) &&
        shelf->family->serves(shelf->entries[i], c->request))
      entries[list->count++] = shelf->entries[i];
  return list;
}

// Gives the reason of a variant that takes such types, if there is one.
static void refuse_all(const Choice *c, const Shortlist *list) {
  const Shelf *shelf = shelf_of(c);
  const VariantEntry *nearest = list->count ? list->entries[0] : NULL;
  for (int i = 0; i < shelf->count && !nearest; i++)
    if (shelf->family->serves(shelf->entries[i], c->request))
      nearest = shelf->entries[i];
  const char *noun = shelf->family->noun;
  if (nearest && judge(c, nearest).tier == TIER_REJECTED)
    cute_error_prefix("no kernel computes this %s, not even %s", noun, nearest->variant.name);
  else
    (void)CUTE_REFUSE("no kernel computes this %s", noun);
}

// An estimate takes some time, and a reason for a rejection long, so only a variant that may lead
// is examined. The one whose least time is lowest sets the first bar.
static CuteOperator *choose_first(const Choice *c, Shortlist *list) {
  const OperatorFamily *family = c->request->question.family;
  double *least = list->least_seconds;
  if (family->least_seconds)
    family->least_seconds(list->entries, list->count, c->request, least);
  int lowest = 0;
  for (int i = 1; i < list->count; i++)
    lowest = least[i] < least[lowest] ? i : lowest;
  const VariantEntry *first = NULL;
  Standing best = {TIER_REJECTED, 0}, bar = list->count ? judge(c, list->entries[lowest]) : best;
  for (int i = 0; i < list->count; i++) {
    const VariantEntry *entry = list->entries[i];
    Standing hope = {tier_of(c, entry), least[i]};
    if (goes_before(bar, hope))
      continue;
    Standing standing =
        estimate(c, entry, least[i], hope.tier == bar.tier ? bar.seconds : INFINITY);
    if (!goes_before(bar, standing) && goes_before(standing, best) && fits(c, entry)) {
      bar = best = standing;
      first = entry;
    }
  }
  if (!first)
    refuse_all(c, list);
  return first ? intern(c, first) : NULL;
}

// The first of a selection, for which only one operator is made and nothing is sorted.
static CuteOperator *find_first(CuteCatalogue *catalogue, const Request *request, uint64_t now) {
  char *tuned = cute_choice_find_quickly(catalogue, request, now);
  const Choice c = {.catalogue = catalogue,
                    .request = request,
                    .tuned = tuned,
                    .awaits_trial = cute_trial_is_due(catalogue, request)};
  pthread_mutex_lock(&catalogue->lock);
  Shortlist *list = find_shortlist(&c);
  CuteOperator *op = list ? choose_first(&c, list) : NULL;
  pthread_mutex_unlock(&catalogue->lock);
  free(tuned);
  return op;
}

static CuteSelection *make_selection(Choice *c) {
  c->selection = cute_allocate(1, sizeof *c->selection);
  if (!c->selection)
    return NULL;
  char *tuned = cute_choice_find(c->catalogue, c->request);
  c->tuned = tuned;
  c->awaits_trial = cute_trial_is_due(c->catalogue, c->request);
  pthread_mutex_lock(&c->catalogue->lock);
  bool ok = cute_guard(&c->selection->arena, rank_variants, c);
  pthread_mutex_unlock(&c->catalogue->lock);
  free(tuned);
  if (ok)
    return c->selection;
  cute_selection_destroy(c->selection);
  return NULL;
}

CuteSelection *cute_catalogue_rank(CuteCatalogue *catalogue, const Request *request) {
  return cute_operators_require(catalogue, "catalogue") && request
             ? make_selection(&(Choice){.catalogue = catalogue, .request = request})
             : NULL;
}

const CuteCandidate *cute_selection_candidate(const CuteSelection *selection, int index) {
  return selection && index >= 0 && index < selection->count ? &selection->candidates[index] : NULL;
}

void cute_selection_destroy(CuteSelection *selection) {
  if (selection)
    cute_arena_release(&selection->arena);
  free(selection);
}

CuteOperator *cute_catalogue_first(CuteCatalogue *catalogue, const Request *request) {
  if (!cute_operators_require(catalogue, "catalogue") || !request)
    return NULL;
  const Question *question = &request->question;
  size_t slot = slot_of(question) % MEMO_SIZE;
  uint64_t now = generation;
  pthread_mutex_lock(&catalogue->lock);
  bool is_known = catalogue->memo[slot].generation == now &&
                  memcmp(&catalogue->memo[slot].question, question, sizeof *question) == 0;
  CuteOperator *best = is_known ? catalogue->memo[slot].answer
                                : cute_row_ranges_find(catalogue->precompiled, question, now);
  pthread_mutex_unlock(&catalogue->lock);
  if (best)
    return best;
  best = find_first(catalogue, request, now);
  pthread_mutex_lock(&catalogue->lock);
  catalogue->memo[slot].question = *question;
  catalogue->memo[slot].answer = best;
  catalogue->memo[slot].generation = now;
  pthread_mutex_unlock(&catalogue->lock);
  return best;
}

CuteOperator *cute_catalogue_first_to_keep(CuteCatalogue *catalogue, const Request *request) {
  uint64_t now = generation;
  CuteOperator *best = cute_catalogue_first(catalogue, request);
  if (best) {
    pthread_mutex_lock(&catalogue->lock);
    cute_row_ranges_note(&catalogue->precompiled, &request->question, now, best);
    pthread_mutex_unlock(&catalogue->lock);
  }
  return best;
}
