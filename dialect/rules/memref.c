// A flat tensor and a strided memref as views of the same memory.
//
// Upstream has no op that makes a memref from an address. So these write and read the descriptor
// that its conversion to LLVM gives a memref, behind a cast that then cancels.
#include "dialect/builder.h"
#include "dialect/rules/access.h"
#include "dialect/rules/foreign.h"
#include "dialect/rules/tensor.h"

#include <inttypes.h>
#include <mlir-c/BuiltinAttributes.h>
#include <mlir-c/BuiltinTypes.h>
#include <mlir-c/Dialect/LLVM.h>

// The members of a descriptor. The last two are arrays, which rank 0 lacks.
enum { MEMBER_ALLOCATED, MEMBER_ALIGNED, MEMBER_OFFSET, MEMBER_SIZES, MEMBER_STRIDES };

// What a memref's type states. A number that it leaves open is mlirShapedTypeGetDynamicSize().
typedef struct MemrefForm {
  int rank;
  int64_t *sizes, *strides, offset;
  bool is_row_major; // it has no layout, so even its open strides follow from its sizes
  Space space;
} MemrefForm;

static bool is_open(int64_t number) { return mlirShapedTypeIsDynamicSize(number); }

// LLVM's number for the memory space, or -1.
static int64_t space_number(MlirType memref) {
  static const struct {
    const char *text;
    int number;
  } named[] = {{"#gpu.address_space<global>", 1}, {"#gpu.address_space<workgroup>", 3}};
  MlirAttribute space = mlirMemRefTypeGetMemorySpace(memref);
  if (!space.ptr)
    return 0;
  if (mlirAttributeIsAInteger(space) && mlirTypeIsAInteger(mlirAttributeGetType(space)))
    return mlirIntegerTypeGetWidth(mlirAttributeGetType(space)) > 64
               ? -1
               : (int64_t)mlirIntegerAttrGetValueUInt(space);
  // Parsing must not load a dialect, since other threads may be verifying.
  if (!mlirStringRefEqual(mlirDialectGetNamespace(mlirAttributeGetDialect(space)), cute_ref("gpu")))
    return -1;
  for (size_t i = 0; i < sizeof named / sizeof *named; i++)
    if (mlirAttributeEqual(
            space, mlirAttributeParseGet(mlirTypeGetContext(memref), cute_ref(named[i].text))))
      return named[i].number;
  return -1;
}

// Fails unless the memref and a tensor of that type can have the same elements.
static MemrefForm match(Algebra *g, const Value *tensor, const Value *memref) {
  MlirType type = cute_foreign_type(memref);
  MemrefForm form = {.rank = (int)mlirShapedTypeGetRank(type)};
  form.sizes = CUTE_NEW(g->arena, int64_t, form.rank + 1);
  form.strides = CUTE_NEW(g->arena, int64_t, form.rank + 1);
  for (int i = 0; i < form.rank; i++)
    form.sizes[i] = mlirShapedTypeGetDimSize(type, i);
  form.is_row_major = mlirAffineMapIsIdentity(mlirMemRefTypeGetAffineMap(type));
  if (mlirLogicalResultIsFailure(
          mlirMemRefTypeGetStridesAndOffset(type, form.strides, &form.offset)))
    cute_fail(g, "%s is not strided", memref->text);

  const Value *pointer = cute_value_pointer(g, tensor);
  if (g->error)
    return form;
  const Tuple *shape = tensor->layout.shape;
  for (int i = 0; i < cute_tuple_rank(shape); i++)
    if (cute_tuple_mode(g, shape, i)->kind == TUPLE_LIST)
      cute_fail(g, "a memref has no nested modes, but the layout is %s; use cute.flatten",
                cute_layout_text(g, tensor->layout));
  if (cute_tuple_rank(shape) != form.rank)
    cute_fail(g, "the layout %s has rank %d, but %s has rank %d",
              cute_layout_text(g, tensor->layout), cute_tuple_rank(shape), memref->text, form.rank);
  cute_require_same_element(g, pointer, memref);
  if (cute_elements[pointer->element].bits < 8)
    cute_fail(g, "a tensor holds two %s in a byte, but a memref only one",
              cute_elements[pointer->element].name);
  if (pointer->swizzle.bits)
    cute_fail(g, "a memref has no swizzle, but %s has one", cute_type_text(g, tensor));
  if (!cute_space_numbered(space_number(type), pointer->space, &form.space))
    cute_fail(g, "%s is not in %s; shared memory is space 3, and global memory 1 or none",
              memref->text, cute_space_names[pointer->space]);
  return form;
}

static MlirType descriptor_type(Builder *b, MemrefForm form) {
  MlirType pointer = cute_pointer_type(b, form.space), i64 = cute_int_type(b, 64);
  MlirType list = mlirLLVMArrayTypeGet(i64, form.rank);
  MlirType members[] = {pointer, pointer, i64, list, list};
  return mlirLLVMStructTypeLiteralGet(b->context, form.rank ? MEMBER_STRIDES + 1 : MEMBER_SIZES,
                                      members, false);
}

static MlirNamedAttribute position_of(Builder *b, int member, int mode) {
  int64_t path[] = {member, mode};
  return cute_named(b, "position",
                    mlirDenseI64ArrayGet(b->context, member < MEMBER_SIZES ? 1 : 2, path));
}

// ---- To a memref

static Int wide_leaf(Algebra *g, const Tuple *t, int mode) {
  Int leaf = cute_tuple_mode(g, t, mode)->leaf;
  return cute_int_is_static(leaf) ? leaf : cute_int_dynamic(g, leaf, 64);
}

// Requires what the type states, and gives the sizes and strides of the descriptor.
static void conform_modes(Algebra *g, Layout layout, MemrefForm form, Int *sizes, Int *strides) {
  Int is_empty = cute_int(0), compact = cute_int(1);
  for (int i = 0; i < form.rank; i++) {
    sizes[i] = wide_leaf(g, layout.shape, i);
    is_empty = cute_bool_or(g, is_empty, cute_int_compare(g, INT_EQ, sizes[i], cute_int(0)));
    if (!is_open(form.sizes[i]))
      cute_require(g, cute_int_compare(g, INT_EQ, sizes[i], cute_int(form.sizes[i])),
                   "mode {} of the tensor has the extent {}, but the memref's type says {}",
                   cute_int(i), sizes[i], cute_int(form.sizes[i]));
  }
  for (int i = form.rank - 1; i >= 0; i--) {
    Int own = strides[i] = wide_leaf(g, layout.stride, i);
    if (!form.is_row_major && is_open(form.strides[i]))
      continue;
    strides[i] = form.is_row_major ? compact : cute_int(form.strides[i]);
    if (form.is_row_major && i > 0)
      compact = cute_int_mul(g, compact, sizes[i]);
    // A stride that is never stepped does not matter.
    Int is_idle = cute_bool_or(g, is_empty, cute_int_compare(g, INT_EQ, sizes[i], cute_int(1)));
    cute_require(g, cute_bool_or(g, is_idle, cute_int_compare(g, INT_EQ, own, strides[i])),
                 "mode {} of the tensor has the stride {}, but the memref's type needs {}; a "
                 "layout such as strided<[?, ?]> takes any",
                 cute_int(i), own, strides[i]);
  }
}

static void put(Builder *b, MlirValue *descriptor, int member, int mode, MlirValue value) {
  *descriptor = cute_build_value(b, (OpSpec){"llvm.insertvalue", OPERANDS(*descriptor, value),
                                             RESULTS(cute_build_type_of(b, *descriptor)),
                                             ATTRIBUTES(position_of(b, member, mode))});
}

const Value *cute_tensor_to_memref(Call *call, const Value *tensor, const Value *type) {
  Algebra *g = call->g;
  Builder *b = call->ir;
  MemrefForm form = match(g, tensor, type);
  if (g->error)
    return type;
  Int *sizes = CUTE_NEW(g->arena, Int, form.rank), *strides = CUTE_NEW(g->arena, Int, form.rank);
  conform_modes(g, tensor->layout, form, sizes, strides);
  cute_require_reachable(call, tensor->inner);
  // The tensor starts at the offset that the type states.
  Int offset = cute_int(is_open(form.offset) ? 0 : form.offset);
  const Value *base = cute_pointer_add(call, tensor->inner, cute_int_sub(g, cute_int(0), offset));
  if (!b || g->error)
    return type;
  MlirValue pointer = cute_ssa(cute_pointer_respace(call, base->handle, base->space, form.space));
  MlirValue descriptor = cute_build_undef(b, descriptor_type(b, form));
  put(b, &descriptor, MEMBER_ALLOCATED, 0, pointer);
  put(b, &descriptor, MEMBER_ALIGNED, 0, pointer);
  put(b, &descriptor, MEMBER_OFFSET, 0, cute_build_leaf(b, offset, 64));
  for (int i = 0; i < form.rank; i++) {
    put(b, &descriptor, MEMBER_SIZES, i, cute_build_leaf(b, sizes[i], 64));
    put(b, &descriptor, MEMBER_STRIDES, i, cute_build_leaf(b, strides[i], 64));
  }
  return cute_foreign_value(g, type,
                            cute_build_reinterpret(call, descriptor, cute_foreign_type(type)));
}

// ---- From a memref

static Handle take(Builder *b, MlirValue descriptor, int member, int mode, MlirType type) {
  return cute_build_value(b, (OpSpec){"llvm.extractvalue", OPERANDS(descriptor), RESULTS(type),
                                      ATTRIBUTES(position_of(b, member, mode))})
      .ptr;
}

static Int take_number(Builder *b, MlirValue descriptor, int member, int mode, int64_t stated) {
  if (!is_open(stated))
    return cute_int(stated);
  return (Int){1, 64, b ? take(b, descriptor, member, mode, cute_int_type(b, 64)) : NULL};
}

// The sizes or strides, as a tuple with the structure of `like`.
static const Tuple *take_modes(Call *call, MlirValue descriptor, int member, const int64_t *stated,
                               const Tuple *like) {
  int rank = cute_tuple_rank(like);
  const Tuple **modes = CUTE_NEW(call->g->arena, const Tuple *, rank);
  for (int i = 0; i < rank; i++)
    modes[i] = cute_tuple_leaf(call->g, take_number(call->ir, descriptor, member, i, stated[i]));
  return like->kind == TUPLE_LIST ? cute_tuple_list(call->g, rank, modes) : modes[0];
}

const Value *cute_memref_to_tensor(Call *call, const Value *memref, const Value *type) {
  Algebra *g = call->g;
  Builder *b = call->ir;
  MemrefForm form = match(g, type, memref);
  if (g->error)
    return type;
  Value pointer = *type->inner;
  if (pointer.alignment > cute_element_alignment(pointer.element))
    cute_fail(g, "%s has no known alignment; state one with cute.assume_aligned", memref->text);
  MlirValue descriptor = {0};
  if (b) {
    descriptor = cute_build_reinterpret(call, cute_ssa(memref->handle), descriptor_type(b, form));
    Handle base = take(b, descriptor, MEMBER_ALIGNED, 0, cute_pointer_type(b, form.space));
    pointer.handle = cute_pointer_respace(call, base, form.space, pointer.space);
  }
  Int offset = take_number(b, descriptor, MEMBER_OFFSET, 0, form.offset);
  const Value *start = cute_pointer_add(call, cute_value(g, pointer), offset);
  const Tuple *shape = take_modes(call, descriptor, MEMBER_SIZES, form.sizes, type->layout.shape);
  const Tuple *stride = take_modes(call, descriptor, MEMBER_STRIDES, form.strides, shape);
  return cute_value_conform(g, cute_tensor_make(g, start, (Layout){shape, stride}), type);
}
