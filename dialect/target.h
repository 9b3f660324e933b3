// The GPU architectures that the compiler knows.
#ifndef CUTE_DIALECT_TARGET_H
#define CUTE_DIALECT_TARGET_H

#include <stdbool.h>

typedef struct Target {
  const char *name; // "sm_90a"
  int sm;           // 90
  char suffix;      // 'a' for this chip alone, 'f' for its family, or 0
  int ptx;          // the oldest PTX version to state for it, times ten
  int shared_bytes; // the most that one block can have
} Target;

extern const Target cute_targets[];
extern const int cute_target_count;

#define CUTE_DEFAULT_TARGET "sm_90a"

// Takes "sm_90a" or "90a". NULL if there is no such target.
const Target *cute_target_find(const char *name);

// Whether code for `target` may use the features that `needed` introduces.
bool cute_target_includes(const Target *target, const Target *needed);
bool cute_target_has_tcgen05(const Target *target);

#endif
