// tcgen05.mma as it is issued: its operands, its instruction descriptor, and what it will touch.
#include "sim/check/check.h"
#include "sim/ptx/matrix.h"
#include "sim/tcgen05/product.h"

enum { SPARSE = 1, STATIONARY = 2 };
enum { D, A, B };

// PTX_PRED stands for no type.
static const struct KindRow {
  uint32_t k;
  PtxTypeName d[4], ab[8]; // by their numbers in the descriptor
} kinds[] = {
    [MMA_F16] = {16, {PTX_F16, PTX_F32}, {PTX_F16, PTX_BF16}},
    [MMA_TF32] = {8, {[1] = PTX_F32}, {[2] = PTX_TF32}},
    [MMA_F8F6F4] = {32,
                    {PTX_F16, PTX_F32},
                    {PTX_E4M3, PTX_E5M2, [3] = PTX_E2M3, PTX_E3M2, PTX_E2M1}},
    [MMA_I8] = {32, {[2] = PTX_S32}, {PTX_U8, PTX_S8}},
    [MMA_MXF8F6F4] = {32, {0}, {PTX_E4M3, PTX_E5M2, [3] = PTX_E2M3, PTX_E3M2, PTX_E2M1}},
    [MMA_MXF4] = {64, {0}, {[1] = PTX_E2M1}},
    [MMA_MXF4NVF4] = {64, {0}, {[1] = PTX_E2M1}},
};

typedef struct Issue {
  Thread *thread;
  TensorProduct *product;
  MmaKind kind;
  bool is_stationary, is_scaled;
  uint32_t descriptor;
} Issue;

static uint32_t field(const Issue *issue, int first, int bits) {
  return (uint32_t)low_bits(issue->descriptor >> first, bits);
}

static void require(const Issue *issue, bool holds, const char *rule) {
  if (!holds)
    cute_thread_fail(issue->thread,
                     "'%s' has the instruction descriptor 0x%08x (M = %u, N = %u), but %s",
                     issue->thread->instruction->name, issue->descriptor, field(issue, 24, 5) << 4,
                     field(issue, 17, 6) << 3, rule);
}

static const PtxType *type_named(const Issue *issue, PtxTypeName name) {
  require(issue, name != PTX_PRED, "one of its types does not go with that kind");
  return &cute_ptx_types[name];
}

static void read_shape(const Issue *issue) {
  TensorProduct *p = issue->product;
  uint32_t blocks = p->work.group.count, m = field(issue, 24, 5) << 4;
  p->rows = m / blocks;
  p->n = field(issue, 17, 6) << 3;
  p->k = kinds[issue->kind].k << p->is_sparse;
  p->per_chunk = kinds[issue->kind].k / 2;
  p->takes_half = p->rows == 64 && !issue->is_stationary && (blocks == 1 || p->is_sparse);
  require(issue, field(issue, 2, 1) == p->is_sparse, "bit 2 must say whether it is sparse");
  if (issue->is_stationary) {
    require(issue, blocks == 1 && !issue->is_scaled, ".ws takes neither a pair nor scales");
    require(issue, m == 32 || m == 64 || m == 128, "M must be 32, 64 or 128");
    require(issue, p->n == 64 || p->n == 128 || (p->n == 256 && !p->is_sparse),
            "N must be 64, 128 or, if it is dense, 256");
    return;
  }
  require(issue, p->rows == 128 || (p->rows == 64 && !(p->takes_half && issue->is_scaled)),
          "M must be 128 for each block, or 64 without scales or in a dense pair");
  bool is_coarse = (issue->kind == MMA_I8 && (p->n > 32 || blocks == 2)) ||
                   (p->per_chunk == 16 && field(issue, 16, 1));
  uint32_t step = (8 * blocks) << is_coarse;
  require(issue, p->n && p->n <= 256 && p->n % step == 0,
          cute_phrase("N must be a multiple of %u, up to 256", step).text);
}

static void read_factors(const Issue *issue) {
  TensorProduct *p = issue->product;
  Thread *thread = issue->thread;
  const struct KindRow *kind = &kinds[issue->kind];
  const PtxType *a = type_named(issue, kind->ab[field(issue, 7, 3)]);
  const PtxType *b = type_named(issue, kind->ab[field(issue, 10, 3)]);
  p->d_type = type_named(issue, issue->is_scaled ? PTX_F32 : kind->d[field(issue, 4, 2)]);
  require(issue,
          issue->kind != MMA_F16 ||
              (a == b && (a != &cute_ptx_types[PTX_BF16] || p->d_type->bits == 32)),
          "A and B must both be f16, or both bf16 with sums in f32");
  require(issue, kind->k < 64 || !field(issue, 15, 2), "that kind has no transposed operands");
  require(issue, issue->kind != MMA_I8 || !field(issue, 13, 2), "integers cannot be negated");
  p->negates = field(issue, 13, 1) != field(issue, 14, 1);
  p->saturates = field(issue, 3, 1);
  p->a_in_tmem = thread->instruction->operands[A].is_address;
  p->b.shared = cute_tensor_core_matrix(thread, B, field(issue, 16, 1), b);
  if (!p->a_in_tmem) {
    p->a.shared = cute_tensor_core_matrix(thread, A, field(issue, 15, 1), a);
    return;
  }
  require(issue, !field(issue, 15, 1), "A cannot be transposed in tensor memory");
  p->a.shared.type = a;
  p->a.address = (uint32_t)cute_operand_address(thread, A);
}

static void need_operand(const Issue *issue, int index, bool is_address) {
  const PtxInstruction *instruction = issue->thread->instruction;
  if (index >= instruction->operand_count || instruction->operands[index].is_address != is_address)
    cute_thread_fail(issue->thread, "operand %d of '%s' must be %s", index + 1, instruction->name,
                     is_address ? "an address in tensor memory" : "a value");
}

static uint32_t address_at(const Issue *issue, int index) {
  need_operand(issue, index, true);
  return (uint32_t)cute_operand_address(issue->thread, index);
}

static void read_scales(const Issue *issue, int index) {
  TensorProduct *p = issue->product;
  const PtxInstruction *instruction = issue->thread->instruction;
  p->scale_type = &cute_ptx_types[field(issue, 23, 1) ? PTX_UE8M0 : PTX_UE4M3];
  p->scale_count = cute_matrix_scale_count(issue->thread, p->scale_type);
  p->a.scales = address_at(issue, index);
  p->b.scales = address_at(issue, index + 1);
  p->a.scale_byte = field(issue, 29, 2);
  p->b.scale_byte = field(issue, 4, 2);
  require(issue, !field(issue, 31, 1), "the simulator lacks K = 96");
  require(issue, (p->a.scale_byte | p->b.scale_byte) % p->scale_count == 0,
          "the first byte of a row's scales must be a multiple of their number");
  require(issue, !instruction->modifiers[MODIFIER_SHIFT_A], ".ashift takes no scales");
}

// Those after the instruction descriptor, which is operand `next - 1`.
static void read_options(const Issue *issue, int next) {
  TensorProduct *p = issue->product;
  Thread *thread = issue->thread;
  const PtxInstruction *instruction = thread->instruction;
  if (issue->is_scaled) {
    read_scales(issue, next);
    next += 2;
  } else if (instruction->operands[next].count > 1) {
    cute_operand_need(thread, next, (int)p->work.group.count * TMEM_LANES / 32);
    for (int i = 0; i < instruction->operands[next].count; i++)
      p->disabled[i] = (uint32_t)get_item(thread, next, i);
    next++;
  }
  need_operand(issue, next, false);
  p->accumulates = get(thread, next++) & 1;
  p->column_mask = issue->is_stationary ? get(thread, next) : 0;
  uint64_t halvings = issue->is_stationary ? 0 : get(thread, next);
  bool takes_more = issue->is_stationary || issue->kind == MMA_F16 || issue->kind == MMA_TF32;
  require(issue, instruction->operand_count <= next + takes_more, "it has too many operands");
  require(issue, halvings < 16, "D can be scaled by at most 2^-15");
  require(issue, column_shift(p) <= (p->rows == 32 ? 16 : 32), "its columns are shifted too far");
  p->d_factor = 1.0F / (float)(1 << halvings);
  p->shifts_a = instruction->modifiers[MODIFIER_SHIFT_A];
  require(issue, !p->shifts_a || (p->a_in_tmem && p->rows * p->work.group.count >= 128),
          ".ashift needs an M of 128 or 256, and A in tensor memory");
}

static void check_lanes(const Issue *issue) {
  const TensorProduct *p = issue->product;
  uint32_t lane = p->d >> 16;
  if ((lane && !(p->takes_half && lane == STRIP_LANES)) ||
      (p->a_in_tmem && p->a.address >> 16 != lane) || (p->is_sparse && p->metadata >> 16 != lane) ||
      (p->a.scales | p->b.scales) >> 16)
    cute_thread_fail(issue->thread,
                     "misaligned: the operands of '%s' in tensor memory must all start at lane 0%s",
                     issue->thread->instruction->name, p->takes_half ? ", or all at lane 16" : "");
}

static void touch_strip(Thread *thread, const TensorProduct *p, Block *block, Strip strip) {
  const struct {
    bool is_used;
    uint32_t address, columns;
    AccessKind kind;
  } parts[] = {
      {p->a_in_tmem, p->a.address, A_COLUMNS, p->shifts_a ? ACCESS_ATOMIC : ACCESS_LOAD},
      {p->is_sparse, p->metadata, metadata_columns(p), ACCESS_LOAD},
      {p->scale_count, p->a.scales + strip.row / WARP_SIZE, 1, ACCESS_LOAD},
      {p->scale_count, p->b.scales, (strip.columns + WARP_SIZE - 1) / WARP_SIZE, ACCESS_LOAD},
      {true, p->d, strip.columns, p->accumulates ? ACCESS_ATOMIC : ACCESS_STORE},
  };
  for (size_t i = 0; i < sizeof parts / sizeof *parts; i++)
    if (parts[i].is_used)
      cute_tensor_core_touch(
          thread,
          (TmemTile){block, strip.lane, STRIP_LANES, column_of(parts[i].address), parts[i].columns},
          parts[i].kind);
}

// The padding of a chunk is not read.
static void touch_shared(Thread *thread, const TensorProduct *p, Block *block, int index) {
  const Factor *factor = index == A ? &p->a : &p->b;
  FactorExtent extent = extent_of(p, factor);
  cute_bounds_follow(thread, thread->instruction->operands[index].terms);
  for (uint32_t line = 0; line < extent.lines; line++)
    for (uint32_t chunk = 0; chunk < extent.chunks; chunk++)
      cute_tensor_core_read(thread, block,
                            chunk_address(&factor->shared, line, chunk * CHUNK_BYTES),
                            p->per_chunk * (uint32_t)factor->shared.type->bits / 8);
}

static void run_mma(Thread *thread, const PtxInstruction *instruction) {
  TensorProduct *p = cute_tensor_core_issue(thread, sizeof *p, cute_product_perform);
  p->is_sparse = instruction->opcode->variant & SPARSE;
  int descriptor = B + 1 + p->is_sparse;
  Issue issue = {.thread = thread,
                 .product = p,
                 .kind = instruction->modifiers[MODIFIER_KIND],
                 .is_stationary = instruction->opcode->variant & STATIONARY,
                 .is_scaled = instruction->modifiers[MODIFIER_KIND] >= MMA_MXF8F6F4,
                 .descriptor = get32(thread, descriptor)};
  if (!issue.kind)
    cute_thread_fail(thread, "'%s' needs a .kind", instruction->name);
  p->d = address_at(&issue, D);
  read_shape(&issue);
  read_factors(&issue);
  if (p->is_sparse)
    p->metadata = address_at(&issue, B + 1) + (issue.is_scaled ? 0 : field(&issue, 0, 2));
  read_options(&issue, descriptor + 1);
  check_lanes(&issue);
  for (Block *block = p->work.group.first; block < p->work.group.first + p->work.group.count;
       block++) {
    for (uint32_t i = 0; i < strip_count(p); i++)
      touch_strip(thread, p, block, strip_of(p, i));
    for (int index = p->a_in_tmem ? B : A; thread->order && index <= B; index++)
      touch_shared(thread, p, block, index);
  }
}

#define WORDS "GROUP KIND block_scale SCALES ashift COLLECTOR"

const Opcode cute_ptx_tensor_mma[] = {
    {"tcgen05.mma", WORDS, "", "a*ss*?**", run_mma, 0},
    {"tcgen05.mma.sp", WORDS, "", "a*sas*?**", run_mma, SPARSE},
    {"tcgen05.mma.ws", "GROUP KIND COLLECTOR", "", "a*sss?s", run_mma, STATIONARY},
    {"tcgen05.mma.ws.sp", "GROUP KIND COLLECTOR", "", "a*sass?s", run_mma, STATIONARY | SPARSE},
    {0},
};
