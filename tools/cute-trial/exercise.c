// The inputs are -1, 0 and 1, and the scales 1 and 2, so every sum is exact in every type. Rows of
// A and of B repeat after two different primes, so the CPU computes only a small table of sums,
// though a misplaced row or column still shows.
#include "tools/cute-trial/exercise.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { PERIOD_A = 67, PERIOD_B = 61 };

typedef struct Encoding {
  DLDataType dtype;
  uint32_t codes[3]; // of -1, 0 and 1; for a scale, of 1 and 2
} Encoding;

typedef struct InputFormat {
  const char *name;
  Encoding element, scale;
  int scale_block;
} InputFormat;

// clang-format off
#define E4M3 {{kDLFloat8_e4m3fn, 8, 1}, {0xb8, 0, 0x38}}
#define E2M1 {{kDLFloat4_e2m1fn, 4, 1}, {0xa, 0, 0x2}}
#define E8M0 {{kDLFloat8_e8m0fnu, 8, 1}, {127, 128}}
static const InputFormat formats[] = {
    {"f16", .element = {{kDLFloat, 16, 1}, {0xbc00, 0, 0x3c00}}},
    {"bf16", .element = {{kDLBfloat, 16, 1}, {0xbf80, 0, 0x3f80}}},
    {"fp8", .element = E4M3},
    {"i8", .element = {{kDLInt, 8, 1}, {0xff, 0, 1}}},
    {"tf32", .element = {{kDLFloat, 32, 1}, {0xbf800000, 0, 0x3f800000}}},
    {"mxfp8", E4M3, E8M0, 32},
    {"mxfp4", E2M1, E8M0, 32},
    {"nvfp4", E2M1, {{kDLFloat8_e4m3fn, 8, 1}, {0x38, 0x40}}, 16},
};
// clang-format on
enum { FORMAT_COUNT = sizeof formats / sizeof *formats };

typedef struct TrialShape {
  int64_t m, n, k;
  bool is_awkward; // the inputs are contiguous across K if they can be, and the sums are scaled
} TrialShape;

// For a GPU, and for the simulator. The first is ragged, and has more tiles than blocks. Its lines
// start on 16 bytes in every format, so that TMA reads the inputs in their own order.
static const TrialShape shapes[2][2] = {{{3024, 3344, 1696, true}, {4096, 4096, 4096, false}},
                                        {{272, 144, 96, true}, {128, 128, 256, false}}};

typedef enum TrialTensor { INPUT_A, INPUT_B, SCALES_A, SCALES_B, OUTPUT, TENSORS } TrialTensor;

typedef struct TrialProduct {
  const Bench *bench;
  const InputFormat *format;
  TrialShape shape;
  CuteOperator *op;
  CuteGemm gemm;
  DLTensor tensors[TENSORS];
  int64_t extents[TENSORS][2], strides[TENSORS][2];
  int sums[PERIOD_A][PERIOD_B];
} TrialProduct;

// ---- The numbers

static int period_of(TrialTensor tensor) { return tensor % 2 ? PERIOD_B : PERIOD_A; }

// Which of the tensor's codes row `row` of A or B has at `k`.
static int choice(TrialTensor tensor, int64_t row, int64_t k) {
  uint32_t hash = (uint32_t)(row % period_of(tensor) * 4 + tensor + (k << 9));
  hash = (hash ^ hash >> 7) * 0x9e3779b1;
  return (int)((hash ^ hash >> 15) * 0x85ebca6b >> 16) % (tensor < SCALES_A ? 3 : 2);
}

static int number(const TrialProduct *p, TrialTensor input, int64_t row, int64_t k) {
  int block = p->format->scale_block;
  return (choice(input, row, k) - 1) * (block ? 1 + choice(input + SCALES_A, row, k / block) : 1);
}

static size_t bytes_of(const DLTensor *t) {
  return (size_t)(t->shape[0] * t->shape[1] * t->dtype.bits / 8);
}

// Fills `size` bytes with copies of the first `period`.
static void repeat(uint8_t *bytes, size_t period, size_t size) {
  for (size_t done = period; done < size; done *= 2)
    memcpy(bytes + done, bytes, done < size - done ? done : size - done);
}

static void encode(const TrialProduct *p, TrialTensor which, uint8_t *bytes) {
  const DLTensor *t = &p->tensors[which];
  const uint32_t *codes = which < SCALES_A ? p->format->element.codes : p->format->scale.codes;
  int along_k = which % 2 == 0, bits = t->dtype.bits;
  for (int64_t row = 0; row < period_of(which); row++)
    for (int64_t k = 0; k < t->shape[along_k]; k++) {
      int64_t bit = (row * t->strides[!along_k] + k * t->strides[along_k]) * bits;
      uint32_t code = codes[choice(which, row, k)] << bit % 8;
      for (int i = 0; i < (bits + 7) / 8; i++)
        bytes[bit / 8 + i] |= (uint8_t)(code >> 8 * i);
    }
  // A run holds all rows: it is the whole tensor, or one k of it.
  size_t step = (size_t)(t->strides[!along_k] * bits / 8), run = step * (size_t)t->shape[!along_k];
  for (size_t start = 0; start < bytes_of(t); start += run)
    repeat(bytes + start, step * (size_t)period_of(which), run);
}

// ---- One product

static void describe(TrialProduct *p, TrialTensor which, DLDataType dtype, int64_t rows,
                     int64_t columns, bool is_row_major) {
  memcpy(p->extents[which], (int64_t[]){rows, columns}, sizeof *p->extents);
  p->strides[which][0] = is_row_major ? columns : 1;
  p->strides[which][1] = is_row_major ? 1 : rows;
  p->tensors[which] =
      (DLTensor){NULL, p->bench->device, 2, dtype, p->extents[which], p->strides[which], 0};
}

// Whether the variant takes the product.
static bool choose(TrialProduct *p, const char *variant) {
  const InputFormat *f = p->format;
  TrialShape s = p->shape;
  bool across = s.is_awkward && f->element.dtype.bits >= 8;
  describe(p, INPUT_A, f->element.dtype, s.m, s.k, !across);
  describe(p, INPUT_B, f->element.dtype, s.k, s.n, across);
  describe(p, OUTPUT, (DLDataType){kDLFloat, s.is_awkward ? 32 : 16, 1}, s.m, s.n, true);
  p->gemm = CUTE_GEMM(&p->tensors[INPUT_A], &p->tensors[INPUT_B], &p->tensors[OUTPUT]);
  p->gemm.tf32 = p->gemm.fast_accumulation = true;
  if (f->scale_block) {
    describe(p, SCALES_A, f->scale.dtype, s.m, s.k / f->scale_block, true);
    describe(p, SCALES_B, f->scale.dtype, s.k / f->scale_block, s.n, false);
    p->gemm.scale_a = &p->tensors[SCALES_A];
    p->gemm.scale_b = &p->tensors[SCALES_B];
    p->gemm.scale_block = f->scale_block;
  }
  CuteSelection *selection = cute_catalogue_select(p->bench->catalogue, &p->gemm, p->bench->target);
  const CuteCandidate *candidate;
  for (int i = 0; (candidate = cute_selection_candidate(selection, i)); i++)
    if (strcmp(candidate->variant->name, variant) == 0) {
      p->op = candidate->op;
      p->gemm.alpha = s.is_awkward && candidate->variant->fuses ? -2 : 1;
    }
  cute_selection_destroy(selection);
  return p->op;
}

static bool upload(TrialProduct *p, TrialTensor which) {
  DLTensor *t = &p->tensors[which];
  if (!t->ndim)
    return true;
  uint8_t *bytes = calloc(bytes_of(t), 1);
  if (!bytes) {
    cute_error_set(CUTE_ERROR_MEMORY, "out of memory");
    return false;
  }
  if (which == OUTPUT)
    memset(bytes, 0xff, bytes_of(t));
  else
    encode(p, which, bytes);
  t->data = cute_device_allocate(t->device, bytes_of(t));
  bool ok = t->data && cute_device_copy(t->device, t->data, bytes, bytes_of(t)) == CUTE_OK;
  free(bytes);
  return ok;
}

static double output_at(const TrialProduct *p, const void *output, int64_t index) {
  if (p->tensors[OUTPUT].dtype.bits == 32)
    return ((const float *)output)[index];
  int bits = ((const uint16_t *)output)[index], exponent = bits >> 10 & 31;
  double size = exponent ? ldexp(1024 + (bits & 1023), exponent - 25) : ldexp(bits & 1023, -24);
  return exponent == 31 ? NAN : bits >> 15 ? -size : size;
}

static void add_up(TrialProduct *p) {
  for (int64_t k = 0; k < p->shape.k; k++) {
    int right[PERIOD_B];
    for (int j = 0; j < PERIOD_B; j++)
      right[j] = number(p, INPUT_B, j, k);
    for (int i = 0; i < PERIOD_A; i++)
      for (int j = 0, left = number(p, INPUT_A, i, k); left && j < PERIOD_B; j++)
        p->sums[i][j] += left * right[j];
  }
}

static bool is_exact(const TrialProduct *p, const uint8_t *output) {
  size_t row_bytes = bytes_of(&p->tensors[OUTPUT]) / (size_t)p->shape.m;
  for (int64_t i = 0; i < p->shape.m; i++) {
    const uint8_t *row = output + (size_t)i * row_bytes;
    // A row with the bits of the one a period before, which was right, is right.
    if (i >= PERIOD_A && memcmp(row, row - PERIOD_A * row_bytes, row_bytes) == 0)
      continue;
    for (int64_t j = 0; j < p->shape.n; j++) {
      double got = output_at(p, row, j);
      double wanted = p->gemm.alpha * p->sums[i % PERIOD_A][j % PERIOD_B];
      if (got != wanted) {
        cute_error_set(CUTE_ERROR_RUN, "d[%" PRId64 ",%" PRId64 "] is %g, not %g", i, j, got,
                       wanted);
        return false;
      }
    }
  }
  return true;
}

static bool compare(const TrialProduct *p) {
  const DLTensor *d = &p->tensors[OUTPUT];
  void *output = cute_device_allocate((DLDevice){kDLCPU, 0}, bytes_of(d));
  bool ok = output && cute_device_synchronize(d->device, NULL) == CUTE_OK &&
            cute_device_copy(d->device, output, d->data, bytes_of(d)) == CUTE_OK &&
            is_exact(p, output);
  cute_device_free((DLDevice){kDLCPU, 0}, output);
  return ok;
}

static CuteStatus multiply(void *product, void *stream) {
  const TrialProduct *p = product;
  return cute_operator_run(p->op, &p->gemm, NULL, 0, stream);
}

// What is timed is compared again, since a race may show only when runs follow each other.
static bool try_product(TrialProduct *p) {
  TrialShape s = p->shape;
  add_up(p);
  bool ok = true;
  for (TrialTensor which = 0; ok && which < TENSORS; which++)
    ok = upload(p, which);
  ok = ok && multiply(p, NULL) == CUTE_OK && compare(p);
  double seconds = 0;
  if (ok && !s.is_awkward && p->bench->device.device_type == kDLCUDA)
    ok = cute_device_time(p->bench->device, multiply, p, &seconds) == CUTE_OK && compare(p);
  if (!ok)
    printf(" %s at %" PRId64 "x%" PRId64 "x%" PRId64 ": %s", p->format->name, s.m, s.n, s.k,
           cute_error_message());
  else if (seconds > 0)
    printf(" %s %.0f TFLOP/s", p->format->name, 2e-12 * (double)(s.m * s.n * s.k) / seconds);
  else if (!s.is_awkward)
    printf(" %s", p->format->name);
  fflush(stdout);
  for (TrialTensor which = 0; which < TENSORS; which++)
    cute_device_free(p->bench->device, p->tensors[which].data);
  return ok;
}

// ---- One variant

bool cute_trial_applies(const Bench *bench, const char *variant) {
  for (int i = 0; i < FORMAT_COUNT; i++)
    if (choose(&(TrialProduct){bench, &formats[i], .shape = shapes[0][1]}, variant))
      return true;
  return false;
}

bool cute_trial_exercise(const Bench *bench, const char *variant) {
  for (int i = 0; i < 2 * FORMAT_COUNT; i++) {
    TrialProduct p = {bench, &formats[i / 2],
                      .shape = shapes[bench->device.device_type == kDLCPU][i % 2]};
    if (choose(&p, variant) && !try_product(&p))
      return false;
  }
  return true;
}
