// Forms of matrices.
#include "operators/matrix.h"

enum { LINE_BYTES = 128 };

static int64_t elements_in(int bytes, DLDataType dtype) { return 8 * bytes / dtype.bits; }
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
        (m->stride[mode] < 0 || m->stride[mode] % elements_in(VECTOR_BYTES, m->dtype)))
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
  int64_t unit = elements_in(LINE_BYTES, form.dtype);
  int64_t line = (shape[form.major] + unit - 1) / unit * unit;
  *m = (Matrix){.dtype = form.dtype, .shape = {shape[BATCH], shape[ROWS], shape[COLUMNS]}};
  m->stride[form.major] = 1;
  m->stride[other_mode(form.major)] = line;
  m->stride[BATCH] = line * shape[other_mode(form.major)];
  return m->stride[BATCH] * shape[BATCH] * form.dtype.bits / 8;
}

Footprint cute_matrix_footprint(const Matrix *m) {
  return (Footprint){(uintptr_t)m->data, m->dtype.bits, MODES, m->shape, m->stride};
}

// ---- As arguments

CuteTensor *cute_form_fake_tensor(Form form) {
  CuteInt shape[MODES], stride[MODES];
  for (int mode = 0; mode < MODES; mode++) {
    shape[mode] = (CuteInt){.value = 1, .width = 64};
    stride[mode] = (CuteInt){form.aligned ? elements_in(VECTOR_BYTES, form.dtype) : 1, 64, 0};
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
