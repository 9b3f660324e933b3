// Fits the arguments of a launch to the parameters of a PTX entry.
#include "capi/ptx/kernel.h"
#include "runtime/error.h"
#include "runtime/number.h"
#include "runtime/tensor.h"

#include <inttypes.h>
#include <string.h>

enum { LOWEST_ADDRESS = 1 << 16 };

CuteArgument cute_argument_bytes(const void *data, size_t size, const DLTensor *tensor) {
  return (CuteArgument){.kind = CUTE_ARGUMENT_BYTES, .as.bytes = {data, size, tensor}};
}

// ---- Memory

static bool agree_on_device(PtxArguments *packed, bool is_on_gpu, int number) {
  DLDevice *device = &packed->device;
  if (!device->device_type)
    *device = is_on_gpu ? (DLDevice){kDLCUDA, CUTE_DEVICE_AUTO} : (DLDevice){kDLCPU, 0};
  if (is_on_gpu != (device->device_type == kDLCUDA))
    return CUTE_REFUSE("it is on %s, and the launch is on %s", is_on_gpu ? "a GPU" : "the CPU",
                       is_on_gpu ? "the simulator" : "a GPU");
  if (is_on_gpu && device->device_id == CUTE_DEVICE_AUTO)
    device->device_id = number;
  return !is_on_gpu || number == CUTE_DEVICE_AUTO || number == device->device_id ||
         CUTE_REFUSE("it is on cuda:%d, and the launch is on cuda:%d", number, device->device_id);
}

static PtxArray *add_memory(PtxArguments *packed, Pattern pattern, uintptr_t address, int rank) {
  PtxArray *array = &packed->arrays[packed->memory_count];
  array->pattern = pattern;
  packed->memories[packed->memory_count++] =
      (Memory){&array->pattern, (const void *)address, rank, array->extents, array->strides};
  return array;
}

// An array of 64-bit integers may be a table of pointers. Complex numbers become one more mode.
static bool add_tensor(PtxArguments *packed, const char *name, const CuteArgument *argument,
                       const DLTensor *tensor) {
  if (!tensor)
    return CUTE_REFUSE("it is NULL, or a fake tensor");
  if (tensor->ndim < 0 || tensor->ndim > CUTE_MAX_RANK)
    return CUTE_REFUSE("its rank is %d, outside 0 to %d", tensor->ndim, CUTE_MAX_RANK);
  DLDataType dtype = cute_dltensor_dtype(tensor);
  bool is_complex = dtype.code == kDLComplex && tensor->ndim < CUTE_MAX_RANK;
  dtype = is_complex ? (DLDataType){kDLFloat, dtype.bits / 2, dtype.lanes} : dtype;
  Element element;
  Space space;
  if (!cute_dtype_element(dtype, &element) || !cute_device_space(tensor->device, &space) ||
      !agree_on_device(packed, space == SPACE_GMEM, tensor->device.device_id))
    return false;
  packed->hides_addresses |= dtype.bits == 64 && dtype.code != kDLFloat;
  Pattern pattern = {
      .name = name, .dtype = dtype, .written = !(argument->flags & CUTE_ARGUMENT_READ_ONLY)};
  PtxArray *array =
      add_memory(packed, pattern, cute_dltensor_address(tensor), tensor->ndim + is_complex);
  if (!cute_dltensor_read(tensor, array->extents, array->strides))
    return false;
  for (int mode = 0; is_complex && mode <= tensor->ndim; mode++) {
    array->extents[mode] = mode < tensor->ndim ? array->extents[mode] : 2;
    array->strides[mode] = mode < tensor->ndim ? 2 * array->strides[mode] : 1;
  }
  return true;
}

// On the simulator a pointer to gmem is one to the CPU's memory.
static bool add_pointer(PtxArguments *packed, const char *name, const CuteArgument *argument) {
  bool is_on_gpu =
      argument->as.pointer.space == CUTE_SPACE_GMEM && packed->device.device_type != kDLCPU;
  packed->hides_addresses = true;
  add_memory(packed, (Pattern){.name = name, .written = true},
             (uintptr_t)argument->as.pointer.address, -1);
  return agree_on_device(packed, is_on_gpu, CUTE_DEVICE_AUTO);
}

static void add_variables(const PtxModule *module, PtxArguments *packed) {
  for (const PtxSymbol *s = module->symbols; s < module->symbols + module->symbol_count; s++) {
    if (!s->is_used || s->window != WINDOW_GLOBAL)
      continue;
    Pattern pattern = {.name = s->name, .dtype = {kDLUInt, 8, 1}, .written = true};
    PtxArray *array = add_memory(packed, pattern, s->address, 1);
    array->extents[0] = (int64_t)s->size;
    array->strides[0] = 1;
  }
}

// ---- Numbers

static bool is_untyped(const PtxType *type) { return type->name[0] == 'b' && !is_float(type); }

// Compilers declare signed parameters as unsigned, so either range will do.
static bool integer_bits(const PtxParameter *parameter, const CuteArgument *argument,
                         uint64_t *bits) {
  int64_t value = argument->as.integer;
  int width = 8 * (int)parameter->size;
  *bits = (uint64_t)value;
  if (width == 64 || (!is_above_i64(argument) && value >= -(INT64_C(1) << (width - 1)) &&
                      value < INT64_C(1) << width))
    return true;
  return is_above_i64(argument) ? CUTE_REFUSE("%" PRIu64 " does not fit it", *bits)
                                : CUTE_REFUSE("%" PRId64 " does not fit it", value);
}

// Where the parameter has only a size, the number's own type decides, or else that size.
static bool float_element(const PtxParameter *parameter, const CuteArgument *argument,
                          Element *element) {
  const PtxType *type = parameter->type;
  uint32_t size = parameter->size;
  if (is_untyped(type) && argument->dtype.bits == 8 * size && argument->dtype.code != kDLInt &&
      argument->dtype.code != kDLUInt)
    return cute_dtype_element(argument->dtype, element);
  *element = size == 8 ? ELEMENT_F64 : size == 4 ? ELEMENT_F32 : ELEMENT_F16;
  if (type == &cute_ptx_types[PTX_BF16])
    *element = ELEMENT_BF16;
  if (is_float(type) ? type->lanes == 1 && size > 1 : is_untyped(type) && size >= 4)
    return true;
  return CUTE_REFUSE(is_untyped(type) ? "a float needs a type of that size, such as f16 or bf16"
                                      : "it is a float");
}

static bool number_bits(const PtxParameter *parameter, const CuteArgument *argument,
                        uint64_t *bits) {
  uint32_t size = parameter->size;
  if (!size || size > 8 || size & (size - 1) || (parameter->is_array && !argument->dtype.bits))
    return CUTE_REFUSE("it is a number, and a struct takes bytes");
  if (argument->kind != CUTE_ARGUMENT_FLOAT && !is_float(parameter->type))
    return integer_bits(parameter, argument, bits);
  Element element;
  if (!float_element(parameter, argument, &element))
    return false;
  *bits = argument->kind == CUTE_ARGUMENT_FLOAT
              ? cute_float_bits(element, argument->as.number)
              : cute_float_bits_of_integer(element, (uint64_t)argument->as.integer,
                                           !is_above_i64(argument));
  return true;
}

// ---- Arguments

static bool pack_bytes(PtxArguments *packed, const PtxParameter *parameter, const char *name,
                       const CuteArgument *argument, void *to) {
  if (!argument->as.bytes.data || argument->as.bytes.size != parameter->size)
    return CUTE_REFUSE("it has %zu bytes", argument->as.bytes.data ? argument->as.bytes.size : 0);
  memcpy(to, argument->as.bytes.data, parameter->size);
  const DLTensor *tensor = argument->as.bytes.tensor;
  packed->hides_addresses |= !tensor && parameter->size >= sizeof(void *);
  return !tensor || add_tensor(packed, name, argument, tensor);
}

static bool pack_address(PtxArguments *packed, const PtxParameter *parameter, const char *name,
                         const CuteArgument *argument, void *to) {
  if (parameter->size != sizeof(void *) || is_float(parameter->type))
    return CUTE_REFUSE("it is %s, whose address needs a 64-bit integer",
                       argument->kind == CUTE_ARGUMENT_TENSOR ? "an array" : "a pointer");
  if (argument->kind == CUTE_ARGUMENT_NONE)
    return true;
  if (!(argument->kind == CUTE_ARGUMENT_TENSOR
            ? add_tensor(packed, name, argument, argument->as.tensor.data)
            : add_pointer(packed, name, argument)))
    return false;
  memcpy(to, (const void *)&packed->memories[packed->memory_count - 1].address, sizeof(void *));
  return true;
}

static bool pack_argument(PtxArguments *packed, const PtxParameter *parameter,
                          const CuteArgument *argument, void *to) {
  const char *name = argument->name ? argument->name : parameter->name;
  uint64_t bits = 0;
  switch (argument->kind) {
  case CUTE_ARGUMENT_NONE:
  case CUTE_ARGUMENT_TENSOR:
  case CUTE_ARGUMENT_POINTER: return pack_address(packed, parameter, name, argument, to);
  case CUTE_ARGUMENT_BYTES: return pack_bytes(packed, parameter, name, argument, to);
  case CUTE_ARGUMENT_INT:
  case CUTE_ARGUMENT_FLOAT:
  case CUTE_ARGUMENT_BOOL:
    if (!number_bits(parameter, argument, &bits))
      return false;
    packed->hides_addresses |=
        parameter->size == 8 && !is_float(parameter->type) && (int64_t)bits >= LOWEST_ADDRESS;
    memcpy(to, &bits, parameter->size);
    return true;
  default: return CUTE_REFUSE("it is no array, pointer, number or bytes");
  }
}

static bool allocate(const CutePtx *kernel, PtxArguments *packed) {
  size_t count = (size_t)kernel->function->parameter_count + 1, memories = count;
  const PtxModule *module = kernel->module;
  for (const PtxSymbol *s = module->symbols; s < module->symbols + module->symbol_count; s++)
    memories += s->is_used && s->window == WINDOW_GLOBAL;
  packed->allocation =
      cute_allocate(1, memories * (sizeof(PtxArray) + sizeof(Memory)) + count * sizeof(void *) +
                           kernel->function->parameter_bytes);
  if (!packed->allocation)
    return false;
  packed->arrays = packed->allocation;
  packed->memories = (Memory *)(packed->arrays + memories);
  packed->parameters = (void **)(packed->memories + memories);
  packed->bytes = (char *)(packed->parameters + count);
  return true;
}

bool cute_ptx_pack(const CutePtx *kernel, const CuteArgument *arguments, int count,
                   PtxArguments *packed) {
  const PtxModule *module = kernel->module;
  int wanted = kernel->function->parameter_count;
  if (count != wanted)
    return CUTE_REFUSE("%s: error: '%s' takes %d argument%s, not %d", module->location,
                       module->entry->name, wanted, wanted == 1 ? "" : "s", count);
  if (!allocate(kernel, packed))
    return false;
  for (int i = 0; i < count; i++) {
    const PtxParameter *parameter = &kernel->function->parameters[i];
    packed->parameters[i] = packed->bytes + (parameter->place.value - PARAMETER_START);
    if (!pack_argument(packed, parameter, &arguments[i], packed->parameters[i]))
      return CUTE_REFUSE("%s:%d:%d: error: argument %d is for '%s', which is .%s, but %s",
                         module->path, parameter->line, parameter->column, i, parameter->name,
                         kernel->parameters[i].type, cute_error_message());
  }
  add_variables(module, packed);
  return true;
}
