// Pictures of the compiler's copy and MMA atoms.
#ifndef CUTE_CALCULATOR_ATOMS_H
#define CUTE_CALCULATOR_ATOMS_H

#include "calculator/picture.h"

enum { ATOM_MOST_PICTURES = 3 };

// `text` is NAME,TYPE[,NUMBER]: the N of an MMA, or the bits of a copy. Fills a picture for each
// operand, and returns how many.
int cute_pictures_of_atom(Algebra *g, const char *text, Picture *pictures);

#endif
