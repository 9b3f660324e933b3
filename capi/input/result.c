// Reads a tensor back after a run, to save it or to compare it with a file.
#include "capi/input/input.h"

#include "layout/floats.h"
#include "runtime/error.h"
#include "runtime/number.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

// Moves the elements from the buffer into `items`, one to a byte at least, and leaves poison.
static void gather(const CuteInput *input, char *buffer, char *items) {
  Element element = input->spec.tensor.element;
  size_t item_size = (size_t)cute_element_alignment(element);
  Walk walk = cute_walk_tensor(&input->spec.tensor);
  for (int64_t i = 0; i < input->count; i++, cute_walk_step(&walk)) {
    uint64_t bits = cute_bits_load(element, buffer + input->first, walk.offset);
    if (element == ELEMENT_I4)
      bits = (uint64_t)cute_bits_integer(element, bits);
    memcpy(items + (size_t)i * item_size, &bits, item_size);
  }
  uint64_t poison = input->poison * 0x0101010101010101u;
  for (int64_t i = 0; i < input->count; i++, cute_walk_step(&walk)) {
    bool high_half = cute_elements[element].bits == 4 && (walk.offset & 1);
    cute_bits_store(element, buffer + input->first, walk.offset, high_half ? poison >> 4 : poison);
  }
}

static bool check_poison(const CuteInput *input, const char *buffer) {
  for (size_t i = 0; i < input->size; i++)
    if ((uint8_t)buffer[i] != input->poison)
      return CUTE_FAIL(CUTE_ERROR_RUN,
                       "the run wrote outside its elements, at byte %td from the first",
                       (ptrdiff_t)(i - input->first));
  return true;
}

// The elements in row-major order, after `header_size` free bytes. The caller frees them.
static char *download(const CuteInput *input, size_t header_size, size_t *size) {
  const CuteTensor *tensor = &input->spec.tensor;
  if (input->spec.argument.kind != CUTE_ARGUMENT_TENSOR || tensor->fake) {
    (void)CUTE_REFUSE("it is no tensor with data");
    return NULL;
  }
  *size = header_size + (size_t)input->count * (size_t)cute_element_alignment(tensor->element);
  char *buffer = cute_allocate(input->size, 1), *result = cute_allocate(*size, 1);
  bool ok = buffer && result &&
            cute_device_copy(tensor->data.device, buffer, input->buffer, input->size) == CUTE_OK;
  if (ok) {
    gather(input, buffer, result + header_size);
    ok = check_poison(input, buffer);
  }
  free(buffer);
  if (ok)
    return result;
  free(result);
  return NULL;
}

const void *cute_input_to_npy(CuteInput *input, size_t *size) {
  const CuteTensor *tensor = &input->spec.tensor;
  char header[NPY_HEADER_SIZE];
  size_t header_size = cute_npy_header(tensor->element, tensor->data.ndim, tensor->extents, header);
  free(input->npy);
  input->npy = download(input, header_size, size);
  return input->npy ? memcpy(input->npy, header, header_size) : NULL;
}

// A few units in the last place: room for rounding in another order. Integers are exact.
static const double default_rtols[ELEMENT_COUNT] = {
    [ELEMENT_F4E2M1] = 0.25, [ELEMENT_F8E4M3] = 0.125, [ELEMENT_F8E5M2] = 0.25,
    [ELEMENT_F16] = 4e-3,    [ELEMENT_BF16] = 2e-2,    [ELEMENT_F32] = 1e-5,
    [ELEMENT_F64] = 1e-12,
};

// Among large numbers, a small one that is off by one is still wrong.
static const double LARGEST_DEFAULT_ATOL = 0.05;

typedef struct Comparison {
  Npy file;
  Element element, stored;
  char *actual, *expected;
  double rtol, atol;
} Comparison;

// A sum that cancels keeps the error of its terms, which are of about this size. The geometric mean
// is not swayed by a few huge elements, which would else excuse any error in the others.
static double typical_magnitude(const Comparison *c) {
  double logarithms = 0, count = 0;
  for (int64_t i = 0; i < c->file.count; i++) {
    double value = cute_bits_number(c->stored, cute_npy_item(&c->file, c->stored, c->expected, i));
    if (isnormal(value)) {
      logarithms += log(fabs(value));
      count++;
    }
  }
  return count > 0 ? 2 * exp(logarithms / count) : 0;
}

static bool is_close(const Comparison *c, uint64_t actual, uint64_t expected) {
  uint64_t rounded = expected;
  if (cute_bits_convert(c->stored, c->element, &rounded) && rounded == actual &&
      (c->rtol > 0 || c->stored == c->element || cute_elements[c->element].number != NUMBER_FLOAT))
    return true;
  double a = cute_bits_number(c->element, actual), b = cute_bits_number(c->stored, expected);
  if (!isfinite(a) || !isfinite(b))
    return a == b || (isnan(a) && isnan(b));
  // Large integers that differ can be equal as doubles.
  if (cute_elements[c->element].number != NUMBER_FLOAT && c->rtol == 0 && c->atol == 0)
    return c->element == ELEMENT_BOOL && a == b;
  return fabs(a - b) <= c->atol + c->rtol * fabs(b);
}

static bool compare(const Comparison *c) {
  int64_t strides[CUTE_MAX_RANK], wrong = 0;
  Walk walk = cute_walk_npy(&c->file, strides);
  const Npy downloaded = {.item_size = cute_element_alignment(c->element)};
  char where[TUPLE_TEXT_SIZE] = "";
  double first_actual = 0, first_expected = 0;
  for (int64_t i = 0; i < c->file.count; i++, cute_walk_step(&walk)) {
    uint64_t actual = cute_npy_item(&downloaded, c->element, c->actual, i);
    uint64_t expected = cute_npy_item(&c->file, c->stored, c->expected, walk.offset);
    if (is_close(c, actual, expected) || wrong++)
      continue;
    cute_numbers_text(where, walk.coordinate, walk.rank);
    first_actual = cute_bits_number(c->element, actual);
    first_expected = cute_bits_number(c->stored, expected);
  }
  int digits = cute_elements[c->element].bits == 64 ? 17 : 10;
  return !wrong || CUTE_FAIL(CUTE_ERROR_RUN,
                             "%" PRId64 " of %" PRId64 " elements differ from '%s' (rtol %g, atol "
                             "%g); the first, at %s, is %.*g and should be %.*g",
                             wrong, c->file.count, c->file.path, c->rtol, c->atol, where, digits,
                             first_actual, digits, first_expected);
}

static bool check_shape(const CuteTensor *tensor, const Npy *file) {
  char own[TUPLE_TEXT_SIZE], other[TUPLE_TEXT_SIZE];
  cute_numbers_text(own, tensor->extents, tensor->data.ndim);
  cute_numbers_text(other, file->shape, file->rank);
  return strcmp(own, other) == 0 ||
         CUTE_FAIL(CUTE_ERROR_RUN, "its shape is %s, and that of '%s' is %s", own, file->path,
                   other);
}

CuteStatus cute_input_expect(CuteInput *input, const char *npy_path, double rtol, double atol) {
  const CuteTensor *tensor = &input->spec.tensor;
  size_t size;
  Comparison c = {.element = tensor->element, .actual = download(input, 0, &size)};
  if (c.actual && cute_npy_open(npy_path, &c.file) && check_shape(tensor, &c.file) &&
      cute_npy_element(&c.file, c.element, &c.stored))
    c.expected = cute_npy_read(&c.file);
  bool ok = c.expected;
  if (ok) {
    FloatModes modes = cute_float_modes_reset();
    c.rtol = rtol >= 0 ? rtol : default_rtols[c.element];
    c.atol = atol >= 0 ? atol : fmin(c.rtol * typical_magnitude(&c), LARGEST_DEFAULT_ATOL);
    ok = compare(&c);
    cute_float_modes_restore(modes);
  }
  free(c.actual);
  free(c.expected);
  return cute_status(ok);
}
