// Loads programs and libraries into this process, and calls them.
#include "capi/program.h"
#include "capi/shutdown.h"
#include "compiler/request.h"
#include "runtime/embedded.h"
#include "runtime/error.h"
#include "runtime/tvm_ffi.h"
#include "sim/device.h"

#include <cute/library.h>

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

struct CuteFunction {
  CuteProgram *program;
  // From a program.
  LinkedCode *linked;
  Variant variant;
  Callable *callable;
  // From a library.
  int descriptor;
  char alias[32];
  void *handle, *instance;
  const LibraryFunctions *library;
  bool waits_to_close, stays_open;
  CuteFunction *next; // among the retired
};

static CuteFunction *keep_if(CuteFunction *function, bool ok) {
  if (ok)
    return function;
  cute_function_destroy(function);
  return NULL;
}

// ---- Programs

static bool link_program(CuteFunction *function) {
  const Artifact *artifact = &function->program->artifact;
  if (function->program->product != CUTE_PRODUCT_CALLABLE)
    return CUTE_REFUSE("'%s' was not compiled as CUTE_PRODUCT_CALLABLE", artifact->entry);
  char error[1024];
  function->variant.artifact = artifact;
  cute_llvm_enter();
  function->linked = cute_code_link(artifact, &function->variant.code, error, sizeof error);
  cute_llvm_leave();
  if (!function->linked)
    return CUTE_FAIL(CUTE_ERROR_COMPILE, "%s", error);
  function->callable = cute_callable_create(
      artifact->simulated ? &cute_simulator_device : &cute_cuda_device, &function->variant, 1);
  return function->callable;
}

CuteFunction *cute_function_load(CuteProgram *program) {
  CuteFunction *function = cute_allocate(1, sizeof *function);
  if (!function)
    return NULL;
  program->references++;
  function->program = program;
  function->descriptor = -1;
  return keep_if(function, link_program(function));
}

// ---- Libraries

static bool read_elf_header(int descriptor, ElfW(Ehdr) * header) {
  return pread(descriptor, header, sizeof *header, 0) >= SELFMAG &&
         memcmp(header->e_ident, ELFMAG, SELFMAG) == 0;
}

bool cute_library_detect(const char *path) {
  struct stat status;
  if (stat(path, &status) != 0 || !S_ISREG(status.st_mode))
    return false;
  int descriptor = open(path, O_RDONLY | O_CLOEXEC);
  if (descriptor < 0)
    return false;
  ElfW(Ehdr) header;
  bool is_elf = read_elf_header(descriptor, &header);
  close(descriptor);
  return is_elf;
}

// The loader crashes on a file that was cut short. The table of sections comes last in one.
static bool check_whole(int descriptor) {
  ElfW(Ehdr) header = {0};
  struct stat status;
  if (!read_elf_header(descriptor, &header) || fstat(descriptor, &status) != 0)
    return CUTE_FAIL(CUTE_ERROR_FILE, "it is no shared library");
  return header.e_shoff + (uint64_t)header.e_shnum * header.e_shentsize <=
             (uint64_t)status.st_size ||
         CUTE_FAIL(CUTE_ERROR_FILE, "it is cut short");
}

// The loader knows libraries by name, and would hand out an old one that had the same path. So the
// file is named by a descriptor, which stays open for as long as the loader holds it.
static bool open_library(CuteFunction *function, const char *path) {
  function->descriptor = open(path, O_RDONLY | O_CLOEXEC);
  if (function->descriptor < 0)
    return CUTE_FAIL(CUTE_ERROR_FILE, "%s", strerror(errno));
  if (!check_whole(function->descriptor))
    return false;
  snprintf(function->alias, sizeof function->alias, "/proc/self/fd/%d", function->descriptor);
  function->handle = dlopen(function->alias, RTLD_NOW | RTLD_LOCAL);
  return function->handle || CUTE_FAIL(CUTE_ERROR_FILE, "%s", dlerror());
}

static void close_library(CuteFunction *function) {
  if (function->instance && !function->stays_open)
    function->library->close(function->instance);
  if (function->handle)
    dlclose(function->handle);
  void *still_held = function->handle ? dlopen(function->alias, RTLD_NOW | RTLD_NOLOAD) : NULL;
  if (still_held)
    dlclose(still_held);
  else if (function->descriptor >= 0)
    close(function->descriptor);
}

// Closing a library with GPU code waits for the GPU, so that is left to the next cute_library_load.
static CuteFunction *_Atomic retired;

static void retire(CuteFunction *function) {
  function->next = retired;
  while (!atomic_compare_exchange_weak(&retired, &function->next, function))
    continue;
}

static void close_retired(void) {
  for (CuteFunction *function = atomic_exchange(&retired, NULL), *next; function; function = next) {
    next = function->next;
    close_library(function);
    free(function);
  }
}

static bool adopt_failure(const LibraryFunctions *library) {
  return CUTE_FAIL(library->error_status(), "%s", library->error_message());
}

static bool bind_library(CuteFunction *function) {
  const Library *library = dlsym(function->handle, "cute_library");
  if (!library)
    return CUTE_FAIL(CUTE_ERROR_FILE, "it was not made by cute-compile");
  if (library->format > LIBRARY_FORMAT)
    return CUTE_FAIL(CUTE_ERROR_FILE,
                     "it has format version %u, from release %s, and release %s reads up to %d",
                     library->format, library->release, cute_version(), LIBRARY_FORMAT);
  function->program = cute_program_create();
  if (!function->program || !cute_embedded_read(library, 0, &function->program->artifact) ||
      !cute_program_publish(function->program))
    return false;
  function->program->product = CUTE_PRODUCT_LIBRARY;
  function->library = library->functions;
  if (library->format >= 2)
    function->library->set_interrupt_check(cute_interrupt_is_wanted);
  const Artifact *artifact = &function->program->artifact;
  bool on_gpu = !artifact->simulated && artifact->kernel_count;
  // The runtime of format 1 would unload kernels that a graph holds, and spoil any capture.
  function->stays_open = on_gpu && library->format == 1;
  function->waits_to_close = on_gpu && !function->stays_open;
  function->instance = function->library->open(library);
  return function->instance || adopt_failure(function->library);
}

CuteFunction *cute_library_load(const char *path) {
  close_retired();
  CuteFunction *function = cute_allocate(1, sizeof *function);
  if (!function)
    return NULL;
  bool ok = open_library(function, path) && bind_library(function);
  if (!ok)
    cute_error_prefix("cannot load '%s'", path);
  return keep_if(function, ok);
}

// ---- Either

void cute_function_destroy(CuteFunction *function) {
  if (!function)
    return;
  cute_callable_destroy(function->callable);
  cute_llvm_enter();
  cute_code_unlink(function->linked);
  cute_llvm_leave();
  cute_program_destroy(function->program);
  if (function->waits_to_close) {
    retire(function);
    return;
  }
  close_library(function);
  free(function);
}

const CuteProgram *cute_function_program(const CuteFunction *function) { return function->program; }

CuteStatus cute_function_call(CuteFunction *function, const CuteArgument *arguments, int count,
                              int device, void *stream) {
  if (function->callable)
    return cute_callable_call(function->callable, arguments, count, device, stream);
  return cute_status(
      function->library->call(function->instance, arguments, count, device, stream) == CUTE_OK ||
      adopt_failure(function->library));
}

CuteStatus cute_function_prepare(CuteFunction *function, int device) {
  return cute_status(!function->callable || cute_callable_load(function->callable, device));
}

CuteStatus cute_function_call_flat(CuteFunction *function, const void *values, void *stream) {
  return cute_callable_call_flat(function->callable, values, stream);
}

CuteStatus cute_function_set_schedules(CuteFunction *function, int count, uint64_t seed) {
  if (count < 0)
    return cute_status(CUTE_REFUSE("there cannot be %d schedules", count));
  if (!function->callable || !function->program->artifact.simulated)
    return cute_status(CUTE_REFUSE("schedules need source that is compiled for the simulator"));
  function->callable->more_schedules = count;
  function->callable->seed = seed;
  return CUTE_OK;
}

void cute_function_excuse_unwritten(CuteFunction *function) {
  const Artifact *artifact = &function->program->artifact;
  if (function->callable)
    function->callable->excuses_unwritten = artifact->simulated && artifact->checked;
}

CuteStatus cute_function_on_memory_report(CuteFunction *function, CuteReportHandler *handler,
                                          void *data) {
  const Artifact *artifact = &function->program->artifact;
  if (!function->callable || !artifact->simulated || !artifact->checked)
    return cute_status(
        CUTE_REFUSE("a memory report needs source that is compiled with checks for the simulator"));
  function->callable->reporter = (Reporter){handler, data};
  return CUTE_OK;
}

static CuteStatus call_function(void *function, const CuteArgument *arguments, int count,
                                int device, void *stream) {
  return cute_function_call(function, arguments, count, device, stream);
}

int cute_function_call_tvm_ffi(void *function, const void *arguments, int32_t count, void *result) {
  const Artifact *artifact = &((CuteFunction *)function)->program->artifact;
  Callee callee = {call_function, function, !artifact->simulated && artifact->kernel_count};
  return cute_tvm_ffi_call(callee, arguments, count, result);
}
