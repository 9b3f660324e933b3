// The table of targets, and NVIDIA's rules for their suffixes.
#include "dialect/target.h"

#include <string.h>

enum { KIB = 1024 };

const Target cute_targets[] = {
    {"sm_80", 80, 0, 80, 163 * KIB},      {"sm_86", 86, 0, 80, 99 * KIB},
    {"sm_87", 87, 0, 80, 163 * KIB},      {"sm_89", 89, 0, 84, 99 * KIB},
    {"sm_90", 90, 0, 84, 227 * KIB},      {"sm_90a", 90, 'a', 84, 227 * KIB},
    {"sm_100", 100, 0, 87, 227 * KIB},    {"sm_100a", 100, 'a', 87, 227 * KIB},
    {"sm_100f", 100, 'f', 88, 227 * KIB}, {"sm_103", 103, 0, 88, 227 * KIB},
    {"sm_103a", 103, 'a', 88, 227 * KIB}, {"sm_103f", 103, 'f', 88, 227 * KIB},
    {"sm_110", 110, 0, 90, 227 * KIB},    {"sm_110a", 110, 'a', 90, 227 * KIB},
    {"sm_110f", 110, 'f', 90, 227 * KIB}, {"sm_120", 120, 0, 87, 99 * KIB},
    {"sm_120a", 120, 'a', 87, 99 * KIB},  {"sm_120f", 120, 'f', 88, 99 * KIB},
    {"sm_121", 121, 0, 88, 99 * KIB},     {"sm_121a", 121, 'a', 88, 99 * KIB},
    {"sm_121f", 121, 'f', 88, 99 * KIB},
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
