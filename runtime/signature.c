// Turns the types of an artifact's parameters into patterns, once, when it is loaded.
#include "runtime/signature.h"

#include "runtime/describe.h"
#include "runtime/error.h"
#include "runtime/number.h"

#include <cute/tensor.h>

#include <string.h>

typedef struct Preparer {
  Algebra g;
  const Artifact *artifact;
  Signature *signature;
  const ArtifactParameter *parameter;
  int slot; // within the parameter
} Preparer;

static int find_symbol(Preparer *p, const char *path) {
  for (int i = 0; i < p->artifact->symbol_use_count; i++) {
    const SymbolUse *use = &p->artifact->symbol_uses[i];
    if (strcmp(use->leaf, path) != 0)
      continue;
    if (use->symbol >= p->signature->symbol_count)
      p->signature->symbol_count = use->symbol + 1;
    return use->symbol;
  }
  return NO_SYMBOL;
}

static void add_leaf(Preparer *p, Pattern *pattern, Int value, const char *path) {
  Leaf leaf = {value.value, value.width, find_symbol(p, path), path};
  CUTE_PUSH(p->g.arena, pattern->leaves, pattern->leaf_count, leaf);
}

// Returns whether all the leaves are plain integers.
static bool add_leaves(Preparer *p, Pattern *pattern, const Tuple *tuple, const char *part) {
  const Tuple *leaves = cute_tuple_leaves(&p->g, tuple);
  bool plain = true;
  for (int i = 0; i < leaves->count; i++) {
    const Tuple *leaf = leaves->modes[i];
    bool whole = !part && tuple->kind != TUPLE_LIST;
    add_leaf(p, pattern, leaf->leaf,
             whole ? pattern->name : cute_leaf_path(p->g.arena, pattern->name, part, i));
    plain &= leaf->kind == TUPLE_INT && leaf->basis_depth == 0;
  }
  return plain;
}

static bool add_layout(Preparer *p, Pattern *pattern) {
  return add_leaves(p, pattern, pattern->type->layout.shape, "shape") &&
         add_leaves(p, pattern, pattern->type->layout.stride, "stride");
}

static bool prepare_pointer(Preparer *p, Pattern *pattern, const Value *pointer) {
  if (pointer->kind != KIND_POINTER || pointer->space > SPACE_GMEM)
    return false;
  const ArtifactParameter *parameter = p->parameter;
  pattern->pointer = pointer;
  pattern->dtype = cute_element_dtype(pointer->element);
  pattern->written =
      p->slot < parameter->slot_count ? parameter->slot_written[p->slot] : parameter->written;
  p->signature->memory_count++;
  p->signature->number_count += 2 * CUTE_MAX_RANK;
  return true;
}

static const char *spell_static(Algebra *g, const Value *type) {
  if (cute_kind_is_literal(type->kind))
    return cute_literal_text(g, type);
  if (type->kind == KIND_TYPE)
    return cute_elements[type->element].name;
  if (type->kind == KIND_FUNCTION)
    return cute_arena_format(g->arena, "@%s", type->text);
  return type->kind == KIND_STRING ? cute_arena_format(g->arena, "\"%s\"", type->text) : NULL;
}

// Returns whether a caller can pass a value of the type.
static bool prepare_parts(Preparer *p, Pattern *pattern, bool is_static) {
  const Value *type = pattern->type;
  switch (type->kind) {
  case KIND_TENSOR:
    return prepare_pointer(p, pattern, type->inner) && add_layout(p, pattern) &&
           pattern->leaf_count <= 2 * CUTE_MAX_RANK;
  case KIND_POINTER: return prepare_pointer(p, pattern, type);
  case KIND_SCALAR:
    add_leaf(p, pattern, (Int){.value = 1, .width = 64}, pattern->name);
    return true;
  case KIND_INT_TUPLE:
  case KIND_SHAPE:
  case KIND_STRIDE:
  case KIND_COORD: add_leaves(p, pattern, type->tuple, NULL); return true;
  case KIND_LAYOUT: add_layout(p, pattern); return true;
  default: return is_static;
  }
}

static bool prepare_pattern(Preparer *p, Pattern *pattern, const char *name, const Value *type) {
  *pattern = (Pattern){.name = name, .type = type, .text = cute_type_text(&p->g, type)};
  if (type->kind == KIND_STRUCT) {
    pattern->fields = CUTE_NEW(p->g.arena, Pattern, (size_t)type->field_count);
    for (int i = 0; i < type->field_count; i++) {
      const char *path = cute_arena_format(p->g.arena, "%s.%s", name, type->fields[i].name);
      if (!prepare_pattern(p, &pattern->fields[i], path, type->fields[i].value))
        return false;
    }
    return true;
  }
  int slots = cute_value_slot_count(type);
  if (!prepare_parts(p, pattern, slots == 0))
    return CUTE_FAIL(CUTE_ERROR_COMPILE,
                     "parameter '%s' of '%s' has type %s, which a caller cannot pass", name,
                     p->artifact->entry, pattern->text);
  if (slots == 0)
    pattern->spelling = spell_static(&p->g, type);
  p->slot += slots;
  return true;
}

bool cute_signature_prepare(Arena *arena, const Artifact *artifact, Signature *signature) {
  *signature = (Signature){.entry = artifact->entry};
  signature->parameters = CUTE_NEW(arena, Pattern, (size_t)artifact->parameter_count);
  for (int i = 0; i < artifact->parameter_count; i++) {
    const ArtifactParameter *parameter = &artifact->parameters[i];
    if (parameter->constant)
      continue;
    Preparer p = {{.arena = arena}, artifact, signature, parameter, 0};
    const Value *type = cute_type_parse(&p.g, parameter->type, strlen(parameter->type));
    if (!type)
      return CUTE_FAIL(CUTE_ERROR_COMPILE,
                       "parameter '%s' of '%s' has type %s, which a caller cannot pass: %s",
                       parameter->name, artifact->entry, parameter->type, p.g.error);
    if (!prepare_pattern(&p, &signature->parameters[signature->parameter_count++], parameter->name,
                         type))
      return false;
    signature->slot_count += p.slot;
  }
  return true;
}
