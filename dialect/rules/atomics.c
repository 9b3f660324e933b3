// Atomic operations and fences, in PTX's memory model.
#include "dialect/emitter.h"
#include "dialect/instruction.h"
#include "dialect/rules.h"
#include "dialect/rules/access.h"
#include "dialect/rules/cast.h"
#include "dialect/rules/options.h"
#include "dialect/rules/tensor.h"

typedef enum Order { RELAXED, ACQUIRE, RELEASE, ACQ_REL, SEQ_CST } Order;
static const char *const order_names[] = {"relaxed", "acquire", "release",
                                          "acq_rel", "seq_cst", NULL};

// Operand `index`, in PTX's spelling.
static const char *scope_of(Call *call, int index) {
  enum { BLOCK, CLUSTER, GPU };
  static const char *const names[] = {"block", "cluster", "gpu", "system", NULL};
  static const char *const spellings[] = {"cta", "cluster", "gpu", "sys"};
  int scope = cute_option_choice(call, index, names, GPU);
  if (scope == CLUSTER)
    cute_require_target(call, "sm_90", "the cluster scope");
  return spellings[scope];
}

static void fence(Call *call, Order order, const char *scope) {
  if (call->ir)
    cute_build_instruction(call->ir, cute_instruction_find(call, "fence"),
                           (Ptx){.pieces = {order == SEQ_CST ? "sc" : "acq_rel", scope}});
}

void cute_rule_fence(Call *call) {
  Order order = (Order)cute_option_choice(call, 0, order_names, ACQ_REL);
  if (order == RELAXED)
    cute_fail(call->g, "a relaxed fence would order nothing");
  fence(call, order, scope_of(call, 1));
}

// The element that an atomic op works on.
typedef struct AtomicOperand {
  Element element;
  int bits;
  MlirValue address;
  const char *qualifiers; // order, scope and space
} AtomicOperand;

// Operands 0 and 1 are the memory and the coordinate; the order and the scope are the last two.
// `strongest` is the order that the instruction has at most. For seq_cst, this writes the fence
// that goes before it.
static AtomicOperand open_cell(Call *call, Order fallback, Order strongest) {
  static const char *const spaces[SPACE_COUNT] = {"", ".global", ".shared", ""};
  Algebra *g = call->g;
  const Value *coord = cute_call_optional(call, 1);
  const Value *pointer = cute_value_pointer(g, call->operands[0]);
  if (pointer->space == SPACE_RMEM)
    cute_fail(g, "needs memory that threads share, but got registers");
  cute_require_reachable(call, pointer);
  Access access = cute_element_access(call, call->operands[0],
                                      coord ? coord->tuple : cute_tuple_leaf(g, cute_int(0)));
  AtomicOperand cell = {pointer->element, .bits = cute_elements[pointer->element].bits};
  if (cell.bits < 16)
    cute_fail(g, "needs elements of at least 16 bits, but got %s",
              cute_elements[cell.element].name);
  if (!g->error)
    cell.address = cute_ssa(cute_pointer_locate(call, pointer, access.shift)->handle);

  int options = call->row->operand_count - 2;
  Order order = (Order)cute_option_choice(call, options, order_names, (int)fallback);
  const char *scope = scope_of(call, options + 1);
  if (order == SEQ_CST) {
    fence(call, SEQ_CST, scope);
    order = strongest;
  }
  if (order != RELAXED && order != strongest && strongest != ACQ_REL)
    cute_fail(g, "'order' must be relaxed, %s or seq_cst, but is %s", order_names[strongest],
              order_names[order]);
  cell.qualifiers =
      cute_arena_format(g->arena, "%s.%s%s", order_names[order], scope, spaces[pointer->space]);
  return cell;
}

static const char *bits_suffix(Call *call, AtomicOperand cell) {
  return cute_arena_format(call->g->arena, "b%d", cell.bits);
}

// Writes an instruction that gives the cell's old value, from `count` operands after the address.
static Handle fetch(Call *call, const char *name, AtomicOperand cell, const char *suffix, int count,
                    const Handle *values) {
  Builder *b = call->ir;
  const InstructionRow *row = cute_instruction_find(call, name);
  if (!b)
    return NULL;
  MlirValue operands[3] = {cell.address};
  for (int i = 0; i < count; i++)
    operands[1 + i] = cute_ssa(values[i]);
  return cute_build_instruction(b, row,
                                (Ptx){{cell.qualifiers, suffix},
                                      RESULTS(cute_register_type(b, cell.element)),
                                      .operand_count = 1 + count,
                                      .operands = operands})
      ->ptr;
}

static void return_old(Call *call, AtomicOperand cell, Handle old) {
  cute_call_return(call, cute_value_of_scalar(call->g, cell.element, old));
}

void cute_rule_atomic_load(Call *call) {
  AtomicOperand cell = open_cell(call, ACQUIRE, ACQUIRE);
  return_old(call, cell, fetch(call, "ld", cell, bits_suffix(call, cell), 0, NULL));
}

void cute_rule_atomic_store(Call *call) {
  AtomicOperand cell = open_cell(call, RELEASE, RELEASE);
  Handle value = cute_value_scalar(call, call->operands[2], cell.element);
  if (call->ir)
    cute_build_instruction(
        call->ir, cute_instruction_find(call, "st"),
        (Ptx){{cell.qualifiers, bits_suffix(call, cell)}, OPERANDS(cell.address, cute_ssa(value))});
}

void cute_rule_atomic_cas(Call *call) {
  AtomicOperand cell = open_cell(call, RELAXED, ACQ_REL);
  Handle values[2];
  for (int i = 0; i < 2; i++)
    values[i] = cute_value_scalar(call, call->operands[2 + i], cell.element);
  return_old(call, cell, fetch(call, "atom.cas", cell, bits_suffix(call, cell), 2, values));
}

typedef enum Update { ADD, MIN, MAX, AND, OR, XOR, EXCHANGE, UPDATE_COUNT } Update;
static const char *const update_names[] = {"add", "min", "max",      "and",
                                           "or",  "xor", "exchange", NULL};

static const char *const update_suffixes[ELEMENT_COUNT][UPDATE_COUNT] = {
    [ELEMENT_I32] = {"add.s32", "min.s32", "max.s32", "and.b32", "or.b32", "xor.b32", "exch.b32"},
    [ELEMENT_U32] = {"add.u32", "min.u32", "max.u32", "and.b32", "or.b32", "xor.b32", "exch.b32"},
    [ELEMENT_I64] = {"add.u64", "min.s64", "max.s64", "and.b64", "or.b64", "xor.b64", "exch.b64"},
    [ELEMENT_U64] = {"add.u64", "min.u64", "max.u64", "and.b64", "or.b64", "xor.b64", "exch.b64"},
    [ELEMENT_F16] = {"add.noftz.f16"},
    [ELEMENT_BF16] = {"add.noftz.bf16"},
    [ELEMENT_F32] = {"add.f32", [EXCHANGE] = "exch.b32"},
    [ELEMENT_F64] = {"add.f64", [EXCHANGE] = "exch.b64"},
};

// PTX has no such instruction for floats. Their bits are in order as signed integers from +0 up,
// and in reverse order as unsigned ones from -0 down.
static Handle float_extreme(Call *call, AtomicOperand cell, Update update, MlirValue value) {
  enum { CMPF_ORD = 7 };
  Builder *b = call->ir;
  if (!b)
    return NULL;
  cute_require(call->g,
               (Int){1, 1, cute_build_compare(b, "arith.cmpf", CMPF_ORD, value, value).ptr},
               "an atomic minimum or maximum cannot take a NaN");
  MlirType type = cute_register_type(b, cell.element), word = cute_int_type(b, cell.bits);
  Handle bits = cute_build_unary(b, "arith.bitcast", value, word).ptr;
  Element as_signed = cell.bits == 32 ? ELEMENT_I32 : ELEMENT_I64;
  cell.element = cell.bits == 32 ? ELEMENT_U32 : ELEMENT_U64;
  MlirValue is_negative =
      cute_build_compare(b, "arith.cmpi", CMPI_SLT, cute_ssa(bits), cute_build_int(b, 0, word));
  Branch branch = cute_build_if(b, is_negative, word);
  const char *reversed = update_suffixes[cell.element][update == MIN ? MAX : MIN];
  cute_build_else(b, branch, cute_ssa(fetch(call, "atom", cell, reversed, 1, &bits)));
  Handle old = fetch(call, "atom", cell, update_suffixes[as_signed][update], 1, &bits);
  return cute_build_unary(b, "arith.bitcast", cute_build_end(b, branch, cute_ssa(old)), type).ptr;
}

void cute_rule_atomic(Call *call) {
  AtomicOperand cell = open_cell(call, RELAXED, ACQ_REL);
  Handle value = cute_value_scalar(call, call->operands[2], cell.element);
  Update update = (Update)cute_option_choice(call, 3, update_names, ADD);
  const char *suffix = update_suffixes[cell.element][update];
  if ((cell.element == ELEMENT_F32 || cell.element == ELEMENT_F64) &&
      (update == MIN || update == MAX)) {
    return_old(call, cell, float_extreme(call, cell, update, cute_ssa(value)));
    return;
  }
  if (!suffix)
    cute_fail(call->g, "there is no atomic %s on %s; a loop over cute.atomic_cas can make one",
              update_names[update], cute_elements[cell.element].name);
  if (cell.element == ELEMENT_BF16)
    cute_require_target(call, "sm_90", "an atomic add on bf16");
  return_old(call, cell, fetch(call, "atom", cell, suffix, 1, &value));
}
