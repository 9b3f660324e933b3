// Memory on a device, and waiting for one.
#include "runtime/driver.h"

#include "runtime/error.h"
#include "runtime/tensor.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { ALLOCATION_ALIGNMENT = 256 };

bool cute_device_enter(DLDevice device, Visit *visit) {
  Space space;
  *visit = (Visit){.device = device.device_id};
  if (!cute_device_space(device, &space))
    return false;
  if (space == SPACE_GENERIC)
    return true;
  if (!cute_gpu_enter(visit))
    return false;
  visit->capture_mode = CU_CAPTURE_RELAXED;
  visit->relaxed =
      cute_driver.cuThreadExchangeStreamCaptureMode(&visit->capture_mode) == CU_SUCCESS;
  return true;
}

CuteStatus cute_device_synchronize(DLDevice device, void *stream) {
  Visit visit;
  fflush(stdout);
  if (!cute_device_enter(device, &visit))
    return cute_error_status();
  bool ok = !cute_device_is_gpu(device) || CUTE_DRIVER(cuStreamSynchronize, stream);
  cute_gpu_leave(&visit);
  fflush(stdout);
  return cute_status(ok);
}

void *cute_device_allocate(DLDevice device, size_t size) {
  Visit visit;
  if (!cute_device_enter(device, &visit))
    return NULL;
  void *memory = NULL;
  CuAddress address = 0;
  bool ok =
      cute_device_is_gpu(device)
          ? CUTE_DRIVER(cuMemAlloc_v2, &address, size ? size : 1)
          : !posix_memalign(&memory, ALLOCATION_ALIGNMENT, size ? size : 1) || CUTE_OUT_OF_MEMORY();
  cute_gpu_leave(&visit);
  if (ok)
    return memory ? memory : (void *)address;
  cute_error_prefix("cannot allocate %zu bytes", size);
  return NULL;
}

void cute_device_free(DLDevice device, void *memory) {
  Visit visit;
  if (!cute_device_is_gpu(device)) {
    free(memory);
  } else if (memory && cute_device_enter(device, &visit)) {
    cute_driver.cuMemFree_v2((uintptr_t)memory);
    cute_gpu_leave(&visit);
  }
}

CuteStatus cute_device_copy(DLDevice device, void *to, const void *from, size_t size) {
  Visit visit;
  if (!cute_device_enter(device, &visit))
    return cute_error_status();
  bool ok = true;
  if (size && cute_device_is_gpu(device))
    ok = CUTE_DRIVER(cuMemcpy, (uintptr_t)to, (uintptr_t)from, size) &&
         CUTE_DRIVER(cuStreamSynchronize, NULL);
  else if (size)
    memmove(to, from, size);
  cute_gpu_leave(&visit);
  return cute_status(ok);
}
