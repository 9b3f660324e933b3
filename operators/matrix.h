// A batch of matrices in memory, and its form: what a compile fixes about it.
#ifndef CUTE_OPERATORS_MATRIX_H
#define CUTE_OPERATORS_MATRIX_H

#include "layout/overlap.h"

#include <cute/tensor.h>

enum { BATCH, ROWS, COLUMNS, MODES };
enum { VECTOR_BYTES = 16 };

// A mode of extent 1 has stride 0. A zeroed Matrix is absent.
typedef struct Matrix {
  char *data;
  DLDataType dtype;
  int64_t shape[MODES], stride[MODES];
} Matrix;

// It has no padding, so it may be compared and hashed as bytes.
typedef struct Form {
  DLDataType dtype;
  uint8_t major;             // ROWS or COLUMNS: the mode of stride 1; or 0
  bool aligned;              // its start and its other strides are multiples of VECTOR_BYTES
  bool broadcast[MODES - 1]; // the stride of ROWS, and of COLUMNS, is 0
} Form;

static inline bool cute_dtype_equal(DLDataType x, DLDataType y) {
  return x.code == y.code && x.bits == y.bits && x.lanes == y.lanes;
}

static inline bool cute_matrix_is_empty(const Matrix *m) {
  return !m->shape[BATCH] || !m->shape[ROWS] || !m->shape[COLUMNS];
}

bool cute_matrix_fits(const Matrix *m, Form form);
// The most specific form that fits. `preferred` is the major if there is a choice.
Form cute_matrix_form(const Matrix *m, int preferred, bool fix_broadcasts);

// A compact matrix, whose lines are padded to a multiple of 128 bytes. Gives its bytes.
int64_t cute_matrix_lay_out(Matrix *m, Form form, const int64_t shape[MODES]);

Footprint cute_matrix_footprint(const Matrix *m);

// A tensor to compile for, of any shape.
CuteTensor *cute_form_fake_tensor(Form form);
// `m` as a call's argument of that form. `strides` is room for MODES numbers.
DLTensor cute_matrix_tensor(const Matrix *m, Form form, DLDevice device, int64_t *strides);

#endif
