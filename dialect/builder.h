// Writes MLIR ops at a position. The only code that touches MlirOperationState.
//
// Failure sticks: once g->error is set nothing more is written, and every function returns null.
#ifndef CUTE_DIALECT_BUILDER_H
#define CUTE_DIALECT_BUILDER_H

#include "dialect/map.h"
#include "layout/value.h"

#include <mlir-c/IR.h>

typedef struct Position {
  MlirBlock block;
  MlirOperation before; // null for the end of the block
} Position;

typedef struct Builder {
  Emitter emitter; // writes leaf arithmetic as arith ops; g->emitter may point here
  Algebra *g;
  MlirContext context;
  MlirLocation location;
  Position position;
  // Set by cute_build_enter. Outside a function, constants are written in place.
  MlirOperation function;
  bool in_kernel;
  bool in_llvm; // the function is an llvm.func, so constants are LLVM's too
  MlirOperation last_hoisted;
  int64_t smem_bytes; // that cute-allocate-smem has placed in the function so far
  Map known;          // constants, and the pure ops of each block
} Builder;

// The emitter starts without run-time checks.
void cute_build_init(Builder *b, Algebra *g, MlirContext context);
// Starts work in a function's body. Within a block, positions must then only move forward, since
// pure ops are reused.
void cute_build_enter(Builder *b, MlirOperation function);
// Moves before `op`, and takes its location.
void cute_build_move_before(Builder *b, MlirOperation op);
// Moves to the end of `block`, and returns the position that it left.
Position cute_build_move_to_end(Builder *b, MlirBlock block);

static inline MlirValue cute_ssa(Handle handle) { return (MlirValue){handle}; }
static inline MlirStringRef cute_ref(const char *text) {
  return mlirStringRefCreateFromCString(text);
}

// ---- Any op

typedef struct OpSpec {
  const char *name;
  int operand_count, result_count, attribute_count, successor_count;
  const MlirValue *operands;
  const MlirType *results;
  const MlirNamedAttribute *attributes;
  const MlirBlock *successors;
  int region_count; // they start empty
} OpSpec;

// cute_build_value(b, (OpSpec){"arith.addi", OPERANDS(x, y), RESULTS(type)}). C leaves the order
// of the arguments open, so at most one of them may write an op.
#define SPEC_LIST(Type, items, count, ...)                                                         \
  .items = (Type[]){__VA_ARGS__}, .count = sizeof((Type[]){__VA_ARGS__}) / sizeof(Type)
#define OPERANDS(...) SPEC_LIST(MlirValue, operands, operand_count, __VA_ARGS__)
#define RESULTS(...) SPEC_LIST(MlirType, results, result_count, __VA_ARGS__)
#define ATTRIBUTES(...) SPEC_LIST(MlirNamedAttribute, attributes, attribute_count, __VA_ARGS__)
#define SUCCESSORS(...) SPEC_LIST(MlirBlock, successors, successor_count, __VA_ARGS__)

MlirOperation cute_build_op(Builder *b, OpSpec spec);
// The op's first result.
MlirValue cute_build_value(Builder *b, OpSpec spec);
// Like cute_build_value, but at the top of the function. The op has no operand that is not there.
MlirValue cute_build_hoisted(Builder *b, OpSpec spec);
// Places a detached op.
void cute_build_insert(Builder *b, MlirOperation op);
// Appends a block to a region of `op`.
MlirBlock cute_build_block(Builder *b, MlirOperation op, int region, int count,
                           const MlirType *arguments);
MlirValue cute_build_result(MlirOperation op, int index);
// i1 for the null value that follows a failure.
MlirType cute_build_type_of(Builder *b, MlirValue value);

// ---- Attributes and types

MlirNamedAttribute cute_named(Builder *b, const char *name, MlirAttribute attribute);
MlirNamedAttribute cute_named_int(Builder *b, const char *name, int64_t value, int width);
MlirNamedAttribute cute_named_string(Builder *b, const char *name, const char *text);
MlirNamedAttribute cute_named_type(Builder *b, const char *name, MlirType type);
MlirNamedAttribute cute_named_unit(Builder *b, const char *name);
// operandSegmentSizes
MlirNamedAttribute cute_named_segments(Builder *b, int count, const int32_t *sizes);

MlirType cute_int_type(Builder *b, int width);
// An address in tensor memory is an i32.
MlirType cute_pointer_type(Builder *b, Space space);
MlirType cute_vector_type(MlirType item, int64_t count);
// How an element is held in a register: integers are signless, and floats below 16 bits are their
// bits.
MlirType cute_register_type(Builder *b, Element element);
// The unit of memory that holds an element: a byte for a bool, and for two 4-bit elements.
MlirType cute_memory_type(Builder *b, Element element);
MlirType cute_slot_type(Builder *b, Slot slot);

// ---- Common ops

MlirValue cute_build_int(Builder *b, int64_t value, MlirType type);
MlirValue cute_build_float(Builder *b, double value, MlirType type);
MlirValue cute_build_undef(Builder *b, MlirType type);
// A leaf as an integer of `width` bits. Narrowing is not checked.
MlirValue cute_build_leaf(Builder *b, Int leaf, int width);
// Pure ops without attributes. The result of a binary op has its first operand's type.
MlirValue cute_build_unary(Builder *b, const char *name, MlirValue x, MlirType result);
MlirValue cute_build_binary(Builder *b, const char *name, MlirValue x, MlirValue y);
// arith.cmpi or arith.cmpf.
MlirValue cute_build_compare(Builder *b, const char *name, int predicate, MlirValue x, MlirValue y);
MlirValue cute_build_select(Builder *b, MlirValue condition, MlirValue x, MlirValue y);
MlirValue cute_build_intrinsic(Builder *b, const char *name, int count, const MlirValue *operands,
                               MlirType result);
// Member `index` of an LLVM struct.
MlirValue cute_build_member(Builder *b, MlirValue aggregate, int index, MlirType result);
// One item is itself, not a vector.
MlirValue cute_build_pack(Builder *b, int count, const MlirValue *items);
void cute_build_unpack(Builder *b, MlirValue vector, int count, MlirValue *items);

// Room for `count` items in the function's frame.
MlirValue cute_build_alloca(Builder *b, MlirType item, int64_t count, int64_t alignment);
// `pointer`, moved by `offset` items.
MlirValue cute_build_offset(Builder *b, MlirValue pointer, MlirType item, Int offset);
// The start of an allocation of `bytes`, at `offset` bytes from `base`. The checker keeps pointers
// that come from it within it, and counts in elements of `element_bits` (0 for bytes).
MlirValue cute_build_allocation(Builder *b, MlirValue base, int32_t offset, int32_t bytes,
                                int32_t element_bits);
MlirValue cute_build_load(Builder *b, MlirValue pointer, MlirType type, int64_t alignment);
void cute_build_store(Builder *b, MlirValue pointer, MlirValue value, int64_t alignment);

// An scf.if with one result or none: cute_build_if, the ops of one branch, optionally
// cute_build_else and those of the other, then cute_build_end. Pass null values for no result.
typedef struct Branch {
  MlirOperation op;
  Position after;
} Branch;
Branch cute_build_if(Builder *b, MlirValue condition, MlirType result);
void cute_build_else(Builder *b, Branch branch, MlirValue then_result);
MlirValue cute_build_end(Builder *b, Branch branch, MlirValue result);

typedef struct Global {
  const char *name;
  Space space;
  int64_t alignment;
  const char *bytes; // of a constant; NULL for external memory
  size_t size;
} Global;
// The address of a global, which this adds beside the current function if it is not there.
MlirValue cute_build_global(Builder *b, Global global);

// A func.call of a function that the compiler supplies later, which this declares beside the
// current function. `spec.name` is the function's.
MlirOperation cute_build_runtime_call(Builder *b, OpSpec spec);
// gpu.printf, on the host too.
void cute_build_printf(Builder *b, const char *format, int count, const Handle *arguments);

// The emitter's `check`, for where run-time checks are on.
void cute_emit_check(Emitter *self, Handle ok, const char *message, int count,
                     const Handle *numbers);

#endif
