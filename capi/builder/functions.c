// The client's host function and kernels, and the program that they make.
#include "capi/builder/handle.h"

#include "capi/compile.h"
#include "capi/options.h"
#include "capi/shutdown.h"
#include "compiler/module.h"
#include "dialect/dialect.h"
#include "dialect/rules/cast.h"
#include "dialect/version.h"
#include "passes/specialize/walker.h"
#include "runtime/error.h"

#include <cute-c/Ops.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static ClientRegion *begin_region(CuteBuilder *b, RegionKind kind, const char *name) {
  ClientRegion *region = CUTE_NEW(&b->arena, ClientRegion, 1);
  *region = (ClientRegion){.kind = kind, .start.mark = cute_specializer_mark(&b->s)};
  region->function.open = cute_specializer_begin_function(&b->s, name, kind == REGION_KERNEL);
  cute_region_push(b, region);
  return region;
}

// Kernels that were never launched leave it empty.
static void drop_empty_gpu_module(Specializer *s) {
  if (!s->gpu_module.ptr || mlirBlockGetFirstOperation(cute_op_body(s->gpu_module, 0)).ptr)
    return;
  mlirOperationDestroy(s->gpu_module);
  s->gpu_module = (MlirOperation){0};
}

void cute_function_region_erase(CuteBuilder *b, ClientRegion *region) {
  Specializer *s = &b->s;
  const OpenFunction *function = &region->function.open;
  s->builder = function->outer;
  s->in_kernel = function->outer_in_kernel;
  mlirOperationDestroy(function->op);
  cute_specializer_rewind(s, region->start.mark);
  if (region->kind == REGION_FUNCTION) {
    b->entry = NULL;
    drop_empty_gpu_module(s);
  }
}

static const char *name_or_number(CuteBuilder *b, const char *name, int index) {
  return name && *name ? cute_arena_format(&b->arena, "%s", name)
                       : cute_arena_format(&b->arena, "arg%d", index);
}

// ---- The host function

typedef struct FunctionStart {
  const char *name;
  const CuteArgument *arguments;
  int count;
  const bool *unaliased;
  CuteValue *parameters;
  bool is_for_kernels;
} FunctionStart;

// NULL on failure.
static BuiltEntry *describe_entry(CuteBuilder *b, const FunctionStart *call) {
  BuiltEntry *entry = CUTE_NEW(&b->arena, BuiltEntry, 1);
  entry->name = cute_handle_name(b, call->name, "the function's name");
  if (call->count > 0 && !call->arguments) {
    cute_handle_refuse(b, "the function's %d arguments are missing", call->count);
    return NULL;
  }
  entry->arguments = cute_describe_arguments(&b->arena, call->arguments, call->count);
  if (!entry->arguments) {
    cute_handle_refuse(b, "%s", cute_error_message());
    return NULL;
  }
  CuteArgument *names = CUTE_NEW(&b->arena, CuteArgument, call->count);
  for (int i = 0; i < call->count; i++) {
    names[i].name = name_or_number(b, call->arguments[i].name, i);
    cute_handle_require_concrete(b, entry->arguments[i].type);
  }
  entry->count = call->count;
  entry->names = names;
  entry->is_for_kernels = call->is_for_kernels;
  return b->s.g.error ? NULL : entry;
}

static Term add_entry_parameter(CuteBuilder *b, const char *name, const Value *type,
                                bool is_constant, bool unaliased) {
  Specializer *s = &b->s;
  BuiltEntry *entry = b->entry;
  Key key = cute_text_key(s, name);
  if (cute_map_get(&entry->taken, key))
    cute_handle_refuse(b, "the function has two parameters named '%s'", name);
  cute_map_set(&b->arena, &entry->taken, key, name);
  Term like = {.type = is_constant ? type : cute_type_at_run_time(&s->g, type)};
  Term term = cute_specializer_add_parameter(s, &b->region->function.open, like, unaliased);
  MlirAttribute description = cute_entry_describe(s, name, term, is_constant);
  CUTE_PUSH(&b->arena, entry->parameters, entry->parameter_count, description);
  return term;
}

static void choose_target(CuteBuilder *b, const BuiltEntry *entry) {
  const char *of_device = NULL;
  if (!b->compiler->target) {
    DLDevice device = cute_choose_device(b->compiler, entry->arguments, entry->count);
    of_device = device.device_type == kDLCPU ? NULL : cute_device_target(device.device_id);
  }
  const Target *target = cute_choose_target(&b->s.g, mlirModuleGetOperation(b->scratch),
                                            b->compiler->target, of_device);
  if (target)
    b->s.e.target = target;
}

static void begin_function(CuteBuilder *b, void *data) {
  const FunctionStart *call = data;
  if (b->entry || b->region) {
    cute_handle_refuse(b, b->entry ? "a builder has only one function, and it has been begun"
                                   : "the function cannot begin inside a hook");
    return;
  }
  BuiltEntry *entry = describe_entry(b, call);
  if (entry)
    choose_target(b, entry);
  if (!entry || b->s.g.error)
    return;
  b->entry = entry;
  mlirOperationSetLocation(b->s.module, b->location);
  b->s.entry_name = entry->name;
  begin_region(b, REGION_FUNCTION, entry->name);
  b->s.in_kernel = entry->is_for_kernels;
  for (int i = 0; i < call->count; i++) {
    Term term = add_entry_parameter(b, entry->names[i].name, entry->arguments[i].type,
                                    call->arguments[i].flags & CUTE_ARGUMENT_CONSTANT,
                                    call->unaliased && call->unaliased[i]);
    if (call->parameters)
      call->parameters[i] = cute_handle_add(b, term);
  }
  if (b->s.g.error)
    cute_region_discard(b);
}

static CuteStatus start(CuteBuilder *builder, FunctionStart call) {
  CuteStatus status = cute_handle_run(builder, begin_function, &call);
  if (status != CUTE_OK)
    cute_values_clear(call.parameters, call.count);
  return status;
}

CuteStatus cute_builder_begin_function(CuteBuilder *builder, const char *name,
                                       const CuteArgument *arguments, int count,
                                       const bool *unaliased, CuteValue *parameters) {
  return start(builder, (FunctionStart){name, arguments, count, unaliased, parameters, false});
}

CuteStatus cute_builder_begin_device_function(CuteBuilder *builder, const char *name,
                                              const CuteArgument *arguments, int count,
                                              const bool *unaliased, CuteValue *parameters) {
  return start(builder, (FunctionStart){name, arguments, count, unaliased, parameters, true});
}

// A call has no results but what it writes.
static void store_result(CuteBuilder *b, int index, Term result) {
  Specializer *s = &b->s;
  const Value *type = cute_type_at_run_time(&s->g, result.type);
  if (cute_value_is_leaf(type))
    type = cute_value_of_scalar(&s->g, type->tuple->leaf.width == 64 ? ELEMENT_I64 : ELEMENT_I32,
                                NULL);
  if (type->kind != KIND_SCALAR)
    cute_fail(&s->g, "result %d of the function must be a number, but is %s", index,
              cute_type_text(&s->g, type));
  if (s->g.error)
    return;
  Value pointer = {.kind = KIND_POINTER, .element = type->element, .space = SPACE_GENERIC};
  Term place = add_entry_parameter(b, cute_arena_format(&b->arena, "result%d", index),
                                   cute_value(&s->g, pointer), false, false);
  APPLY(&s->e, "store", place, cute_term_int(&s->e, 0), result);
}

// Puts a cute.func in the place of a func.func, which would be compiled for the host too.
static void make_inlined(CuteBuilder *b, MlirOperation typed) {
  MlirBlock body = cute_op_body(typed, 0);
  MlirOperation end = mlirBlockGetTerminator(body);
  intptr_t count = mlirBlockGetNumArguments(body), returned = mlirOperationGetNumOperands(end);
  MlirStringRef *names = CUTE_NEW(&b->arena, MlirStringRef, count);
  MlirType *types = CUTE_NEW(&b->arena, MlirType, count);
  MlirValue *results = CUTE_NEW(&b->arena, MlirValue, returned);
  for (int i = 0; i < count; i++) {
    names[i] = cute_ref(name_or_number(b, NULL, i));
    types[i] = mlirValueGetType(mlirBlockGetArgument(body, i));
  }
  for (int i = 0; i < returned; i++)
    results[i] = mlirOperationGetOperand(end, i);
  MlirLocation place = mlirOperationGetLocation(typed);
  CuteOpState state = {place, cute_ref("return"), returned, results, .parameters = NULL};
  mlirBlockAppendOwnedOperation(body, cuteOpCreateGeneric(&state, 0));
  mlirOperationDestroy(end);
  MlirOperation function = cuteFunctionOpCreate(place, CuteFunctionKindPrivate,
                                                cute_ref(b->entry->name), count, names, types);
  mlirRegionTakeBody(mlirOperationGetRegion(function, 0), mlirOperationGetRegion(typed, 0));
  mlirBlockAppendOwnedOperation(mlirOperationGetBlock(typed), function);
  mlirOperationDestroy(typed);
}

static void end_function(CuteBuilder *b, void *data) {
  Specializer *s = &b->s;
  if (!cute_handle_require_no_failure(b) ||
      !cute_region_expect(b, 1U << REGION_FUNCTION, "cute_builder_end_function"))
    return;
  ClientRegion *region = b->region;
  Terms results = cute_handle_use_all(b, *(const CuteValues *)data, "result");
  bool returns = b->entry->is_for_kernels;
  for (int i = 0; !returns && i < results.count; i++)
    store_result(b, i, results.items[i]);
  MlirOperation rival = cute_symbol_find(s, b->entry->name);
  if (rival.ptr && !cute_op_row_of(rival))
    cute_fail(&s->g, "an imported file defines the function's name, @%s", b->entry->name);
  cute_specializer_end_function(s, &region->function.open, returns ? results : (Terms){0});
  cute_region_pop(b);
  cute_specialize_typed_functions(s);
  if (s->g.error) {
    cute_function_region_erase(b, region);
    return;
  }
  if (!returns)
    cute_entry_mark(s, region->function.open.op, b->entry->parameter_count, b->entry->parameters);
  drop_empty_gpu_module(s);
  cute_specializer_finish_module(s);
  if (returns)
    make_inlined(b, region->function.open.op);
  cute_module_stamp_version(s->module);
  b->finished = true;
}

CuteStatus cute_builder_end_function(CuteBuilder *builder, CuteValues results) {
  return cute_handle_run(builder, end_function, &results);
}

// ---- Kernels

typedef struct KernelStart {
  const char *name;
  CuteValues arguments;
  const bool *unaliased;
  CuteValue *parameters;
} KernelStart;

// NULL on failure.
static ClientFunction *describe_kernel(CuteBuilder *b, const KernelStart *call) {
  Algebra *g = &b->s.g;
  const char *name = cute_handle_name(b, call->name, "the kernel's name");
  if (b->s.in_kernel)
    cute_handle_refuse(b, "only host code can begin a kernel");
  Terms arguments = cute_handle_use_all(b, call->arguments, "argument");
  Parameter *parameters = CUTE_NEW(&b->arena, Parameter, arguments.count);
  for (int i = 0; i < arguments.count; i++) {
    parameters[i].name =
        name_or_number(b, call->arguments.names ? call->arguments.names[i] : NULL, i);
    cute_kernel_check_argument(&b->s, name, parameters[i].name, arguments.items[i]);
  }
  ClientFunction *kernel = CUTE_NEW(&b->arena, ClientFunction, 1);
  *kernel = (ClientFunction){.name = name,
                             .parameter_count = arguments.count,
                             .parameters = parameters,
                             .types = arguments.items};
  return g->error ? NULL : kernel;
}

static void begin_kernel(CuteBuilder *b, void *data) {
  const KernelStart *call = data;
  if (!cute_region_may_begin(b, "cute_builder_begin_kernel"))
    return;
  ClientFunction *kernel = describe_kernel(b, call);
  if (!kernel)
    return;
  b->kernel = begin_region(b, REGION_KERNEL, kernel->name);
  b->kernel->function.kernel = kernel;
  for (int i = 0; i < kernel->parameter_count; i++) {
    Term term = cute_specializer_add_parameter(&b->s, &b->kernel->function.open, kernel->types[i],
                                               call->unaliased && call->unaliased[i]);
    if (call->parameters)
      call->parameters[i] = cute_handle_add(b, term);
  }
  if (b->s.g.error)
    cute_region_discard(b);
}

CuteStatus cute_builder_begin_kernel(CuteBuilder *builder, const char *name, CuteValues arguments,
                                     const bool *unaliased, CuteValue *parameters) {
  CuteStatus status = cute_handle_run(builder, begin_kernel,
                                      &(KernelStart){name, arguments, unaliased, parameters});
  if (status != CUTE_OK)
    cute_values_clear(parameters, arguments.count);
  return status;
}

static void end_kernel(CuteBuilder *b, void *result) {
  ClientRegion *region = cute_region_expect(b, 1U << REGION_KERNEL, "cute_builder_end_kernel");
  if (!region)
    return;
  cute_specializer_end_function(&b->s, &region->function.open, (Terms){0});
  cute_region_pop(b);
  ClientFunction *kernel = region->function.kernel;
  kernel->kernel = region->function.open.op;
  CUTE_PUSH(&b->arena, b->region->kernels, b->region->kernel_count, kernel);
  *(CuteValue *)result = cute_handle_add(b, cute_client_function_add(&b->s, kernel));
}

CuteValue cute_builder_end_kernel(CuteBuilder *builder) {
  CuteValue kernel = 0;
  cute_handle_run(builder, end_kernel, &kernel);
  return kernel;
}

// ---- The program

static void require_finished(CuteBuilder *b, void *unused) {
  (void)unused;
  if (!b->finished && cute_handle_require_no_failure(b))
    cute_handle_refuse(b, "there is no program until cute_builder_end_function has succeeded");
}

static void write_part(MlirStringRef part, void *file) { fwrite(part.data, 1, part.length, file); }

static void write_definitions(const CuteBuilder *b, MlirOpPrintingFlags flags, FILE *file) {
  mlirOpPrintingFlagsUseLocalScope(flags);
  EACH_OP (op, cute_op_body(b->s.module, 0)) {
    mlirOperationPrintWithFlags(op, flags, write_part, file);
    fputc('\n', file);
  }
}

// With null flags, as bytecode. The caller frees the data, which is NULL on failure.
static Bytes write_module(CuteBuilder *b, MlirOpPrintingFlags flags) {
  if (cute_handle_run(b, require_finished, NULL) != CUTE_OK)
    return (Bytes){0};
  char *data = NULL;
  size_t size = 0;
  FILE *file = open_memstream(&data, &size);
  cute_llvm_enter();
  if (file && flags.ptr && b->entry->is_for_kernels)
    write_definitions(b, flags, file);
  else if (file && flags.ptr)
    mlirOperationPrintWithFlags(b->s.module, flags, write_part, file);
  else if (file)
    mlirOperationWriteBytecode(b->s.module, write_part, file);
  cute_llvm_leave();
  if (file && fclose(file) == 0)
    return (Bytes){data, size};
  free(data);
  (void)CUTE_OUT_OF_MEMORY();
  return (Bytes){0};
}

char *cute_builder_print(CuteBuilder *builder, bool with_locations) {
  MlirOpPrintingFlags flags = mlirOpPrintingFlagsCreate();
  mlirOpPrintingFlagsEnableDebugInfo(flags, with_locations, false);
  Bytes text = write_module(builder, flags);
  mlirOpPrintingFlagsDestroy(flags);
  return (char *)text.data;
}

static void require_host_function(CuteBuilder *b, void *unused) {
  (void)unused;
  if (b->entry && b->entry->is_for_kernels)
    cute_handle_refuse(b, "a function for kernels is no program; print it into one");
}

CuteProgram *cute_builder_compile(CuteBuilder *builder) {
  if (cute_handle_run(builder, require_host_function, NULL) != CUTE_OK)
    return NULL;
  Bytes source = write_module(builder, (MlirOpPrintingFlags){0});
  if (!source.data)
    return NULL;
  const BuiltEntry *entry = builder->entry;
  CuteProgram *program = cute_compile_described(builder->compiler, source, entry->names,
                                                entry->arguments, entry->count);
  free((void *)source.data);
  return program;
}
