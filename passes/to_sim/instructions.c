// Turns GPU instructions into calls of cute_sim_execute.
#include "passes/to_sim/steps.h"
#include "passes/to_sim/upstream_ptx.h"

#include <stdlib.h>
#include <string.h>

enum { SLOT_BYTES = 8 };

MlirValue cute_simulation_site(Simulation *s, const char *ptx) {
  Rewrite *r = s->r;
  MlirContext context = r->b->context;
  const char *location = cute_location_text(r->arena, r->b->location);
  MlirAttribute parts[] = {mlirStringAttrGet(context, cute_ref(location)),
                           mlirStringAttrGet(context, cute_ref(ptx))};
  MlirAttribute site = mlirArrayAttrGet(context, 2, parts);
  const int *known = cute_map_get(&s->site_numbers, KEY(site.ptr));
  if (known)
    return cute_rewrite_int(r, *known, 32);
  int *number = CUTE_NEW(r->arena, int, 1);
  *number = s->site_count;
  CUTE_PUSH(r->arena, s->sites, s->site_count, site);
  cute_map_set(r->arena, &s->site_numbers, KEY(site.ptr), number);
  return cute_rewrite_int(r, *number, 32);
}

// 0 for a type that is no number and no vector of numbers.
static int64_t bit_count(MlirType type) {
  if (mlirTypeIsAVector(type))
    return mlirShapedTypeGetDimSize(type, 0) * bit_count(mlirShapedTypeGetElementType(type));
  if (mlirTypeIsAFloat(type))
    return mlirFloatTypeGetWidth(type);
  return mlirTypeIsAInteger(type) ? mlirIntegerTypeGetWidth(type) : 0;
}

static bool fits_slot(MlirType type) {
  return mlirTypeIsALLVMPointerType(type) || (bit_count(type) > 0 && bit_count(type) <= 64);
}

static MlirValue slot_bits(Builder *b, MlirValue value) {
  MlirType type = mlirValueGetType(value), i64 = cute_int_type(b, 64);
  int space = cute_address_space(value);
  int width = space < 0 ? (int)bit_count(type) : 64;
  if (space == SHARED_SPACE || space == CLUSTER_SPACE)
    width = 32;
  if (!mlirTypeIsAInteger(type))
    value = cute_build_unary(b, space < 0 ? "llvm.bitcast" : "llvm.ptrtoint", value,
                             cute_int_type(b, width));
  return width < 64 ? cute_build_unary(b, "llvm.zext", value, i64) : value;
}

// One row serves all of a function's sites, and grows with the longest.
static MlirValue operand_row(Simulation *s, int count) {
  Builder *b = s->r->b;
  MlirAttribute type = mlirTypeAttrGet(mlirLLVMArrayTypeGet(cute_int_type(b, 64), (unsigned)count));
  if (!s->operand_row.ptr) {
    s->operand_row = cute_build_alloca(b, cute_int_type(b, 64), count, SLOT_BYTES);
    s->row_length = count;
  } else if (count > s->row_length) {
    cute_op_set(cute_defining_op(s->operand_row), "elem_type", type);
    s->row_length = count;
  }
  return s->operand_row;
}

MlirValue cute_simulation_spill(Simulation *s, MlirValue value) {
  int64_t bytes = cute_simulation_bytes(s, mlirValueGetType(value));
  MlirValue row = operand_row(s, (int)(bytes / SLOT_BYTES + 1));
  cute_build_store(s->r->b, row, value, SLOT_BYTES);
  return row;
}

static MlirValue slot(Simulation *s, int index) {
  return cute_rewrite_offset(s->r, s->operand_row, (int64_t)index * SLOT_BYTES);
}

static MlirValue load_results(Simulation *s, MlirType type) {
  Builder *b = s->r->b;
  if (!mlirTypeIsALLVMStructType(type))
    return cute_build_load(b, slot(s, 0), type, SLOT_BYTES);
  MlirValue all = cute_build_undef(b, type);
  for (int i = 0; i < mlirLLVMStructTypeGetNumElementTypes(type); i++) {
    MlirValue item =
        cute_build_load(b, slot(s, i), mlirLLVMStructTypeGetElementType(type, i), SLOT_BYTES);
    MlirAttribute position = mlirDenseI64ArrayGet(b->context, 1, (int64_t[]){i});
    all = cute_build_value(b, (OpSpec){"llvm.insertvalue", OPERANDS(all, item), RESULTS(type),
                                       ATTRIBUTES(cute_named(b, "position", position))});
  }
  return all;
}

static bool fits_slots(MlirOperation op) {
  bool fits = true;
  for (intptr_t i = 0; i < mlirOperationGetNumOperands(op); i++)
    fits = fits && fits_slot(mlirValueGetType(mlirOperationGetOperand(op, i)));
  for (int i = 0; i < cute_op_scalar_results(op); i++) {
    MlirType type = mlirValueGetType(mlirOperationGetResult(op, 0));
    fits = fits &&
           fits_slot(mlirTypeIsALLVMStructType(type) ? mlirLLVMStructTypeGetElementType(type, i)
                                                     : type);
  }
  return fits;
}

// Operand i of the op goes to slot `places[i]`, or if there are none, after the results.
static void execute(Simulation *s, MlirOperation op, const char *ptx, const int *places) {
  Rewrite *r = s->r;
  int results = cute_op_scalar_results(op), operands = (int)mlirOperationGetNumOperands(op);
  bool fits = fits_slots(op);
  if (!fits) {
    ptx = cute_arena_format(r->arena, "operands_wider_than_64_bits; %s", ptx);
    results = operands = 0;
  }
  MlirValue row = operand_row(s, results + operands + 1);
  for (int i = 0; i < operands; i++) {
    MlirValue bits = slot_bits(r->b, mlirOperationGetOperand(op, i));
    cute_build_store(r->b, slot(s, places ? places[i] : results + i), bits, SLOT_BYTES);
  }
  MlirValue site = cute_simulation_site(s, ptx);
  cute_rewrite_call(r, (OpSpec){"cute_sim_execute", OPERANDS(site, row)});
  MlirValue result = {0};
  if (mlirOperationGetNumResults(op) > 0) {
    MlirType type = mlirValueGetType(mlirOperationGetResult(op, 0));
    result = fits ? load_results(s, type) : cute_build_undef(r->b, type);
  }
  cute_rewrite_replace(r, op, result);
}

void cute_simulation_execute(Simulation *s, MlirOperation op, const char *ptx) {
  execute(s, op, ptx, NULL);
}

// Writes `spellings[i]`, where there is one, in place of each mention of operand i.
static const char *respell(Algebra *g, const char *text, int count, const char *const *spellings) {
  Arena *arena = g->arena;
  char *result = NULL;
  size_t length = 0;
  while (*text) {
    int operand = 0, mention = cute_asm_mention(text, &operand);
    const char *part = text;
    size_t size = (size_t)(mention ? mention : 1 + (text[0] == '$' && text[1] == '$'));
    text += size;
    if (mention && (operand < 0 || operand >= count)) {
      cute_fail(g, "the inline assembly mentions %.*s, but has %d results and operands", mention,
                part, count);
    } else if (mention && spellings[operand]) {
      part = spellings[operand];
      size = strlen(part);
    }
    for (size_t i = 0; i < size; i++)
      CUTE_PUSH(arena, result, length, part[i]);
  }
  CUTE_PUSH(arena, result, length, 0);
  return result;
}

static const char *next_constraint(const char *constraint) {
  constraint += strcspn(constraint, ",");
  return constraint + (*constraint == ',');
}

// The constraints of the operands, which follow those of the results.
static const char *input_constraints(Arena *arena, MlirOperation op) {
  const char *constraint = cute_op_string(arena, op, "constraints");
  for (int i = cute_op_scalar_results(op); constraint && i > 0; i--)
    constraint = next_constraint(constraint);
  return constraint ? constraint : "";
}

const int *cute_instruction_slots(Arena *arena, MlirOperation op) {
  int results = cute_op_scalar_results(op), operands = (int)mlirOperationGetNumOperands(op);
  int *slots = CUTE_NEW(arena, int, operands);
  const char *constraint = input_constraints(arena, op);
  for (int i = 0; i < operands; i++, constraint = next_constraint(constraint)) {
    long tied = *constraint >= '0' && *constraint <= '9' ? strtol(constraint, NULL, 10) : results;
    slots[i] = tied < results ? (int)tied : results + i;
  }
  return slots;
}

// An operand that is tied to a result shares its slot. An immediate goes into the text.
static void simulate_assembly(Simulation *s, MlirOperation op) {
  Arena *arena = s->r->arena;
  int results = cute_op_scalar_results(op), operands = (int)mlirOperationGetNumOperands(op);
  const int *places = cute_instruction_slots(arena, op);
  const char **spellings = CUTE_NEW(arena, const char *, results + operands);
  const char *constraint = input_constraints(arena, op);
  for (int i = 0; i < operands; i++, constraint = next_constraint(constraint)) {
    int64_t number = 0;
    if (places[i] < results)
      spellings[results + i] = cute_arena_format(arena, "$%d", places[i]);
    else if (*constraint && strchr("ni", *constraint) &&
             cute_value_is_constant(mlirOperationGetOperand(op, i), &number))
      spellings[results + i] = cute_arena_format(arena, "%lld", (long long)number);
  }
  const char *text = cute_op_string(arena, op, "asm_string");
  execute(s, op, respell(s->r->g, text, results + operands, spellings), places);
}

static bool calls_gpu_intrinsic(Arena *arena, MlirOperation op) {
  const char *name = NULL;
  if (cute_op_is(op, "llvm.call_intrinsic"))
    name = cute_op_string(arena, op, "intrin");
  else if (cute_op_is(op, "llvm.call"))
    name = cute_op_string(arena, op, "callee");
  return name && strncmp(name, "llvm.nvvm.", strlen("llvm.nvvm.")) == 0;
}

bool cute_is_instruction(Arena *arena, MlirOperation op) {
  return cute_op_is(op, "llvm.inline_asm") || cute_op_has_prefix(op, "nvvm.") ||
         cute_op_is(op, "llvm.fence") || cute_op_is(op, "llvm.intr.trap") ||
         calls_gpu_intrinsic(arena, op);
}

static bool reads_fixed_register(MlirOperation op) {
  return cute_op_has_prefix(op, "nvvm.read.ptx.sreg.") &&
         !cute_op_has_prefix(op, "nvvm.read.ptx.sreg.clock") &&
         !cute_op_has_prefix(op, "nvvm.read.ptx.sreg.globaltimer");
}

// LLVM cannot merge two calls of the simulator, so the reads of one register are merged here.
void cute_simulation_merge_reads(Simulation *s, MlirOperation function) {
  Ops ops = cute_ops_inside(s->r->arena, function);
  Map first_reads = {0};
  MlirOperation last = {0};
  for (int i = 0; i < ops.count; i++) {
    MlirOperation op = ops.items[i];
    if (!reads_fixed_register(op))
      continue;
    Key name = KEY(mlirOperationGetName(op).ptr);
    MlirValue first = {cute_map_get(&first_reads, name)};
    MlirOperation top = mlirBlockGetFirstOperation(cute_op_body(function, 0));
    if (first.ptr) {
      cute_rewrite_replace(s->r, op, first);
      continue;
    }
    if (last.ptr)
      mlirOperationMoveAfter(op, last);
    else if (top.ptr != op.ptr)
      mlirOperationMoveBefore(op, top);
    last = op;
    cute_map_set(s->r->arena, &first_reads, name, mlirOperationGetResult(op, 0).ptr);
  }
}

static int64_t number_or_zero(MlirOperation op, const char *name) {
  MlirAttribute number = cute_op_attribute(op, name);
  return number.ptr && mlirAttributeIsAInteger(number) ? mlirIntegerAttrGetValueInt(number) : 0;
}

void cute_simulation_describe_launch(Simulation *s, MlirOperation function) {
  Rewrite *r = s->r;
  Ops ops = cute_ops_inside(r->arena, function);
  for (int i = 0; i < ops.count; i++)
    if (cute_op_is(ops.items[i], "llvm.inline_asm") &&
        strstr(cute_op_string(r->arena, ops.items[i], "asm_string"), "griddepcontrol.wait"))
      cute_op_set(function, "cute_starts_early", mlirUnitAttrGet(r->b->context));
  int64_t most = number_or_zero(function, "nvvm.maxnreg");
  int64_t least_blocks = number_or_zero(function, "nvvm.minctasm");
  if ((!most && !least_blocks) || !ops.count || !cute_rewrite_at(r, ops.items[0]))
    return;
  MlirValue registers = cute_rewrite_int(r, most, 32);
  MlirValue blocks = cute_rewrite_int(r, least_blocks, 32);
  cute_rewrite_call(r, (OpSpec){"cute_sim_limit_registers", OPERANDS(registers, blocks)});
  cute_build_enter(r->b, function);
}

bool cute_simulate_instruction(Simulation *s, MlirOperation op) {
  Rewrite *r = s->r;
  if (!cute_is_instruction(r->arena, op))
    return false;
  if (cute_op_is(op, "llvm.inline_asm"))
    simulate_assembly(s, op);
  else
    execute(s, op, cute_sim_ptx_of(r->arena, op, cute_op_scalar_results(op)), NULL);
  return true;
}
