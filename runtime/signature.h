// An entry's parameters, prepared so that a call checks and packs its arguments without allocating.
#ifndef CUTE_RUNTIME_SIGNATURE_H
#define CUTE_RUNTIME_SIGNATURE_H

#include "layout/value.h"
#include "runtime/artifact.h"

#include <cute/argument.h>

enum { NO_SYMBOL = -1 };

typedef struct Leaf {
  int64_t value; // static: the integer; dynamic: its divisor
  int width;     // 0 if static
  int symbol;
  const char *path; // as in a SymbolUse
} Leaf;

// What a parameter, or a field of one, accepts.
typedef struct Pattern Pattern;
struct Pattern {
  const char *name; // "a", "job.source"
  const Value *type;
  const char *text;     // of the type
  const char *spelling; // of a static value, as a CUTE_ARGUMENT_TEXT; else NULL
  const Value *pointer; // of a tensor or pointer
  DLDataType dtype;     // the same
  bool written;
  int leaf_count; // of a tuple; of a layout or tensor, the extents and then the strides
  Leaf *leaves;
  Pattern *fields; // of a struct
};

typedef struct Signature {
  const char *entry;
  int parameter_count; // without the constant ones
  Pattern *parameters;
  // How much room a Packing needs.
  int slot_count, symbol_count, memory_count, number_count;
} Signature;

// The caller guards the arena. The artifact must outlive the signature.
bool cute_signature_prepare(Arena *arena, const Artifact *artifact, Signature *signature);

// A tensor or pointer of one call.
typedef struct Memory {
  const Pattern *pattern;
  const void *address;
  int rank; // -1 for a pointer, whose extent is unknown
  const int64_t *extents, *strides;
} Memory;

typedef struct SymbolValue {
  const Leaf *first; // NULL until the symbol has a value
  int64_t value;
} SymbolValue;

// The arguments of one call. The caller provides the arrays, and zeroes `symbols`.
typedef struct Packing {
  bool simulated;
  int device; // CUTE_DEVICE_AUTO until a CUDA tensor decides
  uint64_t *slots;
  SymbolValue *symbols;
  Memory *memories;
  int64_t *numbers; // extents and strides
} Packing;

bool cute_signature_pack(const Signature *signature, const CuteArgument *arguments, int count,
                         Packing *packing);

// A parameter of a library's C function, which has one for each tensor (a DLTensor), pointer,
// scalar and dynamic integer of the signature, and none for what is static.
typedef union FlatValue {
  const void *pointer;
  int64_t integer;
  double number;
  float single; // to widen it in the caller's modes could flush it
} FlatValue;

bool cute_signature_pack_flat(const Signature *signature, const FlatValue *values,
                              Packing *packing);

#endif
