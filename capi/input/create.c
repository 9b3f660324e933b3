// Gives a tensor that was written as text its memory and its first contents.
#include "capi/input/input.h"

#include "layout/floats.h"
#include "runtime/error.h"
#include "runtime/number.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { GUARD_BYTES = 256 };

typedef struct Parsing {
  CuteInput *input;
  const char *text;
  Space space;
} Parsing;

static bool parse(void *data) {
  const Parsing *parsing = data;
  CuteInput *input = parsing->input;
  input->text = cute_arena_string(&input->arena, parsing->text, strlen(parsing->text));
  return cute_spec_parse(&input->arena, input->text, parsing->space, &input->spec);
}

CuteInput *cute_input_parse(const char *text, CuteSpace space) {
  CuteInput *input = cute_allocate(1, sizeof *input);
  if (input && cute_guard(&input->arena, parse, &(Parsing){input, text, (Space)space}))
    return input;
  cute_input_destroy(input);
  return NULL;
}

void cute_input_destroy(CuteInput *input) {
  if (!input)
    return;
  cute_device_free(input->spec.tensor.data.device, input->allocation);
  cute_arena_release(&input->arena);
  free(input->npy);
  free(input);
}

const CuteArgument *cute_input_argument(const CuteInput *input) { return &input->spec.argument; }
const char *cute_input_path(const CuteInput *input) { return input->spec.file.path; }

// ---- Walks

Walk cute_walk_tensor(const CuteTensor *tensor) {
  return (Walk){.rank = tensor->data.ndim, .extents = tensor->extents, .strides = tensor->strides};
}

Walk cute_walk_npy(const Npy *npy, int64_t strides[CUTE_MAX_RANK]) {
  int64_t stride = npy->count > 0;
  for (int i = 0; i < npy->rank; i++) {
    int mode = npy->fortran_order ? i : npy->rank - 1 - i;
    strides[mode] = stride;
    stride *= npy->shape[mode];
  }
  return (Walk){.rank = npy->rank, .extents = npy->shape, .strides = strides};
}

const char *cute_numbers_text(char text[TUPLE_TEXT_SIZE], const int64_t *numbers, int count) {
  int used = snprintf(text, TUPLE_TEXT_SIZE, "(");
  for (int i = 0; i < count; i++)
    used += snprintf(text + used, (size_t)(TUPLE_TEXT_SIZE - used), "%s%" PRId64, i ? "," : "",
                     numbers[i]);
  snprintf(text + used, (size_t)(TUPLE_TEXT_SIZE - used), ")");
  return text;
}

// ---- Contents

// SplitMix64.
static uint64_t random_bits(uint64_t *state) {
  uint64_t z = *state += 0x9e3779b97f4a7c15;
  z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
  z = (z ^ z >> 27) * 0x94d049bb133111eb;
  return z ^ z >> 31;
}

// Floats are close to normal: a sum of four uniform numbers. Integers are 0 to 99.
static uint64_t random_element(Element element, uint64_t *state) {
  static const double mean = 2.0 * 0xffff, deviation = 37837.227;
  uint64_t bits = random_bits(state);
  if (cute_elements[element].number != NUMBER_FLOAT)
    return cute_integer_bits(element, (int64_t)(bits % 100));
  uint64_t sum = (bits & 0xffff) + (bits >> 16 & 0xffff) + (bits >> 32 & 0xffff) + (bits >> 48);
  return cute_float_bits(element, ((double)sum - mean) / deviation);
}

static void generate(const CuteInput *input, char *first, uint64_t seed) {
  Element element = input->spec.tensor.element;
  bool is_float = cute_elements[element].number == NUMBER_FLOAT;
  Walk walk = cute_walk_tensor(&input->spec.tensor);
  uint64_t state = random_bits(&seed);
  for (int64_t i = 0; i < input->count; i++, cute_walk_step(&walk)) {
    uint64_t bits = 0;
    if (input->spec.fill == FILL_RANDOM)
      bits = random_element(element, &state);
    else if (input->spec.fill == FILL_IOTA)
      bits = is_float ? cute_float_bits(element, (double)i) : cute_integer_bits(element, i);
    cute_bits_store(element, first, walk.offset, bits);
  }
}

// Stores the file's items or, if `verify`, sees that they are all there: with strides that overlap,
// a later item may have replaced an earlier one.
static bool scatter(const CuteInput *input, char *first, const char *items, bool verify) {
  const Npy *file = &input->spec.file;
  Element element = input->spec.tensor.element, stored;
  if (!cute_npy_element(file, element, &stored))
    return false;
  int64_t strides[CUTE_MAX_RANK];
  Walk from = cute_walk_npy(file, strides), to = cute_walk_tensor(&input->spec.tensor);
  char where[TUPLE_TEXT_SIZE];
  for (int64_t i = 0; i < input->count; i++, cute_walk_step(&from), cute_walk_step(&to)) {
    uint64_t bits = cute_npy_item(file, stored, items, from.offset);
    if (!cute_bits_convert(stored, element, &bits))
      return CUTE_REFUSE("element %s is %.17g, which %s cannot hold",
                         cute_numbers_text(where, to.coordinate, to.rank),
                         cute_bits_number(stored, bits), cute_elements[element].name);
    if (!verify)
      cute_bits_store(element, first, to.offset, bits);
    else if (cute_bits_load(element, first, to.offset) != bits)
      return CUTE_REFUSE("its strides put element %s where another lies that differs",
                         cute_numbers_text(where, to.coordinate, to.rank));
  }
  return true;
}

static bool fill(const CuteInput *input, char *buffer, uint64_t seed) {
  char *first = buffer + input->first;
  memset(buffer, input->poison, input->size);
  if (input->spec.fill != FILL_FILE) {
    if (input->spec.fill != FILL_POISON)
      generate(input, first, seed);
    return true;
  }
  char *items = cute_npy_read(&input->spec.file);
  bool ok = items && scatter(input, first, items, false) && scatter(input, first, items, true);
  free(items);
  return ok;
}

// ---- Memory

static size_t round_up(size_t size, size_t unit) { return (size + unit - 1) / unit * unit; }

static bool measure(CuteInput *input, size_t alignment) {
  const CuteTensor *tensor = &input->spec.tensor;
  if (!tensor->measured)
    return CUTE_REFUSE("a run needs a number in place of each ?; to compile for any layout, write "
                       "the numbers and add :dynamic");
  int64_t lowest, highest;
  bool fits = cute_tensor_span(tensor, &lowest, &highest);
  input->count = highest >= lowest;
  for (int i = 0; i < tensor->data.ndim; i++)
    fits &= !__builtin_mul_overflow(input->count, tensor->extents[i], &input->count);
  if (!fits || input->count > INT64_MAX >> 8)
    return CUTE_REFUSE("its size overflows 64 bits");
  size_t bits = tensor->data.dtype.bits;
  input->first = round_up(GUARD_BYTES + ((size_t)-lowest * bits + 7) / 8, alignment) +
                 (size_t)input->spec.offset_bytes;
  input->size = input->first + ((size_t)(highest + 1) * bits + 7) / 8 + GUARD_BYTES;
  return true;
}

static bool allocate(CuteInput *input, DLDevice device, uint64_t seed) {
  CuteTensor *tensor = &input->spec.tensor;
  size_t alignment = tensor->alignment > GUARD_BYTES ? (size_t)tensor->alignment : GUARD_BYTES;
  if (input->allocation)
    return CUTE_REFUSE("it has memory already");
  if (!measure(input, alignment))
    return false;
  input->allocation = cute_device_allocate(device, input->size + alignment);
  if (!input->allocation)
    return false;
  tensor->data.device = device;
  input->buffer = input->allocation + -(uintptr_t)input->allocation % alignment;
  // A NaN or a huge number in every float type, and different between neighbours, so that a copy of
  // one tensor's surroundings into another's shows.
  input->poison = (uint8_t)(0xff - seed % 4);

  bool on_cpu = device.device_type == kDLCPU;
  char *staging = on_cpu ? NULL : cute_allocate(input->size, 1);
  FloatModes modes = cute_float_modes_reset();
  bool ok = on_cpu ? fill(input, input->buffer, seed)
                   : staging && fill(input, staging, seed) &&
                         cute_device_copy(device, input->buffer, staging, input->size) == CUTE_OK;
  cute_float_modes_restore(modes);
  free(staging);
  if (!ok) {
    cute_device_free(device, input->allocation);
    input->allocation = NULL;
    return false;
  }
  tensor->fake = false;
  tensor->data.data = input->buffer + input->first;
  input->spec.argument.as.tensor.data = cute_tensor_dltensor(tensor);
  return true;
}

CuteStatus cute_input_allocate(CuteInput *input, DLDevice device, uint64_t seed) {
  if (input->spec.argument.kind != CUTE_ARGUMENT_TENSOR || allocate(input, device, seed))
    return CUTE_OK;
  cute_error_prefix("argument '%s'", input->text);
  return cute_error_status();
}
