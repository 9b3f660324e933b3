// The limits on cute values. They hold for text and for whatever an op builds, and going past one
// is an error. Integers are signed and have 64 bits, or 32 in a dynamic leaf of that width.
// docs/limits.md states these and all others.
#ifndef CUTE_LAYOUT_LIMITS_H
#define CUTE_LAYOUT_LIMITS_H

enum {
  LIMIT_DEPTH = 64,         // nesting of a tuple, a tile, a record or a basis
  LIMIT_LEAVES = 4096,      // in one tuple or tile; an empty list counts as one
  LIMIT_BASIS_MODE = 255,   // the n of 1@n
  LIMIT_PARTS = 65536,      // leaves, fields and characters of text in one record
  LIMIT_CROSSINGS = 16384,  // in one composition, of a leaf on the right with a mode on the left
  LIMIT_ALIGNMENT = 1 << 30 // of a pointer, in bytes
};

#endif
