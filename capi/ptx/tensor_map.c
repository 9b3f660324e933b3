// Makes a tensor map as an argument of a PTX entry, on the simulator or on a GPU.
#include "runtime/device.h"
#include "runtime/error.h"
#include "runtime/number.h"
#include "runtime/tensor.h"
#include "sim/device.h"

#include <cute/ptx.h>

#include <inttypes.h>

enum { MAX_MAP_RANK = 5, MAP_ALIGNMENT = 64, STRIDE_UNIT = 16 };

// A CUtensorMapDataType. Only reductions tell the types of one size apart.
static int data_type_of(Element element) {
  static const Element types[] = {ELEMENT_U8,  ELEMENT_U16, ELEMENT_U32, ELEMENT_I32, ELEMENT_U64,
                                  ELEMENT_I64, ELEMENT_F16, ELEMENT_F32, ELEMENT_F64, ELEMENT_BF16};
  for (int i = 0; i < (int)(sizeof types / sizeof *types); i++)
    if (types[i] == element)
      return i;
  return element == ELEMENT_I16;
}

static bool describe(const DLTensor *tensor, const int64_t *box, int rank, TensorMapSpec *spec) {
  if (!tensor)
    return CUTE_REFUSE("a tensor map needs a tensor with data");
  if (tensor->ndim != rank || rank < 1 || rank > MAX_MAP_RANK)
    return CUTE_REFUSE("a tensor map needs a tensor and a box of one rank, from 1 to %d, not of %d "
                       "and %d",
                       MAX_MAP_RANK, tensor->ndim, rank);
  Element element;
  int64_t extents[MAX_MAP_RANK], strides[MAX_MAP_RANK];
  DLDataType dtype = cute_dltensor_dtype(tensor);
  if (!cute_dtype_element(dtype, &element) || !cute_dltensor_read(tensor, extents, strides))
    return false;
  if (dtype.bits < 8)
    return CUTE_REFUSE("a tensor map needs elements of whole bytes; view these as bytes");
  if (strides[rank - 1] != 1 && extents[rank - 1] != 1)
    return CUTE_REFUSE("a tensor map needs a last stride of 1, not %" PRId64, strides[rank - 1]);
  spec->address = (void *)cute_dltensor_address(tensor);
  spec->data_type = data_type_of(element);
  spec->rank = rank;
  for (int i = 0, mode = rank - 1; i < rank; i++, mode--) {
    spec->extents[i] = extents[mode];
    spec->strides[i] = extents[mode] == 1 ? STRIDE_UNIT : strides[mode] * (dtype.bits / 8);
    spec->box[i] = box[mode];
  }
  return true;
}

static bool encode(const DLTensor *tensor, const TensorMapSpec *spec, CuteTensorMap *map) {
  Space space;
  if (!cute_device_space(tensor->device, &space))
    return false;
  const DeviceTable *table = space == SPACE_GMEM ? &cute_cuda_device : &cute_simulator_device;
  Visit visit = {.device = space == SPACE_GMEM ? tensor->device.device_id : 0};
  if (!table->enter(&visit))
    return false;
  _Alignas(MAP_ALIGNMENT) CuteTensorMap aligned;
  bool ok = table->encode_tensor_map(spec, &aligned);
  table->leave(&visit);
  if (ok)
    *map = aligned;
  return ok;
}

CuteStatus cute_tensor_map_encode(const DLTensor *tensor, const int64_t *box, int rank,
                                  int swizzle_bytes, CuteTensorMap *map) {
  if (swizzle_bytes && swizzle_bytes != 32 && swizzle_bytes != 64 && swizzle_bytes != 128)
    return cute_status(CUTE_REFUSE("a swizzle has 0, 32, 64 or 128 bytes, not %d", swizzle_bytes));
  TensorMapSpec spec = {.swizzle = swizzle_bytes == 128 ? 3 : swizzle_bytes / 32};
  return cute_status(describe(tensor, box, rank, &spec) && encode(tensor, &spec, map));
}
