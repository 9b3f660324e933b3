// The gpu.module, and the functions that are written into it.
#include "passes/specialize/walker.h"

#include <mlir-c/BuiltinAttributes.h>
#include <string.h>

static const char *unused_name(Specializer *s, const char *name, bool in_gpu_module) {
  const char *candidate = name;
  for (int suffix = 1;; suffix++) {
    bool taken = cute_symbol_find(s, candidate).ptr && !(in_gpu_module && candidate == name);
    for (int i = 0; in_gpu_module && i < s->instance_count; i++)
      taken |= strcmp(s->instances[i].name, candidate) == 0;
    if (!taken)
      return candidate;
    candidate = cute_arena_format(s->g.arena, "%s_%d", name, suffix);
  }
}

MlirBlock cute_gpu_module_body(Specializer *s) {
  if (!s->gpu_module.ptr && !s->g.error) {
    Builder b = s->builder;
    MlirBlock top = cute_op_body(s->module, 0);
    b.position = (Position){top, mlirBlockGetFirstOperation(top)};
    b.location = mlirOperationGetLocation(s->module);
    MlirNamedAttribute name = cute_named_string(&b, "sym_name", unused_name(s, "kernels", false));
    s->gpu_module = cute_build_op(&b, (OpSpec){"gpu.module", ATTRIBUTES(name), .region_count = 1});
    cute_build_block(&b, s->gpu_module, 0, 0, NULL);
    mlirOperationSetAttributeByName(s->module, cute_ref("gpu.container_module"),
                                    mlirUnitAttrGet(b.context));
  }
  return s->gpu_module.ptr ? cute_op_body(s->gpu_module, 0) : (MlirBlock){0};
}

const Instance *cute_instance_find(Specializer *s, const char *key) {
  for (int i = 0; i < s->instance_count; i++)
    if (strcmp(s->instances[i].key, key) == 0)
      return &s->instances[i];
  return NULL;
}

void cute_kernel_needs(Specializer *s, const char *symbol) {
  MlirOperation source = cute_symbol_find(s, symbol);
  if (!source.ptr || s->g.error || cute_instance_find(s, symbol))
    return;
  int index = s->instance_count;
  CUTE_PUSH(s->g.arena, s->instances, s->instance_count, ((Instance){symbol, symbol, {0}}));
  MlirOperation copy;
  if (cute_op_is(source, "func.func")) {
    copy = cute_specialize_typed(s, source, cute_gpu_module_body(s));
  } else {
    copy = mlirOperationClone(source);
    mlirBlockAppendOwnedOperation(cute_gpu_module_body(s), copy);
  }
  s->instances[index].function = copy;
}

void cute_instances_truncate(Specializer *s, int count) {
  for (; s->instance_count > count; s->instance_count--)
    if (s->instances[s->instance_count - 1].function.ptr)
      mlirOperationDestroy(s->instances[s->instance_count - 1].function);
}

// A PTX name has only letters, digits and underscores.
const char *cute_instance_name(Specializer *s, const char *name) {
  char *text = cute_arena_format(s->g.arena, "%s%s", strchr("0123456789_", *name) ? "k" : "", name);
  for (char *c = text; *c; c++)
    if (!strchr("0123456789", *c) && (unsigned)((*c | 0x20) - 'a') >= 26)
      *c = '_';
  return unused_name(s, text, true);
}
