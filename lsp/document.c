// Checks copies of a document that an editor has open.
#include "lsp/document.h"

#include "compiler/module.h"
#include "dialect/glue/hooks.h"
#include "dialect/operation.h"
#include "lsp/analysis.h"
#include "lsp/hover.h"
#include "lsp/report.h"
#include "passes/passes.h"
#include "passes/walk.h"

#include <string.h>

typedef struct Check {
  Arena *arena;
  Report *report;
  ImportOptions imports;
  MlirOperation module, copy;
} Check;

static bool is_entry_without_arguments(Algebra *g, MlirOperation op) {
  if (!cute_op_is(op, "cute.func") || cute_op_attribute(op, "sym_visibility").ptr)
    return false;
  MlirBlock body = cute_op_body(op, 0);
  MlirType any = cute_type_any(mlirOperationGetContext(op));
  const Parameter *parameters = cute_function_parameters(g, op);
  for (intptr_t i = 0; !g->error && i < mlirBlockGetNumArguments(body); i++)
    if (!parameters[i].fallback &&
        mlirTypeEqual(mlirValueGetType(mlirBlockGetArgument(body, i)), any))
      return false;
  return !g->error;
}

// Stops at the first entry that fails, as the others would mostly repeat its error.
static void specialize_entries(Check *c, Algebra *g, const Target *target) {
  bool succeeded = true;
  for (MlirOperation op = mlirBlockGetFirstOperation(cute_op_body(c->copy, 0)); succeeded && op.ptr;
       op = mlirOperationGetNextInBlock(op)) {
    if (!is_entry_without_arguments(g, op))
      continue;
    SpecializeOptions options = {.entry = cute_op_string(g->arena, op, "sym_name"),
                                 .target = target->name};
    MlirOperation copy = mlirOperationClone(c->copy);
    succeeded = cute_pass_specialize(copy, &options);
    mlirOperationDestroy(copy);
    cute_report_flush(c->report, mlirOperationGetLocation(op));
  }
}

static MlirLocation first_import(MlirOperation module) {
  EACH_OP (op, cute_op_body(module, 0))
    if (cute_op_is(op, "cute.import"))
      return mlirOperationGetLocation(op);
  return mlirOperationGetLocation(module);
}

// The top-level ops that importing leaves in place.
static Ops definitions(Arena *arena, MlirOperation module) {
  Ops ops = {0};
  EACH_OP (op, cute_op_body(module, 0))
    if (!cute_op_is(op, "cute.import"))
      CUTE_PUSH(arena, ops.items, ops.count, op);
  return ops;
}

static void check_copy(void *data) {
  Check *c = data;
  Algebra g = {.arena = c->arena};
  Ops own = definitions(c->arena, c->copy);
  ImportOptions imports = c->imports;
  imports.directories = cute_import_path(c->arena, &imports.directory_count, imports.directories);
  if (!cute_pass_import(c->copy, &imports)) {
    cute_report_keep_first(c->report); // the rest says only that the import failed
    cute_report_flush(c->report, first_import(c->copy));
    return;
  }
  const Target *target = cute_choose_target(&g, c->copy, NULL, NULL);
  bool resolved = cute_check_names(c->copy, own);
  cute_report_flush(c->report, mlirOperationGetLocation(c->module));
  if (!target)
    return;
  if (resolved)
    specialize_entries(c, &g, target);
  cute_survey_types(c->copy, own, target);
  Ops written = definitions(c->arena, c->module);
  for (int i = 0; i < own.count; i++)
    cute_editor_show_types(c->arena, written.items[i], own.items[i]);
}

static void check_modules(Report *report, ImportOptions imports, MlirOperation module) {
  Arena arena = {0};
  Check check = {&arena, report, imports, module, mlirOperationClone(module)};
  if (!cute_arena_guard(&arena, check_copy, &check))
    cute_diagnose(mlirOperationGetLocation(module), SEVERITY_ERROR, "out of memory", NULL);
  mlirOperationDestroy(check.copy);
  cute_arena_release(&arena);
  EACH_OP (op, cute_op_body(module, 0))
    if (cute_op_is(op, "builtin.module"))
      check_modules(report, imports, op);
}

static void move_ops(MlirBlock from, MlirBlock to) {
  for (MlirOperation op; (op = mlirBlockGetFirstOperation(from)).ptr;) {
    mlirOperationRemoveFromParent(op);
    mlirBlockAppendOwnedOperation(to, op);
  }
}

bool cute_editor_read(const Document *document, int directory_count,
                      const char *const *directories) {
  static const char BYTE_ORDER_MARK[] = "\xEF\xBB\xBF";
  if (strncmp(document->text, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) == 0)
    memset(document->text, ' ', strlen(BYTE_ORDER_MARK));

  Report report;
  cute_report_begin(&report, document);
  MlirStringRef text = mlirStringRefCreate(document->text, document->size);
  bool parsed = cute_source_check_nesting(document->context, text, document->path) &&
                document->parse(document->parser);
  MlirLocation nowhere = mlirLocationUnknownGet(document->context);
  cute_report_flush(&report, nowhere);
  if (parsed) {
    mlirContextLoadAllAvailableDialects(document->context);
    MlirModule module = mlirModuleCreateEmpty(nowhere);
    move_ops(document->block, mlirModuleGetBody(module));
    check_modules(&report,
                  (ImportOptions){.directory_count = directory_count, .directories = directories},
                  mlirModuleGetOperation(module));
    move_ops(mlirModuleGetBody(module), document->block);
    mlirModuleDestroy(module);
  }
  cute_report_end(&report);
  return parsed;
}
