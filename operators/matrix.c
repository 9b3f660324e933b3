// Forms of matrices, and whether two of them share memory.
#include "operators/matrix.h"

#include <stdlib.h>

enum { LINE_BYTES = 128 };

static int64_t element_bytes(DLDataType dtype) { return dtype.bits / 8; }
static int other_mode(int mode) { return ROWS + COLUMNS - mode; }
static bool is_broadcast(Form form, int mode) {
  return mode != BATCH && form.broadcast[mode - ROWS];
}

bool cute_matrix_fits(const Matrix *m, Form form) {
  if (!cute_dtype_equal(m->dtype, form.dtype))
    return false;
  if (cute_matrix_is_empty(m))
    return true;
  if (form.major && m->shape[form.major] > 1 && m->stride[form.major] != 1)
    return false;
  for (int mode = 0; form.aligned && mode < MODES; mode++)
    if ((mode == BATCH || mode != form.major) &&
        (m->stride[mode] < 0 || m->stride[mode] * element_bytes(m->dtype) % VECTOR_BYTES))
      return false;
  return !form.aligned || (uintptr_t)m->data % VECTOR_BYTES == 0;
}

Form cute_matrix_form(const Matrix *m, int preferred, bool fix_broadcasts) {
  Form plain = {.dtype = m->dtype};
  for (int mode = ROWS; fix_broadcasts && mode <= COLUMNS; mode++)
    plain.broadcast[mode - ROWS] = m->stride[mode] == 0;
  for (int choice = 0; choice < 4; choice++) {
    Form form = plain;
    form.major = (uint8_t)(choice % 2 ? other_mode(preferred) : preferred);
    form.aligned = choice < 2;
    if (!is_broadcast(form, form.major) && cute_matrix_fits(m, form))
      return form;
  }
  return plain;
}

int64_t cute_matrix_lay_out(Matrix *m, Form form, const int64_t shape[MODES]) {
  int64_t unit = LINE_BYTES / element_bytes(form.dtype);
  int64_t line = (shape[form.major] + unit - 1) / unit * unit;
  *m = (Matrix){.dtype = form.dtype, .shape = {shape[BATCH], shape[ROWS], shape[COLUMNS]}};
  m->stride[form.major] = 1;
  m->stride[other_mode(form.major)] = line;
  m->stride[BATCH] = line * shape[other_mode(form.major)];
  return m->stride[BATCH] * shape[BATCH] * element_bytes(form.dtype);
}

void cute_matrix_span(const Matrix *m, int64_t *begin, int64_t *end) {
  *begin = 0;
  *end = cute_matrix_is_empty(m) ? 0 : element_bytes(m->dtype);
  for (int mode = 0; *end && mode < MODES; mode++)
    *(m->stride[mode] < 0 ? begin : end) +=
        (m->shape[mode] - 1) * m->stride[mode] * element_bytes(m->dtype);
}

// ---- Overlap

// The multiples of `step` from 0 to `last` times it.
typedef struct Progression {
  int64_t step, last;
} Progression;

// A sum of terms, the greatest step first.
typedef struct Progressions {
  Progression terms[2 * MODES];
  int count;
  int tries_left;
} Progressions;

static void add_terms(Progressions *sum, const Matrix *m) {
  for (int mode = 0; mode < MODES; mode++) {
    Progression term = {llabs(m->stride[mode]) * element_bytes(m->dtype), m->shape[mode] - 1};
    if (!term.step)
      continue;
    int i = sum->count++;
    for (; i > 0 && sum->terms[i - 1].step < term.step; i--)
      sum->terms[i] = sum->terms[i - 1];
    sum->terms[i] = term;
  }
}

static void merge_equal_steps(Progressions *sum) {
  int kept = 0;
  for (int i = 0; i < sum->count; i++) {
    if (kept && sum->terms[kept - 1].step == sum->terms[i].step)
      sum->terms[kept - 1].last += sum->terms[i].last;
    else
      sum->terms[kept++] = sum->terms[i];
  }
  sum->count = kept;
}

static int64_t reach(const Progressions *sum, int first) {
  int64_t total = 0;
  for (int i = first; i < sum->count; i++)
    total += sum->terms[i].step * sum->terms[i].last;
  return total;
}

// Whether the terms from `first` on can add up to a number from `low` to `high`.
static bool may_reach(Progressions *sum, int first, int64_t low, int64_t high) {
  if (first == sum->count || high < 0)
    return low <= 0 && high >= 0;
  Progression term = sum->terms[first];
  int64_t needed = low - reach(sum, first + 1);
  for (int64_t i = needed > 0 ? (needed + term.step - 1) / term.step : 0;
       i <= term.last && i * term.step <= high; i++)
    if (--sum->tries_left < 0 ||
        may_reach(sum, first + 1, low - i * term.step, high - i * term.step))
      return true;
  return false;
}

bool cute_matrix_overlaps_itself(const Matrix *m) {
  if (cute_matrix_is_empty(m))
    return false;
  for (int mode = 0; mode < MODES; mode++)
    if (m->shape[mode] > 1 && !m->stride[mode])
      return true;
  Progressions sum = {0};
  add_terms(&sum, m);
  for (int i = 0; i < sum.count; i++)
    if (sum.terms[i].step <= reach(&sum, i + 1))
      return true;
  return false;
}

// Counts x's elements up from its lowest and y's down from its highest: they meet if the two
// counts add up to the distance between those, give or take an element.
bool cute_matrices_overlap(const Matrix *x, const Matrix *y) {
  enum { MOST_TRIES = 1 << 20 };
  int64_t x_begin, x_end, y_begin, y_end,
      apart = (int64_t)((uintptr_t)y->data - (uintptr_t)x->data);
  cute_matrix_span(x, &x_begin, &x_end);
  cute_matrix_span(y, &y_begin, &y_end);
  if (!x_end || !y_end || apart + y_begin >= x_end || apart + y_end <= x_begin)
    return false;
  Progressions sum = {.tries_left = MOST_TRIES};
  add_terms(&sum, x);
  add_terms(&sum, y);
  merge_equal_steps(&sum);
  int64_t distance = apart + y_end - element_bytes(y->dtype) - x_begin;
  return may_reach(&sum, 0, distance - element_bytes(x->dtype) + 1,
                   distance + element_bytes(y->dtype) - 1);
}

// ---- As arguments

CuteTensor *cute_form_fake_tensor(Form form) {
  CuteInt shape[MODES], stride[MODES];
  for (int mode = 0; mode < MODES; mode++) {
    shape[mode] = (CuteInt){.value = 1, .width = 64};
    stride[mode] = (CuteInt){form.aligned ? VECTOR_BYTES / element_bytes(form.dtype) : 1, 64, 0};
    if (is_broadcast(form, mode))
      stride[mode] = cute_static_int(0);
  }
  if (form.major)
    stride[form.major] = cute_static_int(1);
  return cute_make_fake_tensor(form.dtype, MODES, shape, stride, CUTE_SPACE_GMEM,
                               form.aligned ? VECTOR_BYTES : 0);
}

DLTensor cute_matrix_tensor(const Matrix *m, Form form, DLDevice device, int64_t *strides) {
  bool is_empty = cute_matrix_is_empty(m);
  for (int mode = 0; mode < MODES; mode++)
    strides[mode] = is_empty ? 0 : m->stride[mode];
  if (form.major)
    strides[form.major] = 1;
  return (DLTensor){is_empty ? NULL : m->data, device,  MODES, m->dtype,
                    (int64_t *)m->shape,       strides, 0};
}
