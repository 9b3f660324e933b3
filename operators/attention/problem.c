// Checks a description of attention, and brings its operands into one shape.
#include "operators/attention/problem.h"

#include "operators/build.h"
#include "operators/matrix.h"
#include "operators/operand.h"
#include "runtime/error.h"
#include "runtime/tensor.h"

#include <float.h>
#include <inttypes.h>

enum { MOST_WIDTH = 256, MOST_ROWS = 1 << 29, LEAST_PAGE = 8 };

const char *const cute_slot_names[SLOTS] = {"q",   "k",        "v",        "o",          "do",
                                            "dq",  "dk",       "dv",       "lse",        "bias",
                                            "aux", "q_starts", "k_starts", "page_table", "lengths"};

// Where an operand's modes go.
typedef struct Arrangement {
  const char *spelling;
  int given, rank, axes[AXES];
} Arrangement;

typedef struct AttentionReader {
  AttentionProblem *problem;
  const DLTensor *given[SLOTS];
} AttentionReader;

Footprint cute_strided_footprint(const Strided *t) {
  return (Footprint){(uintptr_t)t->data, t->dtype.bits, t->rank, t->shape, t->stride};
}

bool cute_strided_is_empty(const Strided *t) {
  for (int mode = 0; mode < t->rank; mode++)
    if (!t->shape[mode])
      return true;
  return !t->dtype.bits;
}

bool cute_attention_writes(const AttentionProblem *p, AttentionSlot slot) {
  return p->is_backward ? slot >= SLOT_DQ && slot <= SLOT_DV : slot == SLOT_O || slot == SLOT_LSE;
}

static const char *name_of(const AttentionProblem *p, AttentionSlot slot) {
  if (p->is_paged && (slot == SLOT_K || slot == SLOT_V))
    return slot == SLOT_K ? "k_pages" : "v_pages";
  return cute_slot_names[slot];
}

// ---- Each operand alone

static Arrangement arrangement_of(const AttentionProblem *p, AttentionSlot slot, int ndim) {
  if (slot < SLOT_LSE && p->is_packed)
    return (Arrangement){"(T,H,D)", 3, AXES, {AXIS_S, AXIS_H, AXIS_D}};
  if (p->is_paged && (slot == SLOT_K || slot == SLOT_V))
    return (Arrangement){"(P, page size, H, D)", 4, AXES, {AXIS_B, AXIS_S, AXIS_H, AXIS_D}};
  if (slot < SLOT_LSE)
    return (Arrangement){"(B,H,S,D)", 4, AXES, {0, 1, 2, 3}};
  if (slot == SLOT_LSE)
    return p->is_packed ? (Arrangement){"(H,T)", 2, 3, {1, 2}}
                        : (Arrangement){"(B,H,S)", 3, 3, {0, 1, 2}};
  if (slot == SLOT_PAGE_TABLE)
    return (Arrangement){"(B, most pages)", 2, 2, {0, 1}};
  if (slot > SLOT_AUX)
    return (Arrangement){slot == SLOT_LENGTHS ? "(B)" : "(B + 1)", 1, 1, {0}};
  int count = ndim < 0 || ndim > AXES ? AXES : ndim;
  int rank = slot == SLOT_BIAS ? AXES : count + !count, first = rank - count;
  return (Arrangement){
      "of a tensor of rank 4 or less", count, rank, {first, first + 1, first + 2, first + 3}};
}

static bool check_type(const AttentionReader *r, AttentionSlot slot) {
  DLDataType type = r->given[slot]->dtype, q = r->given[SLOT_Q]->dtype;
  const char *name = name_of(r->problem, slot), *has = cute_dtype_name(type), *wanted = NULL;
  bool is_float = type.code == kDLFloat || type.code == kDLBfloat;
  if (!has)
    return CUTE_REFUSE("'%s' holds an unknown type", name);
  if (slot == SLOT_Q && !(is_float && type.bits == 16))
    wanted = "f16 or bf16";
  else if (slot < SLOT_LSE && !cute_dtype_equal(type, q))
    return CUTE_REFUSE("'q' holds %s, but '%s' holds %s", cute_dtype_name(q), name, has);
  else if (slot == SLOT_LSE && !(is_float && type.bits == 32))
    wanted = "f32";
  else if (slot == SLOT_BIAS && !is_float && type.code != kDLBool)
    wanted = "truth values, or floats of 16 bits or more";
  else if (slot == SLOT_AUX && type.bits < 8)
    wanted = "a type of 8 bits or more";
  else if (slot > SLOT_AUX && !(type.code == kDLInt && type.bits == 32))
    wanted = "int32";
  return !wanted || CUTE_REFUSE("'%s' must hold %s, but holds %s", name, wanted, has);
}

static bool read_operand(const AttentionReader *r, AttentionSlot slot) {
  const DLTensor *tensor = r->given[slot];
  const char *name = name_of(r->problem, slot);
  Arrangement a = arrangement_of(r->problem, slot, tensor->ndim);
  if (tensor->ndim != a.given)
    return CUTE_REFUSE("'%s' must have the modes %s, but has %d", name, a.spelling, tensor->ndim);
  int64_t shape[AXES], stride[AXES];
  if (!cute_operand_read(tensor, name, shape, stride) || !check_type(r, slot) ||
      !cute_operands_share_device(r->given[SLOT_Q], "q", tensor, name))
    return false;
  Strided *t = &r->problem->operands[slot];
  *t = (Strided){(char *)cute_dltensor_address(tensor), tensor->dtype, a.rank, {1, 1, 1, 1}, {0}};
  for (int mode = 0; mode < a.given; mode++) {
    t->shape[a.axes[mode]] = shape[mode];
    t->stride[a.axes[mode]] = stride[mode];
  }
  if (cute_strided_is_empty(t)) {
    t->data = NULL;
    memset(t->stride, 0, sizeof t->stride);
  }
  if (slot != SLOT_BIAS && (t->shape[a.rank - 1] == 1 || cute_strided_is_empty(t)))
    t->stride[a.rank - 1] = 1;
  return true;
}

static bool is_needed(const AttentionProblem *p, AttentionSlot slot) {
  if (slot >= SLOT_Q_STARTS)
    return slot <= SLOT_K_STARTS ? p->is_packed : p->is_paged;
  return slot <= SLOT_O || (slot <= SLOT_LSE && p->is_backward);
}

// ---- Their shapes together

static bool require_like(const AttentionReader *r, AttentionSlot slot, AttentionSlot model) {
  const Strided *x = &r->problem->operands[slot], *y = &r->problem->operands[model];
  return !r->given[slot] || memcmp(x->shape, y->shape, (size_t)x->rank * sizeof *x->shape) == 0 ||
         CUTE_REFUSE("'%s' has the shape %s, which does not match '%s' of %s",
                     name_of(r->problem, slot), cute_operand_shape_text(r->given[slot]).text,
                     name_of(r->problem, model), cute_operand_shape_text(r->given[model]).text);
}

static bool require_as_in_q(const AttentionProblem *p, int axis, AttentionSlot slot) {
  int64_t in_q = p->operands[SLOT_Q].shape[axis], other = p->operands[slot].shape[axis];
  return in_q == other || CUTE_REFUSE("%c is %" PRId64 " in 'q', but %" PRId64 " in '%s'",
                                      "BHSD"[axis], in_q, other, name_of(p, slot));
}

static bool match_rows(const AttentionReader *r) {
  static const AttentionSlot models[] = {
      [SLOT_V] = SLOT_K, [SLOT_DK] = SLOT_K, [SLOT_DV] = SLOT_K, [SLOT_LSE] = SLOT_Q};
  AttentionProblem *p = r->problem;
  const int64_t *q = p->operands[SLOT_Q].shape, *k = p->operands[SLOT_K].shape;
  p->sequences = q[AXIS_B];
  p->heads = q[AXIS_H];
  p->queries = q[AXIS_S];
  p->width = q[AXIS_D];
  p->key_heads = k[AXIS_H];
  p->keys = k[AXIS_S];
  if (p->width < 8 || p->width > MOST_WIDTH || p->width % 8)
    return CUTE_REFUSE("D must be a multiple of 8 up to %d, but is %" PRId64 " in 'q'", MOST_WIDTH,
                       p->width);
  if (!require_as_in_q(p, AXIS_D, SLOT_K) || !(p->is_paged || require_as_in_q(p, AXIS_B, SLOT_K)))
    return false;
  if (p->key_heads ? p->heads % p->key_heads : p->heads)
    return CUTE_REFUSE("the %" PRId64 " heads of 'q' are no multiple of the %" PRId64
                       " heads of '%s'",
                       p->heads, p->key_heads, name_of(p, SLOT_K));
  if (p->key_heads && !p->heads)
    return CUTE_REFUSE("'%s' has heads, but 'q' has none", name_of(p, SLOT_K));
  p->sharing = p->heads ? p->heads / p->key_heads : 1;
  for (AttentionSlot slot = SLOT_V; slot <= SLOT_LSE; slot++)
    if (!require_like(r, slot, models[slot]))
      return false;
  return true;
}

static bool lies_in_rows(const Strided *pages) {
  int64_t row = pages->stride[AXIS_S], page = pages->stride[AXIS_B];
  return row > 0 && page % row == 0 && pages->shape[AXIS_B] * (page / row) <= MOST_ROWS;
}

static bool match_pages(AttentionProblem *p) {
  p->has_regular_pages = lies_in_rows(&p->operands[SLOT_K]) && lies_in_rows(&p->operands[SLOT_V]);
  if (p->keys < LEAST_PAGE || p->keys & (p->keys - 1))
    return CUTE_REFUSE("a page holds a power of two from %d keys, but %" PRId64 " in 'k_pages'",
                       LEAST_PAGE, p->keys);
  if (__builtin_mul_overflow(p->keys, p->operands[SLOT_PAGE_TABLE].shape[1], &p->keys))
    p->keys = INT64_MAX;
  return require_as_in_q(p, AXIS_B, SLOT_PAGE_TABLE);
}

static bool check_counts(const AttentionProblem *p) {
  if (p->sequences * p->heads * p->queries > MOST_ROWS)
    return CUTE_REFUSE("'q' has more than 2^29 rows");
  return p->keys <= MOST_ROWS || CUTE_REFUSE("'%s' has room for more than 2^29 keys in a row",
                                             p->is_paged ? "page_table" : "k");
}

static bool match_bias(const AttentionReader *r) {
  AttentionProblem *p = r->problem;
  int64_t *shape = p->operands[SLOT_BIAS].shape;
  int64_t scores[AXES] = {p->sequences, p->heads, p->queries, p->keys};
  for (int mode = 0; r->given[SLOT_BIAS] && mode < AXES; mode++) {
    if (shape[mode] != 1 && shape[mode] != scores[mode])
      return CUTE_REFUSE("'bias' of %s cannot be broadcast to the scores of (%" PRId64 ",%" PRId64
                         ",%" PRId64 ",%" PRId64 ")",
                         cute_operand_shape_text(r->given[SLOT_BIAS]).text, scores[0], scores[1],
                         scores[2], scores[3]);
    shape[mode] = scores[mode];
  }
  return true;
}

static bool match_starts(const AttentionReader *r) {
  AttentionProblem *p = r->problem;
  p->sequences = p->operands[SLOT_Q_STARTS].shape[0] - 1;
  if (p->sequences < 0 || p->sequences > MOST_ROWS)
    return CUTE_REFUSE("'q_starts' must have B + 1 offsets, from 1 to 2^29, but has %" PRId64,
                       p->sequences + 1);
  if (p->sequences) {
    p->queries = (p->queries + p->sequences - 1) / p->sequences;
    p->keys = (p->keys + p->sequences - 1) / p->sequences;
  }
  return require_like(r, SLOT_K_STARTS, SLOT_Q_STARTS);
}

// A tile's queries are read before its output is written, and by no other tile, so `o` may be `q`.
// Tensors without data, which serve to choose and to compile, overlap nothing.
static bool check_output(const AttentionProblem *p, AttentionSlot slot) {
  Footprint output = cute_strided_footprint(&p->operands[slot]);
  if (cute_footprint_repeating_mode(&output) >= 0)
    return CUTE_REFUSE("the output '%s' overlaps itself", name_of(p, slot));
  for (AttentionSlot other = 0; output.address && other < SLOTS; other++) {
    Footprint input = cute_strided_footprint(&p->operands[other]);
    if (other != slot && input.address && cute_footprints_overlap(&input, &output) &&
        !(slot == SLOT_O && other == SLOT_Q && cute_footprints_equal(&input, &output)))
      return CUTE_REFUSE("the output '%s' overlaps '%s'", name_of(p, slot), name_of(p, other));
  }
  return true;
}

// ---- Options

static bool read_numbers(AttentionProblem *p, const CuteAttention *a) {
  p->scale = isnan(a->scale) ? 1 / sqrt((double)p->width) : a->scale;
  p->softcap = a->softcap;
  p->left = a->left;
  p->right = a->causal ? 0 : a->right;
  // No score of f16 operands may leave f32. The backward pass also needs the last digits of lse.
  double most = p->is_backward ? 1e3 : 1e26;
  if (fabs(p->scale) > most)
    return CUTE_REFUSE("'scale' must be a finite number of at most %g in size, not %g", most,
                       p->scale);
  if (p->softcap != 0 && !(p->softcap >= 1e-30 && p->softcap <= 1e30))
    return CUTE_REFUSE("'softcap' must be a positive number that f32 holds, not %g", p->softcap);
  return (a->left >= CUTE_WINDOW_OPEN && a->right >= CUTE_WINDOW_OPEN) ||
         CUTE_REFUSE("a side of the window cannot be negative");
}

static bool read_hook(AttentionProblem *p, const CuteAttention *a) {
  if (!a->score && !a->source) {
    // The softmax can apply only a positive scale.
    p->score = p->scale < FLT_MIN ? "plain_hook" : NULL;
    return !a->aux || CUTE_REFUSE("'aux' needs a score function of your own to read it");
  }
  if (p->is_backward)
    return CUTE_REFUSE("the backward pass takes no score function");
  p->score = a->score;
  p->source = a->source;
  return (a->source || CUTE_REFUSE("the score function '%s' has no source", a->score)) &&
         cute_hook_check("score", a->score, "attention");
}

bool cute_attention_read(AttentionProblem *p, const CuteAttention *a) {
  if (!a || a->size != sizeof *a)
    return CUTE_REFUSE(
        "the attention was not set up by cute_attention_make, of this release or an earlier one");
  *p = (AttentionProblem){.is_backward = a->d_o || a->dq || a->dk || a->dv,
                          .is_packed = a->q_starts || a->k_starts,
                          .is_paged = a->page_table,
                          .has_lengths = a->page_table || a->lengths,
                          .bottom_right = a->bottom_right,
                          .deterministic = a->deterministic};
  if (p->has_lengths && (p->is_packed || p->is_backward))
    return CUTE_REFUSE("%s has no %s", p->is_paged ? "a paged cache" : "a cache with 'lengths'",
                       p->is_packed ? "packed form" : "backward pass");
  AttentionReader r = {p,
                       {a->q, a->k, a->v, a->o, a->d_o, a->dq, a->dk, a->dv, a->lse, a->bias,
                        a->aux, a->q_starts, a->k_starts, a->page_table, a->lengths}};
  for (AttentionSlot slot = 0; slot < SLOTS; slot++) {
    if (!r.given[slot] && is_needed(p, slot))
      return CUTE_REFUSE("this attention needs '%s'", name_of(p, slot));
    if (r.given[slot] && !read_operand(&r, slot))
      return false;
  }
  p->device = cute_operand_device(a->q);
  if (!match_rows(&r) || (p->is_paged && !match_pages(p)) || !check_counts(p) || !match_bias(&r) ||
      (p->has_lengths && !require_as_in_q(p, AXIS_B, SLOT_LENGTHS)) ||
      (p->is_packed && !match_starts(&r)))
    return false;
  for (AttentionSlot slot = 0; slot < SLOTS; slot++)
    if (r.given[slot] && cute_attention_writes(p, slot) && !check_output(p, slot))
      return false;
  return read_numbers(p, a) && read_hook(p, a);
}

CuteStatus cute_attention_check(const CuteAttention *attention) {
  AttentionProblem problem;
  return cute_status(cute_attention_read(&problem, attention));
}
