// Gives a simulated kernel its shared memory, and shows its accesses to the simulator.
//
// A shared pointer keeps the value that it has on a GPU, an offset into the block's window, since
// kernels compute with its bits. It becomes a host address only where it is followed.
#include "passes/to_sim/steps.h"
#include "sim/abi.h"

#include <llvm-c/Target.h>
#include <string.h>

// How an op uses one of its operands as an address.
static const struct Access {
  const char *op;
  int address;
  AccessKind kind;
  int data; // the operand that has the accessed type; -1 for the result
  enum { WHOLE, COUNTED /* `data` is a number of bytes */, PARTIAL /* not shown */ } extent;
} ACCESSES[] = {
    {"llvm.load", 0, ACCESS_LOAD, -1, WHOLE},
    {"llvm.store", 1, ACCESS_STORE, 0, WHOLE},
    {"llvm.atomicrmw", 0, ACCESS_ATOMIC, 1, WHOLE},
    {"llvm.cmpxchg", 0, ACCESS_ATOMIC, 1, WHOLE},
    {"llvm.intr.memcpy", 1, ACCESS_LOAD, 2, COUNTED},
    {"llvm.intr.memcpy", 0, ACCESS_STORE, 2, COUNTED},
    {"llvm.intr.memmove", 1, ACCESS_LOAD, 2, COUNTED},
    {"llvm.intr.memmove", 0, ACCESS_STORE, 2, COUNTED},
    {"llvm.intr.memset", 0, ACCESS_STORE, 2, COUNTED},
    {"llvm.intr.memcpy.inline", 1, ACCESS_LOAD, 0, PARTIAL},
    {"llvm.intr.memcpy.inline", 0, ACCESS_STORE, 0, PARTIAL},
    {"llvm.intr.memset.inline", 0, ACCESS_STORE, 0, PARTIAL},
    {"llvm.intr.masked.load", 0, ACCESS_LOAD, 0, PARTIAL},
    {"llvm.intr.masked.store", 1, ACCESS_STORE, 0, PARTIAL},
};

typedef struct Extent {
  int64_t bytes, alignment;
} Extent;

static Extent extent_of(Simulation *s, MlirType type) {
  const Extent *known = cute_map_get(&s->extents, KEY(type.ptr));
  if (known)
    return *known;
  if (!s->llvm) {
    s->llvm = LLVMContextCreate();
    s->types = mlirTypeToLLVMIRTranslatorCreate(s->llvm);
  }
  Extent *extent = CUTE_NEW(s->r->arena, Extent, 1);
  LLVMTypeRef translated = mlirTypeToLLVMIRTranslatorTranslateType(s->types, type);
  LLVMTargetDataRef layout = LLVMCreateTargetData("e-i64:64-i128:128");
  *extent = (Extent){(int64_t)LLVMStoreSizeOfType(layout, translated),
                     LLVMABIAlignmentOfType(layout, translated)};
  LLVMDisposeTargetData(layout);
  cute_map_set(s->r->arena, &s->extents, KEY(type.ptr), extent);
  return *extent;
}

int64_t cute_simulation_bytes(Simulation *s, MlirType type) { return extent_of(s, type).bytes; }

bool cute_follows_operand(MlirOperation op, int operand) {
  for (const struct Access *access = ACCESSES; access < ACCESSES + COUNT_OF(ACCESSES); access++)
    if (access->address == operand && access->extent == WHOLE && cute_op_is(op, access->op))
      return true;
  return false;
}

// The size of `type`, and the alignment that `op` states or else the type's own.
static Extent measure(Simulation *s, MlirOperation op, MlirType type) {
  Extent extent = extent_of(s, type);
  MlirAttribute stated = cute_op_attribute(op, "alignment");
  if (stated.ptr && mlirIntegerAttrGetValueInt(stated) > 0)
    extent.alignment = mlirIntegerAttrGetValueInt(stated);
  return extent;
}

static bool is_shared_variable(MlirOperation global) {
  MlirAttribute space = cute_op_attribute(global, "addr_space");
  return space.ptr && mlirIntegerAttrGetValueInt(space) == SHARED_SPACE;
}

void cute_simulation_place_shared(Simulation *s, MlirOperation gpu_module) {
  enum { MOST_STATIC_BYTES = 48 * 1024 };
  Rewrite *r = s->r;
  Ops globals = cute_ops_named(r->arena, gpu_module, "llvm.mlir.global");
  int64_t lowest = SIM_SHARED_END;
  for (int i = 0; i < globals.count && !r->g->error; i++) {
    MlirOperation global = globals.items[i];
    if (!is_shared_variable(global))
      continue;
    r->b->location = mlirOperationGetLocation(global);
    MlirType type = mlirTypeAttrGetValue(cute_op_attribute(global, "global_type"));
    Extent extent = measure(s, global, type);
    int64_t *address = CUTE_NEW(r->arena, int64_t, 1);
    if (extent.bytes > 0)
      lowest = (lowest - extent.bytes) / extent.alignment * extent.alignment;
    *address = extent.bytes > 0 ? lowest : SIM_DYNAMIC_SHARED;
    if (SIM_SHARED_END - lowest > MOST_STATIC_BYTES)
      cute_fail(r->g, "static variables take %lld bytes of shared memory, but the limit is %d",
                (long long)(SIM_SHARED_END - lowest), MOST_STATIC_BYTES);
    cute_map_set(r->arena, &s->shared_addresses, KEY(cute_op_attribute(global, "sym_name").ptr),
                 address);
    cute_rewrite_erase(r, global);
  }
}

static bool take_shared_address(Simulation *s, MlirOperation op) {
  Rewrite *r = s->r;
  MlirStringRef name = mlirFlatSymbolRefAttrGetValue(cute_op_attribute(op, "global_name"));
  const int64_t *address =
      cute_map_get(&s->shared_addresses, KEY(mlirStringAttrGet(r->b->context, name).ptr));
  if (!address)
    return false;
  MlirValue number = cute_rewrite_int(r, *address, 32);
  MlirType pointer = cute_pointer_type(r->b, SPACE_SMEM);
  cute_rewrite_replace(r, op, cute_build_unary(r->b, "llvm.inttoptr", number, pointer));
  return true;
}

// A thread never leaves its block, so it asks once.
static MlirValue shared_base(Simulation *s) {
  Builder *b = s->r->b;
  if (!s->shared_base.ptr) {
    Position position = b->position;
    MlirBlock entry = cute_op_body(b->function, 0);
    b->position = (Position){entry, mlirBlockGetFirstOperation(entry)};
    OpSpec call = {"cute_sim_shared_base", RESULTS(cute_pointer_type(b, SPACE_GENERIC))};
    s->shared_base = cute_build_result(cute_rewrite_call(s->r, call), 0);
    b->position = position;
  }
  return s->shared_base;
}

static MlirValue host_address(Simulation *s, MlirValue shared) {
  Builder *b = s->r->b;
  MlirValue offset = cute_build_unary(b, "llvm.ptrtoint", shared, cute_int_type(b, 32));
  offset = cute_build_unary(b, "llvm.zext", offset, cute_int_type(b, 64));
  Int bytes = {.value = 1, .width = 64, .handle = offset.ptr};
  return cute_build_offset(b, shared_base(s), cute_int_type(b, 8), bytes);
}

static MlirValue shared_address(Simulation *s, MlirValue host, MlirType type) {
  Builder *b = s->r->b;
  MlirType i32 = cute_int_type(b, 32);
  MlirValue base = cute_build_unary(b, "llvm.ptrtoint", shared_base(s), i32);
  MlirValue address = cute_build_unary(b, "llvm.ptrtoint", host, i32);
  return cute_build_unary(b, "llvm.inttoptr", cute_build_binary(b, "llvm.sub", address, base),
                          type);
}

static bool is_windowed(int space) { return space == SHARED_SPACE || space == CLUSTER_SPACE; }

// To the CPU all other spaces are one.
static void convert_address(Simulation *s, MlirOperation op) {
  MlirValue from = mlirOperationGetOperand(op, 0), to = mlirOperationGetResult(op, 0);
  int from_space = cute_address_space(from), to_space = cute_address_space(to);
  if (is_windowed(from_space) == is_windowed(to_space))
    return;
  if (from_space == CLUSTER_SPACE || to_space == CLUSTER_SPACE)
    cute_simulation_execute(s, op,
                            from_space == CLUSTER_SPACE ? "cvta.shared::cluster.u64 $0, $1;"
                                                        : "cvta.to.shared::cluster.u64 $0, $1;");
  else if (to_space == SHARED_SPACE)
    cute_rewrite_replace(s->r, op, shared_address(s, from, mlirValueGetType(to)));
  else if (to_space == GENERIC_SPACE)
    cute_rewrite_replace(s->r, op, host_address(s, from));
  else
    mlirOperationSetOperand(op, 0, host_address(s, from));
}

static MlirValue data_of(MlirOperation op, const struct Access *access) {
  return access->data < 0 ? mlirOperationGetResult(op, 0)
                          : mlirOperationGetOperand(op, access->data);
}

static void access_cluster(Simulation *s, MlirOperation op, const struct Access *access) {
  const char *ptx = "this_access_to_shared::cluster;";
  if (access->extent == WHOLE && access->kind != ACCESS_ATOMIC) {
    int bits = 8 * (int)measure(s, op, mlirValueGetType(data_of(op, access))).bytes;
    ptx = access->kind == ACCESS_LOAD
              ? cute_arena_format(s->r->arena, "ld.shared::cluster.b%d $0, [$1];", bits)
              : cute_arena_format(s->r->arena, "st.shared::cluster.b%d [$1], $0;", bits);
  }
  cute_simulation_execute(s, op, ptx);
}

static bool is_atomic(MlirOperation op) {
  MlirAttribute ordering = cute_op_attribute(op, "ordering");
  return cute_op_is(op, "llvm.cmpxchg") || (ordering.ptr && mlirIntegerAttrGetValueInt(ordering));
}

// As cute_sim_access takes it.
static int describe_access(Arena *arena, MlirOperation op, const struct Access *access) {
  // By LLVM's number for the ordering.
  static const AccessOrder orders[] = {
      ORDER_WEAK,    ORDER_RELAXED, ORDER_RELAXED,         ORDER_ACQUIRE,
      ORDER_ACQUIRE, ORDER_RELEASE, ORDER_ACQUIRE_RELEASE, ORDER_ACQUIRE_RELEASE};
  MlirAttribute ordering =
      cute_op_attribute(op, cute_op_is(op, "llvm.cmpxchg") ? "success_ordering" : "ordering");
  AccessOrder order = orders[ordering.ptr ? mlirIntegerAttrGetValueInt(ordering) & 7 : 0];
  if (order == ORDER_WEAK && cute_op_attribute(op, "volatile_").ptr)
    order = ORDER_RELAXED;
  const char *name = cute_op_string(arena, op, "syncscope");
  AccessScope scope = name && strcmp(name, "block") == 0     ? SCOPE_BLOCK
                      : name && strcmp(name, "cluster") == 0 ? SCOPE_CLUSTER
                                                             : SCOPE_DEVICE;
  return (int)(access->kind | order << 8 | scope << 16);
}

static void show_access(Simulation *s, MlirOperation op, const struct Access *access) {
  Rewrite *r = s->r;
  MlirValue address = mlirOperationGetOperand(op, access->address), bytes = data_of(op, access);
  MlirOperation root = cute_defining_op(cute_address_root(address));
  if (cute_op_is(root, "llvm.alloca") || cute_op_is(root, "llvm.mlir.addressof"))
    return;
  Extent extent = {.alignment = 1};
  if (access->extent == WHOLE) {
    extent = measure(s, op, mlirValueGetType(bytes));
    bytes = cute_rewrite_int(r, extent.bytes, 32);
  } else if (mlirIntegerTypeGetWidth(mlirValueGetType(bytes)) != 32) {
    bool is_wide = mlirIntegerTypeGetWidth(mlirValueGetType(bytes)) > 32;
    bytes = cute_build_unary(r->b, is_wide ? "llvm.trunc" : "llvm.zext", bytes,
                             cute_int_type(r->b, 32));
  }
  if (cute_address_space(address) != GENERIC_SPACE)
    address = cute_build_unary(r->b, "llvm.addrspacecast", address,
                               cute_pointer_type(r->b, SPACE_GENERIC));
  MlirValue site = cute_simulation_site(s, "");
  MlirValue alignment = cute_rewrite_int(r, extent.alignment, 32);
  MlirValue kind = cute_rewrite_int(r, describe_access(r->arena, op, access), 32);
  if (cute_op_is(op, "llvm.store")) {
    MlirValue value = cute_simulation_spill(s, data_of(op, access));
    cute_rewrite_call(
        r, (OpSpec){"cute_sim_store", OPERANDS(site, address, bytes, alignment, kind, value)});
    return;
  }
  cute_rewrite_call(r,
                    (OpSpec){"cute_sim_access", OPERANDS(site, address, bytes, alignment, kind)});
}

// False if the op is gone.
static bool adapt_access(Simulation *s, MlirOperation op, const struct Access *access) {
  MlirValue address = mlirOperationGetOperand(op, access->address);
  if (cute_address_space(address) == CLUSTER_SPACE) {
    access_cluster(s, op, access);
    return false;
  }
  if (cute_address_space(address) == SHARED_SPACE)
    address = host_address(s, address);
  if (s->r->g->error)
    return false;
  mlirOperationSetOperand(op, access->address, address);
  if (is_atomic(op) || cute_op_attribute(op, "volatile_").ptr) {
    MlirValue site = cute_simulation_site(s, "");
    cute_rewrite_call(s->r, (OpSpec){"cute_sim_yield", OPERANDS(site)});
  }
  if (s->check_accesses && access->extent != PARTIAL)
    show_access(s, op, access);
  cute_op_unset(op, "syncscope");
  return true;
}

bool cute_simulate_memory(Simulation *s, MlirOperation op) {
  if (cute_op_is(op, "llvm.mlir.addressof"))
    return take_shared_address(s, op);
  if (cute_op_is(op, "llvm.addrspacecast")) {
    convert_address(s, op);
    return true;
  }
  bool found = false;
  for (const struct Access *access = ACCESSES; access < ACCESSES + COUNT_OF(ACCESSES); access++) {
    if (!cute_op_is(op, access->op))
      continue;
    found = true;
    if (!adapt_access(s, op, access))
      break;
  }
  return found;
}
