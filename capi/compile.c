// One compile through the public API: from arguments to a request, through the cache, to a program.
#include "capi/compile.h"

#include "cache/entry.h"
#include "capi/options.h"
#include "capi/program.h"
#include "capi/shutdown.h"
#include "compiler/kernel_library.h"
#include "runtime/driver.h"
#include "runtime/error.h"
#include "runtime/file.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef struct Compilation {
  const CuteCompiler *compiler;
  const CuteArgument *arguments;
  Arena scratch;
  const Description *descriptions; // NULL until the arguments are described
  CompileRequest request;
  CuteProgram *program;

  bool simulates_ptx; // the code is for a GPU, and the simulator loads it as any other PTX
  bool caching;
  CacheSlot slot;
  FILE *warning_stream;
  char *warnings; // each followed by a NUL
  size_t warnings_size;
  bool has_error;
  char first_error[ERROR_MESSAGE_SIZE];
} Compilation;

static void on_diagnostic(void *data, bool is_error, const char *text) {
  Compilation *c = data;
  if (is_error && !c->has_error) {
    c->has_error = true;
    snprintf(c->first_error, sizeof c->first_error, "%s", text);
    size_t length = strlen(c->first_error);
    if (length && c->first_error[length - 1] == '\n')
      c->first_error[length - 1] = '\0';
  } else if (!is_error && c->warning_stream) {
    fwrite(text, 1, strlen(text) + 1, c->warning_stream);
  }
  // A handler may never return: Python ends a daemon thread there.
  cute_llvm_leave();
  if (c->compiler->on_diagnostic)
    c->compiler->on_diagnostic(c->compiler->diagnostic_data, is_error, text);
  cute_llvm_enter();
}

static void on_stage(void *data, const char *stage, Bytes text) {
  const CuteCompiler *compiler = ((Compilation *)data)->compiler;
  cute_llvm_leave();
  compiler->on_stage(compiler->stage_data, stage, text.data, text.size);
  cute_llvm_enter();
}

// ---- The request

const Description *cute_describe_arguments(Arena *arena, const CuteArgument *arguments, int count) {
  if (count < 0) {
    (void)CUTE_REFUSE("a compile cannot have %d arguments", count);
    return NULL;
  }
  Description *descriptions = CUTE_NEW(arena, Description, (size_t)count);
  for (int i = 0; i < count; i++) {
    if (cute_argument_describe(arena, &arguments[i], &descriptions[i]))
      continue;
    if (arguments[i].name)
      cute_error_prefix("argument '%s'", arguments[i].name);
    else
      cute_error_prefix("argument %d", i);
    return NULL;
  }
  return descriptions;
}

static bool describe_arguments(Compilation *c) {
  int count = c->request.argument_count;
  if (!c->descriptions)
    c->descriptions = cute_describe_arguments(&c->scratch, c->arguments, count);
  if (!c->descriptions)
    return false;
  CompileArgument *described = CUTE_NEW(&c->scratch, CompileArgument, (size_t)count);
  for (int i = 0; i < count; i++)
    described[i] = (CompileArgument){c->arguments[i].name, c->descriptions[i].text};
  c->request.arguments = described;
  return true;
}

DLDevice cute_choose_device(const CuteCompiler *compiler, const Description *arguments, int count) {
  if (compiler->has_device)
    return compiler->device;
  bool generic = false, gmem = false;
  for (int i = 0; i < count; i++) {
    if (arguments[i].gpu != CUTE_DEVICE_AUTO)
      return (DLDevice){kDLCUDA, arguments[i].gpu};
    generic |= arguments[i].uses_space[SPACE_GENERIC];
    gmem |= arguments[i].uses_space[SPACE_GMEM];
  }
  bool on_gpu = compiler->product == CUTE_PRODUCT_PTX || compiler->product == CUTE_PRODUCT_CUBIN ||
                ((gmem || !generic) && cute_gpu_is_available(compiler->target));
  return on_gpu ? (DLDevice){kDLCUDA, CUTE_DEVICE_AUTO} : (DLDevice){kDLCPU, 0};
}

// One library links the host code of several targets, so each needs a name of its own.
static const char *code_symbol(Arena *arena, const char *target) {
  char *symbol = cute_arena_format(arena, "cute_code_%s", target ? target : "default");
  symbol[strspn(symbol, "abcdefghijklmnopqrstuvwxyz0123456789_")] = '\0';
  return symbol;
}

static bool prepare_request(void *data) {
  static const Product products[] = {[CUTE_PRODUCT_CALLABLE] = PRODUCT_CALLABLE,
                                     [CUTE_PRODUCT_PTX] = PRODUCT_PTX,
                                     [CUTE_PRODUCT_CUBIN] = PRODUCT_CUBIN,
                                     [CUTE_PRODUCT_LIBRARY] = PRODUCT_CALLABLE};
  Compilation *c = data;
  const CuteCompiler *compiler = c->compiler;
  CompileRequest *request = &c->request;
  if (!describe_arguments(c))
    return false;
  DLDevice device = cute_choose_device(compiler, c->descriptions, request->argument_count);
  request->simulate = device.device_type == kDLCPU;
  request->product = products[compiler->product];
  if (request->simulate && request->product != PRODUCT_CALLABLE)
    return CUTE_REFUSE("PTX and cubins are for a GPU, and the device is the simulator");
  request->target = compiler->target;
  if (!request->simulate && !request->target) {
    request->default_target = cute_device_target(device.device_id);
    // Code for a GPU that is there, but too old, would only fail later.
    if (!request->default_target && compiler->product == CUTE_PRODUCT_CALLABLE &&
        device.device_id != CUTE_DEVICE_AUTO && device.device_id < cute_device_count())
      return false;
  }
  c->simulates_ptx =
      request->simulate && compiler->product == CUTE_PRODUCT_CALLABLE && getenv("CUTE_SIM_PTX");
  request->simulate &= !c->simulates_ptx;
  if (compiler->product == CUTE_PRODUCT_LIBRARY)
    request->code_symbol = code_symbol(&c->scratch, compiler->target);
  request->directory_count = compiler->directory_count;
  request->directories = (const char *const *)compiler->directories;
  request->check = compiler->flags[CUTE_FLAG_CHECK] && !c->simulates_ptx;
  request->line_info = compiler->flags[CUTE_FLAG_LINE_INFO];
  request->on_diagnostic = on_diagnostic;
  request->on_stage = compiler->on_stage ? on_stage : NULL;
  request->data = c;
  c->caching = compiler->flags[CUTE_FLAG_CACHE] &&
               cute_cache_open(&c->scratch, compiler->cache_directory, request, &c->slot);
  return true;
}

// ---- The artifact

static bool read_cache(void *data) {
  Compilation *c = data;
  Bytes warnings;
  if (!cute_cache_read(&c->slot, &c->program->artifact, &warnings))
    return false;
  for (size_t at = 0; at < warnings.size; at += strlen(warnings.data + at) + 1)
    on_diagnostic(c, false, warnings.data + at);
  return true;
}

static bool write_cache(void *data) {
  Compilation *c = data;
  cute_cache_write(&c->scratch, &c->slot, &c->program->artifact,
                   (Bytes){c->warnings, c->warnings_size});
  return true;
}

static bool obtain_artifact(Compilation *c) {
  Artifact *artifact = &c->program->artifact;
  if (c->caching && !c->request.on_stage) {
    c->program->cached = cute_guard(&artifact->arena, read_cache, c);
    if (c->program->cached)
      return true;
    cute_arena_release(&artifact->arena);
    *artifact = (Artifact){0};
  }
  c->warning_stream = c->caching ? open_memstream(&c->warnings, &c->warnings_size) : NULL;
  bool ok = cute_compile_artifact(&c->request, artifact);
  if (c->warning_stream && fclose(c->warning_stream) == 0 && ok)
    cute_guard(&c->scratch, write_cache, c);
  free(c->warnings);
  return ok ||
         CUTE_FAIL(CUTE_ERROR_COMPILE, "%s", c->has_error ? c->first_error : "the compile failed");
}

// Symbols change no code, only what a call checks, so they join the artifact after the cache.
static bool add_symbols(void *data) {
  Compilation *c = data;
  Artifact *artifact = &c->program->artifact;
  Arena *arena = &artifact->arena;
  if (c->simulates_ptx) {
    artifact->simulated = true;
    artifact->checked = c->compiler->flags[CUTE_FLAG_CHECK];
  }
  if (c->request.code_symbol)
    c->program->code_symbol = cute_arena_format(arena, "%s", c->request.code_symbol);
  if (c->request.path)
    c->program->path = cute_arena_format(arena, "%s", c->request.path);
  int *indices = CUTE_NEW(arena, int, (size_t)c->request.argument_count);
  if (cute_program_match(c->program, c->arguments, c->request.argument_count, indices) != CUTE_OK)
    return false;

  SymbolUse *uses = NULL;
  int64_t *known = NULL;
  int known_count = 0;
  for (int i = 0; i < c->request.argument_count; i++) {
    for (int j = 0; j < c->descriptions[i].symbol_count; j++) {
      SymbolLeaf leaf = c->descriptions[i].symbols[j];
      SymbolUse use = {
          cute_arena_format(arena, "%s%s", artifact->parameters[indices[i]].name, leaf.path), 0};
      while (use.symbol < known_count && known[use.symbol] != leaf.symbol)
        use.symbol++;
      if (use.symbol == known_count)
        CUTE_PUSH(arena, known, known_count, leaf.symbol);
      CUTE_PUSH(arena, uses, artifact->symbol_use_count, use);
    }
  }
  artifact->symbol_uses = uses;
  return true;
}

static CuteProgram *compile(Compilation c) {
  CuteProgram *program = cute_program_create();
  if (!program)
    return NULL;
  program->product = c.compiler->product;
  c.program = program;
  cute_llvm_enter();
  bool ok = cute_guard(&c.scratch, prepare_request, &c) && obtain_artifact(&c) &&
            cute_guard(&program->artifact.arena, add_symbols, &c) && cute_program_publish(program);
  cute_llvm_leave();
  cute_arena_release(&c.scratch);
  if (ok)
    return program;
  cute_program_destroy(program);
  return NULL;
}

CuteProgram *cute_compile(CuteCompiler *compiler, const char *path, const void *source, size_t size,
                          const char *entry, const CuteArgument *arguments, int count) {
  return compile((Compilation){
      .compiler = compiler,
      .arguments = arguments,
      .request = {
          .path = path, .source = {source, size}, .entry = entry, .argument_count = count}});
}

CuteProgram *cute_compile_described(const CuteCompiler *compiler, Bytes source,
                                    const CuteArgument *names, const Description *arguments,
                                    int count) {
  return compile((Compilation){.compiler = compiler,
                               .arguments = names,
                               .descriptions = arguments,
                               .request = {.source = source, .argument_count = count}});
}

CuteProgram *cute_compile_file(CuteCompiler *compiler, const char *path, const char *entry,
                               const CuteArgument *arguments, int count) {
  char in_library[PATH_MAX];
  const char *library = cute_library_directory();
  if (library && access(path, F_OK) != 0 &&
      snprintf(in_library, sizeof in_library, "%s/%s", library, path) < PATH_MAX &&
      access(in_library, F_OK) == 0)
    path = in_library;
  Bytes source;
  if (!cute_file_read(path, &source))
    return NULL;
  CuteProgram *program = cute_compile(compiler, strcmp(path, "-") == 0 ? NULL : path, source.data,
                                      source.size, entry, arguments, count);
  free((void *)source.data);
  return program;
}
