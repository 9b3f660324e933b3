// The types that the source's values have had, over all instances of their functions.
#include "dialect/operation.h"
#include "passes/specialize/specializer.h"

void cute_sightings_add(Specializer *s, MlirValue source, Term term) {
  Sighting sighting = {source, term.type, {0}};
  if (term.type->kind == KIND_FOREIGN && term.ssa.ptr)
    sighting.foreign = mlirValueGetType(term.ssa);
  CUTE_PUSH(s->g.arena, s->sightings->items, s->sightings->count, sighting);
}

bool cute_sightings_include(const Sightings *sightings, MlirOperation function) {
  MlirBlock body = cute_op_body(function, 0);
  for (int i = 0; i < sightings->count; i++) {
    MlirValue source = sightings->items[i].source;
    if (mlirValueIsABlockArgument(source) && mlirBlockArgumentGetOwner(source).ptr == body.ptr)
      return true;
  }
  return false;
}

// For each value one of its sightings, or `mixed` if they differ.
static Map agreement(Specializer *s, const Sighting *mixed) {
  Map agreed = {0};
  for (int i = 0; i < s->sightings->count; i++) {
    const Sighting *next = &s->sightings->items[i];
    const Sighting *earlier = cute_map_get(&agreed, KEY(next->source.ptr));
    bool agrees = !earlier || (earlier != mixed && cute_type_equal(earlier->type, next->type));
    cute_map_set(s->g.arena, &agreed, KEY(next->source.ptr), agrees ? next : mixed);
  }
  return agreed;
}

void cute_sightings_apply(Specializer *s, Ops definitions) {
  Sighting mixed = {0};
  Map agreed = agreement(s, &mixed);
  MlirType any = cute_type_any(s->builder.context);
  for (int i = 0; i < definitions.count; i++) {
    Values values = cute_values_inside(s->g.arena, definitions.items[i]);
    for (int j = 0; j < values.count; j++) {
      const Sighting *seen = cute_map_get(&agreed, KEY(values.items[j].ptr));
      if (!seen || seen == &mixed || !mlirTypeEqual(mlirValueGetType(seen->source), any))
        continue;
      MlirType type =
          seen->foreign.ptr ? seen->foreign : cute_type_get(&s->g, s->builder.context, seen->type);
      if (!s->g.error)
        mlirValueSetType(seen->source, type);
      s->g.error = NULL;
    }
  }
}
