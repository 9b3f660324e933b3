// Loads, stores, atomics, fences and the conversion of addresses. Memory is sequentially consistent
// here; only the checker tells the orders apart.
#include "sim/check/check.h"
#include "sim/module/run.h"

typedef enum AtomicVariant { PLAIN, COMPARE_AND_SWAP, REDUCTION } AtomicVariant;

static int vector_length(const PtxInstruction *instruction) {
  int length = instruction->modifiers[MODIFIER_COUNT_OF];
  return length ? length : 1;
}

// A strong access lets others run first, since it may be part of a loop that waits for them.
static char *begin_access(Thread *thread, int operand, AccessKind kind, const void *stored) {
  const PtxInstruction *instruction = thread->instruction;
  AccessOrder order = (AccessOrder)instruction->modifiers[MODIFIER_ORDER];
  bool is_unshared = thread->activation && is_private(instruction->windows[0]);
  if ((kind == ACCESS_ATOMIC || order >= ORDER_RELAXED) && !is_unshared)
    cute_thread_poll_memory(thread);
  uint32_t bytes = (uint32_t)(type_bytes(instruction->types[0]) * vector_length(instruction));
  if (!bytes)
    cute_thread_fail(thread, "'%s' moves less than a byte", instruction->name);
  HostByte place = cute_operand_place(thread, operand, instruction->windows[0], bytes, bytes);
  if (kind != ACCESS_LOAD)
    cute_place_will_write(thread, place);
  if (thread->order && !is_unshared)
    cute_check_access(thread, place, bytes, kind, order,
                      (AccessScope)instruction->modifiers[MODIFIER_SCOPE], stored);
  return place.host;
}

static void run_ld(Thread *thread, const PtxInstruction *instruction) {
  const PtxType *type = instruction->types[0];
  size_t size = (size_t)type_bytes(type);
  cute_operand_need(thread, 0, vector_length(instruction));
  const char *memory = begin_access(thread, 1, ACCESS_LOAD, NULL);
  if (size == 16) {
    memcpy(cute_operand_wide(thread, 0), memory, size);
    return;
  }
  for (int i = 0; i < vector_length(instruction); i++, memory += size) {
    uint64_t value = 0;
    memcpy(&value, memory, size);
    set_item(thread, 0, i, type->is_signed ? extend(type, value) : value);
  }
}

static void run_st(Thread *thread, const PtxInstruction *instruction) {
  size_t size = (size_t)type_bytes(instruction->types[0]);
  cute_operand_need(thread, 1, vector_length(instruction));
  char stored[8 * 16], *end = stored;
  for (int i = 0; i < vector_length(instruction); i++, end += size) {
    uint64_t value = get_item(thread, 1, i);
    memcpy(end, size == 16 ? cute_operand_wide(thread, 1) : &value, size);
  }
  char *memory = begin_access(thread, 0, ACCESS_STORE, stored);
  // A module's local memory is part of its trace.
  thread->machine->progressed |=
      memcmp(memory, stored, (size_t)(end - stored)) != 0 &&
      !(thread->activation && cute_ptx_module_window_of(thread, memory) == WINDOW_LOCAL);
  memcpy(memory, stored, (size_t)(end - stored));
}

static void run_st_bulk(Thread *thread, const PtxInstruction *instruction) {
  uint32_t bytes = get32(thread, 1);
  if (bytes % 8 || get(thread, 2))
    cute_thread_fail(thread, "'%s' stores a multiple of 8 zero bytes", instruction->name);
  HostByte place = cute_operand_shared(thread, 0, instruction->windows[0], bytes, 8);
  if (thread->order && bytes)
    cute_check_access(thread, place, bytes, ACCESS_STORE, ORDER_WEAK, SCOPE_UNSTATED, NULL);
  memset(place.host, 0, bytes);
}

static void run_wide_atom(Thread *thread, const PtxInstruction *instruction) {
  bool compares = instruction->opcode->variant == COMPARE_AND_SWAP;
  uint64_t old[2], *operand = cute_operand_wide(thread, 2);
  const uint64_t *value = compares ? cute_operand_wide(thread, 3) : operand;
  char *memory = begin_access(thread, 1, ACCESS_ATOMIC, NULL);
  memcpy(old, memory, sizeof old);
  if (!compares || memcmp(old, operand, sizeof old) == 0)
    memcpy(memory, value, sizeof old);
  thread->machine->progressed |= memcmp(memory, old, sizeof old) != 0;
  memcpy(cute_operand_wide(thread, 0), old, sizeof old);
}

static void run_atom(Thread *thread, const PtxInstruction *instruction) {
  const PtxType *type = instruction->types[0];
  AtomicVariant variant = (AtomicVariant)instruction->opcode->variant;
  size_t size = (size_t)type_bytes(type);
  int address = variant == REDUCTION ? 0 : 1;
  if (size == 16 && !instruction->modifiers[MODIFIER_COUNT_OF] &&
      (variant == COMPARE_AND_SWAP ||
       (variant == PLAIN && instruction->modifiers[MODIFIER_COMBINE] == COMBINE_EXCHANGE))) {
    run_wide_atom(thread, instruction);
    return;
  }
  if (!size || size > 8 ||
      (variant != COMPARE_AND_SWAP && !instruction->modifiers[MODIFIER_COMBINE]))
    cute_thread_fail(thread, "the simulator does not know the instruction '%s'", instruction->name);
  bool in_global = !cute_operand_place(thread, address, instruction->windows[0], size, size).block;
  cute_operand_need(thread, address + 1, vector_length(instruction));
  if (variant != REDUCTION)
    cute_operand_need(thread, 0, vector_length(instruction));
  char *memory = begin_access(thread, address, ACCESS_ATOMIC, NULL);
  for (int i = 0; i < vector_length(instruction); i++, memory += size) {
    uint64_t old = 0, operand = get_item(thread, address + 1, i), value;
    memcpy(&old, memory, size);
    if (variant == COMPARE_AND_SWAP)
      value = old == low_bits(operand, type->bits) ? get(thread, 3) : old;
    else
      value =
          cute_ptx_combine(instruction->modifiers[MODIFIER_COMBINE], type, old, operand, in_global);
    thread->machine->progressed |= memcmp(memory, &value, size) != 0;
    memcpy(memory, &value, size);
    if (variant != REDUCTION)
      set_item(thread, 0, i, old);
  }
}

// The variant is the order where the instruction states none.
static void run_fence(Thread *thread, const PtxInstruction *instruction) {
  int order = instruction->modifiers[MODIFIER_ORDER];
  if (thread->order)
    cute_order_fence(thread, (AccessOrder)(order ? order : instruction->opcode->variant),
                     (AccessScope)instruction->modifiers[MODIFIER_SCOPE]);
}

static void run_proxy_fence(Thread *thread, const PtxInstruction *instruction) {
  if (thread->order && instruction->opcode->variant)
    cute_order_proxy_fence(thread, instruction->windows[0]);
}

// Compilers convert addresses that lie outside the window too, and use them only once they are in.
static uint64_t to_shared(Thread *thread, uint64_t address) {
  HostByte own = {cute_block_window(thread->block), thread->block};
  HostByte place = cute_place_of(thread, WINDOW_GENERIC, address);
  if (place.block && place.block != thread->block && shared_address(place) < SIM_SHARED_END)
    return cute_place_cluster_address(thread, place);
  uint32_t start = thread->activation ? cute_place_cluster_address(thread, own) : 0;
  return address <= UINT32_MAX ? address : address - (uintptr_t)own.host + start;
}

static uint64_t from_shared(Thread *thread, Window window, uint64_t address) {
  HostByte own = {cute_block_window(thread->block), thread->block};
  uint32_t start = thread->activation ? cute_place_cluster_address(thread, own) : 0;
  int32_t offset = (int32_t)((uint32_t)address - start);
  bool lies_below = (int32_t)address < 0 || (window == WINDOW_SHARED && offset < 0 &&
                                             address % WINDOW_STRIDE >= SIM_SHARED_END);
  if (lies_below && (address <= UINT32_MAX || (int64_t)address < 0))
    return (uintptr_t)own.host + (uint64_t)offset;
  return (uintptr_t)cute_place_of(thread, window, address).host;
}

// The variant says whether the source is the generic address.
static void run_cvta(Thread *thread, const PtxInstruction *instruction) {
  uint64_t address = get(thread, 1);
  Window window = instruction->windows[0];
  bool is_generic = instruction->opcode->variant;
  if (window >= WINDOW_SHARED)
    address = is_generic ? to_shared(thread, address) : from_shared(thread, window, address);
  else if (is_private(window) && thread->activation)
    address = is_generic ? cute_ptx_module_private_address(thread, window, address)
                         : (uintptr_t)cute_ptx_module_host_address(thread, address);
  set(thread, 0, address);
}

static void run_isspacep(Thread *thread, const PtxInstruction *instruction) {
  HostByte place = cute_place_of(thread, WINDOW_GENERIC, get(thread, 1));
  Window wanted = instruction->windows[0];
  Window window = place.block == thread->block ? WINDOW_SHARED
                  : place.block                ? WINDOW_CLUSTER
                  : thread->activation         ? cute_ptx_module_window_of(thread, place.host)
                                               : WINDOW_GLOBAL;
  set(thread, 0,
      window == wanted || (wanted == WINDOW_CLUSTER && window == WINDOW_SHARED) ||
          (wanted == WINDOW_GLOBAL && window == WINDOW_PARAM));
}

static HostByte shared_source(Thread *thread, const PtxInstruction *instruction) {
  HostByte place = cute_place_of(thread, instruction->windows[0], get(thread, 1));
  if (!place.block)
    cute_thread_fail(thread, "'%s' needs an address in shared memory", instruction->name);
  return place;
}

static void run_mapa(Thread *thread, const PtxInstruction *instruction) {
  HostByte place =
      cute_place_in_block(thread, shared_source(thread, instruction), get32(thread, 2));
  uint64_t address = cute_place_cluster_address(thread, place);
  set(thread, 0, instruction->windows[0] == WINDOW_GENERIC ? (uintptr_t)place.host : address);
}

static void run_getctarank(Thread *thread, const PtxInstruction *instruction) {
  set(thread, 0, shared_source(thread, instruction).block->rank);
}

const Opcode cute_ptx_memory[] = {
    {"ld", "ORDER SCOPE SPACE CACHE VECTOR nc mmio", "*", "Da?s", run_ld, 0},
    {"ldu", "global VECTOR", "*", "Da", run_ld, 0},
    {"st", "ORDER SCOPE SPACE CACHE VECTOR mmio", "*", "aS?s", run_st, 0},
    {"st.bulk", "weak shared::cta", "", "ass", run_st_bulk, 0},
    {"atom", "ORDER SCOPE SPACE CACHE VECTOR COMBINE noftz", "*", "DaS?s", run_atom, PLAIN},
    {"atom.cas", "ORDER SCOPE SPACE", "i", "dass", run_atom, COMPARE_AND_SWAP},
    {"red", "ORDER SCOPE SPACE CACHE VECTOR COMBINE noftz", "*", "aS?s", run_atom, REDUCTION},
    {"fence", "ORDER SCOPE sync_restrict::shared::cta sync_restrict::shared::cluster", "", "",
     run_fence, ORDER_ACQUIRE_RELEASE},
    {"membar", "SCOPE", "", "", run_fence, ORDER_ACQUIRE_RELEASE},
    {"fence.mbarrier_init", "release cluster", "", "", run_fence, ORDER_RELEASE},
    {"fence.proxy.async", "SPACE", "", "", run_proxy_fence, true},
    {"membar.proxy.alias", "", "", "", run_proxy_fence, false},
    {"fence.proxy.alias", "", "", "", run_proxy_fence, false},
    {"fence.proxy.async::generic",
     "ORDER SCOPE sync_restrict::shared::cta sync_restrict::shared::cluster", "", "",
     run_proxy_fence, true},
    {"cvta", "SPACE", "i", "ds", run_cvta, false},
    {"cvta.to", "SPACE", "i", "ds", run_cvta, true},
    {"isspacep", "SPACE", "", "ds", run_isspacep, 0},
    {"mapa", "shared::cluster", "i", "dss", run_mapa, 0},
    {"getctarank", "shared::cluster", "i", "ds", run_getctarank, 0},
    {0},
};
