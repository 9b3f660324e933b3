// Keeps a fragment in registers although a loop's counter indexes it, by having LLVM unroll the
// loop.
#include "dialect/rules/unrolling.h"

#include "dialect/dialect.h"
#include "dialect/rules/cast.h"

#include <mlir-c/BuiltinAttributes.h>
#include <string.h>

enum { MOST_VALUES = 128, MOST_ROUNDS = 256 };

static const char ANNOTATION[] = "loop_annotation";

// Where an index comes from.
typedef struct IndexSources {
  Algebra *g;
  MlirAttribute unroll_whole;
  int value_count, loop_count;
  MlirValue values[MOST_VALUES];
  MlirOperation loops[MOST_VALUES];
  int64_t rounds; // of those loops together
} IndexSources;

static const char *name_of(MlirOperation op) {
  return mlirIdentifierStr(mlirOperationGetName(op)).data;
}

// A bound is a cast of a static leaf until that is expanded.
static bool read_constant(Algebra *g, MlirValue value, int64_t *number) {
  if (!mlirValueIsAOpResult(value))
    return false;
  MlirOperation op = mlirOpResultGetOwner(value);
  if (strcmp(name_of(op), "arith.constant") == 0) {
    *number = mlirIntegerAttrGetValueInt(mlirOperationGetAttributeByName(op, cute_ref("value")));
  } else if (strcmp(name_of(op), "cute.cast") == 0) {
    const Value *source = cute_type_value(g, mlirValueGetType(mlirOperationGetOperand(op, 0)));
    if (!cute_value_is_leaf(source) || !cute_int_is_static(source->tuple->leaf))
      return false;
    *number = source->tuple->leaf.value;
  } else {
    return false;
  }
  return *number >= INT32_MIN && *number <= INT32_MAX;
}

// A loop that says how to unroll it is left as it is.
static bool add_counter(IndexSources *sources, MlirValue argument) {
  MlirOperation loop = mlirBlockGetParentOperation(mlirBlockArgumentGetOwner(argument));
  int64_t start, end, step;
  if (strcmp(name_of(loop), "scf.for") != 0 || mlirBlockArgumentGetArgNumber(argument) != 0 ||
      !read_constant(sources->g, mlirOperationGetOperand(loop, 0), &start) ||
      !read_constant(sources->g, mlirOperationGetOperand(loop, 1), &end) ||
      !read_constant(sources->g, mlirOperationGetOperand(loop, 2), &step) || step < 1)
    return false;
  MlirAttribute wish = mlirOperationGetAttributeByName(loop, cute_ref(ANNOTATION));
  sources->loops[sources->loop_count++] = loop;
  sources->rounds *= end > start ? (end - start + step - 1) / step : 1;
  return sources->rounds <= MOST_ROUNDS &&
         (!wish.ptr || mlirAttributeEqual(wish, sources->unroll_whole));
}

// Whether the op's results depend on its operands alone.
static bool only_computes(MlirOperation op) {
  const char *name = name_of(op);
  if (strncmp(name, "cute.", 5) != 0)
    return strncmp(name, "arith.", 6) == 0 ||
           strcmp(name, "builtin.unrealized_conversion_cast") == 0;
  const OpRow *row = cute_op_row(name + 5, strlen(name + 5));
  return row && row->effect <= EFFECT_FRAGMENTS && row->place == PLACE_ANYWHERE;
}

static bool follows_from_counters(IndexSources *sources, MlirValue value) {
  for (int i = 0; i < sources->value_count; i++)
    if (mlirValueEqual(sources->values[i], value))
      return true;
  if (!value.ptr || sources->value_count == MOST_VALUES)
    return false;
  sources->values[sources->value_count++] = value;
  if (mlirValueIsABlockArgument(value))
    return add_counter(sources, value);
  MlirOperation op = mlirOpResultGetOwner(value);
  bool follows = only_computes(op);
  for (intptr_t i = 0; follows && i < mlirOperationGetNumOperands(op); i++)
    follows = follows_from_counters(sources, mlirOperationGetOperand(op, i));
  return follows;
}

bool cute_unroll_for_index(Builder *b, Int index) {
  MlirStringRef whole = cute_ref("#llvm.loop_annotation<unroll = <full = true>>");
  IndexSources sources = {b->g, mlirAttributeParseGet(b->context, whole), .rounds = 1};
  if (!follows_from_counters(&sources, cute_ssa(index.handle)))
    return false;
  for (int i = 0; i < sources.loop_count; i++)
    mlirOperationSetAttributeByName(sources.loops[i], cute_ref(ANNOTATION), sources.unroll_whole);
  return true;
}
