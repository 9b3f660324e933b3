// A user's variants, and what any variant's `gemm` can be told.
#ifndef CUTE_OPERATORS_USER_H
#define CUTE_OPERATORS_USER_H

#include "operators/variants.h"

// The parameters of `gemm` that are left for the catalogue to give.
typedef struct Abilities {
  bool takes_workspace, takes_accumulator, takes_epilogue_type;
  DLDataType accumulator; // if the variant's parameters fix it; else zero
} Abilities;

Abilities cute_entry_abilities(const Entry *entry);

// Checks and copies the variant. Needs the arena's guard, and records a failure if it gives NULL.
Entry *cute_user_entry_create(Arena *arena, const CuteVariant *variant);

#endif
