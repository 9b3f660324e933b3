// The C text of a library compiled ahead of time: its header, and the source that joins its parts.
#include "capi/aot/c_text.h"

#include "capi/aot/c_names.h"
#include "runtime/embedded.h"

#include <string.h>

typedef struct CParameter {
  const char *type, *name;
  const char *member; // of a FlatValue
} CParameter;

typedef struct Writer {
  Arena *arena;
  const char *text;
  int count;
  CParameter *parameters;
} Writer;

CUTE_PRINTF(2, 3) static void add(Writer *w, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  const char *more = cute_arena_vformat(w->arena, format, arguments);
  va_end(arguments);
  w->text = cute_arena_format(w->arena, "%s%s", w->text, more);
}

static bool is_unused(const Writer *w, const char *name) {
  for (int i = 0; i < w->count; i++)
    if (strcmp(w->parameters[i].name, name) == 0)
      return false;
  return strcmp(name, "stream") != 0;
}

static const char *c_name(const Writer *w, const char *path) {
  const char *name = cute_aot_parameter_name(w->arena, path);
  while (!is_unused(w, name))
    name = cute_arena_format(w->arena, "%s_", name);
  return name;
}

static void add_parameter(Writer *w, const char *type, const char *path, const char *member) {
  CParameter parameter = {type, c_name(w, path), member};
  CUTE_PUSH(w->arena, w->parameters, w->count, parameter);
}

static const char *scalar_type(Arena *arena, ElementRow row) {
  if (row.number == NUMBER_FLOAT)
    return row.bits == 64 ? "double " : "float ";
  if (row.number == NUMBER_BOOL)
    return "bool ";
  return cute_arena_format(arena, "%sint%d_t ", row.number == NUMBER_UNSIGNED ? "u" : "",
                           row.bits < 8 ? 8 : row.bits);
}

// In the order that cute_signature_pack_flat takes them.
static void flatten(Writer *w, const Pattern *pattern) {
  const Value *type = pattern->type;
  if (type->kind == KIND_TENSOR) {
    add_parameter(w, "const DLTensor *", pattern->name, "pointer");
  } else if (type->kind == KIND_POINTER) {
    add_parameter(w, pattern->written ? "void *" : "const void *", pattern->name, "pointer");
  } else if (type->kind == KIND_SCALAR) {
    ElementRow row = cute_elements[type->element];
    const char *member = row.bits == 64 ? "number" : "single";
    add_parameter(w, scalar_type(w->arena, row), pattern->name,
                  row.number == NUMBER_FLOAT ? member : "integer");
  } else if (type->kind == KIND_STRUCT) {
    for (int i = 0; i < type->field_count; i++)
      flatten(w, &pattern->fields[i]);
  } else {
    for (int i = 0; i < pattern->leaf_count; i++)
      if (pattern->leaves[i].width)
        add_parameter(w, "int64_t ", pattern->leaves[i].path, "integer");
  }
}

static Writer start(Arena *arena, const LibraryPlan *plan) {
  Writer w = {.arena = arena, .text = ""};
  for (int i = 0; i < plan->signature.parameter_count; i++)
    flatten(&w, &plan->signature.parameters[i]);
  return w;
}

#define FLAT_VALUE "union { const void *pointer; int64_t integer; double number; float single; }"

static void add_object_call(Writer *w, const char *name) {
  add(w, "void *stream) {\n  " FLAT_VALUE " cute_values[%d];\n", w->count + 1);
  for (int i = 0; i < w->count; i++)
    add(w, "  cute_values[%d].%s = %s;\n", i, w->parameters[i].member, w->parameters[i].name);
  add(w, "  return cute_object_call(" OBJECT_RECORD "%s, cute_values, stream);\n}\n\n", name);
}

const char *cute_aot_header(Arena *arena, const LibraryPlan *plan) {
  Writer w = start(arena, plan);
  const char *name = plan->name;
  const Artifact *artifact = &plan->programs[0]->artifact;
  add(&w, HEADER_OPENING "%s, for%s", cute_version(),
      artifact->simulated ? " the simulator, as" : "");
  for (int i = 0; i < plan->count; i++)
    add(&w, "%s %s", i ? "," : "", plan->programs[i]->artifact.target);
  add(&w,
      ".\n#ifndef CUTE_LIBRARY_%s_H\n#define CUTE_LIBRARY_%s_H\n\n"
      "#include <dlpack/dlpack.h>\n\n#include <stdbool.h>\n#include <stdint.h>\n\n"
      "#ifdef __cplusplus\nextern \"C\" {\n#endif\n\n",
      name, name);
  if (plan->in_object)
    add(&w,
        "// From the object file, and from libcute, which it is linked with.\n"
        "extern char " OBJECT_RECORD "%s[];\n"
        "int cute_object_call(void *record, const void *values, void *stream);\n"
        "const char *cute_error_message(void);\n\n",
        name);
  add(&w, "// Checks the arguments against what was compiled, and runs the kernels on `stream`, a\n"
          "// CUstream or NULL. Returns 0, or a CuteStatus. Any thread may call it.\n");
  for (int i = 0; i < artifact->parameter_count; i++) {
    const ArtifactParameter *parameter = &artifact->parameters[i];
    add(&w, "//   %s: %s%s\n", parameter->name, parameter->type,
        parameter->constant  ? ", fixed"
        : parameter->written ? ", written"
                             : "");
  }
  add(&w, "%sint %s(", plan->in_object ? "static inline " : "", name);
  for (int i = 0; i < w.count; i++)
    add(&w, "%s%s, ", w.parameters[i].type, w.parameters[i].name);
  if (plan->in_object)
    add_object_call(&w, name);
  else
    add(&w,
        "void *stream);\n\n"
        "// Waits for the stream of a GPU, or of the current one for -1, and flushes what was "
        "printed.\n"
        "int %s_synchronize(int device, void *stream);\n\n"
        "// Why the last of these calls on this thread that failed did so.\n"
        "const char *%s_error(void);\n\n",
        name, name);
  add(&w, "#ifdef __cplusplus\n}\n#endif\n\n#endif\n");
  return w.text;
}

// What the source needs of runtime/embedded.h, since no header need be installed.
static const char declarations[] =
    "#include <stdbool.h>\n"
    "#include <stdint.h>\n"
    "typedef struct DLTensor DLTensor;\n"
    "typedef struct { int32_t type, id; } DLDevice;\n"
    "typedef " FLAT_VALUE " FlatValue;\n"
    "typedef struct { const char *archive, *archive_end, *code; } LibraryVariant;\n"
    "typedef struct {\n"
    "  uint32_t format;\n"
    "  const char *release, *functions, *device;\n"
    "  int32_t variant_count;\n"
    "  const LibraryVariant *variants;\n"
    "  void *instance;\n"
    "} Library;\n"
    "extern const char cute_embedded_functions[], cute_cuda_device[], cute_simulator_device[];\n"
    "int cute_embedded_call(Library *, const FlatValue *, void *);\n"
    "int cute_embedded_call_tvm_ffi(Library *, const void *, int32_t, void *);\n"
    "int cute_device_synchronize(DLDevice, void *);\n"
    "const char *cute_error_message(void);\n";

static void add_record(Writer *w, const LibraryPlan *plan) {
  for (int i = 0; i < plan->count; i++)
    add(w,
        "__asm__(\".pushsection .rodata\\n.balign 16\\ncute_archive%d:\\n"
        ".incbin \\\"archive%d\\\"\\ncute_archive_end%d:\\n.popsection\");\n"
        "extern const char cute_archive%d[], cute_archive_end%d[], %s[];\n",
        i, i, i, i, i, plan->programs[i]->code_symbol);
  add(w, "static const LibraryVariant cute_variants[] = {\n");
  for (int i = 0; i < plan->count; i++)
    add(w, "  {cute_archive%d, cute_archive_end%d, %s},\n", i, i, plan->programs[i]->code_symbol);
  add(w,
      "};\nLibrary cute_library = {%d, \"%s\", cute_embedded_functions, %s, %d, cute_variants};\n",
      LIBRARY_FORMAT, cute_version(),
      plan->programs[0]->artifact.simulated ? "cute_simulator_device" : "cute_cuda_device",
      plan->count);
}

const char *cute_aot_source(Arena *arena, const LibraryPlan *plan) {
  Writer w = start(arena, plan);
  add(&w, "%s", declarations);
  add_record(&w, plan);
  add(&w, "int %s(", plan->name);
  for (int i = 0; i < w.count; i++)
    add(&w, "%sp%d, ", w.parameters[i].type, i);
  add(&w, "void *stream) {\n  FlatValue values[] = {");
  for (int i = 0; i < w.count; i++)
    add(&w, "{.%s = p%d}, ", w.parameters[i].member, i);
  add(&w, "{0}};\n  return cute_embedded_call(&cute_library, values, stream);\n}\n");
  add(&w,
      "int %s_synchronize(int device, void *stream) {\n"
      "  return cute_device_synchronize((DLDevice){%d, device}, stream);\n}\n"
      "const char *%s_error(void) { return cute_error_message(); }\n",
      plan->name, cute_program_device_type(plan->programs[0]), plan->name);
  if (plan->tvm_ffi)
    add(&w,
        "int __tvm_ffi_%s(void *self, const void *arguments, int32_t count, void *result) {\n"
        "  return cute_embedded_call_tvm_ffi(&cute_library, arguments, count, result);\n}\n",
        plan->tvm_ffi_name);
  return w.text;
}

const char *cute_aot_exports(Arena *arena, const LibraryPlan *plan) {
  const char *name = plan->name;
  return cute_arena_format(
      arena,
      "{ global: cute_library; \"%s\"; %s_synchronize; %s_error; __tvm_ffi_*; local: *; };\n", name,
      name, name);
}
