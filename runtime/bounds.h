// Whether an access of host code stays within the tensor that its pointer came from.
#ifndef CUTE_RUNTIME_BOUNDS_H
#define CUTE_RUNTIME_BOUNDS_H

#include "runtime/signature.h"

// Whether each of the bytes is part of an element. A bare pointer holds any.
bool cute_memory_holds(const Memory *memory, uintptr_t address, int64_t bytes);

// Records that an access is outside the tensor, and gives false.
bool cute_memory_refuse(const char *location, const Memory *memory, uintptr_t address,
                        int64_t bytes);

#endif
