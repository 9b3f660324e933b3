// Puts an expression into the dialect's spelling, so that the dialect's parser can read it.
#ifndef CUTE_CALCULATOR_RESPELL_H
#define CUTE_CALCULATOR_RESPELL_H

#include "dialect/evaluate.h"

// The one SSA value of a respelled expression. Each use of it is the next of the literals.
#define RESPELLED_LITERAL "%literal"

// Literals are taken out, since they may have dynamic leaves or the spelling of CuTe C++ or Python.
// Each call f(...) becomes @"N"(f(...)), where N is its offset in the user's text. One that
// calculator/extras.h takes becomes @"N"(@f(...)).
typedef struct Respelled {
  int length;
  char *text;      // one line, with no final NUL
  size_t *origins; // for each character, an offset in the user's text
  int literal_count;
  Term *literals;
} Respelled;

// On failure, sets `*fault` to an offset in `text`.
Respelled cute_respell(Algebra *g, const char *text, size_t length, size_t *fault);

#endif
