// The table from upstream's ops to PTX. The dialect's own instructions arrive as PTX already.
#include "passes/to_sim/upstream_ptx.h"

#include <string.h>

// In `ptx`, <name> is the value of that attribute, and <name?text> is `text` if the op has the
// attribute. The first row that fits is taken.
typedef struct UpstreamRow {
  const char *name; // without "nvvm." or "llvm.nvvm."
  int results, operands;
  const char *ptx;
  const char *attribute, *value; // a further condition
} UpstreamRow;

#define ROW(name, results, operands, ptx) {name, results, operands, ptx, NULL, NULL}

static const UpstreamRow ROWS[] = {
    ROW("barrier0", 0, 0, "bar.sync 0;"),
    ROW("barrier", 0, 0, "bar.sync 0;"),
    ROW("barrier", 0, 1, "bar.sync $0;"),
    ROW("barrier", 0, 2, "bar.sync $0, $1;"),
    ROW("bar.warp.sync", 0, 1, "bar.warp.sync $0;"),
    ROW("cluster.arrive", 0, 0, "barrier.cluster.arrive<aligned?.aligned>;"),
    ROW("cluster.arrive.relaxed", 0, 0, "barrier.cluster.arrive.relaxed<aligned?.aligned>;"),
    ROW("cluster.wait", 0, 0, "barrier.cluster.wait<aligned?.aligned>;"),

    ROW("shfl.sync", 1, 4, "shfl.sync.<kind>.b32 $0, $2, $3, $4, $1;"),
    ROW("shfl.sync", 2, 4, "shfl.sync.<kind>.b32 $0|$1, $3, $4, $5, $2;"),
    {"vote.sync", 1, 2, "vote.sync.ballot.b32 $0, $2, $1;", "kind", "ballot"},
    ROW("vote.sync", 1, 2, "vote.sync.<kind>.pred $0, $2, $1;"),
    {"redux.sync", 1, 2, "redux.sync.min.u32 $0, $1, $2;", "kind", "umin"},
    {"redux.sync", 1, 2, "redux.sync.max.u32 $0, $1, $2;", "kind", "umax"},
    {"redux.sync", 1, 2, "redux.sync.and.b32 $0, $1, $2;", "kind", "and"},
    {"redux.sync", 1, 2, "redux.sync.or.b32 $0, $1, $2;", "kind", "or"},
    {"redux.sync", 1, 2, "redux.sync.xor.b32 $0, $1, $2;", "kind", "xor"},
    ROW("redux.sync", 1, 2, "redux.sync.<kind>.s32 $0, $1, $2;"),
    ROW("elect.sync", 1, 0, "elect.sync _|$0, 0xffffffff;"),
    ROW("elect.sync", 1, 1, "elect.sync _|$0, $1;"),

    ROW("memory.barrier", 0, 0, "fence.sc.<scope>;"),
    ROW("fence.sc.cluster", 0, 0, "fence.sc.cluster;"),
    ROW("fence.mbarrier.init", 0, 0, "fence.mbarrier_init.release.cluster;"),
    {"fence.proxy", 0, 0, "fence.proxy.async.shared::<space>;", "kind", "async.shared"},
    ROW("fence.proxy", 0, 0, "fence.proxy.<kind>;"),
    {"llvm.fence", 0, 0, "fence.acq_rel.cta;", "syncscope", "block"},
    {"llvm.fence", 0, 0, "fence.acq_rel.cluster;", "syncscope", "cluster"},
    {"llvm.fence", 0, 0, "fence.acq_rel.gpu;", "syncscope", "device"},
    ROW("llvm.fence", 0, 0, "fence.acq_rel.sys;"),

    ROW("mbarrier.init", 0, 2, "mbarrier.init.shared.b64 [$0], $1;"),
    ROW("mbarrier.inval", 0, 1, "mbarrier.inval.shared.b64 [$0];"),
    ROW("mbarrier.arrive", 1, 1, "mbarrier.arrive.shared.b64 $0, [$1];"),
    ROW("mbarrier.arrive", 0, 1, "mbarrier.arrive.shared.b64 _, [$0];"),
    ROW("mbarrier.arrive.expect_tx", 1, 2, "mbarrier.arrive.expect_tx.shared.b64 $0, [$1], $2;"),
    ROW("mbarrier.arrive.expect_tx", 0, 2, "mbarrier.arrive.expect_tx.shared.b64 _, [$0], $1;"),

    ROW("cp.async.shared.global", 0, 2, "cp.async.<modifier>.shared.global [$0], [$1], <size>;"),
    ROW("cp.async.shared.global", 0, 3,
        "cp.async.<modifier>.shared.global [$0], [$1], <size>, $2;"),
    ROW("cp.async.commit.group", 0, 0, "cp.async.commit_group;"),
    ROW("cp.async.wait.group", 0, 0, "cp.async.wait_group <n>;"),
    ROW("cp.async.bulk.commit.group", 0, 0, "cp.async.bulk.commit_group;"),
    ROW("cp.async.bulk.wait_group", 0, 0, "cp.async.bulk.wait_group<read?.read> <group>;"),
    ROW("wgmma.fence.aligned", 0, 0, "wgmma.fence.sync.aligned;"),
    ROW("wgmma.commit.group.sync.aligned", 0, 0, "wgmma.commit_group.sync.aligned;"),
    ROW("wgmma.wait.group.sync.aligned", 0, 0, "wgmma.wait_group.sync.aligned <group>;"),
    {"setmaxregister", 0, 0, "setmaxnreg.inc.sync.aligned.u32 <regCount>;", "action", "increase"},
    ROW("setmaxregister", 0, 0, "setmaxnreg.dec.sync.aligned.u32 <regCount>;"),

    ROW("rcp.approx.ftz.f", 1, 1, "rcp.approx.ftz.f32 $0, $1;"),
    ROW("nanosleep", 0, 1, "nanosleep.u32 $0;"),
    ROW("exit", 0, 0, "exit;"),
    ROW("llvm.intr.trap", 0, 0, "trap;"),
    ROW("read.ptx.sreg.warpsize", 1, 0, "mov.u32 $0, 32;"),
    ROW("read.ptx.sreg.clock64", 1, 0, "mov.u64 $0, %clock64;"),
    ROW("read.ptx.sreg.globaltimer", 1, 0, "mov.u64 $0, %globaltimer;"),
};

// An integer, a string, or the last word of an enumeration such as #nvvm<shfl_kind up>.
static const char *attribute_word(Arena *arena, MlirOperation op, const char *name) {
  MlirAttribute attribute = cute_op_attribute(op, name);
  if (!attribute.ptr)
    return "";
  if (mlirAttributeIsAString(attribute))
    return cute_op_string(arena, op, name);
  if (mlirAttributeIsAInteger(attribute))
    return cute_arena_format(arena, "%lld", (long long)mlirIntegerAttrGetValueInt(attribute));
  const char *text = cute_attribute_text(arena, attribute);
  const char *end = text + strcspn(text, ">"), *start = end;
  while (start > text && start[-1] != '<' && start[-1] != ' ')
    start--;
  return cute_arena_string(arena, start, (size_t)(end - start));
}

static const char *fill_in(Arena *arena, MlirOperation op, const char *ptx) {
  for (const char *open = strchr(ptx, '<'); open; open = strchr(ptx, '<')) {
    const char *close = strchr(open, '>');
    size_t length = strcspn(open + 1, "?>");
    const char *name = cute_arena_string(arena, open + 1, length), *mark = open + 1 + length;
    const char *word = "";
    if (mark == close)
      word = attribute_word(arena, op, name);
    else if (cute_op_attribute(op, name).ptr)
      word = cute_arena_string(arena, mark + 1, (size_t)(close - mark - 1));
    ptx = cute_arena_format(arena, "%.*s%s%s", (int)(open - ptx), ptx, word, close + 1);
  }
  return ptx;
}

// "cluster.ctaid.x" reads %cluster_ctaid.x.
static const char *read_register(Arena *arena, const char *name) {
  char *spelled = cute_arena_string(arena, name, strlen(name));
  for (char *dot = strchr(spelled, '.'); dot; dot = strchr(dot + 1, '.'))
    if (!dot[1] || dot[2] || !strchr("xyz", dot[1]))
      *dot = '_';
  return cute_arena_format(arena, "mov.u32 $0, %%%s;", spelled);
}

static const char *without(const char *text, const char *prefix) {
  return strncmp(text, prefix, strlen(prefix)) == 0 ? text + strlen(prefix) : text;
}

const char *cute_sim_ptx_of(Arena *arena, MlirOperation op, int result_count) {
  const char *full = cute_op_string(arena, op, cute_op_is(op, "llvm.call") ? "callee" : "intrin");
  if (!full)
    full = cute_arena_string(arena, cute_op_name(op).data, cute_op_name(op).length);
  const char *name = without(without(full, "llvm.nvvm."), "nvvm.");
  for (const UpstreamRow *row = ROWS; row < ROWS + COUNT_OF(ROWS); row++)
    if (strcmp(row->name, name) == 0 && row->results == result_count &&
        row->operands == mlirOperationGetNumOperands(op) &&
        (!row->attribute || strcmp(attribute_word(arena, op, row->attribute), row->value) == 0))
      return fill_in(arena, op, row->ptx);
  const char *special = without(name, "read.ptx.sreg.");
  return special != name ? read_register(arena, special) : full;
}
