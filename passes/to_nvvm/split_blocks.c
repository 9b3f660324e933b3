// Upstream's lowering of scf moves the whole rest of a block for each op that it lowers, which is
// quadratic in time and memory. So long blocks are cut into short ones first.
#include "passes/to_nvvm/steps.h"

enum { SCF_OPS_PER_BLOCK = 16 };

static void split_block(Rewrite *r, MlirRegion region, MlirBlock block) {
  MlirBlock current = block;
  int seen = 0;
  for (MlirOperation op = mlirBlockGetFirstOperation(block), next; op.ptr; op = next) {
    next = mlirOperationGetNextInBlock(op);
    if (cute_op_has_prefix(op, "scf.") && ++seen > SCF_OPS_PER_BLOCK) {
      MlirBlock previous = current;
      current = mlirBlockCreate(0, NULL, NULL);
      mlirRegionInsertOwnedBlockAfter(region, previous, current);
      cute_build_move_before(r->b, op);
      if (!mlirBlockEqual(previous, block))
        cute_build_move_to_end(r->b, previous);
      cute_build_op(r->b, (OpSpec){"cf.br", SUCCESSORS(current)});
      seen = 1;
    }
    if (!mlirBlockEqual(current, block)) {
      mlirOperationRemoveFromParent(op);
      mlirBlockAppendOwnedOperation(current, op);
    }
  }
}

void cute_split_long_blocks(Rewrite *r) {
  mlirContextGetOrLoadDialect(r->b->context, cute_ref("cf"));
  Ops functions = cute_functions_inside(r->arena, r->module);
  for (int i = 0; i < functions.count && !r->g->error; i++) {
    MlirRegion region = mlirOperationGetRegion(functions.items[i], 0);
    EACH_BLOCK (block, region)
      split_block(r, region, block);
  }
}
