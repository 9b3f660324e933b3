// Object files that hold a callable program as data. Writing one compiles nothing again, and
// reading one needs no linker: a record is found by its mark, in whatever file it was linked into.
#include "capi/aot/c_names.h"
#include "capi/aot/c_text.h"
#include "capi/shutdown.h"
#include "passes/codegen/data_object.h"
#include "runtime/archive.h"
#include "runtime/error.h"
#include "runtime/file.h"
#include "runtime/tvm_ffi.h"

#include <cute/library.h>

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum { MARK_BYTES = 16 };
static const char MARK[MARK_BYTES] = "\177cute-mlir-call";

// The archive follows, and then the name, the roles and the notes, each with its NUL.
typedef struct ObjectRecord {
  char mark[MARK_BYTES];
  uint64_t format, archive_bytes, text_bytes;
  CuteFunction *_Atomic loaded; // at the first call of a record that was linked into the process
} ObjectRecord;

// ---- Writing

typedef struct ObjectWriting {
  Arena arena;
  Unit unit;
  CuteProgram *program;
  const CuteExport *export;
  Bytes object;
  const char *header;
} ObjectWriting;

static Bytes make_record(Arena *arena, const Artifact *artifact, const CuteExport *export) {
  Bytes archive = cute_archive_write(arena, artifact);
  const char *texts[] = {export->name, export->roles ? export->roles : "",
                         export->notes ? export->notes : ""};
  ObjectRecord record = {.format = LIBRARY_FORMAT, .archive_bytes = archive.size};
  memcpy(record.mark, MARK, MARK_BYTES);
  for (int i = 0; i < 3; i++)
    record.text_bytes += strlen(texts[i]) + 1;
  size_t size = sizeof record + archive.size + record.text_bytes;
  char *bytes = CUTE_NEW(arena, char, size);
  char *next = mempcpy(mempcpy(bytes, &record, sizeof record), archive.data, archive.size);
  for (int i = 0; i < 3; i++)
    next = stpcpy(next, texts[i]) + 1;
  return (Bytes){bytes, size};
}

static bool make_files(void *data) {
  ObjectWriting *w = data;
  const char *name = w->export->name;
  const Artifact *artifact = &w->program->artifact;
  LibraryPlan plan = {.name = name, .count = 1, .programs = &w->program, .in_object = true};
  if (!cute_aot_function_may_be_named(name))
    plan.name = cute_arena_format(&w->arena, "%s_entry", name);
  if (!*name || !cute_aot_function_may_be_named(plan.name))
    return CUTE_REFUSE("'%s' cannot name a function in C", name);
  if (!cute_signature_prepare(&w->arena, artifact, &plan.signature))
    return false;
  w->header = cute_aot_header(&w->arena, &plan);

  Algebra g = {.arena = &w->arena};
  DataObject object = {cute_arena_format(g.arena, OBJECT_RECORD "%s", plan.name),
                       make_record(g.arena, artifact, w->export), NULL, "cute_object_call_tvm_ffi"};
  if (w->export->roles)
    object.function = cute_arena_format(g.arena, "__tvm_ffi_%s", name);
  w->object = cute_codegen_data_object(&g, &w->unit, &object);
  return !g.error || CUTE_FAIL(CUTE_ERROR_COMPILE, "%s", g.error);
}

CuteStatus cute_object_write(const char *path, const char *header_path, CuteProgram *program,
                             const CuteExport *export) {
  if (program->product != CUTE_PRODUCT_CALLABLE)
    return cute_status(
        CUTE_REFUSE("'%s' was not compiled as CUTE_PRODUCT_CALLABLE", program->artifact.entry));
  ObjectWriting w = {.program = program, .export = export};
  cute_llvm_enter();
  bool ok = cute_guard(&w.arena, make_files, &w);
  cute_unit_close(&w.unit);
  cute_llvm_leave();
  StagedFile files[2] = {{0}};
  ok = ok && cute_file_stage(&files[0], path, w.object, DEFFILEMODE) &&
       (!header_path ||
        cute_file_stage(&files[1], header_path, (Bytes){w.header, strlen(w.header)}, DEFFILEMODE));
  ok = cute_file_finish(files, 2, ok);
  cute_arena_release(&w.arena);
  return cute_status(ok);
}

// ---- Reading

typedef struct RecordReading {
  const ObjectRecord *record;
  Artifact *artifact;
} RecordReading;

static bool read_archive(void *data) {
  const RecordReading *r = data;
  size_t size = r->record->archive_bytes;
  char *copy = CUTE_NEW(&r->artifact->arena, char, size);
  memcpy(copy, r->record + 1, size);
  return cute_archive_read((Bytes){copy, size}, LIBRARY_FORMAT, r->artifact) ||
         CUTE_FAIL(CUTE_ERROR_FILE, "it is damaged");
}

static CuteProgram *read_program(const ObjectRecord *record) {
  if (record->format != LIBRARY_FORMAT) {
    cute_error_set(CUTE_ERROR_FILE, "it has format version %llu, and release %s reads %d",
                   (unsigned long long)record->format, cute_version(), LIBRARY_FORMAT);
    return NULL;
  }
  CuteProgram *program = cute_program_create();
  if (program &&
      cute_guard(&program->artifact.arena, read_archive,
                 &(RecordReading){record, &program->artifact}) &&
      cute_program_publish(program))
    return program;
  cute_program_destroy(program);
  return NULL;
}

static CuteExport read_texts(const ObjectRecord *record) {
  CuteExport export = {.name = (const char *)(record + 1) + record->archive_bytes};
  export.roles = strchr(export.name, 0) + 1;
  export.notes = strchr(export.roles, 0) + 1;
  return export;
}

static bool is_whole(const ObjectRecord *record, size_t room) {
  if (record->archive_bytes > room || record->text_bytes > room - record->archive_bytes)
    return false;
  const char *text = (const char *)(record + 1) + record->archive_bytes;
  int ends = 0;
  for (size_t i = 0; i < record->text_bytes; i++)
    ends += !text[i];
  return ends == 3;
}

static bool read_records(Bytes file, CuteExportHandler *handler, void *data) {
  bool found = false;
  for (size_t at = 0; at + sizeof(ObjectRecord) <= file.size; at += MARK_BYTES) {
    const ObjectRecord *record = (const void *)(file.data + at);
    if (memcmp(record->mark, MARK, MARK_BYTES) != 0)
      continue;
    if (!is_whole(record, file.size - at - sizeof *record))
      return CUTE_FAIL(CUTE_ERROR_FILE, "it is cut short");
    CuteProgram *program = read_program(record);
    if (!program)
      return false;
    CuteExport export = read_texts(record);
    handler(data, program, &export);
    found = true;
  }
  return found || CUTE_FAIL(CUTE_ERROR_FILE, "it holds no function that cute-mlir has exported");
}

CuteStatus cute_object_read(const char *path, CuteExportHandler *handler, void *data) {
  Bytes file;
  if (!cute_file_read(path, &file))
    return cute_error_status();
  bool ok = read_records(file, handler, data);
  if (!ok)
    cute_error_prefix("cannot load '%s'", path);
  free((void *)file.data);
  return cute_status(ok);
}

// ---- Calls from the object's own code

static CuteFunction *load_once(ObjectRecord *record) {
  CuteFunction *function = record->loaded;
  if (function)
    return function;
  CuteProgram *program = read_program(record);
  CuteFunction *fresh = program ? cute_function_load(program) : NULL;
  cute_program_destroy(program);
  if (!fresh || atomic_compare_exchange_strong(&record->loaded, &function, fresh))
    return fresh;
  cute_function_destroy(fresh);
  return function;
}

int cute_object_call(void *record, const void *values, void *stream) {
  CuteFunction *function = load_once(record);
  return (int)(function ? cute_function_call_flat(function, values, stream) : cute_error_status());
}

static CuteStatus call_by_roles(void *data, const CuteArgument *arguments, int count, int device,
                                void *stream) {
  ObjectRecord *record = data;
  const char *roles = read_texts(record).roles;
  if ((size_t)count != strlen(roles))
    return cute_status(CUTE_REFUSE("'%s' takes %zu arguments, not %d", read_texts(record).name,
                                   strlen(roles), count));
  CuteArgument passed[count + 1];
  int used = 0;
  for (const CuteArgument *a = arguments; *roles; a++, roles++) {
    if (*roles == 'v')
      passed[used++] = *a;
    else if (*roles == 's' && a->kind == CUTE_ARGUMENT_POINTER)
      stream = a->as.pointer.address;
    else if (*roles == 's' && a->kind == CUTE_ARGUMENT_INT)
      stream = (void *)(intptr_t)a->as.integer;
    else if (*roles != 'i' && a->kind != CUTE_ARGUMENT_NONE)
      return cute_status(CUTE_REFUSE("argument %d must be %s", (int)(a - arguments),
                                     *roles == 's' ? "a stream" : "None, as it was compiled"));
  }
  return cute_function_call(record->loaded, passed, used, device, stream);
}

int cute_object_call_tvm_ffi(void *record, const void *arguments, int32_t count, void *result) {
  const CuteFunction *function = load_once(record);
  if (!function)
    return cute_tvm_ffi_raise();
  const Artifact *artifact = &cute_function_program(function)->artifact;
  Callee callee = {call_by_roles, record, !artifact->simulated && artifact->kernel_count};
  return cute_tvm_ffi_call(callee, arguments, count, result);
}
