// Chooses among the casts of upstream's types, and has those of index and !llvm.ptr.
#include "dialect/rules/foreign.h"

#include "dialect/builder.h"
#include "dialect/dialect.h"
#include "dialect/rules/cast.h"

#include <mlir-c/BuiltinTypes.h>
#include <mlir-c/Dialect/LLVM.h>
#include <string.h>

const Value *cute_foreign_value(Algebra *g, const Value *type, MlirValue ssa) {
  Value value = *type;
  value.handle = ssa.ptr;
  return cute_value(g, value);
}

void cute_require_same_element(Algebra *g, const Value *pointer, const Value *shaped) {
  const Value *item = cute_type_value(g, mlirShapedTypeGetElementType(cute_foreign_type(shaped)));
  if (item->kind != KIND_SCALAR || item->element != pointer->element)
    cute_fail(g, "the tensor's elements are %s, but those of %s are not",
              cute_elements[pointer->element].name, shaped->text);
}

// On the simulator a kernel's global memory is generic, so in kernels either stands for the other.
bool cute_space_numbered(int64_t number, Space own, Space *space) {
  enum { GENERIC = 0, GLOBAL = 1, SHARED = 3 };
  *space = own;
  if (own == SPACE_SMEM || own == SPACE_RMEM)
    return number == (own == SPACE_SMEM ? SHARED : GENERIC);
  *space = number == GLOBAL ? SPACE_GMEM : SPACE_GENERIC;
  return own != SPACE_TMEM && (number == GLOBAL || number == GENERIC);
}

Handle cute_pointer_respace(Call *call, Handle pointer, Space from, Space to) {
  Builder *b = call->ir;
  if (!b || cute_pointer_type(b, from).ptr == cute_pointer_type(b, to).ptr)
    return pointer;
  if (!b->in_kernel)
    cute_fail(call->g, "host code cannot move a pointer from %s to %s", cute_space_names[from],
              cute_space_names[to]);
  return cute_build_unary(b, "llvm.addrspacecast", cute_ssa(pointer), cute_pointer_type(b, to)).ptr;
}

MlirValue cute_build_reinterpret(Call *call, MlirValue value, MlirType type) {
  if (mlirTypeEqual(cute_build_type_of(call->ir, value), type))
    return value;
  return cute_build_value(
      call->ir, (OpSpec){"builtin.unrealized_conversion_cast", OPERANDS(value), RESULTS(type)});
}

static bool fits_llvm_pointer(MlirType type, const Value *pointer, Space *space) {
  return pointer->kind == KIND_POINTER && mlirTypeIsALLVMPointerType(type) &&
         cute_space_numbered(mlirLLVMPointerTypeGetAddressSpace(type), pointer->space, space);
}

static const Value *cast_to_foreign(Call *call, const Value *value, const Value *type) {
  Algebra *g = call->g;
  Builder *b = call->ir;
  MlirType wanted = cute_foreign_type(type);
  if (value->kind == KIND_TENSOR && mlirTypeIsAMemRef(wanted))
    return cute_tensor_to_memref(call, value, type);
  if (value->kind == KIND_TENSOR && mlirTypeIsAVector(wanted))
    return cute_fragment_to_vector(call, value, type);
  if (mlirTypeIsAIndex(wanted)) {
    Int leaf = cute_value_int(g, value, "a value that becomes an index");
    if (!b)
      return type;
    MlirValue wide = cute_build_leaf(b, leaf, 64);
    return cute_foreign_value(g, type, cute_build_unary(b, "arith.index_cast", wide, wanted));
  }
  Space space = value->space;
  if (!fits_llvm_pointer(wanted, value, &space))
    cute_fail(g, "cannot make %s from %s", type->text, cute_type_text(g, value));
  else if (value->swizzle.bits)
    cute_fail(g, "%s would lose the swizzle of %s", type->text, cute_type_text(g, value));
  Handle pointer = cute_pointer_respace(call, value->handle, value->space, space);
  return cute_foreign_value(g, type, cute_ssa(pointer));
}

static const Value *cast_from_foreign(Call *call, const Value *value, const Value *type) {
  Algebra *g = call->g;
  MlirType given = cute_foreign_type(value);
  if (type->kind == KIND_TENSOR && mlirTypeIsAMemRef(given))
    return cute_memref_to_tensor(call, value, type);
  if (type->kind == KIND_TENSOR && mlirTypeIsAVector(given))
    return cute_vector_to_fragment(call, value, type);
  if (mlirTypeIsAIndex(given)) {
    Int leaf = {1, 64, NULL};
    if (call->ir)
      leaf.handle = cute_build_unary(call->ir, "arith.index_cast", cute_ssa(value->handle),
                                     cute_int_type(call->ir, 64))
                        .ptr;
    return cute_cast(call, cute_value_of_int(g, leaf), type);
  }
  Space space = type->space;
  if (!fits_llvm_pointer(given, type, &space))
    cute_fail(g, "cannot make %s from %s", cute_type_text(g, type), value->text);
  else if (type->alignment > cute_element_alignment(type->element))
    cute_fail(g, "%s has no known alignment; state one with cute.assume_aligned", value->text);
  if (g->error)
    return type;
  Value pointer = *type;
  pointer.handle = cute_pointer_respace(call, value->handle, space, type->space);
  return cute_value(g, pointer);
}

const Value *cute_cast_foreign(Call *call, const Value *value, const Value *type) {
  return type->kind == KIND_FOREIGN ? cast_to_foreign(call, value, type)
                                    : cast_from_foreign(call, value, type);
}

bool cute_op_copies_vector(MlirOperation op) {
  return strcmp(cute_op_row_of(op)->name, "cast") == 0 && mlirOperationGetNumOperands(op) == 1 &&
         mlirOperationGetNumResults(op) == 1 &&
         mlirTypeIsAVector(mlirValueGetType(mlirOperationGetOperand(op, 0))) !=
             mlirTypeIsAVector(mlirValueGetType(mlirOperationGetResult(op, 0)));
}
