// A user's variants.
#ifndef CUTE_OPERATORS_USER_H
#define CUTE_OPERATORS_USER_H

#include "operators/variants.h"

// Checks and copies the variant. Needs the arena's guard, and records a failure if it gives NULL.
VariantEntry *cute_user_entry_create(Arena *arena, const CuteVariant *variant);

#endif
