// The specializer's observer for the survey.
#include "lsp/observations.h"

#include "dialect/operation.h"

typedef struct Observation {
  MlirValue source;
  const Value *type;
} Observation;

typedef struct Observations {
  Observer observer; // first, so that the specializer's pointer finds the rest
  Observation *items;
} Observations;

static Observations *observations_of(const Specializer *s) { return (Observations *)s->observer; }

static void on_bind(Specializer *s, MlirValue source, Term term) {
  Observation observation = {source, term.type};
  CUTE_PUSH(s->g.arena, observations_of(s)->items, s->observer->count, observation);
}

void cute_observations_start(Specializer *s) {
  s->observer = &CUTE_NEW(s->g.arena, Observations, 1)->observer;
  s->observer->on_bind = on_bind;
}

bool cute_observations_include(const Specializer *s, MlirOperation function) {
  MlirBlock body = cute_op_body(function, 0);
  for (int i = 0; i < s->observer->count; i++) {
    MlirValue source = observations_of(s)->items[i].source;
    if (mlirValueIsABlockArgument(source) && mlirBlockArgumentGetOwner(source).ptr == body.ptr)
      return true;
  }
  return false;
}

// For each value one of its observations, or `mixed` if they differ.
static Map agreement(Specializer *s, const Observation *mixed) {
  Map agreed = {0};
  for (int i = 0; i < s->observer->count; i++) {
    const Observation *next = &observations_of(s)->items[i];
    const Observation *earlier = cute_map_get(&agreed, KEY(next->source.ptr));
    bool agrees = !earlier || (earlier != mixed && cute_type_equal(earlier->type, next->type));
    cute_map_set(s->g.arena, &agreed, KEY(next->source.ptr), agrees ? next : mixed);
  }
  return agreed;
}

void cute_observations_apply(Specializer *s, Ops definitions) {
  Observation mixed = {0};
  Map agreed = agreement(s, &mixed);
  MlirType any = cute_type_any(s->builder.context);
  for (int i = 0; i < definitions.count; i++) {
    Values values = cute_values_inside(s->g.arena, definitions.items[i]);
    for (int j = 0; j < values.count; j++) {
      const Observation *seen = cute_map_get(&agreed, KEY(values.items[j].ptr));
      if (!seen || seen == &mixed || !mlirTypeEqual(mlirValueGetType(seen->source), any))
        continue;
      MlirType type = cute_type_get(&s->g, s->builder.context, seen->type);
      if (!s->g.error)
        mlirValueSetType(seen->source, type);
      s->g.error = NULL;
    }
  }
}
