// A builder's life, its errors and locations, and the way back from a call that fails.
#include "capi/builder/handle.h"

#include "capi/options.h"
#include "capi/shutdown.h"
#include "compiler/diagnostics.h"
#include "compiler/module.h"
#include "passes/run.h"
#include "runtime/error.h"

#include <stdlib.h>
#include <string.h>

// ---- Calls and their errors

static void on_diagnostic(void *data, bool is_error, const char *text) {
  CuteBuilder *b = data;
  if (is_error && !b->reported)
    cute_error_set(b->status, "%s", text);
  b->reported |= is_error;
}

typedef struct ClientCall {
  CuteBuilder *b;
  void (*work)(CuteBuilder *b, void *data);
  void *data;
} ClientCall;

static void guarded(void *data) {
  const ClientCall *call = data;
  call->work(call->b, call->data);
}

static CuteStatus report(CuteBuilder *b) {
  Specializer *s = &b->s;
  if (!b->reported)
    cute_specializer_report(s, s->g.error);
  s->g.error = NULL;
  s->error_location = (MlirLocation){0};
  if (!b->failure && !b->finished) {
    b->failure_status = cute_error_status();
    b->failure = cute_duplicate(cute_error_message());
    b->out_of_memory = !b->failure;
  }
  return cute_error_status();
}

CuteStatus cute_handle_run(CuteBuilder *b, void (*work)(CuteBuilder *b, void *data), void *data) {
  if (!b)
    return cute_status(CUTE_REFUSE("the builder is NULL"));
  b->s.builder.location = b->location;
  b->status = CUTE_ERROR_COMPILE;
  b->reported = false;
  cute_llvm_enter();
  if (b->out_of_memory || !cute_arena_guard(&b->arena, guarded, &(ClientCall){b, work, data}))
    b->out_of_memory = true;
  CuteStatus status = CUTE_OK;
  if (b->out_of_memory)
    status = cute_status(CUTE_OUT_OF_MEMORY());
  else if (b->s.g.error)
    status = report(b);
  cute_llvm_leave();
  return status;
}

bool cute_handle_refuse(CuteBuilder *b, const char *format, ...) {
  if (b->s.g.error)
    return false;
  va_list arguments;
  va_start(arguments, format);
  b->s.g.error = cute_arena_vformat(&b->arena, format, arguments);
  va_end(arguments);
  b->status = CUTE_ERROR_ARGUMENT;
  return false;
}

bool cute_handle_require_no_failure(CuteBuilder *b) {
  if (!b->failure)
    return true;
  cute_error_set(b->failure_status, "%s", b->failure);
  b->s.g.error = b->failure;
  b->reported = true;
  return false;
}

void cute_builder_recover(CuteBuilder *builder) {
  if (!builder)
    return;
  free(builder->failure);
  builder->failure = NULL;
}

const char *cute_handle_name(CuteBuilder *b, const char *text, const char *what) {
  if (text && *text)
    return cute_arena_string(&b->arena, text, strlen(text));
  cute_handle_refuse(b, "%s is missing", what);
  return "";
}

// ---- Life

// Those that the specializer writes. All of them would take several times as long.
static void load_dialects(MlirContext context) {
  static const char *const names[] = {"cute", "arith", "func", "gpu", "scf"};
  for (size_t i = 0; i < sizeof names / sizeof *names; i++)
    mlirContextGetOrLoadDialect(context, cute_ref(names[i]));
}

static void start(CuteBuilder *b, void *unused) {
  (void)unused;
  Specializer *s = &b->s;
  MlirOperation scratch = mlirModuleGetOperation(b->scratch);
  s->e.target = cute_choose_target(&s->g, scratch, b->compiler->target, NULL);
  if (s->g.error)
    return;
  cute_specializer_enter_scratch(s, scratch);
  b->importer = cute_importer_create(&s->builder, s->module, &b->import_options);
}

CuteBuilder *cute_builder_create(CuteCompiler *compiler) {
  static _Atomic uint32_t builders;
  if (!compiler) {
    (void)CUTE_REFUSE("a builder needs a compiler");
    return NULL;
  }
  CuteBuilder *b = cute_allocate(1, sizeof *b);
  if (!b)
    return NULL;
  b->compiler = compiler;
  b->serial = ++builders;
  cute_llvm_enter();
  b->context = cute_context_create();
  load_dialects(b->context);
  b->messages = (CompileRequest){.path = "<builder>", .on_diagnostic = on_diagnostic, .data = b};
  cute_diagnostics_attach(b->context, &b->messages);
  b->location = mlirLocationUnknownGet(b->context);
  b->module = mlirModuleCreateEmpty(b->location);
  b->scratch = mlirModuleCreateEmpty(b->location);
  cute_specializer_init(&b->s, &b->arena, mlirModuleGetOperation(b->module));
  cute_llvm_leave();
  if (cute_handle_run(b, start, NULL) == CUTE_OK)
    return b;
  cute_builder_destroy(b);
  return NULL;
}

void cute_builder_destroy(CuteBuilder *builder) {
  if (!builder)
    return;
  cute_llvm_enter();
  cute_hooks_release(builder);
  if (builder->spare_marker.ptr)
    mlirOperationDestroy(builder->spare_marker);
  mlirModuleDestroy(builder->module);
  mlirModuleDestroy(builder->scratch);
  mlirContextDestroy(builder->context);
  cute_llvm_leave();
  cute_arena_release(&builder->arena);
  free(builder->failure);
  free(builder);
}

// ---- Locations

CuteLocation cute_handle_add_location(CuteBuilder *b, MlirLocation location) {
  CUTE_PUSH(&b->arena, b->locations, b->location_count, location);
  return (uint64_t)b->serial << 32 | (uint32_t)b->location_count;
}

typedef struct Locating {
  const char *file;
  int line, column;
  CuteLocation caller, result;
} Locating;

static void locate(CuteBuilder *b, void *data) {
  Locating *call = data;
  uint32_t caller = (uint32_t)call->caller;
  if (!call->file || call->line < 0 || call->column < 0)
    cute_handle_refuse(b, "a location needs a file, a line and a column");
  else if (call->caller &&
           (call->caller >> 32 != b->serial || caller - 1 >= (uint32_t)b->location_count))
    cute_handle_refuse(b, "the caller is no location of this builder");
  if (b->s.g.error)
    return;
  b->location = mlirLocationFileLineColGet(b->context, cute_ref(call->file), (unsigned)call->line,
                                           (unsigned)call->column);
  if (call->caller)
    b->location = mlirLocationCallSiteGet(b->location, b->locations[caller - 1]);
  call->result = cute_handle_add_location(b, b->location);
}

CuteLocation cute_builder_locate(CuteBuilder *builder, const char *file, int line, int column,
                                 CuteLocation caller) {
  Locating call = {file, line, column, caller, 0};
  cute_handle_run(builder, locate, &call);
  return call.result;
}

// ---- Checkpoints

Checkpoint cute_checkpoint_take(CuteBuilder *b) {
  MlirOperation marker = b->spare_marker;
  b->spare_marker = (MlirOperation){0};
  if (marker.ptr)
    cute_build_insert(&b->s.builder, marker);
  else
    marker = cute_build_conversion(&b->s.builder, 0, NULL, 0, NULL);
  return (Checkpoint){marker, cute_specializer_mark(&b->s)};
}

void cute_checkpoint_commit(CuteBuilder *b, Checkpoint checkpoint) {
  if (b->spare_marker.ptr)
    mlirOperationDestroy(b->spare_marker);
  mlirOperationRemoveFromParent(checkpoint.marker);
  b->spare_marker = checkpoint.marker;
}

// Constants stay, since they are hoisted above every marker. Uses go before their definitions.
void cute_checkpoint_roll_back(CuteBuilder *b, Checkpoint checkpoint) {
  cute_build_move_to_end(&b->s.builder, mlirOperationGetBlock(checkpoint.marker));
  Ops written = {0};
  for (MlirOperation op = checkpoint.marker; op.ptr; op = mlirOperationGetNextInBlock(op))
    CUTE_PUSH(&b->arena, written.items, written.count, op);
  while (written.count)
    mlirOperationDestroy(written.items[--written.count]);
  cute_specializer_rewind(&b->s, checkpoint.mark);
}
