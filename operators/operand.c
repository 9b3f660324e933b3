// Checks that the operands of every family need.
#include "operators/operand.h"

#include "runtime/driver.h"
#include "runtime/error.h"
#include "runtime/tensor.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

static const double MOST_ELEMENTS = 0x1p50;

OperandText cute_operand_shape_text(const DLTensor *tensor) {
  OperandText words = {"("};
  for (int i = 0; i < tensor->ndim; i++) {
    size_t used = strlen(words.text);
    snprintf(words.text + used, sizeof words.text - used, "%s%" PRId64, i ? "," : "",
             tensor->shape[i]);
  }
  strncat(words.text, ")", sizeof words.text - strlen(words.text) - 1);
  return words;
}

static OperandText device_text(DLDevice device) {
  OperandText words = {"the CPU"};
  if (cute_device_is_gpu(device))
    snprintf(words.text, sizeof words.text, "cuda:%d", device.device_id);
  return words;
}

bool cute_operand_read(const DLTensor *tensor, const char *name, int64_t *shape, int64_t *stride) {
  Space space;
  if (!cute_device_space(tensor->device, &space) || !cute_dltensor_read(tensor, shape, stride))
    return CUTE_FAIL(cute_error_status(), "'%s': %s", name, cute_error_message());
  double count = 1, span = 0;
  for (int mode = 0; mode < tensor->ndim; mode++) {
    stride[mode] = shape[mode] > 1 ? stride[mode] : 0;
    count *= (double)(shape[mode] ? shape[mode] : 1);
    span += (double)shape[mode] * (double)stride[mode] * (stride[mode] < 0 ? -1 : 1);
  }
  return (count <= MOST_ELEMENTS && span <= MOST_ELEMENTS) ||
         CUTE_REFUSE("'%s' of %s spans more than 2^50 elements", name,
                     cute_operand_shape_text(tensor).text);
}

DLDevice cute_operand_device(const DLTensor *tensor) {
  DLDevice device = tensor->device;
  if (device.device_type != kDLCUDA || device.device_id != CUTE_DEVICE_AUTO)
    return device;
  const Gpu *gpu = cute_gpu_find(CUTE_DEVICE_AUTO);
  return gpu ? (DLDevice){kDLCUDA, gpu->ordinal} : (DLDevice){kDLCPU, 0};
}

bool cute_operands_share_device(const DLTensor *x, const char *x_name, const DLTensor *y,
                                const char *y_name) {
  DLDevice of_x = cute_operand_device(x), of_y = cute_operand_device(y);
  bool on_gpu = cute_device_is_gpu(of_x);
  return (on_gpu == cute_device_is_gpu(of_y) && (!on_gpu || of_x.device_id == of_y.device_id)) ||
         CUTE_REFUSE("'%s' is on %s, but '%s' is on %s", x_name, device_text(of_x).text, y_name,
                     device_text(of_y).text);
}
