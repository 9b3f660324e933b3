// Finds the parameters that the entry may write through, so that a call can refuse read-only data.
//
// It follows each pointer forward, through calls, launches and tensor maps. Any use that is not
// known to only read counts as a write.
#include "passes/to_nvvm/steps.h"

#include <string.h>

// What a value has to do with the parameter.
typedef enum PointerUse {
  USE_ADDRESS, // it points into the parameter's memory, or to a tensor map of it
  USE_HOLDER,  // it points into a variable that holds such an address
} PointerUse;

typedef struct Lead {
  MlirValue value;
  PointerUse use;
} Lead;

typedef struct Trace {
  Rewrite *r;
  bool stays_on_host;
  Map seen;
  int count;
  Lead *pending;
} Trace;

static const char *const READING_OPS[] = {
    "llvm.load",
    "llvm.icmp",
    "llvm.urem",
    "llvm.srem",
    "llvm.intr.assume",
    "llvm.intr.masked.load",
    "llvm.intr.masked.gather",
    "llvm.intr.prefetch",
    "nvvm.prefetch",
    "nvvm.cp.async.shared.global",
    "nvvm.cp.async.bulk.prefetch",
    "nvvm.cp.async.bulk.shared.cluster.global",
    "nvvm.cp.async.bulk.tensor.prefetch",
    "nvvm.cp.async.bulk.tensor.shared.cluster.global",
    "nvvm.wmma.load",
};

// Ops whose results may be the address that they were given.
static const char *const PASSING_OPS[] = {
    "builtin.unrealized_conversion_cast",
    "llvm.addrspacecast",
    "llvm.bitcast",
    "llvm.ptrtoint",
    "llvm.inttoptr",
    "llvm.select",
    "llvm.freeze",
    "llvm.insertvalue",
    "llvm.extractvalue",
    "llvm.insertelement",
    "llvm.extractelement",
    "llvm.add",
    "llvm.sub",
    "llvm.mul",
    "llvm.udiv",
    "llvm.sdiv",
    "llvm.intr.smin",
    "llvm.intr.smax",
    "llvm.intr.umin",
    "llvm.intr.umax",
    "llvm.intr.sadd.with.overflow",
    "llvm.intr.ssub.with.overflow",
    "llvm.intr.smul.with.overflow",
    "llvm.and",
    "llvm.or",
    "llvm.xor",
    "llvm.shl",
    "llvm.lshr",
    "llvm.ashr",
    "llvm.trunc",
    "llvm.zext",
    "llvm.sext",
};

static const char *const READING_FUNCTIONS[] = {"vprintf", "cute_host_print", "cute_host_fail",
                                                "cute_kernel_fail", "cute_host_overlaps"};

static bool is_among(MlirOperation op, const char *const *names, int count) {
  for (int i = 0; i < count; i++)
    if (cute_op_is(op, names[i]))
      return true;
  return false;
}

static bool is_kernel_parameter(MlirValue value) {
  return mlirValueIsABlockArgument(value) &&
         cute_op_is_kernel(mlirBlockGetParentOperation(mlirBlockArgumentGetOwner(value)));
}

static void follow(Trace *t, MlirValue value, PointerUse use) {
  Key key = KEY(value.ptr, use == USE_HOLDER ? t : NULL);
  if (cute_map_get(&t->seen, key))
    return;
  cute_map_set(t->r->arena, &t->seen, key, t);
  if (t->stays_on_host && is_kernel_parameter(value))
    return;
  CUTE_PUSH(t->r->arena, t->pending, t->count, ((Lead){value, use}));
}

// These functions return whether the use is accounted for: it only reads, or has been followed.

static bool follow_results(Trace *t, MlirOperation op, PointerUse use) {
  for (intptr_t i = 0; i < mlirOperationGetNumResults(op); i++)
    follow(t, mlirOperationGetResult(op, i), use);
  return true;
}

static bool follow_variable(Trace *t, MlirValue address, PointerUse use) {
  MlirValue root = cute_address_root(address);
  if (!cute_op_is(cute_defining_op(root), "llvm.alloca"))
    return false;
  follow(t, root, use);
  return true;
}

static bool follow_argument(Trace *t, MlirBlock block, intptr_t index, PointerUse use) {
  if (!block.ptr || index < 0 || index >= mlirBlockGetNumArguments(block))
    return false;
  follow(t, mlirBlockGetArgument(block, index), use);
  return true;
}

static bool follow_branch(Trace *t, MlirOperation op, intptr_t operand, PointerUse use) {
  intptr_t end = mlirOperationGetNumOperands(op);
  for (intptr_t i = mlirOperationGetNumSuccessors(op) - 1; i >= 0; i--) {
    MlirBlock successor = mlirOperationGetSuccessor(op, i);
    end -= mlirBlockGetNumArguments(successor);
    if (operand >= end)
      return follow_argument(t, successor, operand - end, use);
  }
  return true; // the condition
}

static MlirOperation function_of(MlirOperation op) {
  while (op.ptr && !cute_op_is(op, "llvm.func"))
    op = mlirOperationGetParentOperation(op);
  return op;
}

static bool follow_return(Trace *t, MlirOperation op, PointerUse use) {
  MlirOperation function = function_of(op);
  const char *name = cute_op_string(t->r->arena, function, "sym_name");
  Ops ops = cute_ops_inside(t->r->arena, mlirOperationGetParentOperation(function));
  for (int i = 0; i < ops.count; i++)
    if (cute_op_calls(ops.items[i], name))
      follow_results(t, ops.items[i], use);
  return true;
}

static bool follow_call(Trace *t, MlirOperation call, intptr_t operand, PointerUse use) {
  for (int i = 0; i < COUNT_OF(READING_FUNCTIONS); i++)
    if (cute_op_calls(call, READING_FUNCTIONS[i]))
      return true;
  enum { SPEC = 1, MAP = 2 };
  if (cute_op_calls(call, "cute_host_encode_tensor_map") && mlirOperationGetNumOperands(call) > MAP)
    return operand != SPEC || follow_variable(t, mlirOperationGetOperand(call, MAP), USE_ADDRESS);
  EACH_OP (callee, mlirOperationGetBlock(function_of(call)))
    if (cute_op_is(callee, "llvm.func") &&
        cute_op_calls(call, cute_op_string(t->r->arena, callee, "sym_name")))
      return follow_argument(t, cute_op_body(callee, 0), operand, use);
  return false;
}

static bool follow_launch(Trace *t, MlirOperation launch, intptr_t operand, PointerUse use) {
  MlirOperation kernel = cute_kernel_of(t->r, launch);
  MlirBlock body = kernel.ptr ? cute_op_body(kernel, 0) : (MlirBlock){0};
  if (!body.ptr)
    return false;
  intptr_t first = mlirOperationGetNumOperands(launch) - mlirBlockGetNumArguments(body);
  return operand < first || follow_argument(t, body, operand - first, use);
}

// Whether a PTX statement only reads through the address whose mention starts at `place`.
static bool statement_reads(const char *statement, const char *place) {
  statement += strspn(statement, " \t\n{}");
  if (*statement == '@')
    statement += strcspn(statement, " \t\n");
  statement += strspn(statement, " \t\n");
  static const char *const READERS[] = {"ld.",   "ldu.",     "prefetch", "cp.async.bulk.prefetch",
                                        "fence", "wmma.load"};
  for (int i = 0; i < COUNT_OF(READERS); i++)
    if (strncmp(statement, READERS[i], strlen(READERS[i])) == 0)
      return true;
  // A copy writes through its first address alone.
  const char *first_end = strchr(statement, ']');
  return strncmp(statement, "cp.", strlen("cp.")) == 0 && first_end && first_end < place;
}

static bool assembly_reads(Trace *t, MlirOperation op, intptr_t operand) {
  // Results are numbered first. An operand that is tied to one goes by that number, and may change.
  intptr_t number = operand;
  const char *constraint = cute_op_string(t->r->arena, op, "constraints");
  for (intptr_t i = 0; *constraint && (*constraint == '=' || i < number); i++) {
    number += *constraint == '=';
    constraint += strcspn(constraint, ",");
    constraint += *constraint == ',';
  }
  if (*constraint >= '0' && *constraint <= '9')
    return false;
  const char *statement = cute_op_string(t->r->arena, op, "asm_string");
  for (const char *c = statement; *c; c++) {
    int mentioned = -1;
    if (*c == ';')
      statement = c + 1;
    else if (cute_asm_mention(c, &mentioned) && mentioned == number &&
             !statement_reads(statement, c))
      return false;
  }
  return true;
}

// The low bits of an address tell its alignment, and lead nowhere.
static bool takes_low_bits(MlirOperation op) {
  int64_t mask = 0;
  return cute_op_is(op, "llvm.and") &&
         cute_value_is_constant(mlirOperationGetOperand(op, 1), &mask) && mask >= 0 && mask < 4096;
}

static bool follow_use(Trace *t, MlirOperation op, intptr_t operand, PointerUse use) {
  if (cute_op_is(op, "llvm.getelementptr"))
    return operand > 0 || follow_results(t, op, use);
  if (cute_op_is(op, "llvm.store") && operand == 0)
    return use == USE_ADDRESS && follow_variable(t, mlirOperationGetOperand(op, 1), USE_HOLDER);
  if (cute_op_is(op, "llvm.store"))
    return use == USE_HOLDER;
  if (cute_op_is(op, "llvm.load") && use == USE_HOLDER)
    return follow_results(t, op, USE_ADDRESS);
  if (cute_op_is(op, "llvm.call"))
    return follow_call(t, op, operand, use);
  if (cute_op_is(op, "llvm.return"))
    return function_of(op).ptr && follow_return(t, op, use);
  if (cute_op_is(op, "gpu.launch_func"))
    return follow_launch(t, op, operand, use);
  if (mlirOperationGetNumSuccessors(op) > 0)
    return follow_branch(t, op, operand, use);
  if (is_among(op, PASSING_OPS, COUNT_OF(PASSING_OPS)))
    return takes_low_bits(op) || follow_results(t, op, use);
  if (use == USE_HOLDER)
    return false;
  if (cute_op_is(op, "llvm.inline_asm"))
    return assembly_reads(t, op, operand);
  if (cute_op_has_prefix(op, "llvm.intr.memcpy") || cute_op_is(op, "llvm.intr.memmove"))
    return operand > 0;
  return is_among(op, READING_OPS, COUNT_OF(READING_OPS));
}

static bool follow_all(Trace *t) {
  bool only_reads = true;
  for (int i = 0; i < t->count && (only_reads || t->stays_on_host); i++)
    for (MlirOpOperand use = mlirValueGetFirstUse(t->pending[i].value); use.ptr;
         use = mlirOpOperandGetNextUse(use))
      only_reads &= follow_use(t, mlirOpOperandGetOwner(use), mlirOpOperandGetOperandNumber(use),
                               t->pending[i].use);
  return only_reads;
}

static bool may_write_through(Rewrite *r, MlirValue pointer) {
  Trace t = {.r = r};
  follow(&t, pointer, USE_ADDRESS);
  return !follow_all(&t);
}

Map cute_follow_on_host(Rewrite *r, Values pointers) {
  Trace t = {.r = r, .stays_on_host = true};
  for (int i = 0; i < pointers.count; i++)
    follow(&t, pointers.items[i], USE_ADDRESS);
  follow_all(&t);
  return t.seen;
}

static MlirAttribute with_written(Rewrite *r, MlirAttribute parameter, MlirAttribute leaves) {
  intptr_t count = mlirDictionaryAttrGetNumElements(parameter);
  MlirNamedAttribute *entries = CUTE_NEW(r->arena, MlirNamedAttribute, count + 1);
  for (intptr_t i = 0; i < count; i++)
    entries[i] = mlirDictionaryAttrGetElement(parameter, i);
  entries[count] = cute_named(r->b, "written", leaves);
  return mlirDictionaryAttrGet(r->b->context, count + 1, entries);
}

// How many of the entry's arguments a parameter has become.
static int slot_count(Rewrite *r, MlirAttribute parameter) {
  MlirAttribute text = {0};
  if (mlirAttributeIsADictionary(parameter))
    text = mlirDictionaryAttrGetElementByName(parameter, cute_ref("type"));
  if (!text.ptr || !mlirAttributeIsAString(text)) {
    cute_fail(r->g, "each parameter in cute_entry needs a 'type'");
    return 0;
  }
  MlirStringRef type_text = mlirStringAttrGetValue(text);
  const Value *type = cute_type_parse(r->g, type_text.data, type_text.length);
  return type ? cute_value_slot_count(type) : 0;
}

void cute_mark_written(Rewrite *r, MlirOperation entry) {
  MlirAttribute given = cute_op_attribute(entry, "cute_entry");
  r->b->location = mlirOperationGetLocation(entry);
  MlirBlock body = cute_op_body(entry, 0);
  intptr_t count = mlirArrayAttrGetNumElements(given), next = 0;
  intptr_t arguments = mlirBlockGetNumArguments(body);
  MlirAttribute *parameters = CUTE_NEW(r->arena, MlirAttribute, count);
  for (intptr_t i = 0; i < count; i++) {
    parameters[i] = mlirArrayAttrGetElement(given, i);
    int slots = slot_count(r, parameters[i]), any = false;
    int *written = CUTE_NEW(r->arena, int, slots);
    for (int k = 0; k < slots; k++, next++) {
      written[k] = next < arguments && cute_address_space(mlirBlockGetArgument(body, next)) >= 0 &&
                   may_write_through(r, mlirBlockGetArgument(body, next));
      any |= written[k];
    }
    if (any && !mlirDictionaryAttrGetElementByName(parameters[i], cute_ref("written")).ptr)
      parameters[i] =
          with_written(r, parameters[i], mlirDenseBoolArrayGet(r->b->context, slots, written));
  }
  if (next != arguments)
    cute_fail(r->g, "the entry takes %d values, but the parameters in its cute_entry have %d",
              (int)arguments, (int)next);
  cute_op_set(entry, "cute_entry", mlirArrayAttrGet(r->b->context, count, parameters));
}
