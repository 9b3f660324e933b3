// cute.launch: writes a gpu.func for the arguments' types, and a gpu.launch_func. cute.occupancy
// asks the runtime about the same gpu.func.
#include "dialect/dialect.h"
#include "dialect/rules/allocation.h"
#include "dialect/rules/cast.h"
#include "dialect/rules/tensor.h"
#include "passes/specialize/walker.h"

#include <inttypes.h>
#include <mlir-c/BuiltinAttributes.h>
#include <mlir-c/BuiltinTypes.h>
#include <string.h>

enum { GRID, BLOCK, CLUSTER, SMEM, MIN_BLOCKS, REGISTERS, EARLY, COOPERATIVE, CLAUSE_COUNT };

static const struct {
  const char *name;
  int size;
  const char *attribute; // of the kernel, if the numbers are static
} clause_rows[CLAUSE_COUNT] = {
    [GRID] = {"grid", 3, NULL},
    [BLOCK] = {"block", 3, "known_block_size"},
    [CLUSTER] = {"cluster", 3, "known_cluster_size"},
    [SMEM] = {"smem", 1, NULL},
    [MIN_BLOCKS] = {"min_blocks", 1, "nvvm.minctasm"},
    [REGISTERS] = {"registers", 1, "nvvm.maxnreg"},
    [EARLY] = {"early", 1, "cute_early"},
    [COOPERATIVE] = {"cooperative", 1, "cute_cooperative"},
};

typedef struct Clause {
  bool given;
  Term numbers[3];
  MlirAttribute attribute; // null unless the numbers are static
} Clause;

// ---- Clauses

static bool is_launch(const Expr *op) { return strcmp(op->row->name, "launch") == 0; }

int cute_launch_clause(Specializer *s, const char *name) {
  for (int row = 0; row < CLAUSE_COUNT; row++)
    if (strcmp(clause_rows[row].name, name) == 0)
      return row;
  cute_fail(&s->g,
            "unexpected %s(...): a launch takes grid, block, cluster, smem, min_blocks, registers, "
            "early and cooperative",
            name);
  return -1;
}

// One tuple stands for its modes.
static void read_numbers(Specializer *s, int row, const Expr *item, const Term *operands,
                         Clause *clause) {
  Term single = item->count == 1 ? cute_evaluate(&s->e, item->items, operands) : (Term){0};
  const Tuple *tuple = single.type ? cute_value_as_tuple(&s->g, single.type) : NULL;
  bool is_list = tuple && tuple->kind == TUPLE_LIST;
  int count = is_list ? tuple->count : item->count;
  if (count < 1 || count > clause_rows[row].size)
    cute_fail(&s->g, "%s(...) takes at most %d numbers and at least one, but got %d", item->name,
              clause_rows[row].size, count);
  clause->given = !single.type || single.type->kind != KIND_NONE || row <= BLOCK;
  for (int i = 0; i < clause_rows[row].size && clause->given; i++) {
    Term number = cute_term_int(&s->e, 1);
    if (i < count && is_list)
      number = APPLY(&s->e, "at", single, cute_term_int(&s->e, i));
    else if (i < count)
      number = single.type ? single : cute_evaluate(&s->e, &item->items[i], operands);
    cute_value_int(&s->g, number.type, cute_arena_format(s->g.arena, "%s(...)", item->name));
    clause->numbers[i] = number;
  }
}

static void find_attribute(Specializer *s, int row, Clause *clause) {
  enum { MOST_THREADS = 1024 };
  int32_t numbers[3];
  int64_t product = 1;
  for (int i = 0; i < clause_rows[row].size; i++) {
    int64_t number;
    if (!cute_term_as_int(clause->numbers[i], &number)) {
      if (row > SMEM)
        cute_fail(&s->g, "%s(...) must be known at compile time", clause_rows[row].name);
      return;
    }
    if (number < 1 || number > MOST_THREADS) {
      cute_fail(&s->g, "%s(...) takes numbers from 1 to %d, but got %" PRId64,
                clause_rows[row].name, MOST_THREADS, number);
      return;
    }
    numbers[i] = (int32_t)number;
    product *= number;
  }
  if (row == BLOCK && product > MOST_THREADS)
    cute_fail(&s->g, "a block has at most %d threads, but this one has %" PRId64, MOST_THREADS,
              product);
  if (row == CLUSTER && product == 1) {
    clause->given = false;
    return;
  }
  clause->attribute = clause_rows[row].size == 1
                          ? mlirIntegerAttrGet(cute_int_type(&s->builder, 32), numbers[0])
                          : mlirDenseI32ArrayGet(s->builder.context, 3, numbers);
}

static void read_switch(Specializer *s, const Expr *item, const Term *operands, Clause *clause) {
  const Value *value = item->count == 1 ? cute_evaluate(&s->e, item->items, operands).type : NULL;
  if (value && value->kind == KIND_BOOL)
    clause->attribute = mlirBoolAttrGet(s->builder.context, value->truth);
  else if (!value || value->kind != KIND_NONE)
    cute_fail(&s->g, "%s(...) takes true or false, known at compile time", item->name);
}

static void read_clauses(Specializer *s, const Expr *launch, const Term *operands,
                         Clause *clauses) {
  bool named[CLAUSE_COUNT] = {false};
  for (const Expr *item = launch->items; item < launch->items + launch->count; item++) {
    if (item->kind != EXPR_CLAUSE)
      continue;
    int row = cute_launch_clause(s, item->name);
    if (row < 0)
      return;
    if (named[row])
      cute_fail(&s->g, "a launch has two %s(...) clauses", item->name);
    named[row] = true;
    if (row >= EARLY)
      read_switch(s, item, operands, &clauses[row]);
    else
      read_numbers(s, row, item, operands, &clauses[row]);
    if (clauses[row].given && clause_rows[row].attribute && !s->g.error)
      find_attribute(s, row, &clauses[row]);
  }
  for (int row = is_launch(launch) ? GRID : BLOCK; row <= BLOCK; row++)
    if (!named[row])
      cute_fail(&s->g, "'cute.%s' op needs a %s(...) clause", launch->row->name,
                clause_rows[row].name);
  if (clauses[CLUSTER].given && s->e.target->sm < 90)
    cute_fail(&s->g, "clusters need sm_90 or later, but the target is %s", s->e.target->name);
  if (s->e.target->sm < 90) // where no kernel starts early, and grid_wait does nothing
    clauses[EARLY].attribute.ptr = NULL;
}

// ---- The launch

void cute_kernel_check_argument(Specializer *s, const char *kernel, const char *parameter,
                                Term argument) {
  if (cute_value_holds_registers(&s->g, argument.type))
    cute_fail(&s->g, "parameter '%s' of @%s: a kernel cannot reach the host's fragment %s",
              parameter, kernel, cute_type_text(&s->g, argument.type));
}

// What a launch runs: a cute.kernel, or else a client's kernel.
typedef struct BoundKernel {
  const char *symbol;
  MlirOperation generic;
  const ClientFunction *typed;
  Terms arguments;
} BoundKernel;

static BoundKernel bind_kernel(Specializer *s, const Expr *launch, const Term *operands) {
  Term callee = cute_evaluate(&s->e, &launch->items[0], operands);
  BoundKernel kernel = {callee.type->text, .typed = cute_client_function_find(s, callee)};
  if (!kernel.typed)
    kernel.generic = cute_callee_resolve(s, callee, true);
  else if (kernel.typed->call)
    cute_fail(&s->g, "@%s is a hook, not a kernel", kernel.typed->name);
  else if (!kernel.typed->kernel.ptr)
    cute_fail(&s->g, "the kernel @%s was built in a region that has ended", kernel.typed->name);
  if (s->g.error)
    return kernel;
  if (kernel.typed) {
    kernel.arguments = cute_bind_client_kernel(s, kernel.typed, launch, operands);
    return kernel;
  }
  const Term *terms = cute_bind_call(s, kernel.generic, launch, operands);
  kernel.arguments = (Terms){(int)mlirBlockGetNumArguments(cute_op_body(kernel.generic, 0)), terms};
  const Parameter *parameters = cute_function_parameters(&s->g, kernel.generic);
  for (int i = 0; i < kernel.arguments.count; i++)
    cute_kernel_check_argument(s, kernel.symbol, parameters[i].name, terms[i]);
  return kernel;
}

static Instance write_instance(Specializer *s, BoundKernel kernel, const char *key) {
  Instance instance = {
      key, cute_instance_name(s, kernel.typed ? kernel.typed->name : kernel.symbol), {0}};
  if (kernel.typed) {
    instance.function = mlirOperationClone(kernel.typed->kernel);
    mlirBlockAppendOwnedOperation(cute_gpu_module_body(s), instance.function);
    mlirOperationSetAttributeByName(instance.function, cute_ref("sym_name"),
                                    mlirStringAttrGet(s->builder.context, cute_ref(instance.name)));
  } else {
    instance.function =
        cute_specialize_generic(s, kernel.generic, kernel.arguments.items, instance.name);
  }
  return *cute_instance_add(s, instance);
}

static const char *instantiate(Specializer *s, BoundKernel kernel, const Clause *clauses) {
  Arena *arena = s->g.arena;
  const char *key = cute_arena_format(arena, "%s(", kernel.symbol);
  for (int i = 0; i < kernel.arguments.count; i++)
    key = cute_arena_format(arena, "%s%s;", key,
                            cute_type_text(&s->g, kernel.arguments.items[i].type));
  for (int i = 0; i < CLAUSE_COUNT; i++)
    key = cute_arena_format(arena, "%s%p;", key, clauses[i].attribute.ptr);
  const Instance *known = cute_instance_find(s, key);
  if (known)
    return known->name;

  Instance instance = write_instance(s, kernel, key);
  if (s->g.error)
    return instance.name;
  mlirOperationSetAttributeByName(instance.function, cute_ref("gpu.kernel"),
                                  mlirUnitAttrGet(s->builder.context));
  for (int i = 0; i < CLAUSE_COUNT; i++)
    if (clauses[i].attribute.ptr)
      mlirOperationSetAttributeByName(instance.function, cute_ref(clause_rows[i].attribute),
                                      clauses[i].attribute);
  return instance.name;
}

static MlirValue as_scalar(Specializer *s, Term number, Element element) {
  Term leaf = APPLY(&s->e, "make_int_tuple", number);
  return cute_term_cast(&s->e, leaf, cute_value_of_scalar(&s->g, element, NULL)).ssa;
}

static MlirAttribute kernel_symbol(Specializer *s, const char *name) {
  MlirAttribute function = mlirFlatSymbolRefAttrGet(s->builder.context, cute_ref(name));
  MlirStringRef module = mlirStringAttrGetValue(cute_op_attribute(s->gpu_module, "sym_name"));
  return mlirSymbolRefAttrGet(s->builder.context, module, 1, &function);
}

static void write_launch(Specializer *s, const char *name, const Term *terms, int count,
                         const Clause *clauses) {
  Builder *b = &s->builder;
  // Dependencies; three sizes each for grid, block and cluster; smem; arguments; stream.
  enum { SIZES = 1, SHARED = 10, ARGUMENTS = 11, SEGMENTS = 13 };
  int32_t segments[SEGMENTS] = {0};
  MlirValue *values = CUTE_NEW(s->g.arena, MlirValue, SEGMENTS + count);
  int used = 0;
  for (int i = 0; i < SHARED - SIZES; i++) {
    if (!clauses[i / 3].given)
      continue;
    MlirValue size = as_scalar(s, clauses[i / 3].numbers[i % 3], ELEMENT_I64);
    values[used++] = cute_build_value(
        b, (OpSpec){"arith.index_cast", OPERANDS(size), RESULTS(mlirIndexTypeGet(b->context))});
    segments[SIZES + i] = 1;
  }
  if (clauses[SMEM].given) {
    values[used++] = as_scalar(s, clauses[SMEM].numbers[0], ELEMENT_I32);
    segments[SHARED] = 1;
  }
  for (int i = 0; i < count; i++) {
    if (cute_term_is_static(terms[i]))
      continue;
    values[used++] = terms[i].ssa;
    segments[ARGUMENTS]++;
  }
  if (s->g.error)
    return;
  cute_build_op(b, (OpSpec){"gpu.launch_func", .operands = values, .operand_count = used,
                            ATTRIBUTES(cute_named(b, "kernel", kernel_symbol(s, name)),
                                       cute_named_segments(b, SEGMENTS, segments))});
}

// Later stages fill in the kernel's index, and the shared memory if it is not given.
static Terms write_occupancy(Specializer *s, const char *name, const Clause *clauses) {
  Builder *b = &s->builder;
  const Term *block = clauses[BLOCK].numbers;
  MlirValue threads = as_scalar(s, APPLY(&s->e, "mul", block[0], block[1], block[2]), ELEMENT_I64);
  MlirValue bytes = as_scalar(
      s, clauses[SMEM].given ? clauses[SMEM].numbers[0] : cute_term_int(&s->e, 0), ELEMENT_I64);
  MlirValue index = as_scalar(s, cute_term_int(&s->e, 0), ELEMENT_I32);
  MlirOperation query =
      cute_build_runtime_call(b, (OpSpec){"cute_host_occupancy", OPERANDS(index, threads, bytes),
                                          RESULTS(cute_int_type(b, 32))});
  if (s->g.error)
    return (Terms){0};
  mlirOperationSetAttributeByName(query, cute_ref("kernel"), kernel_symbol(s, name));
  if (!clauses[SMEM].given)
    mlirOperationSetAttributeByName(query, cute_ref(ATTRIBUTE_INFER_SMEM),
                                    mlirUnitAttrGet(b->context));
  Term *blocks = CUTE_NEW(s->g.arena, Term, 1);
  *blocks = APPLY(&s->e, "make_int_tuple", cute_term_of(&s->e, cute_build_result(query, 0)));
  return (Terms){1, blocks};
}

Terms cute_specialize_launch(Specializer *s, const Expr *launch, const Term *operands) {
  if (s->in_kernel)
    cute_fail(&s->g, "only host code can %s a kernel", is_launch(launch) ? "launch" : "ask about");
  BoundKernel kernel = bind_kernel(s, launch, operands);
  if (s->g.error)
    return (Terms){0};
  Clause clauses[CLAUSE_COUNT] = {{0}};
  read_clauses(s, launch, operands, clauses);
  if (s->g.error)
    return (Terms){0};
  const char *name = instantiate(s, kernel, clauses);
  if (!is_launch(launch))
    return write_occupancy(s, name, clauses);
  write_launch(s, name, kernel.arguments.items, kernel.arguments.count, clauses);
  return (Terms){0};
}
