// Elements at run time: their DLPack types, and their bits as numbers.
#ifndef CUTE_RUNTIME_NUMBER_H
#define CUTE_RUNTIME_NUMBER_H

#include "layout/element.h"

#include <cute/argument.h>

DLDataType cute_element_dtype(Element element);
// Records a failure if kernels cannot use the type.
bool cute_dtype_element(DLDataType dtype, Element *element);

static inline bool cute_dtype_equal(DLDataType a, DLDataType b) {
  return a.code == b.code && a.bits == b.bits && a.lanes == b.lanes;
}

// Whether an integer argument is a ui64 that its `integer` holds as a negative number.
static inline bool is_above_i64(const CuteArgument *argument) {
  return argument->as.integer < 0 && argument->dtype.code == kDLUInt && argument->dtype.bits == 64;
}

// An element's bits lie in the low end of a uint64_t, and the rest is zero. Floats round to the
// nearest, ties to even. Overflow gives infinity, or NaN in f8E4M3FN; f4E2M1FN saturates.
// f8E8M0FNU takes the magnitude, rounds it up, and saturates at both ends.
uint64_t cute_float_bits(Element element, double value);
uint64_t cute_float_bits_of_integer(Element element, uint64_t value, bool is_signed);
// Keeps the bits that fit.
uint64_t cute_integer_bits(Element element, int64_t value);
bool cute_integer_fits(Element element, int64_t value);

double cute_bits_number(Element element, uint64_t bits);
// Of an integer type. A ui64 wraps.
int64_t cute_bits_integer(Element element, uint64_t bits);

// False if `to` is an integer type that cannot hold the number exactly.
bool cute_bits_convert(Element from, Element to, uint64_t *bits);

// Element `index`, counted from `base`. The first of two 4-bit elements is the low half of a byte.
uint64_t cute_bits_load(Element element, const char *base, int64_t index);
void cute_bits_store(Element element, char *base, int64_t index, uint64_t bits);

#endif
