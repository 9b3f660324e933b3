// The attention operator. It shares the catalogue, selections and operators of cute/operators.h,
// and their rules.
//
//   CuteAttention attention = cute_attention_make(&q, &k, &v, &o);
//   attention.causal = true;
//   CuteOperator *best = cute_attention_best(catalogue, &attention, NULL);
//   if (!best || cute_attention_run(best, &attention, NULL, 0, stream) != CUTE_OK)
//     fprintf(stderr, "%s\n", cute_error_message());
#ifndef CUTE_ATTENTION_H
#define CUTE_ATTENTION_H

#include <cute/operators.h>

#include <math.h>
#include <string.h>

enum { CUTE_WINDOW_OPEN = -1 };

// o = softmax(scores) v, or its gradients. docs/attention.md has the details.
typedef struct CuteAttention {
  size_t size; // sizeof(CuteAttention)
  // (B,H,S,D) in f16 or bf16; `k` and `v` may have fewer heads. D is a multiple of 8 up to 256.
  const DLTensor *q, *k, *v, *o;
  const DLTensor *lse; // NULL, or f32 (B,H,S): the natural log-sum-exp of each query's scores
  // With these, the pass is backward: it reads `o`, `lse` and `d_o`, and writes the other three.
  const DLTensor *d_o, *dq, *dk, *dv;
  // With these, each B + 1 offsets in i32, sequences are packed: (T,H,D), and `lse` is (H,T).
  const DLTensor *q_starts, *k_starts;
  // With these, i32 (B, most pages) and (B), `k` and `v` are pages: (P, page size, Hkv, D).
  // `lengths` may also come alone; a sequence then has only so many of its keys.
  const DLTensor *page_table, *lengths;
  const DLTensor *bias; // NULL; or floats or truth values, which are broadcast to the scores
  const DLTensor *aux;  // NULL, or up to 4 modes of anything, for `score` to read
  double scale;         // NaN for 1 / sqrt(D)
  double softcap;       // 0 for none
  // Query i sees the keys from i - left to i + right. Each may be CUTE_WINDOW_OPEN.
  int64_t left, right;
  bool causal;        // the same as a `right` of 0
  bool bottom_right;  // the last query lines up with the last key, not the first with the first
  bool deterministic; // the backward pass gives the same bits in every run, as the forward one does
  // NULL, or the name of a cute.func in the text `source`, which changes each score. Forward only.
  const char *score, *source;
} CuteAttention;

// Plain attention, with every option at its default.
static inline CuteAttention cute_attention_make(const DLTensor *q, const DLTensor *k,
                                                const DLTensor *v, const DLTensor *o) {
  CuteAttention attention;
  memset(&attention, 0, sizeof attention);
  attention.size = sizeof attention;
  attention.q = q;
  attention.k = k;
  attention.v = v;
  attention.o = o;
  attention.scale = NAN;
  attention.left = attention.right = CUTE_WINDOW_OPEN;
  return attention;
}

// Fails, naming the operands, unless this is valid. Every function that takes one does so.
CUTE_API CuteStatus cute_attention_check(const CuteAttention *attention);

// As cute_catalogue_select, cute_catalogue_best and cute_catalogue_tune. An operator is a variant
// for one target. Its metadata has no operands, and a tile is (queries, keys, the greatest D).
CUTE_API CuteSelection *cute_attention_select(CuteCatalogue *catalogue,
                                              const CuteAttention *attention, const char *target);
CUTE_API CuteOperator *cute_attention_best(CuteCatalogue *catalogue, const CuteAttention *attention,
                                           const char *target);
CUTE_API CuteOperator *cute_attention_tune(CuteCatalogue *catalogue, const CuteAttention *attention,
                                           CuteOperator *const *operators, int count,
                                           CuteTuningHandler *handler, void *data);

// As cute_operator_workspace_size, cute_operator_compile and cute_operator_run. An operator is
// compiled once for each type, D and set of options, whatever their numbers.
CUTE_API CuteStatus cute_attention_workspace_size(const CuteOperator *op,
                                                  const CuteAttention *attention, size_t *size);
CUTE_API const CuteProgram *cute_attention_compile(CuteOperator *op, const CuteAttention *attention,
                                                   DLDeviceType device);
CUTE_API CuteStatus cute_attention_run(CuteOperator *op, const CuteAttention *attention,
                                       void *workspace, size_t workspace_size, void *stream);

// For bindings: reads the fields after `size`, in order, and then a workspace, as
// cute_gemm_from_arguments does. None stands for a default.
CUTE_API CuteStatus cute_attention_from_arguments(const CuteArgument *arguments, int count,
                                                  CuteAttention *attention, void **workspace,
                                                  size_t *workspace_size);

#endif
