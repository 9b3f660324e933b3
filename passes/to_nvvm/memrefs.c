// Upstream converts views of memrefs, and affine ops, only after they have become arithmetic.
#include "passes/to_nvvm/steps.h"

#include <mlir-c/Conversion.h>
#include <mlir-c/Dialect/MemRef.h>

static bool needs_expansion(MlirOperation op) {
  return cute_op_has_prefix(op, "affine.") ||
         (cute_op_has_prefix(op, "memref.") &&
          (cute_op_is(op, "memref.subview") || cute_op_is(op, "memref.expand_shape") ||
           cute_op_is(op, "memref.collapse_shape")));
}

Ops cute_expand_memref_views(Rewrite *r) {
  static const PassFactory PASSES[] = {mlirCreateMemRefExpandStridedMetadataPass,
                                       mlirCreateConversionLowerAffinePass};
  Ops ops = cute_ops_inside(r->arena, r->module);
  for (int i = 0; i < ops.count; i++) {
    if (needs_expansion(ops.items[i])) {
      cute_rewrite_run_upstream(r, r->module, COUNT_OF(PASSES), PASSES);
      return cute_ops_inside(r->arena, r->module);
    }
  }
  return ops;
}
