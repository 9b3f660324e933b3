// An entry that is ready to be called, whether it was compiled just now or ahead of time.
#ifndef CUTE_RUNTIME_CALLABLE_H
#define CUTE_RUNTIME_CALLABLE_H

#include "runtime/device.h"

#include <pthread.h>

typedef struct Callable {
  Arena arena;
  const DeviceTable *table;
  int variant_count;
  const Variant *variants;
  Signature signature;
  Reporter reporter;
  uint64_t seed; // see cute_function_set_schedules
  int more_schedules;
  bool excuses_unwritten; // see cute_function_excuse_unwritten
  pthread_mutex_t loading;
  Module *_Atomic modules[MAX_DEVICES];
} Callable;

// The variants have one signature, and must outlive the callable. NULL on failure.
Callable *cute_callable_create(const DeviceTable *table, const Variant *variants, int count);
void cute_callable_destroy(Callable *callable);

// Loads the kernels, as the first call on that device would. Records a failure.
bool cute_callable_load(Callable *callable, int device);

// See cute_function_call.
CuteStatus cute_callable_call(Callable *callable, const CuteArgument *arguments, int count,
                              int device, void *stream);

// The same for the C function of a library.
CuteStatus cute_callable_call_flat(Callable *callable, const FlatValue *values, void *stream);

// One run of a call whose arguments are packed.
bool cute_callable_run(Callable *callable, const Packing *packing, void *stream, Schedule schedule);

#endif
