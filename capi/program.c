// Answers questions about a compiled program.
#include "capi/program.h"

#include "layout/value.h"
#include "runtime/error.h"

#include <stdlib.h>
#include <string.h>

CuteProgram *cute_program_create(void) {
  CuteProgram *program = cute_allocate(1, sizeof *program);
  if (program)
    program->references = 1;
  return program;
}

void cute_program_destroy(CuteProgram *program) {
  if (!program || --program->references > 0)
    return;
  cute_arena_release(&program->artifact.arena);
  free(program);
}

static CuteParameter publish_parameter(Arena *arena, const ArtifactParameter *parameter) {
  Algebra g = {.arena = arena};
  const Value *type = cute_type_parse(&g, parameter->type, strlen(parameter->type));
  if (type && type->kind == KIND_TENSOR)
    type = type->inner;
  Space space = type && type->kind == KIND_POINTER ? type->space : SPACE_GENERIC;
  return (CuteParameter){parameter->name, parameter->type, parameter->constant, parameter->written,
                         (CuteSpace)space};
}

static CuteKernel publish_kernel(Arena *arena, const ArtifactKernel *kernel) {
  uint32_t *offsets = CUTE_NEW(arena, uint32_t, (size_t)kernel->parameter_count);
  uint32_t *sizes = CUTE_NEW(arena, uint32_t, (size_t)kernel->parameter_count);
  for (int i = 0; i < kernel->parameter_count; i++) {
    offsets[i] = kernel->parameters[i].offset;
    sizes[i] = kernel->parameters[i].size;
  }
  CuteKernel result = {.symbol = kernel->symbol,
                       .parameter_count = kernel->parameter_count,
                       .parameter_offsets = offsets,
                       .parameter_sizes = sizes,
                       .shared_bytes = kernel->shared_bytes,
                       .registers = kernel->resources.registers,
                       .stack_bytes = kernel->resources.stack_bytes,
                       .spill_store_bytes = kernel->resources.spill_store_bytes,
                       .spill_load_bytes = kernel->resources.spill_load_bytes,
                       .static_shared_bytes = kernel->resources.static_shared_bytes};
  memcpy(result.grid, kernel->grid, sizeof result.grid);
  memcpy(result.block, kernel->block, sizeof result.block);
  memcpy(result.cluster, kernel->cluster, sizeof result.cluster);
  return result;
}

static bool publish(void *data) {
  CuteProgram *program = data;
  Artifact *artifact = &program->artifact;
  program->parameters =
      CUTE_NEW(&artifact->arena, CuteParameter, (size_t)artifact->parameter_count);
  for (int i = 0; i < artifact->parameter_count; i++)
    program->parameters[i] = publish_parameter(&artifact->arena, &artifact->parameters[i]);
  program->kernels = CUTE_NEW(&artifact->arena, CuteKernel, (size_t)artifact->kernel_count);
  for (int i = 0; i < artifact->kernel_count; i++)
    program->kernels[i] = publish_kernel(&artifact->arena, &artifact->kernels[i]);
  return true;
}

bool cute_program_publish(CuteProgram *program) {
  return cute_guard(&program->artifact.arena, publish, program);
}

const char *cute_program_entry(const CuteProgram *program) { return program->artifact.entry; }
const char *cute_program_target(const CuteProgram *program) { return program->artifact.target; }
const char *cute_program_path(const CuteProgram *program) { return program->path; }
bool cute_program_is_checked(const CuteProgram *program) { return program->artifact.checked; }
bool cute_program_was_cached(const CuteProgram *program) { return program->cached; }

const char *cute_program_import(const CuteProgram *program, int index) {
  const Artifact *artifact = &program->artifact;
  return index >= 0 && index < artifact->import_count ? artifact->imports[index] : NULL;
}

DLDeviceType cute_program_device_type(const CuteProgram *program) {
  return program->artifact.simulated ? kDLCPU : kDLCUDA;
}

int cute_program_parameter_count(const CuteProgram *program) {
  return program->artifact.parameter_count;
}

const CuteParameter *cute_program_parameter(const CuteProgram *program, int index) {
  return index >= 0 && index < program->artifact.parameter_count ? &program->parameters[index]
                                                                 : NULL;
}

int cute_program_kernel_count(const CuteProgram *program) { return program->artifact.kernel_count; }

const CuteKernel *cute_program_kernel(const CuteProgram *program, int index) {
  return index >= 0 && index < program->artifact.kernel_count ? &program->kernels[index] : NULL;
}

const char *cute_program_ptx(const CuteProgram *program) {
  return program->artifact.image.ptx.size ? program->artifact.image.ptx.data : "";
}

const void *cute_program_cubin(const CuteProgram *program, size_t *size) {
  *size = program->artifact.image.cubin.size;
  return *size ? program->artifact.image.cubin.data : NULL;
}

static bool is_taken(const int *indices, int count, int parameter) {
  for (int i = 0; i < count; i++)
    if (indices[i] == parameter)
      return true;
  return false;
}

static bool match_names(const Artifact *artifact, const CuteArgument *arguments, int count,
                        int *indices) {
  for (int i = 0; i < count; i++) {
    const char *name = arguments[i].name;
    indices[i] = -1;
    for (int p = 0; name && p < artifact->parameter_count; p++)
      if (strcmp(name, artifact->parameters[p].name) == 0)
        indices[i] = p;
    if (name && indices[i] < 0)
      return CUTE_REFUSE("'%s' has no parameter '%s'", artifact->entry, name);
    if (name && is_taken(indices, i, indices[i]))
      return CUTE_REFUSE("parameter '%s' is given twice", name);
  }
  return true;
}

CuteStatus cute_program_match(const CuteProgram *program, const CuteArgument *arguments, int count,
                              int *indices) {
  const Artifact *artifact = &program->artifact;
  if (!match_names(artifact, arguments, count, indices))
    return cute_error_status();
  if (count > artifact->parameter_count)
    return cute_status(CUTE_REFUSE("'%s' has %d parameter%s, and was given %d arguments",
                                   artifact->entry, artifact->parameter_count,
                                   artifact->parameter_count == 1 ? "" : "s", count));
  for (int i = 0, next = 0; i < count; i++) {
    while (is_taken(indices, count, next))
      next++;
    if (indices[i] < 0)
      indices[i] = next;
  }
  return CUTE_OK;
}
