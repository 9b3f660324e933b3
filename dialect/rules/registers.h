// A fragment as the registers that an instruction takes.
#ifndef CUTE_DIALECT_RULES_REGISTERS_H
#define CUTE_DIALECT_RULES_REGISTERS_H

#include "dialect/builder.h"
#include "dialect/op.h"

typedef struct Words {
  int count;
  MlirValue *items;
} Words;

// Whether it is a fragment of numbers that fill 32-bit words.
bool cute_fragment_is_words(Algebra *g, const Value *value);

// The elements in order, packed into i32, first element lowest. An f64 is its own word, and with
// `keep_floats` so is an f32. The fragment must be a whole number of words. These need call->ir.
Words cute_fragment_words(Call *call, const Value *fragment, bool keep_floats);
void cute_fragment_set_words(Call *call, const Value *fragment, const MlirValue *words,
                             bool keep_floats);

// One of `parts` equal runs of the words, in place.
Words cute_words_part(Words words, int index, int parts);
const MlirType *cute_words_types(Builder *b, Words words);

#endif
