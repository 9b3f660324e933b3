// cute-allocate-smem: places each kernel's allocations in program order, and sizes its launches.
#include "dialect/dialect.h"
#include "dialect/rules/allocation.h"
#include "dialect/rules/cast.h"
#include "dialect/target.h"
#include "passes/expand.h"
#include "passes/passes.h"

#include <inttypes.h>
#include <mlir-c/BuiltinAttributes.h>

// The groups of a gpu.launch_func's operands: dependencies, nine sizes, smem, arguments, stream.
enum { SEGMENT_SMEM = 10, SEGMENT_COUNT = 13 };
// The operands of cute_host_occupancy: kernel, threads, smem.
enum { OCCUPANCY_SMEM = 2 };

static void require_within_limit(Builder *b, MlirOperation kernel, const char *who, int64_t bytes) {
  const Target *target = cute_function_target(b, kernel);
  if (bytes > target->shared_bytes)
    cute_fail(b->g, "%s %" PRId64 " bytes of shared memory, but the limit on %s is %d", who, bytes,
              target->name, target->shared_bytes);
}

static int64_t allocated_bytes(MlirOperation kernel) {
  MlirAttribute bytes = cute_op_attribute(kernel, ATTRIBUTE_SMEM_BYTES);
  return bytes.ptr && mlirAttributeIsAInteger(bytes) ? mlirIntegerAttrGetValueInt(bytes) : 0;
}

// ---- Kernels

static bool must_be_open(MlirOperation allocation) {
  MlirAttribute mark = cute_op_attribute(allocation, ATTRIBUTE_OPEN_ENDED);
  return mark.ptr && mlirAttributeIsABool(mark) && mlirBoolAttrGetValue(mark);
}

// The last allocation, if it can take the rest of a launch's bytes; else null.
static MlirOperation open_ended_array(Builder *b, MlirOperation kernel) {
  MlirOperation last = {0};
  Ops ops = cute_ops_inside(b->g->arena, kernel);
  for (int i = 0; i < ops.count; i++) {
    if (!cute_op_attribute(ops.items[i], "cute_allocation").ptr)
      continue;
    if (last.ptr && must_be_open(last) && !b->g->error) {
      b->location = mlirOperationGetLocation(last);
      cute_fail(b->g, "an array whose size is not static must be the kernel's last allocation");
    }
    last = ops.items[i];
  }
  return last.ptr && cute_op_attribute(last, ATTRIBUTE_OPEN_ENDED).ptr ? last : (MlirOperation){0};
}

// INT32_MAX bytes stand for all that the launch has left.
static void open_array(Builder *b, MlirOperation array) {
  MlirAttribute old = cute_op_attribute(array, "cute_allocation");
  int32_t size[] = {INT32_MAX, mlirDenseI32ArrayGetElement(old, 1)};
  mlirOperationSetAttributeByName(array, cute_ref("cute_allocation"),
                                  mlirDenseI32ArrayGet(b->context, 2, size));
}

static void place_allocations(Builder *b, MlirOperation function) {
  MlirOperation last = {0};
  MlirOperation whole = {0};
  Ops ops = cute_ops_inside(b->g->arena, function);
  for (int i = 0; i < ops.count; i++) {
    const OpRow *row = cute_op_row_of(ops.items[i]);
    if (row && row->stage == STAGE_SMEM)
      last = ops.items[i];
    if (cute_op_is(ops.items[i], "gpu.dynamic_shared_memory"))
      whole = ops.items[i];
  }
  if (!last.ptr)
    return;
  MlirLocation location = mlirOperationGetLocation(last);
  b->smem_bytes = allocated_bytes(function);
  cute_expand_function(b, function, STAGE_SMEM, false);
  if (b->g->error)
    return;

  b->location = whole.ptr ? mlirOperationGetLocation(whole) : location;
  if (whole.ptr)
    cute_fail(b->g, "this memory would overlap the kernel's own allocations of shared memory");
  if (!cute_op_attribute(function, "gpu.kernel").ptr)
    cute_fail(b->g, "only a kernel, or a cute.func that it calls, can allocate shared memory");
  require_within_limit(b, function, "the kernel allocates", b->smem_bytes);
  mlirOperationSetAttributeByName(function, cute_ref(ATTRIBUTE_SMEM_BYTES),
                                  mlirIntegerAttrGet(cute_int_type(b, 64), b->smem_bytes));
}

// ---- Launches

static MlirOperation symbol_in(MlirOperation scope, MlirStringRef name) {
  if (!scope.ptr)
    return scope;
  EACH_OP (op, cute_op_body(scope, 0)) {
    MlirAttribute own = cute_op_attribute(op, "sym_name");
    if (own.ptr && mlirAttributeIsAString(own) &&
        mlirStringRefEqual(mlirStringAttrGetValue(own), name))
      return op;
  }
  return (MlirOperation){0};
}

// Null if the op names no kernel.
static MlirOperation named_kernel(MlirOperation module, MlirOperation op) {
  MlirAttribute symbol = cute_op_attribute(op, "kernel");
  if (!symbol.ptr || !mlirAttributeIsASymbolRef(symbol) ||
      mlirSymbolRefAttrGetNumNestedReferences(symbol) != 1)
    return (MlirOperation){0};
  MlirOperation scope = symbol_in(module, mlirSymbolRefAttrGetRootReference(symbol));
  if (!scope.ptr || !cute_op_is(scope, "gpu.module"))
    return (MlirOperation){0};
  return symbol_in(scope, mlirSymbolRefAttrGetLeafReference(symbol));
}

static bool is_constant(Algebra *g, MlirValue value, int64_t *number) {
  const Value *type = cute_type_value(g, mlirValueGetType(value));
  if (cute_value_is_leaf(type) && cute_int_is_static(type->tuple->leaf)) {
    *number = type->tuple->leaf.value;
    return true;
  }
  MlirOperation op = cute_defining_op(value);
  if (op.ptr && cute_op_is(op, "arith.constant")) {
    *number = mlirIntegerAttrGetValueInt(cute_op_attribute(op, "value"));
    return true;
  }
  return op.ptr && (cute_op_is(op, "cute.cast") || cute_op_is(op, "cute.make_int_tuple")) &&
         mlirOperationGetNumOperands(op) == 1 &&
         is_constant(g, mlirOperationGetOperand(op, 0), number);
}

static void check_given_size(Builder *b, MlirOperation kernel, MlirValue size) {
  int64_t given;
  if (!is_constant(b->g, size, &given))
    return;
  require_within_limit(b, kernel, "the launch asks for", given);
  if (given >= 0 && given < allocated_bytes(kernel))
    cute_diagnose(b->location, SEVERITY_WARNING,
                  cute_arena_format(b->g->arena,
                                    "the launch gives %" PRId64
                                    " bytes of shared memory, but the kernel allocates %" PRId64,
                                    given, allocated_bytes(kernel)),
                  "without a size, the launch gives what the kernel needs");
}

static void size_launch(Builder *b, MlirOperation launch, MlirOperation kernel) {
  MlirAttribute old = cute_op_attribute(launch, "operandSegmentSizes");
  int32_t segments[SEGMENT_COUNT];
  int place = 0;
  for (int i = 0; i < SEGMENT_COUNT; i++) {
    segments[i] = mlirDenseI32ArrayGetElement(old, i);
    place += i < SEGMENT_SMEM ? segments[i] : 0;
  }
  MlirOperation array = open_ended_array(b, kernel);
  if (array.ptr && segments[SEGMENT_SMEM])
    open_array(b, array);
  else if (array.ptr && must_be_open(array))
    cute_fail(b->g, "the kernel has a shared array whose size is not static, so the launch needs "
                    "smem(BYTES)");
  if (segments[SEGMENT_SMEM]) {
    check_given_size(b, kernel, mlirOperationGetOperand(launch, place));
    return;
  }
  if (!allocated_bytes(kernel) || b->g->error)
    return;
  int count = (int)mlirOperationGetNumOperands(launch);
  MlirValue *operands = CUTE_NEW(b->g->arena, MlirValue, count + 1);
  for (int i = 0; i < count; i++)
    operands[i + (i >= place)] = mlirOperationGetOperand(launch, i);
  operands[place] = cute_build_int(b, allocated_bytes(kernel), cute_int_type(b, 32));
  segments[SEGMENT_SMEM] = 1;
  mlirOperationSetOperands(launch, count + 1, operands);
  mlirOperationSetAttributeByName(launch, cute_ref("operandSegmentSizes"),
                                  cute_named_segments(b, SEGMENT_COUNT, segments).attribute);
}

static void size_launches(Builder *b, MlirOperation module, MlirOperation function) {
  cute_build_enter(b, function);
  Ops ops = cute_ops_inside(b->g->arena, function);
  for (int i = 0; i < ops.count && !b->g->error; i++) {
    MlirOperation op = ops.items[i];
    MlirOperation kernel = named_kernel(module, op);
    if (!kernel.ptr)
      continue;
    cute_build_move_before(b, op);
    if (cute_op_is(op, "gpu.launch_func"))
      size_launch(b, op, kernel);
    else if (mlirOperationGetNumOperands(op) > OCCUPANCY_SMEM &&
             mlirOperationRemoveDiscardableAttributeByName(op, cute_ref(ATTRIBUTE_INFER_SMEM)))
      mlirOperationSetOperand(op, OCCUPANCY_SMEM,
                              cute_build_int(b, allocated_bytes(kernel), cute_int_type(b, 64)));
  }
}

static void allocate_module(Builder *b, MlirOperation module, const void *options) {
  (void)options;
  Ops functions = cute_functions_inside(b->g->arena, module);
  for (int i = 0; i < functions.count && !b->g->error; i++)
    place_allocations(b, functions.items[i]);
  for (int i = 0; i < functions.count && !b->g->error; i++)
    size_launches(b, module, functions.items[i]);
}

bool cute_pass_allocate_smem(MlirOperation module) {
  return cute_pass_run(module, allocate_module, NULL);
}
