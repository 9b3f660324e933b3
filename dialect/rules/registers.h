// A fragment as the registers that an instruction takes.
#ifndef CUTE_DIALECT_RULES_REGISTERS_H
#define CUTE_DIALECT_RULES_REGISTERS_H

#include "dialect/builder.h"
#include "dialect/op.h"

typedef struct Words {
  int count;
  MlirValue *items;
} Words;

// The elements in order, packed into i32, first element lowest. With `keep_floats`, an f32 is its
// own word. The fragment's size must be a whole number of words. These need call->ir.
Words cute_fragment_words(Call *call, const Value *fragment, bool keep_floats);
void cute_fragment_set_words(Call *call, const Value *fragment, const MlirValue *words,
                             bool keep_floats);

#endif
