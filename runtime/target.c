// What the runtime knows of a GPU target from its name.
#include "runtime/target.h"

#include <stdlib.h>
#include <string.h>

typedef struct KnownTarget {
  const char *name;
  int capability, shared_limit;
  char suffix;
} KnownTarget;

static const KnownTarget known[] = {
#define TARGET(name, sm, suffix, ptx, shared_kib) {name, sm, (shared_kib) << 10, suffix},
#include "runtime/targets.def"
#undef TARGET
};
enum { KNOWN_COUNT = sizeof known / sizeof *known };

int cute_target_capability(const char *target) {
  return (int)strtol(target + strcspn(target, "0123456789"), NULL, 10);
}

// 'a' for one architecture alone, 'f' for the later ones of its family too, or else a digit.
static char suffix(const char *target) { return *target ? target[strlen(target) - 1] : '\0'; }

int64_t cute_target_shared_limit(const char *target) {
  for (const KnownTarget *row = known; row < known + KNOWN_COUNT; row++)
    if (strcmp(row->name, target) == 0)
      return row->shared_limit;
  return 0;
}

const char *cute_target_choose(int capability, int shared_limit) {
  const char *best = NULL;
  for (const KnownTarget *row = known; row < known + KNOWN_COUNT; row++)
    if (row->capability == capability
            ? row->suffix != 'f'
            : row->capability < capability && !row->suffix && row->shared_limit <= shared_limit)
      best = row->name;
  return best;
}

bool cute_target_runs_cubin(const char *target, int capability) {
  int own = cute_target_capability(target);
  return suffix(target) == 'a' ? capability == own
                               : capability / 10 == own / 10 && capability >= own;
}

bool cute_target_runs_ptx(const char *target, int capability) {
  if (suffix(target) == 'a' || suffix(target) == 'f')
    return cute_target_runs_cubin(target, capability);
  return capability >= cute_target_capability(target);
}

int cute_target_preference(const char *target) {
  return 3 * cute_target_capability(target) + (suffix(target) == 'a' ? 2 : suffix(target) == 'f');
}
