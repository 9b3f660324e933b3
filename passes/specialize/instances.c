// The gpu.module, and the functions that are written into it.
#include "passes/specialize/walker.h"

#include <mlir-c/BuiltinAttributes.h>
#include <string.h>

// ---- Names

static const char *with_suffix(Specializer *s, const char *name, int suffix) {
  return suffix ? cute_arena_format(s->g.arena, "%s_%d", name, suffix) : name;
}

static const char *gpu_module_name(Specializer *s) {
  for (int suffix = 0;; suffix++) {
    const char *name = with_suffix(s, "kernels", suffix);
    if (!cute_symbol_find(s, name).ptr && !(s->entry_name && strcmp(name, s->entry_name) == 0))
      return name;
  }
}

// A kernel has its generic function's name, but no other symbol's.
static bool is_taken(Specializer *s, const char *name, int suffix) {
  name = with_suffix(s, name, suffix);
  return cute_map_get(&s->instance_names, cute_text_key(s, name)) ||
         (suffix && cute_symbol_find(s, name).ptr);
}

// The search starts at the last suffix of that name, and goes down first, for rewinds.
static const char *unused_name(Specializer *s, const char *name) {
  int *suffix = (int *)cute_map_get(&s->last_suffixes, cute_text_key(s, name));
  if (!suffix) {
    suffix = CUTE_NEW(s->g.arena, int, 1);
    cute_map_set(s->g.arena, &s->last_suffixes, cute_text_key(s, name), suffix);
  }
  while (*suffix && !is_taken(s, name, *suffix - 1))
    --*suffix;
  while (is_taken(s, name, *suffix))
    ++*suffix;
  return with_suffix(s, name, *suffix);
}

// Later stages put these beside the kernels.
static bool is_needed_later(const char *name) {
  static const char *const names[] = {"vprintf", "cute_failure", "cute_kernel_fail",
                                      "cute_is_simulated"};
  for (size_t i = 0; i < sizeof names / sizeof *names; i++)
    if (strcmp(name, names[i]) == 0)
      return true;
  return false;
}

// A PTX name has only letters, digits and underscores.
const char *cute_instance_name(Specializer *s, const char *name) {
  char *text = cute_arena_format(s->g.arena, "%s%s%s", strchr("0123456789_", *name) ? "k" : "",
                                 name, is_needed_later(name) ? "_" : "");
  for (char *c = text; *c; c++)
    if (!strchr("0123456789", *c) && (unsigned)((*c | 0x20) - 'a') >= 26)
      *c = '_';
  return unused_name(s, text);
}

// ---- Functions

MlirBlock cute_gpu_module_body(Specializer *s) {
  if (!s->gpu_module.ptr && !s->g.error) {
    Builder b = s->builder;
    MlirBlock top = cute_op_body(s->module, 0);
    b.position = (Position){top, mlirBlockGetFirstOperation(top)};
    b.location = mlirOperationGetLocation(s->module);
    MlirNamedAttribute name = cute_named_string(&b, "sym_name", gpu_module_name(s));
    s->gpu_module = cute_build_op(&b, (OpSpec){"gpu.module", ATTRIBUTES(name), .region_count = 1});
    cute_build_block(&b, s->gpu_module, 0, 0, NULL);
    mlirOperationSetAttributeByName(s->module, cute_ref("gpu.container_module"),
                                    mlirUnitAttrGet(b.context));
  }
  return s->gpu_module.ptr ? cute_op_body(s->gpu_module, 0) : (MlirBlock){0};
}

const Instance *cute_instance_find(Specializer *s, const char *key) {
  return cute_map_get(&s->instance_keys, cute_text_key(s, key));
}

// With NULL for `found`, the instance can no longer be found.
static void index_instance(Specializer *s, const Instance *instance, const Instance *found) {
  cute_map_set(s->g.arena, &s->instance_keys, cute_text_key(s, instance->key), found);
  cute_map_set(s->g.arena, &s->instance_names, cute_text_key(s, instance->name), found);
}

Instance *cute_instance_add(Specializer *s, Instance instance) {
  Instance *added = CUTE_NEW(s->g.arena, Instance, 1);
  *added = instance;
  CUTE_PUSH(s->g.arena, s->instances, s->instance_count, added);
  index_instance(s, added, added);
  return added;
}

void cute_kernel_needs(Specializer *s, const char *symbol) {
  MlirOperation source = cute_symbol_find(s, symbol);
  if (!source.ptr || s->g.error || cute_instance_find(s, symbol))
    return;
  Instance *instance = cute_instance_add(s, (Instance){symbol, symbol, {0}});
  if (cute_op_is(source, "func.func")) {
    instance->function = cute_specialize_typed(s, source, cute_gpu_module_body(s));
  } else {
    instance->function = mlirOperationClone(source);
    mlirBlockAppendOwnedOperation(cute_gpu_module_body(s), instance->function);
  }
}

void cute_instances_truncate(Specializer *s, int count) {
  while (s->instance_count > count) {
    const Instance *instance = s->instances[--s->instance_count];
    index_instance(s, instance, NULL);
    if (instance->function.ptr)
      mlirOperationDestroy(instance->function);
  }
}
