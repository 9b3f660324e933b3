// The tables of element types and memory spaces.
#include "layout/element.h"

#include <string.h>

const ElementRow cute_elements[ELEMENT_COUNT] = {
    [ELEMENT_BOOL] = {"i1", NUMBER_BOOL, 8},
    [ELEMENT_I4] = {"i4", NUMBER_SIGNED, 4},
    [ELEMENT_I8] = {"i8", NUMBER_SIGNED, 8},
    [ELEMENT_I16] = {"i16", NUMBER_SIGNED, 16},
    [ELEMENT_I32] = {"i32", NUMBER_SIGNED, 32},
    [ELEMENT_I64] = {"i64", NUMBER_SIGNED, 64},
    [ELEMENT_U4] = {"ui4", NUMBER_UNSIGNED, 4},
    [ELEMENT_U8] = {"ui8", NUMBER_UNSIGNED, 8},
    [ELEMENT_U16] = {"ui16", NUMBER_UNSIGNED, 16},
    [ELEMENT_U32] = {"ui32", NUMBER_UNSIGNED, 32},
    [ELEMENT_U64] = {"ui64", NUMBER_UNSIGNED, 64},
    [ELEMENT_F4E2M1] = {"f4E2M1FN", NUMBER_FLOAT, 4},
    [ELEMENT_F8E4M3] = {"f8E4M3FN", NUMBER_FLOAT, 8},
    [ELEMENT_F8E5M2] = {"f8E5M2", NUMBER_FLOAT, 8},
    [ELEMENT_F16] = {"f16", NUMBER_FLOAT, 16},
    [ELEMENT_BF16] = {"bf16", NUMBER_FLOAT, 16},
    [ELEMENT_F32] = {"f32", NUMBER_FLOAT, 32},
    [ELEMENT_F64] = {"f64", NUMBER_FLOAT, 64},
    [ELEMENT_F8E8M0] = {"f8E8M0FNU", NUMBER_FLOAT, 8},
};

static const char *const common_names[ELEMENT_COUNT] = {
    [ELEMENT_BOOL] = "bool",     [ELEMENT_U4] = "u4",         [ELEMENT_U8] = "u8",
    [ELEMENT_U16] = "u16",       [ELEMENT_U32] = "u32",       [ELEMENT_U64] = "u64",
    [ELEMENT_F4E2M1] = "f4e2m1", [ELEMENT_F8E4M3] = "f8e4m3", [ELEMENT_F8E5M2] = "f8e5m2",
    [ELEMENT_F8E8M0] = "f8e8m0",
};

const char *const cute_space_names[SPACE_COUNT] = {"generic", "gmem", "smem", "rmem", "tmem"};

static bool spells(const char *known, const char *name, size_t length) {
  return known && strlen(known) == length && memcmp(known, name, length) == 0;
}

bool cute_element_parse(const char *name, size_t length, Element *element) {
  for (int i = 0; i < ELEMENT_COUNT; i++) {
    if (spells(cute_elements[i].name, name, length) || spells(common_names[i], name, length)) {
      *element = (Element)i;
      return true;
    }
  }
  return false;
}

bool cute_space_parse(const char *name, size_t length, Space *space) {
  for (int i = 0; i < SPACE_COUNT; i++) {
    if (spells(cute_space_names[i], name, length)) {
      *space = (Space)i;
      return true;
    }
  }
  return false;
}

int cute_element_alignment(Element element) { return (cute_elements[element].bits + 7) / 8; }
