// The runtime as it sits inside a library compiled ahead of time.
#include "runtime/embedded.h"

#include "runtime/error.h"
#include "runtime/tvm_ffi.h"

#include <stdatomic.h>
#include <stdlib.h>

typedef struct LoadedLibrary {
  int count;
  Artifact *artifacts;
  Variant *variants;
  Callable *callable;
} LoadedLibrary;

typedef struct ArchiveReading {
  Bytes archive;
  uint32_t format;
  Artifact *artifact;
} ArchiveReading;

static bool read_archive(void *data) {
  const ArchiveReading *reading = data;
  return cute_archive_read(reading->archive, reading->format, reading->artifact) ||
         CUTE_FAIL(CUTE_ERROR_FILE, "the library is damaged");
}

bool cute_embedded_read(const Library *library, int index, Artifact *artifact) {
  const LibraryVariant *variant = &library->variants[index];
  ArchiveReading reading = {{variant->archive, (size_t)(variant->archive_end - variant->archive)},
                            library->format,
                            artifact};
  return cute_guard(&artifact->arena, read_archive, &reading);
}

static bool fill_instance(LoadedLibrary *instance, const Library *library) {
  instance->artifacts = cute_allocate((size_t)library->variant_count, sizeof(Artifact));
  instance->variants = cute_allocate((size_t)library->variant_count, sizeof(Variant));
  if (!instance->artifacts || !instance->variants)
    return false;
  instance->count = library->variant_count;
  for (int i = 0; i < instance->count; i++) {
    if (!cute_embedded_read(library, i, &instance->artifacts[i]))
      return false;
    instance->variants[i] = (Variant){&instance->artifacts[i], library->variants[i].code};
  }
  instance->callable = cute_callable_create(library->device, instance->variants, instance->count);
  return instance->callable;
}

static void close_instance(void *data) {
  LoadedLibrary *instance = data;
  cute_callable_destroy(instance->callable);
  cute_cuda_unload_retired(); // this copy of the runtime may be about to go
  for (int i = 0; i < instance->count; i++)
    cute_arena_release(&instance->artifacts[i].arena);
  free(instance->artifacts);
  free(instance->variants);
  free(instance);
}

static void *open_instance(const Library *library) {
  LoadedLibrary *instance = cute_allocate(1, sizeof *instance);
  if (!instance || fill_instance(instance, library))
    return instance;
  close_instance(instance);
  return NULL;
}

static CuteStatus call_instance(void *instance, const CuteArgument *arguments, int count,
                                int device, void *stream) {
  return cute_callable_call(((LoadedLibrary *)instance)->callable, arguments, count, device,
                            stream);
}

const LibraryFunctions cute_embedded_functions = {open_instance,      close_instance,
                                                  call_instance,      cute_error_status,
                                                  cute_error_message, cute_set_interrupt_check};

static LoadedLibrary *own_instance(Library *library) {
  void *instance = library->instance;
  if (instance)
    return instance;
  void *fresh = open_instance(library);
  if (!fresh || atomic_compare_exchange_strong(&library->instance, &instance, fresh))
    return fresh;
  close_instance(fresh);
  return instance;
}

int cute_embedded_call(Library *library, const FlatValue *values, void *stream) {
  const LoadedLibrary *instance = own_instance(library);
  return (int)(instance ? cute_callable_call_flat(instance->callable, values, stream)
                        : cute_error_status());
}

int cute_embedded_call_tvm_ffi(Library *library, const void *arguments, int32_t count,
                               void *result) {
  LoadedLibrary *instance = own_instance(library);
  if (!instance)
    return cute_tvm_ffi_raise();
  if (instance->artifacts->simulated)
    cute_set_interrupt_check(cute_tvm_ffi_check_signals);
  bool on_gpu = !instance->artifacts->simulated && instance->artifacts->kernel_count;
  return cute_tvm_ffi_call((Callee){call_instance, instance, on_gpu}, arguments, count, result);
}
