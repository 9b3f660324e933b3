// mbarriers, named barriers, clusters, and the other ways in which Hopper's threads cooperate.
#include "dialect/atoms/tma.h"
#include "dialect/instruction.h"
#include "dialect/rules.h"
#include "dialect/rules/cast.h"
#include "dialect/rules/options.h"
#include "dialect/rules/tensor.h"
#include "dialect/rules/threads.h"
#include "dialect/target.h"

#include <inttypes.h>
#include <mlir-c/BuiltinAttributes.h>
#include <string.h>

// An operand as an i32. That it lies from `least` to `most` is a precondition.
static MlirValue number_in(Call *call, const Value *value, const char *what, int64_t least,
                           int64_t most) {
  Algebra *g = call->g;
  Int number = cute_value_int(g, value, what);
  Int above = cute_int_compare(g, INT_LE, cute_int(least), number);
  Int below = cute_int_compare(g, INT_LE, number, cute_int(most));
  cute_require(g, cute_bool_and(g, above, below),
               cute_arena_format(g->arena, "%s must be from {} to {}, but is {}", what),
               cute_int(least), cute_int(most), number);
  return call->ir ? cute_build_leaf(call->ir, number, 32) : (MlirValue){0};
}

static MlirValue emit(Call *call, const char *name, Ptx ptx) {
  const InstructionRow *row = cute_instruction_find(call, name);
  return call->ir ? cute_build_instruction(call->ir, row, ptx)[0] : (MlirValue){0};
}

static MlirValue emit_value(Call *call, const char *name, Ptx ptx, Slot result) {
  MlirType type = call->ir ? cute_slot_type(call->ir, result) : (MlirType){0};
  ptx.result_count = 1;
  ptx.results = &type;
  return emit(call, name, ptx);
}

static const Slot truth_slot = {KIND_SCALAR, ELEMENT_BOOL, SPACE_GENERIC, NULL};

// ---- mbarriers

enum { MOST_COUNT = (1 << 20) - 1, MOST_BLOCKS = 16 };

MlirValue cute_mbarrier_address(Call *call, const Value *pointer) {
  if (pointer->space != SPACE_SMEM || cute_elements[pointer->element].bits != 64 ||
      pointer->alignment < 8 || pointer->swizzle.bits)
    cute_fail(call->g, "an mbarrier is an i64 in smem, but got %s",
              cute_type_text(call->g, pointer));
  return cute_ssa(pointer->handle);
}

void cute_rule_mbarrier_init(Call *call) {
  MlirValue barrier = cute_mbarrier_address(call, call->operands[0]);
  MlirValue count = number_in(call, call->operands[1], "the count", 1, MOST_COUNT);
  emit(call, "mbarrier.init", (Ptx){OPERANDS(barrier, count)});
}

// Whether `scope`, if given, is the cluster rather than the block.
static bool is_cluster_scope(Call *call, int operand) {
  const Value *scope = cute_call_optional(call, operand);
  if (scope && strcmp(scope->text, "cluster") != 0 && strcmp(scope->text, "cta") != 0)
    cute_fail(call->g, "the scope must be cta or cluster, but is %s", scope->text);
  return scope && strcmp(scope->text, "cluster") == 0;
}

void cute_rule_mbarrier_arrive(Call *call) {
  MlirValue operands[2] = {cute_mbarrier_address(call, call->operands[0])};
  const Value *bytes = cute_call_optional(call, 1);
  const Value *block = cute_call_optional(call, 2);
  if (bytes)
    operands[1] = number_in(call, bytes, "the number of bytes", 0, MOST_COUNT);
  if (block) {
    MlirValue rank = number_in(call, block, "the block", 0, MOST_BLOCKS - 1);
    operands[0] = emit_value(call, "mapa.shared", (Ptx){OPERANDS(operands[0], rank), .pure = true},
                             (Slot){KIND_SCALAR, ELEMENT_I32, SPACE_GENERIC, NULL});
  }
  emit(call, "mbarrier.arrive",
       (Ptx){.pieces = {bytes ? ".expect_tx" : "",
                        is_cluster_scope(call, 3) ? ".release.cluster" : "",
                        block ? "cluster" : "cta", bytes ? ", $1" : ""},
             .operands = operands,
             .operand_count = bytes ? 2 : 1});
}

void cute_rule_mbarrier_expect(Call *call) {
  MlirValue barrier = cute_mbarrier_address(call, call->operands[0]);
  MlirValue bytes = number_in(call, call->operands[1], "the number of bytes", 0, MOST_COUNT);
  emit(call, "mbarrier.expect_tx", (Ptx){OPERANDS(barrier, bytes)});
}

static void await_phase(Call *call, bool blocks) {
  MlirValue barrier = cute_mbarrier_address(call, call->operands[0]);
  MlirValue parity = number_in(call, call->operands[1], "the parity", 0, 1);
  Ptx ptx = {.pieces = {is_cluster_scope(call, 2) ? ".acquire.cluster" : ""},
             OPERANDS(barrier, parity)};
  if (blocks)
    emit(call, "mbarrier.wait", ptx);
  else
    cute_call_return(call,
                     cute_value_of_scalar(call->g, ELEMENT_BOOL,
                                          emit_value(call, "mbarrier.test", ptx, truth_slot).ptr));
}

void cute_rule_mbarrier_wait(Call *call) { await_phase(call, true); }
void cute_rule_mbarrier_test(Call *call) { await_phase(call, false); }
void cute_rule_fence_mbarrier_init(Call *call) {
  cute_instruction_plain(call, "fence.mbarrier_init");
}

void cute_rule_fence_proxy_async(Call *call) {
  const Value *space = cute_call_optional(call, 0);
  bool global = space && strcmp(space->text, "gmem") == 0;
  if (space && !global && strcmp(space->text, "smem") != 0)
    cute_fail(call->g, "the space must be smem or gmem, but is %s", space->text);
  emit(call, "fence.proxy.async", (Ptx){.pieces = {global ? "global" : "shared::cta"}});
}

// ---- Named barriers

static void named_barrier(Call *call, const char *action) {
  enum { LAST_BARRIER = 15, WARP = 32, MOST_THREADS = 1024 };
  Algebra *g = call->g;
  int64_t block = cute_block_threads(call);
  MlirValue barrier = number_in(call, call->operands[0], "the barrier", 0, LAST_BARRIER);
  MlirValue threads = number_in(call, call->operands[1], "the number of threads", WARP,
                                block ? (block + WARP - 1) / WARP * WARP : MOST_THREADS);
  Int count = cute_value_int(g, call->operands[1], "the number of threads");
  cute_require(g, cute_int_is_multiple(g, count, cute_int(WARP)),
               "a barrier counts whole warps, but got {} threads", count);
  emit(call, "bar", (Ptx){.pieces = {action}, OPERANDS(barrier, threads)});
}

void cute_rule_barrier_sync(Call *call) { named_barrier(call, "sync"); }
void cute_rule_barrier_arrive(Call *call) { named_barrier(call, "arrive"); }

// ---- Clusters

static void return_cluster_register(Call *call, const char *name, int width) {
  cute_require_target(call, "sm_90", "a cluster");
  cute_return_register(call, name, width);
}

void cute_rule_cluster_idx(Call *call) { return_cluster_register(call, "clusterid", 64); }
void cute_rule_cluster_dim(Call *call) { return_cluster_register(call, "cluster.nctaid", 32); }
void cute_rule_block_in_cluster(Call *call) { return_cluster_register(call, "cluster.ctaid", 32); }

void cute_rule_block_rank(Call *call) {
  cute_require_target(call, "sm_90", "a cluster");
  cute_call_return(call,
                   cute_value_of_int(call->g, cute_special_register(call, "cluster.ctarank", 32)));
}

void cute_rule_cluster_arrive(Call *call) {
  const Value *relaxed = cute_call_optional(call, 0);
  emit(call, "barrier.cluster.arrive",
       (Ptx){.pieces = {relaxed && relaxed->truth ? ".relaxed" : ""}});
}

void cute_rule_cluster_wait(Call *call) { cute_instruction_plain(call, "barrier.cluster.wait"); }

void cute_rule_cluster_sync(Call *call) {
  cute_rule_cluster_arrive(call);
  cute_rule_cluster_wait(call);
}

void cute_rule_map_to_block(Call *call) {
  Algebra *g = call->g;
  Builder *b = call->ir;
  const Value *input = call->operands[0];
  Value pointer = *cute_value_pointer(g, input);
  if (pointer.space != SPACE_SMEM)
    cute_fail(g, "needs shared memory, but got %s", cute_type_text(g, input));
  MlirValue rank = number_in(call, call->operands[1], "the block", 0, MOST_BLOCKS - 1);
  MlirValue local = {0};
  if (b)
    local = cute_build_unary(b, "llvm.addrspacecast", cute_ssa(pointer.handle),
                             cute_pointer_type(b, SPACE_GENERIC));
  pointer.space = SPACE_GENERIC;
  pointer.handle = emit_value(call, "mapa", (Ptx){OPERANDS(local, rank), .pure = true},
                              (Slot){KIND_POINTER, ELEMENT_I8, SPACE_GENERIC, NULL})
                       .ptr;
  const Value *remote = cute_value(g, pointer);
  cute_call_return(call, input->kind == KIND_TENSOR ? cute_tensor_make(g, remote, input->layout)
                                                    : remote);
}

// ---- Scheduling

static void order_grids(Call *call, const char *action) {
  if (call->target && call->target->sm >= 90)
    emit(call, "griddepcontrol", (Ptx){.pieces = {action}});
}

void cute_rule_grid_wait(Call *call) { order_grids(call, "wait"); }
void cute_rule_grid_release(Call *call) { order_grids(call, "launch_dependents"); }

static MlirValue answer_address(Call *call, const Value *pointer) {
  if (pointer->space != SPACE_SMEM || pointer->alignment < 16 || pointer->swizzle.bits)
    cute_fail(call->g, "the answer takes 16 aligned bytes of smem, but got %s",
              cute_type_text(call->g, pointer));
  return cute_ssa(pointer->handle);
}

void cute_rule_try_cancel(Call *call) {
  MlirValue answer = answer_address(call, call->operands[0]);
  MlirValue barrier = cute_mbarrier_address(call, call->operands[1]);
  emit(call, cute_option_flag(call, 2) ? "clc.try_cancel.all" : "clc.try_cancel",
       (Ptx){OPERANDS(answer, barrier)});
}

void cute_rule_cancelled_block(Call *call) {
  MlirValue answer = answer_address(call, call->operands[0]);
  static const char *const parts[] = {"$0, _, _, _", "_, $0, _, _", "_, _, $0, _"};
  Ptx ptx = {.pieces = {parts[cute_axis(call, 1)]}, OPERANDS(answer)};
  MlirValue block =
      emit_value(call, "clc.query", ptx, (Slot){KIND_SCALAR, ELEMENT_I32, SPACE_GENERIC, NULL});
  cute_call_return(call, cute_value_of_scalar(call->g, ELEMENT_I32, block.ptr));
}

// ---- Roles

void cute_rule_elect(Call *call) {
  MlirValue chosen = emit_value(call, "elect", (Ptx){.keep_memory = true}, truth_slot);
  cute_call_return(call, cute_value_of_scalar(call->g, ELEMENT_BOOL, chosen.ptr));
}

static void set_registers(Call *call, const char *direction) {
  enum { FEWEST = 24, MOST = 256 };
  Algebra *g = call->g;
  Builder *b = call->ir;
  int64_t count = cute_value_static_int(g, call->operands[0], "the number of registers");
  if (count < FEWEST || count > MOST || count % 8)
    cute_fail(g, "a thread has a multiple of 8 registers from %d to %d, but got %" PRId64, FEWEST,
              MOST, count);
  if (b && !mlirOperationGetAttributeByName(b->function, cute_ref("nvvm.maxnreg")).ptr &&
      !(cute_block_threads(call) &&
        mlirOperationGetAttributeByName(b->function, cute_ref("nvvm.minctasm")).ptr))
    cute_fail(g,
              "is ignored unless the launch has registers(n), or a static block and min_blocks(n)");
  emit(call, "setmaxnreg",
       (Ptx){.pieces = {direction, cute_arena_format(g->arena, "%" PRId64, count)}});
}

void cute_rule_setmaxnreg_increase(Call *call) { set_registers(call, "inc"); }
void cute_rule_setmaxnreg_decrease(Call *call) { set_registers(call, "dec"); }
