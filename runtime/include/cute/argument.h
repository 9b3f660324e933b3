// The arguments of a compile or a call: plain data that the caller builds on its stack.
//
// A compile reads from an argument what is known before the run; a call reads its value. Neither
// keeps anything that an argument points to.
#ifndef CUTE_ARGUMENT_H
#define CUTE_ARGUMENT_H

#include <cute/status.h>
#include <dlpack/dlpack.h>

#include <stdbool.h>

// ---- Element types, which are DLPack's

// Reads MLIR's spelling (f32, bf16, ui8, f8E4M3FN, i1) or a common one (u8, f8e4m3, bool).
CUTE_API CuteStatus cute_dtype_parse(const char *name, DLDataType *dtype);
// MLIR's spelling, or NULL for a type that kernels cannot use.
CUTE_API const char *cute_dtype_name(DLDataType dtype);

typedef enum CuteSpace {
  CUTE_SPACE_GENERIC = 0, // the CPU's memory: host code may read it, and so may simulated kernels
  CUTE_SPACE_GMEM = 1,    // a GPU's memory; on the simulator, the CPU's
  CUTE_SPACE_SMEM = 2,
  CUTE_SPACE_RMEM = 3,
} CuteSpace;

// ---- Integers that may be unknown until the call

typedef struct CuteInt {
  int64_t value;  // static: the integer; dynamic: a positive divisor of it
  int32_t width;  // 0 if static, else 32 or 64 bits
  int64_t symbol; // dynamic integers with one symbol other than 0 must be equal at a call
} CuteInt;

CUTE_API CuteInt cute_static_int(int64_t value);
// Each call gives a new symbol.
CUTE_API CuteInt cute_sym_int32(int64_t divisibility);
CUTE_API CuteInt cute_sym_int64(int64_t divisibility);

// ---- Arguments

typedef struct CuteTensor CuteTensor; // see cute/tensor.h

typedef enum CuteArgumentKind {
  CUTE_ARGUMENT_NONE = 0,
  CUTE_ARGUMENT_TENSOR = 1,
  CUTE_ARGUMENT_POINTER = 2,
  CUTE_ARGUMENT_INT = 3,
  CUTE_ARGUMENT_FLOAT = 4,
  CUTE_ARGUMENT_BOOL = 5,
  CUTE_ARGUMENT_SYMBOL = 6, // for a compile only; a call gives the integer
  // A cute literal, "(4,8):(1,4)"; an element type, "f16"; a function, "@relu"; a string in double
  // quotes; or, for a compile only, a type: "!cute.layout<\"(?,8):(8,1)\">". A call allocates to
  // read a literal with run-time leaves, or one that is not spelled as the compiler prints it.
  CUTE_ARGUMENT_TEXT = 7,
  CUTE_ARGUMENT_TUPLE = 8,  // of integers, symbols and tuples; a call takes (shape, stride) too
  CUTE_ARGUMENT_STRUCT = 9, // a compile needs each field's name; a call takes all fields, in order
} CuteArgumentKind;

enum {
  // A tensor or pointer that the function must not write through.
  CUTE_ARGUMENT_READ_ONLY = 1,
  // A number in a struct that is fixed at compile time. Without this it is a run-time i64, f32 or
  // i1. Outside a struct, a number is fixed exactly if its parameter has a default.
  CUTE_ARGUMENT_CONSTANT = 2,
};

typedef struct CuteArgument CuteArgument;
struct CuteArgument {
  CuteArgumentKind kind;
  uint32_t flags;
  const char *name; // of the parameter or field; NULL to take the next one
  // A pointer's element type. For a number it may be left zero; else the number is compiled as a
  // run-time scalar of this type. With ui64, `integer` holds the number's bits.
  DLDataType dtype;
  union {
    struct {
      const DLTensor *data; // NULL for a fake tensor
      // What to compile for. If NULL: `data`, aligned to its element size and marked
      // layout-dynamic, with no leading mode where that would be ambiguous. Calls ignore it.
      const CuteTensor *marked;
    } tensor;
    struct {
      void *address;
      int64_t alignment; // in bytes
      CuteSpace space;
    } pointer;
    int64_t integer; // also a bool
    double number;
    CuteInt symbol;
    const char *text;
    struct {
      const CuteArgument *items;
      int count;
    } list; // a tuple or struct
  } as;
};

// These fill in an argument without a name.
CUTE_API CuteArgument cute_argument_dltensor(const DLTensor *tensor);
CUTE_API CuteArgument cute_argument_tensor(const CuteTensor *tensor);
CUTE_API CuteArgument cute_argument_int(int64_t value);
CUTE_API CuteArgument cute_argument_float(double value);
CUTE_API CuteArgument cute_argument_bool(bool value);
CUTE_API CuteArgument cute_argument_symbol(CuteInt symbol);
CUTE_API CuteArgument cute_argument_text(const char *text);
CUTE_API CuteArgument cute_argument_tuple(const CuteArgument *items, int count);
CUTE_API CuteArgument cute_argument_struct(const CuteArgument *fields, int count);
CUTE_API CuteArgument cute_argument_named(const char *name, CuteArgument argument);
// Keeps the read-only flag. Refuses an unknown major version, and padded sub-byte elements.
CUTE_API CuteStatus cute_argument_versioned(const DLManagedTensorVersioned *tensor,
                                            CuteArgument *result);

// A pointer. An `assumed_align` of 0 means 32 bytes in gmem, and else the element size. An address
// that is not so aligned is refused.
CUTE_API CuteStatus cute_make_ptr(DLDataType dtype, void *address, CuteSpace space,
                                  int64_t assumed_align, CuteArgument *result);

// The type that a compile is given for the argument, such as !cute.ptr<f32, gmem, align<32>>. The
// caller frees it with cute_string_destroy.
CUTE_API char *cute_argument_type(const CuteArgument *argument);
CUTE_API void cute_string_destroy(char *string);

#endif
