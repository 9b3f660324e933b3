// Sorts a tensor's elements by address, and covers them with the widest aligned accesses.
#include "dialect/rules/access.h"

#include "dialect/builder.h"
#include "dialect/emitter.h"
#include "dialect/rules/allocation.h"
#include "dialect/rules/cast.h"
#include "dialect/rules/tensor.h"

#include <stdlib.h>

// An element's offset is that of its group, which is dynamic, plus a static one.
typedef struct ElementOffset {
  int index, group;
  int64_t offset;
} ElementOffset;

typedef struct AccessPlan {
  Call *call;
  Builder *b;
  const Value *pointer;
  const Int *mask, *needed;
  int most_bytes;
  const char *eviction;
  int size, count;
  ElementOffset *spots; // sorted by address
  Int *groups;          // by the index of a group's first element
  int *sources;         // for each element, the one that it repeats: stride 0 needs no second read
} AccessPlan;

// Consecutive elements that one access covers.
typedef struct Chunk {
  const ElementOffset *spots;
  int width;
} Chunk;

static int compare_spots(const void *left, const void *right) {
  const ElementOffset *a = left;
  const ElementOffset *b = right;
  if (a->group != b->group)
    return a->group - b->group;
  if (a->offset != b->offset)
    return a->offset < b->offset ? -1 : 1;
  return a->index - b->index;
}

static AccessPlan make_plan(Call *call, Access access, bool skip_repeats) {
  Algebra *g = call->g;
  AccessPlan plan = {call,
                     call->ir,
                     cute_value_pointer(g, access.tensor),
                     access.mask,
                     access.needed,
                     .most_bytes = access.most_bytes ? access.most_bytes : WIDEST_ACCESS};
  cute_require_reachable(call, plan.pointer);
  if (plan.pointer->space == SPACE_GMEM)
    plan.eviction = access.eviction;
  plan.size = cute_tensor_static_size(g, access.tensor, "the tensor");
  plan.spots = CUTE_NEW(g->arena, ElementOffset, plan.size);
  plan.groups = CUTE_NEW(g->arena, Int, plan.size);
  plan.sources = CUTE_NEW(g->arena, int, plan.size);
  Layout layout = cute_tensor_wide_layout(call, access.tensor);
  const Tuple *extents = cute_tuple_leaves(g, layout.shape);
  const Tuple *strides = cute_tuple_leaves(g, layout.stride);
  for (int index = 0; index < plan.size && !g->error; index++) {
    ElementOffset spot = {.index = index};
    Int dynamic = access.shift;
    for (int i = 0, step = 1; i < extents->count; step *= (int)extents->modes[i++]->leaf.value) {
      Int stride = strides->modes[i]->leaf;
      int digit = index / step % (int)extents->modes[i]->leaf.value;
      plan.sources[index] += cute_int_is(stride, 0) && skip_repeats ? 0 : digit * step;
      if (cute_int_is_static(stride) && stride.value)
        spot.offset =
            cute_int_add(g, cute_int(spot.offset), cute_int_mul(g, stride, cute_int(digit))).value;
      else
        spot.group += digit * step;
    }
    for (int i = 0, step = 1; spot.group == index && i < extents->count;
         step *= (int)extents->modes[i++]->leaf.value) {
      Int digit = cute_int(index / step % extents->modes[i]->leaf.value);
      dynamic = cute_int_add(g, dynamic, cute_int_mul(g, strides->modes[i]->leaf, digit));
    }
    plan.groups[index] = dynamic;
    if (plan.sources[index] == index)
      plan.spots[plan.count++] = spot;
  }
  qsort(plan.spots, (size_t)plan.count, sizeof *plan.spots, compare_spots);
  return plan;
}

static int element_bits(const AccessPlan *plan) {
  return cute_elements[plan->pointer->element].bits;
}

// A divisor of the spot's offset.
static int64_t offset_divisor(const AccessPlan *plan, const ElementOffset *spot) {
  return cute_gcd(cute_int_divisor(plan->groups[spot->group]), spot->offset);
}

// A fragment is accessed a register at a time, which is what lets LLVM keep it out of memory.
static Chunk widest_run(const AccessPlan *plan, int first) {
  const Value *pointer = plan->pointer;
  const ElementOffset *spots = plan->spots + first;
  int64_t bytes = cute_pointer_alignment_after(pointer, offset_divisor(plan, spots));
  int register_bytes = pointer->element == ELEMENT_BOOL ? 1 : 4;
  bytes = cute_gcd(bytes, pointer->space == SPACE_RMEM ? register_bytes : plan->most_bytes);
  if (pointer->swizzle.bits)
    bytes = cute_gcd(bytes, INT64_C(1) << pointer->swizzle.base);
  int most = (int)bytes * 8 / element_bits(plan);
  if (element_bits(plan) < 8 && offset_divisor(plan, spots) % 2)
    most = 1;
  int count = 1;
  while (count < most && first + count < plan->count && spots[count].group == spots->group &&
         spots[count].offset == spots->offset + count)
    count++;
  return (Chunk){spots, 1 << (31 - __builtin_clz((unsigned)count))};
}

// ---- One access

static bool is_half_byte(const AccessPlan *plan, Chunk run) {
  return element_bits(plan) * run.width < 8;
}

static int unit_count(const AccessPlan *plan, Chunk run) {
  return element_bits(plan) < 8 ? (run.width + 1) / 2 : run.width;
}

static MlirType run_type(const AccessPlan *plan, Chunk run) {
  return cute_vector_type(cute_memory_type(plan->b, plan->pointer->element), unit_count(plan, run));
}

static Int offset_of(const AccessPlan *plan, const ElementOffset *spot) {
  return cute_int_add(plan->call->g, plan->groups[spot->group], cute_int(spot->offset));
}

static const Value *locate(const AccessPlan *plan, Chunk run) {
  Call *call = plan->call;
  if (is_half_byte(plan, run)) {
    Int even = cute_int_bitwise(call->g, INT_AND, offset_of(plan, run.spots), cute_int(-2));
    return cute_pointer_locate(call, plan->pointer, even);
  }
  const Value *group = cute_pointer_add(call, plan->pointer, plan->groups[run.spots->group]);
  return cute_pointer_locate(call, group, cute_int(run.spots->offset));
}

static int64_t run_bytes(const AccessPlan *plan, Chunk run) {
  return (run.width * element_bits(plan) + 7) / 8;
}

// How many of the run's bytes reach to its last element that is needed. Only a check asks.
static Int needed_bytes(const AccessPlan *plan, Chunk run) {
  Int bytes = cute_int(0);
  for (int lane = 0; plan->b->emitter.check && lane < run.width; lane++) {
    Int end = cute_int(run_bytes(plan, (Chunk){run.spots, lane + 1}));
    bytes = cute_int_select(plan->call->g, plan->needed[run.spots[lane].index], end, bytes);
  }
  return bytes;
}

static MlirValue address_of(const AccessPlan *plan, Chunk run) {
  Handle address = locate(plan, run)->handle;
  if (plan->needed)
    address = cute_fragment_mark_needed(plan->call, address, needed_bytes(plan, run));
  return cute_ssa(address);
}

// Where the run's element `lane` starts in its byte: the first of two is the low half.
static MlirValue nibble_shift(const AccessPlan *plan, Chunk run, int lane) {
  Algebra *g = plan->call->g;
  Int half = cute_int(lane % 2);
  if (is_half_byte(plan, run))
    half = cute_int_bitwise(g, INT_AND, offset_of(plan, run.spots), cute_int(1));
  return cute_build_leaf(plan->b, cute_int_mul(g, half, cute_int(4)), 8);
}

static MlirValue encode(const AccessPlan *plan, Chunk run, const Handle *elements) {
  Builder *b = plan->b;
  MlirValue units[WIDEST_ACCESS] = {{0}};
  for (int lane = 0; lane < run.width; lane++) {
    MlirValue unit = cute_ssa(elements[run.spots[lane].index]);
    if (element_bits(plan) < 8 || plan->pointer->element == ELEMENT_BOOL)
      unit = cute_build_unary(b, "arith.extui", unit, cute_int_type(b, 8));
    if (element_bits(plan) >= 8) {
      units[lane] = unit;
      continue;
    }
    unit = cute_build_binary(b, "arith.shli", unit, nibble_shift(plan, run, lane));
    units[lane / 2] = lane % 2 ? cute_build_binary(b, "arith.ori", units[lane / 2], unit) : unit;
  }
  return cute_build_pack(b, unit_count(plan, run), units);
}

static void decode(const AccessPlan *plan, Chunk run, MlirValue raw, Handle *elements) {
  Builder *b = plan->b;
  MlirValue units[WIDEST_ACCESS];
  cute_build_unpack(b, raw, unit_count(plan, run), units);
  for (int lane = 0; lane < run.width; lane++) {
    MlirValue element = units[element_bits(plan) < 8 ? lane / 2 : lane];
    if (element_bits(plan) < 8) {
      element = cute_build_binary(b, "arith.shrui", element, nibble_shift(plan, run, lane));
      element = cute_build_unary(b, "arith.trunci", element, cute_int_type(b, 4));
    } else if (plan->pointer->element == ELEMENT_BOOL) {
      MlirValue zero = cute_build_int(b, 0, cute_int_type(b, 8));
      element = cute_build_compare(b, "arith.cmpi", CMPI_NE, element, zero);
    }
    elements[run.spots[lane].index] = element.ptr;
  }
}

// Inline PTX has no register for one byte.
static bool is_hinted(const AccessPlan *plan, Chunk run) {
  return plan->eviction && run_bytes(plan, run) > 1;
}

static MlirValue load(const AccessPlan *plan, Chunk run) {
  MlirValue address = address_of(plan, run);
  if (is_hinted(plan, run))
    return cute_build_hinted_load(plan->call, address, run_type(plan, run), plan->eviction);
  return cute_build_load(plan->b, address, run_type(plan, run), run_bytes(plan, run));
}

// Another thread may own the other half of the byte.
static void store_half_byte(const AccessPlan *plan, Chunk run, MlirValue address, MlirValue raw) {
  enum { ATOMIC_AND = 3, ATOMIC_OR = 5, MONOTONIC = 2 };
  Builder *b = plan->b;
  MlirType byte = cute_int_type(b, 8);
  MlirValue shift = nibble_shift(plan, run, 0);
  MlirValue other = cute_build_binary(b, "arith.shrui", cute_build_int(b, -16, byte), shift);
  if (plan->pointer->space == SPACE_RMEM || !b->in_kernel) {
    // Frozen, since the byte may never have been written.
    MlirValue old = cute_build_unary(b, "llvm.freeze", cute_build_load(b, address, byte, 1), byte);
    MlirValue kept = cute_build_binary(b, "arith.andi", old, other);
    cute_build_store(b, address, cute_build_binary(b, "arith.ori", kept, raw), 1);
    return;
  }
  for (int i = 0; i < 2; i++)
    cute_build_op(b,
                  (OpSpec){"llvm.atomicrmw", OPERANDS(address, i ? raw : other), RESULTS(byte),
                           ATTRIBUTES(cute_named_int(b, "bin_op", i ? ATOMIC_OR : ATOMIC_AND, 64),
                                      cute_named_int(b, "ordering", MONOTONIC, 64),
                                      cute_named_string(b, "syncscope", "device"))});
}

static void store(const AccessPlan *plan, Chunk run, const Handle *elements) {
  MlirValue raw = encode(plan, run, elements);
  MlirValue address = address_of(plan, run);
  if (is_half_byte(plan, run))
    store_half_byte(plan, run, address, raw);
  else if (is_hinted(plan, run))
    cute_build_hinted_store(plan->call, address, raw, plan->eviction);
  else
    cute_build_store(plan->b, address, raw, run_bytes(plan, run));
}

// ---- Masks

// Whether all elements of the run are on. `*uniform` says that they are on and off together.
static Int all_on(const AccessPlan *plan, Chunk run, bool *uniform) {
  *uniform = true;
  if (!plan->mask)
    return cute_int(true);
  Int first = plan->mask[run.spots->index];
  Int all = first;
  for (int lane = 1; lane < run.width; lane++) {
    Int on = plan->mask[run.spots[lane].index];
    if (on.handle != first.handle || on.value != first.value) {
      *uniform = false;
      all = cute_bool_and(plan->call->g, all, on);
    }
  }
  return all;
}

// A run that is partly on goes element by element.
static void read_run(const AccessPlan *plan, Chunk run, Handle *elements) {
  Builder *b = plan->b;
  bool uniform;
  Int on = all_on(plan, run, &uniform);
  if (cute_int_is(on, 1)) {
    decode(plan, run, load(plan, run), elements);
    return;
  }
  Branch branch = cute_build_if(b, cute_build_leaf(b, on, 1), run_type(plan, run));
  cute_build_else(b, branch, load(plan, run));
  for (int lane = 0; !uniform && lane < run.width; lane++)
    read_run(plan, (Chunk){run.spots + lane, 1}, elements);
  decode(plan, run, cute_build_end(b, branch, encode(plan, run, elements)), elements);
}

static void write_run(const AccessPlan *plan, Chunk run, const Handle *elements) {
  Builder *b = plan->b;
  bool uniform;
  Int on = all_on(plan, run, &uniform);
  if (cute_int_is(on, 1)) {
    store(plan, run, elements);
    return;
  }
  Branch branch = cute_build_if(b, cute_build_leaf(b, on, 1), (MlirType){0});
  store(plan, run, elements);
  if (!uniform)
    cute_build_else(b, branch, (MlirValue){0});
  for (int lane = 0; !uniform && lane < run.width; lane++)
    write_run(plan, (Chunk){run.spots + lane, 1}, elements);
  cute_build_end(b, branch, (MlirValue){0});
}

Handle *cute_tensor_read(Call *call, Access access, const Handle *fallback) {
  AccessPlan plan = make_plan(call, access, !access.mask && !access.needed);
  Handle *elements = CUTE_NEW(call->g->arena, Handle, plan.size);
  MlirType type = cute_register_type(plan.b, plan.pointer->element);
  for (int i = 0; access.mask && i < plan.size; i++)
    elements[i] = fallback ? fallback[i] : cute_build_undef(plan.b, type).ptr;
  for (int first = 0; first < plan.count && !call->g->error;) {
    Chunk run = widest_run(&plan, first);
    read_run(&plan, run, elements);
    first += run.width;
  }
  for (int i = 0; i < plan.size; i++)
    elements[i] = elements[plan.sources[i]];
  return elements;
}

static void read_words(const AccessPlan *plan, Chunk run, MlirValue *words) {
  Builder *b = plan->b;
  MlirType word = cute_int_type(b, 32);
  MlirValue raw = load(plan, run);
  int bytes = unit_count(plan, run), count = bytes / 4;
  if (is_half_byte(plan, run))
    raw = cute_build_binary(b, "arith.shrui", raw, nibble_shift(plan, run, 0));
  if (bytes > 1)
    raw = cute_build_unary(b, "llvm.bitcast", raw,
                           count ? cute_vector_type(word, count) : cute_int_type(b, 8 * bytes));
  if (count)
    cute_build_unpack(b, raw, count, words);
  else
    words[0] = cute_build_unary(b, "arith.extui", raw, word);
}

HalfByte *cute_tensor_read_half_bytes(Call *call, const Value *tensor) {
  AccessPlan plan = make_plan(call, (Access){.tensor = tensor}, true);
  HalfByte *elements = CUTE_NEW(call->g->arena, HalfByte, plan.size);
  for (int first = 0; first < plan.count && !call->g->error;) {
    Chunk run = widest_run(&plan, first);
    MlirValue words[WIDEST_ACCESS / 4];
    read_words(&plan, run, words);
    for (int lane = 0; lane < run.width; lane++)
      elements[run.spots[lane].index] = (HalfByte){words[lane / 8], lane % 8 * 4};
    first += run.width;
  }
  for (int i = 0; i < plan.size; i++)
    elements[i] = elements[plan.sources[i]];
  return elements;
}

static bool may_repeat(const AccessPlan *plan) {
  for (int i = 1; i < plan->count; i++)
    if (plan->spots[i].group || plan->spots[i].offset == plan->spots[i - 1].offset)
      return true;
  return false;
}

void cute_tensor_write(Call *call, Access access, const Handle *elements) {
  AccessPlan plan = make_plan(call, access, false);
  // The old value of an element that is off must not land on one that is on.
  if (plan.needed && may_repeat(&plan)) {
    plan.mask = plan.needed;
    plan.needed = NULL;
  }
  for (int first = 0; first < plan.count && !call->g->error;) {
    Chunk run = widest_run(&plan, first);
    write_run(&plan, run, elements);
    first += run.width;
  }
}
