// The element types of scalars, pointers and tensors, and the memory spaces they live in.
#ifndef CUTE_LAYOUT_ELEMENT_H
#define CUTE_LAYOUT_ELEMENT_H

#include <stdbool.h>
#include <stddef.h>

typedef enum Element {
  ELEMENT_BOOL, // i1; one byte in memory
  ELEMENT_I4,
  ELEMENT_I8,
  ELEMENT_I16,
  ELEMENT_I32,
  ELEMENT_I64,
  ELEMENT_U4, // ui4
  ELEMENT_U8,
  ELEMENT_U16,
  ELEMENT_U32,
  ELEMENT_U64,
  ELEMENT_F4E2M1, // f4E2M1FN
  ELEMENT_F8E4M3, // f8E4M3FN
  ELEMENT_F8E5M2, // f8E5M2
  ELEMENT_F16,
  ELEMENT_BF16,
  ELEMENT_F32,
  ELEMENT_F64,
  ELEMENT_F8E8M0, // f8E8M0FNU: a power of two, for block scales
  ELEMENT_COUNT,
} Element;

typedef enum Number { NUMBER_BOOL, NUMBER_SIGNED, NUMBER_UNSIGNED, NUMBER_FLOAT } Number;

typedef struct ElementRow {
  const char *name; // as MLIR spells it
  Number number;
  int bits; // in memory
} ElementRow;

extern const ElementRow cute_elements[ELEMENT_COUNT];

// Takes MLIR's spelling, or a common one: bool, u8, f8e4m3.
bool cute_element_parse(const char *name, size_t length, Element *element);
// The alignment of a pointer that states none: the element's size in bytes, at least 1.
int cute_element_alignment(Element element);

typedef enum Space {
  SPACE_GENERIC,
  SPACE_GMEM,
  SPACE_SMEM,
  SPACE_RMEM,
  SPACE_TMEM,
  SPACE_COUNT
} Space;

extern const char *const cute_space_names[SPACE_COUNT];

bool cute_space_parse(const char *name, size_t length, Space *space);

#endif
