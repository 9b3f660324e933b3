// The targets, and NVIDIA's rules for their suffixes.
#include "dialect/target.h"

#include <string.h>

const Target cute_targets[] = {
#define TARGET(name, sm, suffix, ptx, shared_kib) {name, sm, suffix, ptx, (shared_kib) << 10},
#include "runtime/targets.def"
#undef TARGET
};

const int cute_target_count = sizeof cute_targets / sizeof *cute_targets;

const Target *cute_target_find(const char *name) {
  size_t prefix = strlen("sm_");
  if (strncmp(name, "sm_", prefix) == 0)
    name += prefix;
  for (int i = 0; i < cute_target_count; i++)
    if (strcmp(cute_targets[i].name + prefix, name) == 0)
      return &cute_targets[i];
  return NULL;
}

bool cute_target_includes(const Target *target, const Target *needed) {
  if (needed->suffix == 'a')
    return target == needed;
  if (needed->suffix == 'f' && (!target->suffix || target->sm / 10 != needed->sm / 10))
    return false;
  return target->sm >= needed->sm;
}

bool cute_target_has_tcgen05(const Target *target) {
  return target->suffix && target->sm >= 100 && target->sm < 120;
}
