// Specializes copies of a document that an editor has open.
#include "capi/editor.h"

#include "capi/compile_module.h"
#include "dialect/glue/hooks.h"
#include "dialect/operation.h"
#include "passes/passes.h"
#include "passes/walk.h"

#include <mlir-c/Diagnostics.h>

static bool is_last_function(MlirOperation op) {
  do
    op = mlirOperationGetNextInBlock(op);
  while (op.ptr && !cute_op_is(op, "cute.func") && !cute_op_is(op, "cute.kernel"));
  return !op.ptr;
}

static MlirLogicalResult ignore(MlirDiagnostic diagnostic, void *data) {
  (void)diagnostic, (void)data;
  return mlirLogicalResultSuccess();
}

// The verifier that is under way reports what this one finds.
static bool is_valid(MlirOperation module) {
  MlirContext context = mlirOperationGetContext(module);
  MlirDiagnosticHandlerID handler = mlirContextAttachDiagnosticHandler(context, ignore, NULL, NULL);
  bool valid = mlirOperationVerify(module);
  mlirContextDetachDiagnosticHandler(context, handler);
  return valid;
}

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
static void specialize_entries(Algebra *g, MlirOperation module) {
  const Target *target = cute_choose_target(g, module, NULL, NULL);
  bool succeeded = target;
  for (MlirOperation op = mlirBlockGetFirstOperation(cute_op_body(module, 0)); succeeded && op.ptr;
       op = mlirOperationGetNextInBlock(op)) {
    if (!is_entry_without_arguments(g, op))
      continue;
    SpecializeOptions options = {.entry = cute_op_string(g->arena, op, "sym_name"),
                                 .target = target->name};
    MlirOperation copy = mlirOperationClone(module);
    succeeded = cute_pass_specialize(copy, &options);
    mlirOperationDestroy(copy);
  }
}

typedef struct Text {
  Arena *arena;
  const char *so_far;
} Text;

static void append(MlirStringRef part, void *data) {
  Text *text = data;
  text->so_far =
      cute_arena_format(text->arena, "%s%.*s", text->so_far, (int)part.length, part.data);
}

static Note note_of(Arena *arena, MlirDiagnostic diagnostic) {
  Text text = {arena, ""};
  mlirDiagnosticPrint(diagnostic, append, &text);
  return (Note){mlirDiagnosticGetLocation(diagnostic), text.so_far};
}

// The first error, as its message and then its notes.
typedef struct Failure {
  Arena *arena;
  int count;
  Note *parts;
} Failure;

static MlirLogicalResult keep_error(MlirDiagnostic diagnostic, void *data) {
  Failure *failure = data;
  if (failure->count || mlirDiagnosticGetSeverity(diagnostic) != MlirDiagnosticError)
    return mlirLogicalResultSuccess();
  for (intptr_t i = -1; i < mlirDiagnosticGetNumNotes(diagnostic); i++) {
    Note part = note_of(failure->arena, i < 0 ? diagnostic : mlirDiagnosticGetNote(diagnostic, i));
    CUTE_PUSH(failure->arena, failure->parts, failure->count, part);
  }
  return mlirLogicalResultSuccess();
}

static bool is_in_same_file(MlirLocation a, MlirLocation b) {
  return mlirLocationIsAFileLineColRange(a) && mlirLocationIsAFileLineColRange(b) &&
         mlirIdentifierEqual(mlirLocationFileLineColRangeGetFilename(a),
                             mlirLocationFileLineColRangeGetFilename(b));
}

// The server looks for every note's line in the document, and crashes if there is none. So a place
// in an imported file becomes text, and the error shows at the innermost call in the document.
static void report(Failure *failure, MlirLocation in_document) {
  MlirLocation shown = in_document;
  for (int i = failure->count - 1; i >= 0; i--) {
    Note *part = &failure->parts[i];
    if (is_in_same_file(part->location, in_document)) {
      shown = part->location;
      continue;
    }
    if (mlirLocationIsAFileLineColRange(part->location)) {
      MlirStringRef file =
          mlirIdentifierStr(mlirLocationFileLineColRangeGetFilename(part->location));
      part->text =
          cute_arena_format(failure->arena, "%.*s:%d: %s", (int)file.length, file.data,
                            mlirLocationFileLineColRangeGetStartLine(part->location), part->text);
    }
    part->location = shown;
  }
  cute_glue_diagnose(shown, true, failure->parts[0].text, failure->count - 1, failure->parts + 1);
}

static void check(Algebra *g, MlirOperation module, void *data) {
  ImportOptions *options = data;
  options->directories =
      cute_import_path(g->arena, &options->directory_count, options->directories);
  MlirContext context = mlirOperationGetContext(module);
  MlirLocation start =
      mlirOperationGetLocation(mlirBlockGetFirstOperation(cute_op_body(module, 0)));
  Failure failure = {.arena = g->arena};
  MlirDiagnosticHandlerID handler =
      mlirContextAttachDiagnosticHandler(context, keep_error, &failure, NULL);
  if (cute_pass_import(module, options))
    specialize_entries(g, module);
  mlirContextDetachDiagnosticHandler(context, handler);
  if (failure.count)
    report(&failure, start);
}

void cute_editor_check(MlirOperation function, int directory_count,
                       const char *const *directories) {
  // Verifying the copy and parsing its imports come back here.
  static _Thread_local bool busy;
  MlirOperation module = mlirOperationGetParentOperation(function);
  if (busy || !module.ptr || !cute_op_is(module, "builtin.module") || !is_last_function(function))
    return;
  busy = true;
  mlirContextLoadAllAvailableDialects(mlirOperationGetContext(module));
  MlirOperation copy = mlirOperationClone(module);
  ImportOptions options = {.directory_count = directory_count, .directories = directories};
  if (is_valid(copy))
    cute_op_examine(copy, true, check, &options);
  mlirOperationDestroy(copy);
  busy = false;
}
