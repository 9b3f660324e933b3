// Elements at run time: their DLPack types, and their bits as numbers.
#include "runtime/number.h"

#include "layout/floats.h"
#include "runtime/error.h"
#include "runtime/halves.h"

#include <math.h>
#include <string.h>

static const uint8_t dlpack_codes[ELEMENT_COUNT] = {
    [ELEMENT_BOOL] = kDLBool,
    [ELEMENT_I4] = kDLInt,
    [ELEMENT_I8] = kDLInt,
    [ELEMENT_I16] = kDLInt,
    [ELEMENT_I32] = kDLInt,
    [ELEMENT_I64] = kDLInt,
    [ELEMENT_U4] = kDLUInt,
    [ELEMENT_U8] = kDLUInt,
    [ELEMENT_U16] = kDLUInt,
    [ELEMENT_U32] = kDLUInt,
    [ELEMENT_U64] = kDLUInt,
    [ELEMENT_F4E2M1] = kDLFloat4_e2m1fn,
    [ELEMENT_F8E4M3] = kDLFloat8_e4m3fn,
    [ELEMENT_F8E5M2] = kDLFloat8_e5m2,
    [ELEMENT_F16] = kDLFloat,
    [ELEMENT_BF16] = kDLBfloat,
    [ELEMENT_F32] = kDLFloat,
    [ELEMENT_F64] = kDLFloat,
    [ELEMENT_F8E8M0] = kDLFloat8_e8m0fnu,
};

DLDataType cute_element_dtype(Element element) {
  return (DLDataType){dlpack_codes[element], (uint8_t)cute_elements[element].bits, 1};
}

static bool find_element(DLDataType dtype, Element *element) {
  for (*element = 0; *element < ELEMENT_COUNT; ++*element)
    if (cute_dtype_equal(dtype, cute_element_dtype(*element)))
      return true;
  return false;
}

bool cute_dtype_element(DLDataType dtype, Element *element) {
  return find_element(dtype, element) ||
         CUTE_REFUSE("kernels cannot use DLPack's element type (code %d, bits %d, lanes %d)",
                     dtype.code, dtype.bits, dtype.lanes);
}

const char *cute_dtype_name(DLDataType dtype) {
  Element element;
  return find_element(dtype, &element) ? cute_elements[element].name : NULL;
}

CuteStatus cute_dtype_parse(const char *name, DLDataType *dtype) {
  Element element;
  if (!cute_element_parse(name, strlen(name), &element))
    return cute_status(CUTE_REFUSE("'%s' is no element type, such as f32, bf16 or i8", name));
  *dtype = cute_element_dtype(element);
  return CUTE_OK;
}

// A float of less than 32 bits. The last three are magnitudes, as bits.
typedef struct SmallFloat {
  int mantissa_bits, bias;
  uint32_t largest, overflow, nan;
} SmallFloat;

static const SmallFloat small_floats[ELEMENT_COUNT] = {
    [ELEMENT_F4E2M1] = {1, 1, 0x7, 0x7, 0x7},
    [ELEMENT_F8E4M3] = {3, 7, 0x7e, 0x7f, 0x7f},
    [ELEMENT_F8E5M2] = {2, 15, 0x7b, 0x7c, 0x7e},
    [ELEMENT_F16] = {10, 15, 0x7bff, 0x7c00, 0x7e00},
    [ELEMENT_BF16] = {7, 127, 0x7f7f, 0x7f80, 0x7fc0},
};

static uint32_t small_float_bits(SmallFloat format, double magnitude) {
  if (!isfinite(magnitude))
    return isnan(magnitude) ? format.nan : format.overflow;
  int lowest = 1 - format.bias, exponent = (int)(double_to_bits(magnitude) >> 52) - 1023;
  if (exponent < lowest)
    exponent = lowest;
  if (exponent > format.bias + 1)
    return format.overflow;
  // Added to a number whose last place is the result's, the magnitude is rounded to that.
  double anchor = double_from_bits((uint64_t)(exponent + 52 - format.mantissa_bits + 1023) << 52);
  uint32_t significand = (uint32_t)double_to_bits(magnitude + anchor);
  // The leading 1 adds itself to the exponent's field, and so does a carry from rounding.
  uint32_t bits = ((uint32_t)(exponent - lowest) << format.mantissa_bits) + significand;
  return bits > format.largest ? format.overflow : bits;
}

static double small_float_number(SmallFloat format, uint32_t bits) {
  if (bits > format.largest)
    return bits == format.overflow && bits != format.nan ? INFINITY : NAN;
  uint32_t field = bits >> format.mantissa_bits;
  uint32_t steps = field ? field - 1 : 0;
  return ldexp(bits - (steps << format.mantissa_bits),
               (int)steps + 1 - format.bias - format.mantissa_bits);
}

enum { SCALE_BIAS = 127, SCALE_NAN = 0xff };

static uint64_t scale_bits(double magnitude) {
  if (isnan(magnitude))
    return SCALE_NAN;
  int exponent;
  double fraction = frexp(fmin(fmax(magnitude, 0x1p-127), 0x1p127), &exponent);
  return (uint64_t)exponent - (fraction == 0.5) + SCALE_BIAS;
}

static uint64_t sign_bit(Element element) { return 1ull << (cute_elements[element].bits - 1); }

uint64_t cute_float_bits(Element element, double value) {
  if (element == ELEMENT_F64)
    return double_to_bits(value);
  if (element == ELEMENT_F32)
    return float_to_bits((float)value);
  if (element == ELEMENT_F8E8M0)
    return scale_bits(fabs(value));
  return small_float_bits(small_floats[element], fabs(value)) |
         (double_to_bits(value) >> 63) * sign_bit(element);
}

uint64_t cute_float_bits_of_integer(Element element, uint64_t value, bool is_signed) {
  if (element == ELEMENT_F64)
    return cute_float_bits(element, is_signed ? (double)(int64_t)value : (double)value);
  return cute_float_bits(element, cute_float_of_integer_to_odd(value, is_signed));
}

uint64_t cute_integer_bits(Element element, int64_t value) {
  return (uint64_t)value & (element == ELEMENT_BOOL ? 1 : sign_bit(element) * 2 - 1);
}

int64_t cute_bits_integer(Element element, uint64_t bits) {
  if (element == ELEMENT_BOOL)
    return bits != 0;
  uint64_t sign = cute_elements[element].number == NUMBER_SIGNED ? sign_bit(element) : 0;
  return (int64_t)((bits ^ sign) - sign);
}

bool cute_integer_fits(Element element, int64_t value) {
  if (element == ELEMENT_U64)
    return value >= 0;
  return cute_bits_integer(element, cute_integer_bits(element, value)) == value;
}

double cute_bits_number(Element element, uint64_t bits) {
  if (element == ELEMENT_U64)
    return (double)bits;
  if (cute_elements[element].number != NUMBER_FLOAT)
    return (double)cute_bits_integer(element, bits);
  if (element == ELEMENT_F64)
    return double_from_bits(bits);
  if (element == ELEMENT_F32)
    return float_from_bits((uint32_t)bits);
  if (element == ELEMENT_F8E8M0)
    return bits == SCALE_NAN ? NAN : ldexp(1, (int)bits - SCALE_BIAS);
  double magnitude = small_float_number(small_floats[element], bits & (sign_bit(element) - 1));
  return bits & sign_bit(element) ? -magnitude : magnitude;
}

bool cute_bits_convert(Element from, Element to, uint64_t *bits) {
  if (from == to)
    return true;
  double number = cute_bits_number(from, *bits);
  bool from_float = cute_elements[from].number == NUMBER_FLOAT;
  if (cute_elements[to].number == NUMBER_FLOAT) {
    *bits = from_float ? cute_float_bits(to, number)
                       : cute_float_bits_of_integer(to, (uint64_t)cute_bits_integer(from, *bits),
                                                    from != ELEMENT_U64);
    return true;
  }
  if (from_float && (number != trunc(number) || number < -0x1p63 || number >= 0x1p63))
    return false;
  int64_t integer = from_float ? (int64_t)number : cute_bits_integer(from, *bits);
  if (!cute_integer_fits(to, integer) || (from == ELEMENT_U64 && integer < 0))
    return false;
  *bits = cute_integer_bits(to, integer);
  return true;
}

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "elements are the low bytes of a word");

uint64_t cute_bits_load(Element element, const char *base, int64_t index) {
  int width = cute_elements[element].bits;
  if (width == 4)
    return (uint8_t)base[index >> 1] >> (index & 1) * 4 & 0xf;
  uint64_t bits = 0;
  memcpy(&bits, base + index * (width / 8), (size_t)width / 8);
  return bits;
}

void cute_bits_store(Element element, char *base, int64_t index, uint64_t bits) {
  int width = cute_elements[element].bits;
  if (width == 4) {
    uint8_t *pair = (uint8_t *)base + (index >> 1);
    *pair = (uint8_t)(index & 1 ? (*pair & 0x0f) | bits << 4 : (*pair & 0xf0) | (bits & 0xf));
  } else {
    memcpy(base + index * (width / 8), &bits, (size_t)width / 8);
  }
}
