// Blackwell's instructions for a pair of blocks need clusters that hold whole pairs.
#include "dialect/emitter.h"
#include "passes/checks/steps.h"

#include <string.h>

static bool works_in_pairs(Arena *arena, MlirOperation kernel) {
  Ops ops = cute_ops_inside(arena, kernel);
  for (int i = 0; i < ops.count; i++) {
    if (!cute_op_is(ops.items[i], "llvm.inline_asm"))
      continue;
    const char *text = cute_op_string(arena, ops.items[i], "asm_string");
    if (text && strstr(text, "tcgen05.alloc.cta_group::2"))
      return true;
  }
  return false;
}

static MlirValue cluster_blocks(Rewrite *r, MlirOperation launch, MlirOperation kernel) {
  enum { DEPENDENCIES = 0, CLUSTER_X = 7 }; // among the groups of a launch's operands
  MlirAttribute groups = cute_op_attribute(launch, "operandSegmentSizes");
  MlirAttribute known = cute_op_attribute(kernel, "known_cluster_size");
  int first = mlirDenseI32ArrayGetElement(groups, DEPENDENCIES) + CLUSTER_X - 1;
  MlirType word = cute_int_type(r->b, 64);
  MlirValue blocks = cute_rewrite_int(r, 1, 64);
  for (int axis = 0; axis < 3; axis++) {
    MlirValue size =
        mlirDenseI32ArrayGetElement(groups, CLUSTER_X + axis)
            ? mlirOperationGetOperand(launch, first + axis)
            : cute_rewrite_int(r, known.ptr ? mlirDenseI32ArrayGetElement(known, axis) : 1, 64);
    MlirType type = cute_build_type_of(r->b, size);
    if (!mlirTypeEqual(type, word))
      size = cute_build_unary(r->b, mlirTypeIsAIndex(type) ? "arith.index_cast" : "arith.extsi",
                              size, word);
    blocks = cute_build_binary(r->b, "arith.muli", blocks, size);
  }
  return blocks;
}

void cute_check_pairs(Rewrite *r, MlirOperation op) {
  MlirOperation kernel =
      cute_op_is(op, "gpu.launch_func") ? cute_kernel_of(r, op) : (MlirOperation){0};
  if (!kernel.ptr || !works_in_pairs(r->arena, kernel) || !cute_rewrite_at(r, op))
    return;
  MlirValue blocks = cluster_blocks(r, op, kernel);
  MlirValue odd = cute_build_binary(r->b, "arith.andi", blocks, cute_rewrite_int(r, 1, 64));
  MlirValue ok = cute_build_compare(r->b, "arith.cmpi", CMPI_EQ, odd, cute_rewrite_int(r, 0, 64));
  cute_emit_check(&r->b->emitter, ok.ptr,
                  "the kernel's tensor memory needs a pair of blocks, but a cluster of this launch "
                  "has {}",
                  1, (Handle[]){blocks.ptr});
}
