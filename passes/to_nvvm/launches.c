// Turns launches into calls of the runtime, and gathers all kernels in one gpu.module, since they
// are loaded as one image.
#include "passes/lower.h"
#include "passes/to_nvvm/steps.h"
#include "runtime/abi.h"

#include <ctype.h>
#include <string.h>

_Static_assert(sizeof(LaunchSize) == LAUNCH_NUMBERS * sizeof(int64_t), "a launch is its numbers");

// The groups of a gpu.launch_func's operands.
enum {
  SEGMENT_DEPENDENCIES,
  SEGMENT_SIZES, // one for each of the LAUNCH_NUMBERS, in their order
  SEGMENT_ARGUMENTS = SEGMENT_SIZES + LAUNCH_NUMBERS,
  SEGMENT_STREAM,
};
enum { BLOCK_X = 3, CLUSTER_X = 6, SHARED_BYTES = 9 };

typedef struct LaunchedKernel {
  MlirOperation function;
  bool launched;
  int64_t numbers[LAUNCH_NUMBERS];
} LaunchedKernel;

typedef struct Kernels {
  int count;
  LaunchedKernel *items;
} Kernels;

static LaunchedKernel *find_kernel(Rewrite *r, Kernels kernels, MlirOperation op) {
  MlirOperation function = cute_kernel_of(r, op);
  for (int i = 0; i < kernels.count; i++)
    if (kernels.items[i].function.ptr == function.ptr)
      return &kernels.items[i];
  cute_fail(r->g, "this op names no kernel of a gpu.module");
  return NULL;
}

// What the conversion made of a value that it left a cast of.
static MlirValue converted(MlirValue value) {
  MlirOperation op = cute_defining_op(value);
  bool is_cast = cute_op_is(op, "builtin.unrealized_conversion_cast");
  return is_cast && mlirOperationGetNumOperands(op) == 1 ? mlirOperationGetOperand(op, 0) : value;
}

static int64_t required_size(const LaunchedKernel *kernel, const char *attribute, int axis) {
  MlirAttribute size = cute_op_attribute(kernel->function, attribute);
  if (!size.ptr)
    return 0;
  return axis < mlirDenseArrayGetNumElements(size) ? mlirDenseI32ArrayGetElement(size, axis) : 1;
}

// The simulator would not notice what the driver refuses: a size other than the kernel's own.
static void check_size(Rewrite *r, const LaunchedKernel *kernel, int index, int64_t number) {
  if (index < BLOCK_X || index >= SHARED_BYTES)
    return;
  bool is_block = index < CLUSTER_X;
  int axis = index % 3;
  int64_t required = required_size(kernel, is_block ? "nvvm.reqntid" : "nvvm.cluster_dim", axis);
  if (required && required != number)
    cute_fail(r->g,
              "the kernel is written for a %s size of %lld along %c, but this launch has %lld",
              is_block ? "block" : "cluster", (long long)required, "xyz"[axis], (long long)number);
}

// Stores the LaunchSize, and returns its address. `*next` moves past the operands that give it.
static MlirValue store_size(Rewrite *r, MlirOperation launch, LaunchedKernel *kernel, int *next) {
  Builder *b = r->b;
  MlirType i64 = cute_int_type(b, 64);
  MlirAttribute segments = cute_op_attribute(launch, "operandSegmentSizes");
  MlirValue size = cute_build_alloca(b, i64, LAUNCH_NUMBERS, 8);
  for (int i = 0; i < LAUNCH_NUMBERS; i++) {
    MlirValue value = {0};
    int64_t number = 0;
    if (mlirDenseI32ArrayGetElement(segments, SEGMENT_SIZES + i)) {
      value = converted(mlirOperationGetOperand(launch, (*next)++));
    } else {
      int64_t required = required_size(kernel, "nvvm.cluster_dim", i % 3);
      value = cute_rewrite_int(r, i == SHARED_BYTES ? 0 : required + !required, 64);
    }
    if (value.ptr && cute_value_is_constant(value, &number))
      check_size(r, kernel, i, number);
    else
      number = -1;
    kernel->numbers[i] = kernel->launched && kernel->numbers[i] != number ? -1 : number;
    if (!mlirTypeEqual(cute_build_type_of(b, value), i64))
      value = cute_build_unary(b, "llvm.sext", value, i64);
    cute_build_store(b, cute_rewrite_offset(r, size, (int64_t)sizeof(int64_t) * i), value, 8);
  }
  kernel->launched = true;
  return size;
}

static bool is_by_value(MlirOperation kernel, int index) {
  MlirAttribute all = cute_op_attribute(kernel, "arg_attrs");
  return all.ptr && mlirDictionaryAttrGetElementByName(mlirArrayAttrGetElement(all, index),
                                                       cute_ref("llvm.byval"))
                        .ptr;
}

static void lower_launch(Rewrite *r, MlirOperation launch, LaunchedKernel *kernel, int rank) {
  Builder *b = r->b;
  MlirAttribute segments = cute_op_attribute(launch, "operandSegmentSizes");
  if (mlirOperationGetNumResults(launch) ||
      mlirDenseI32ArrayGetElement(segments, SEGMENT_DEPENDENCIES) ||
      mlirDenseI32ArrayGetElement(segments, SEGMENT_STREAM)) {
    cute_fail(r->g, "a launch goes to the stream of the call, and takes no token or stream");
    return;
  }
  int next = 0, count = mlirDenseI32ArrayGetElement(segments, SEGMENT_ARGUMENTS);
  MlirValue size = store_size(r, launch, kernel, &next);
  MlirValue addresses = cute_build_alloca(b, cute_pointer_type(b, SPACE_GENERIC), count, 8);
  for (int i = 0; i < count; i++) {
    MlirValue value = converted(mlirOperationGetOperand(launch, next + i)), address = value;
    if (!is_by_value(kernel->function, i)) {
      enum { ANY_ALIGNMENT = 16 };
      address = cute_build_alloca(b, mlirValueGetType(value), 1, ANY_ALIGNMENT);
      cute_build_store(b, address, value, ANY_ALIGNMENT);
    }
    cute_build_store(b, cute_rewrite_offset(r, addresses, (int64_t)sizeof(void *) * i), address, 8);
  }
  const char *location = cute_location_text(r->arena, b->location);
  MlirValue where = cute_rewrite_string(r, location, strlen(location));
  MlirValue which = cute_rewrite_int(r, rank, 32);
  cute_rewrite_call(r, (OpSpec){"cute_host_launch", OPERANDS(where, which, size, addresses)});
  cute_rewrite_erase(r, launch);
}

static void lower_uses(Rewrite *r, Kernels kernels, MlirOperation function) {
  Ops ops = cute_ops_inside(r->arena, function);
  for (int i = 0; i < ops.count; i++) {
    MlirOperation op = ops.items[i];
    if (cute_op_calls(op, "cute_host_encode_tensor_map") && mlirOperationGetNumOperands(op) > 0 &&
        cute_rewrite_at(r, op)) {
      const char *place = cute_location_text(r->arena, mlirOperationGetLocation(op));
      mlirOperationSetOperand(op, 0, cute_rewrite_string(r, place, strlen(place)));
    }
    bool is_launch = cute_op_is(op, "gpu.launch_func");
    if (!(is_launch || cute_op_calls(op, "cute_host_occupancy")) || !cute_rewrite_at(r, op))
      continue;
    LaunchedKernel *kernel = find_kernel(r, kernels, op);
    if (!kernel)
      return;
    int rank = (int)(kernel - kernels.items);
    if (is_launch) {
      lower_launch(r, op, kernel, rank);
    } else if (mlirOperationGetNumOperands(op) > 0) {
      mlirOperationSetOperand(op, 0, cute_rewrite_int(r, rank, 32));
      cute_op_unset(op, "kernel");
    }
  }
}

// PTX takes letters, digits, _ and $, and neither a digit first nor a lone _ or $. ptxas keeps four
// words for itself, and simulated kernels lie beside cute_code.
static const char *valid_name(Arena *arena, const char *name) {
  static const char *const reserved[] = {"A7",        "WARP_SZ",  "function_name", "inlined_at",
                                         "cute_code", CUTE_WATCH, CUTE_STOP};
  for (size_t i = 0; i < sizeof reserved / sizeof *reserved; i++)
    if (strcmp(name, reserved[i]) == 0)
      return cute_arena_format(arena, "%s_", name);
  bool starts_well = isalpha((unsigned char)name[0]) || (name[0] == '_' && name[1]);
  char *valid = cute_arena_format(arena, "%s%s", starts_well ? "" : "k", name);
  for (char *c = valid; *c; c++)
    if (!isalnum((unsigned char)*c) && *c != '$')
      *c = '_';
  return valid;
}

// Whether each module that has a symbol of this name means the same by it.
static bool is_common(MlirOperation op, const char *name) {
  if (strcmp(name, "cute_failure") == 0 || strcmp(name, "cute_kernel_fail") == 0)
    return true;
  return cute_op_is(op, "llvm.func") && !cute_op_body(op, 0).ptr;
}

// Gives the symbols of `from` names that PTX takes and that are free in `into`, and moves them.
static void gather(Rewrite *r, MlirOperation from, MlirOperation into) {
  bool moves = from.ptr != into.ptr;
  Ops ops = {0};
  EACH_OP (op, cute_op_body(from, 0))
    CUTE_PUSH(r->arena, ops.items, ops.count, op);
  for (int i = 0; i < ops.count; i++) {
    const char *old = cute_op_string(r->arena, ops.items[i], "sym_name");
    if (!old || is_common(ops.items[i], old))
      continue;
    const char *valid = valid_name(r->arena, old), *name = valid;
    for (int n = 1; (moves && cute_find_symbol(into, cute_ref(name)).ptr) ||
                    (strcmp(name, old) != 0 && cute_find_symbol(from, cute_ref(name)).ptr);
         n++)
      name = cute_arena_format(r->arena, "%s_%d", valid, n);
    if (strcmp(name, old) == 0)
      continue;
    mlirSymbolTableReplaceAllSymbolUses(cute_ref(old), cute_ref(name), from);
    cute_op_set(ops.items[i], "sym_name", mlirStringAttrGet(r->b->context, cute_ref(name)));
  }
  if (!moves)
    return;
  for (int i = 0; i < ops.count; i++) {
    const char *name = cute_op_string(r->arena, ops.items[i], "sym_name");
    if (name && cute_find_symbol(into, cute_ref(name)).ptr)
      continue;
    mlirOperationRemoveFromParent(ops.items[i]);
    mlirBlockAppendOwnedOperation(cute_op_body(into, 0), ops.items[i]);
  }
  mlirOperationDestroy(from);
}

void cute_lower_launches(Rewrite *r) {
  Ops modules = cute_ops_named(r->arena, r->module, "gpu.module");
  Kernels kernels = {0};
  for (int i = 0; i < modules.count; i++)
    EACH_OP (op, cute_op_body(modules.items[i], 0))
      if (cute_op_is_kernel(op))
        CUTE_PUSH(r->arena, kernels.items, kernels.count, (LaunchedKernel){.function = op});

  Ops functions = cute_ops_named(r->arena, r->module, "llvm.func");
  for (int i = 0; i < functions.count; i++)
    lower_uses(r, kernels, functions.items[i]);
  if (r->g->error)
    return;

  for (int i = 0; i < kernels.count; i++) {
    LaunchedKernel *kernel = &kernels.items[i];
    for (int k = 0; !kernel->launched && k < LAUNCH_NUMBERS; k++)
      kernel->numbers[k] = -1;
    cute_op_set(kernel->function, "cute_launch",
                mlirDenseI64ArrayGet(r->b->context, LAUNCH_NUMBERS, kernel->numbers));
  }
  for (int i = 0; i < modules.count; i++)
    gather(r, modules.items[i], modules.items[0]);
}
