// Shows inferred types in an open document. An op's location records which values got one: no
// hover prints that, and a copy keeps it.
#include "lsp/hover.h"

#include "dialect/builder.h"
#include "dialect/operation.h"
#include "passes/walk.h"

#include <mlir-c/BuiltinAttributes.h>

static const char SHOWN[] = "cute_shown_types";

void cute_editor_show_types(Arena *arena, MlirOperation op, MlirOperation surveyed) {
  Values values = cute_values_inside(arena, op);
  Values twins = cute_values_inside(arena, surveyed);
  int *shown = CUTE_NEW(arena, int, values.count);
  bool any_shown = false;
  for (int i = 0; i < values.count; i++) {
    MlirType inferred = mlirValueGetType(twins.items[i]);
    shown[i] = !mlirTypeEqual(mlirValueGetType(values.items[i]), inferred);
    any_shown |= shown[i];
    mlirValueSetType(values.items[i], inferred);
  }
  if (!any_shown)
    return;
  MlirContext context = mlirOperationGetContext(op);
  MlirNamedAttribute record =
      mlirNamedAttributeGet(mlirIdentifierGet(context, cute_ref(SHOWN)),
                            mlirDenseBoolArrayGet(context, values.count, shown));
  MlirLocation location = mlirOperationGetLocation(op);
  mlirOperationSetLocation(
      op, mlirLocationFusedGet(context, 1, &location, mlirDictionaryAttrGet(context, 1, &record)));
}

// Null if the op shows no inferred type.
static MlirAttribute record_of(MlirOperation op) {
  MlirLocation location = mlirOperationGetLocation(op);
  MlirAttribute metadata = {0};
  if (mlirLocationIsAFused(location) && mlirLocationFusedGetNumLocations(location) == 1)
    metadata = mlirLocationFusedGetMetadata(location);
  if (!metadata.ptr || !mlirAttributeIsADictionary(metadata))
    return (MlirAttribute){0};
  MlirAttribute record = mlirDictionaryAttrGetElementByName(metadata, cute_ref(SHOWN));
  return record.ptr && mlirAttributeIsADenseBoolArray(record) ? record : (MlirAttribute){0};
}

static void hide_types(Algebra *g, MlirOperation op, void *unused) {
  (void)unused;
  if (cute_op_is(op, "builtin.module"))
    EACH_OP (inner, cute_op_body(op, 0))
      hide_types(g, inner, NULL);
  MlirAttribute record = record_of(op);
  if (!record.ptr)
    return;
  Values values = cute_values_inside(g->arena, op);
  for (int i = 0; i < values.count && i < mlirDenseArrayGetNumElements(record); i++)
    if (mlirDenseBoolArrayGetElement(record, i))
      mlirValueSetType(values.items[i], cute_type_any(mlirOperationGetContext(op)));
  MlirLocation written;
  mlirLocationFusedGetLocations(mlirOperationGetLocation(op), &written);
  mlirOperationSetLocation(op, written);
}

void cute_editor_hide_types(MlirOperation op) { cute_op_examine(op, false, hide_types, NULL); }
