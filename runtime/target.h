// What the runtime knows of a GPU target from its name.
#ifndef CUTE_RUNTIME_TARGET_H
#define CUTE_RUNTIME_TARGET_H

#include <stdbool.h>
#include <stdint.h>

// 90 for "sm_90a".
int cute_target_capability(const char *target);
// The most shared memory of one block, in bytes.
int64_t cute_target_shared_limit(const char *target);

// The target that makes the most of a GPU. One that the table lacks gets the nearest older target
// without a suffix whose shared memory it has. NULL if it is older than all.
const char *cute_target_choose(int capability, int shared_limit);

// Whether a GPU of that capability runs the target's PTX; and its cubin.
bool cute_target_runs_ptx(const char *target, int capability);
bool cute_target_runs_cubin(const char *target, int capability);
// Among the targets that a GPU runs, the greatest of these uses most of it.
int cute_target_preference(const char *target);

#endif
