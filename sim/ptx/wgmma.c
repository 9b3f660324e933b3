// wgmma: the product of a warpgroup, with operands that descriptors find in shared memory.
//
// The result must be in the registers when the site returns, so it is computed at once. To the
// checker the instruction goes on reading until a wait covers its group.
#include "sim/check/check.h"
#include "sim/ptx/matrix.h"
#include "sim/ptx/shared_matrix.h"
#include "sim/ptx/sync.h"

enum { WARPS = WARPGROUP_SIZE / WARP_SIZE, K_BYTES = 32 };

// The operands. B's transposition comes last, and A has one only with a descriptor.
enum { D, A, B, SCALE_D, SCALE_A, SCALE_B, TRANSPOSE_A };

// Where rows `first` to `first + count` of M or N go, and who reads them.
typedef struct OperandRead {
  uint32_t first, count;
  float *to;
  size_t row_stride, k_stride;
  Thread *warps; // lane 0 of the first
  int warp_count;
  int operand;
} OperandRead;

static void check_chunk(const OperandRead *reading, HostByte place) {
  const Thread *before = NULL;
  for (int warp = 0; warp < reading->warp_count; warp++) {
    Thread *thread = reading->warps + (ptrdiff_t)warp * WARP_SIZE;
    if (before && same_knowledge(&before->order->known, &thread->order->known))
      continue;
    cute_bounds_follow(thread, thread->instruction->operands[reading->operand].terms);
    if (!before)
      cute_bounds_check(thread, place, CHUNK_BYTES);
    cute_check_async(&(Actor){thread, warpgroup_agent(thread), thread->async->wgmma_groups + 1},
                     place, CHUNK_BYTES, ACCESS_LOAD);
    before = thread;
  }
}

static void read_shared(const SharedMatrix *matrix, const OperandRead *reading) {
  Block *block = reading->warps->block;
  char *window = cute_block_window(block);
  uint32_t size = (uint32_t)type_bytes(matrix->type);
  bool transposed = matrix->transposed;
  uint32_t lines = transposed ? K_BYTES / size : reading->count;
  uint32_t line_bytes = transposed ? reading->count * size : K_BYTES;
  size_t line_stride = transposed ? reading->k_stride : reading->row_stride;
  size_t stride = transposed ? reading->row_stride : reading->k_stride;
  for (uint32_t line = 0; line < lines; line++)
    for (uint32_t along = 0; along < line_bytes; along += CHUNK_BYTES) {
      char *chunk =
          window + (transposed ? chunk_address(matrix, line, reading->first * size + along)
                               : chunk_address(matrix, reading->first + line, along));
      if (reading->warps->order)
        check_chunk(reading, (HostByte){chunk, block});
      uint32_t words[CHUNK_BYTES / 4];
      memcpy(words, chunk, sizeof words);
      for (uint32_t i = 0; i < CHUNK_BYTES / 4; i++)
        unpack_register(matrix->type, words[i],
                        reading->to + line * line_stride + (along + 4 * i) / size * stride, stride);
    }
}

static void check_form(Thread *thread, const PtxInstruction *instruction) {
  const PtxType *const *types = instruction->types;
  int count = SCALE_A;
  if (is_float(types[1]))
    count = TRANSPOSE_A + (types[1]->bits != 16 ? 0 : instruction->operands[A].is_vector ? 1 : 2);
  if (instruction->m != 64 || instruction->n % 8 ||
      instruction->k * types[1]->bits != 8 * K_BYTES || types[1]->bits != types[2]->bits ||
      types[1]->bits < 8 || types[1]->bits > 32 || (types[0]->bits != 16 && types[0]->bits != 32))
    cute_thread_fail(thread, "the simulator does not know the instruction '%s'", instruction->name);
  if (instruction->operand_count != count)
    cute_thread_fail(thread, "'%s' needs %d operands here, not %d", instruction->name, count,
                     instruction->operand_count);
}

static void check_uniform(Thread *group) {
  const PtxInstruction *instruction = group->instruction;
  for (Thread *thread = group + 1; thread < group + WARPGROUP_SIZE; thread++) {
    if (thread->instruction != instruction)
      cute_thread_fail(thread, "deadlock: all threads of a warpgroup must execute the same wgmma");
    const Thread *peer = thread - lane_of(thread);
    if (get(thread, B) != get(group, B) || get(thread, SCALE_D) != get(peer, SCALE_D) ||
        (!instruction->operands[A].is_vector && get(thread, A) != get(group, A)))
      cute_thread_fail(thread, "the descriptors and scale of a wgmma must be the same in all "
                               "threads of the warpgroup");
  }
}

static void multiply_warp(Thread *lanes, MmaScratch *scratch) {
  const PtxInstruction *instruction = lanes->instruction;
  int n = instruction->n, k = instruction->k;
  if (instruction->operands[A].is_vector) {
    cute_matrix_read_a(lanes, A, instruction->types[1], scratch);
  } else {
    SharedMatrix a = describe_matrix(get(lanes, A), get(lanes, TRANSPOSE_A), instruction->types[1]);
    uint32_t first = lanes->index / WARP_SIZE % WARPS * MMA_ROWS;
    read_shared(&a, &(OperandRead){first, MMA_ROWS, scratch->a, (size_t)k, 1, lanes, 1, A});
  }
  if (((int32_t)get(lanes, SCALE_A) < 0) != ((int32_t)get(lanes, SCALE_B) < 0))
    for (int i = 0; i < MMA_ROWS * k; i++)
      scratch->a[i] = -scratch->a[i];
  bool accumulates = get(lanes, SCALE_D) & 1;
  if (accumulates)
    cute_matrix_read_c(lanes, D, instruction->types[0], scratch);
  else
    memset(scratch->d, 0, sizeof(float) * MMA_ROWS * (size_t)n);
  cute_matrix_multiply(scratch, n, k);
  cute_matrix_write_d(lanes, accumulates ? D : -1, instruction->types[0], scratch);
}

static uint32_t hash_accumulator(const Thread *thread) {
  uint32_t hash = 0;
  for (int i = 0; i < thread->instruction->operands[D].count; i++)
    hash = (hash + (uint32_t)get_item(thread, D, i)) * 0x9e3779b1U + 1;
  return hash;
}

// Registers that ordinary code has written need a fence. The results of a wgmma do not.
static void check_fenced(Thread *thread) {
  const AsyncState *state = thread->async;
  if (state->wgmma_fenced)
    return;
  bool untouched = false;
  uint32_t hash = hash_accumulator(thread);
  for (uint32_t i = 0; i < state->wgmma_issued && i < REMEMBERED_ACCUMULATORS; i++)
    untouched |= state->accumulators[i] == hash;
  if ((!untouched || thread->instruction->operands[A].is_vector) &&
      cute_report_is_new(thread->machine, "async-hazard", thread->site, NO_SITE))
    cute_report_error(thread->machine, thread->site,
                      "async-hazard: %s starts a wgmma on registers that ordinary code has "
                      "written, with no wgmma fence between",
                      cute_name_thread(thread).text);
}

static void multiply(Thread *group) {
  const PtxInstruction *instruction = group->instruction;
  check_form(group, instruction);
  check_uniform(group);
  MmaScratch *scratch = cute_matrix_scratch(group->machine);
  bool transposed = instruction->types[2]->bits == 16 && get(group, instruction->operand_count - 1);
  SharedMatrix b = describe_matrix(get(group, B), transposed, instruction->types[2]);
  read_shared(&b, &(OperandRead){0, (uint32_t)instruction->n, scratch->b, 1, (size_t)instruction->n,
                                 group, WARPS, B});
  for (Thread *lanes = group; lanes < group + WARPGROUP_SIZE; lanes += WARP_SIZE) {
    if (lanes->order)
      check_fenced(lanes);
    multiply_warp(lanes, scratch);
    if (lanes->order)
      lanes->async->accumulators[lanes->async->wgmma_issued++ % REMEMBERED_ACCUMULATORS] =
          hash_accumulator(lanes);
  }
}

static void run_mma(Thread *thread, const PtxInstruction *instruction) {
  (void)instruction;
  cute_thread_async(thread);
  uint32_t *arrivals = &thread->block->warpgroup_arrivals[thread->index / WARPGROUP_SIZE];
  if (++*arrivals < WARPGROUP_SIZE) {
    cute_thread_suspend(thread, WAIT_WARPGROUP, 0);
    return;
  }
  *arrivals = 0;
  Thread *group = thread - thread->index % WARPGROUP_SIZE;
  multiply(group);
  for (int i = 0; i < WARPGROUP_SIZE; i++)
    cute_thread_wake(&group[i]);
  cute_thread_suspend(thread, WAIT_NONE, 0);
}

static void run_fence(Thread *thread, const PtxInstruction *instruction) {
  (void)instruction;
  cute_warp_check_aligned(thread);
  cute_thread_async(thread)->wgmma_fenced = true;
}

static void run_commit(Thread *thread, const PtxInstruction *instruction) {
  (void)instruction;
  cute_warp_check_aligned(thread);
  cute_thread_async(thread)->wgmma_groups++;
}

static void run_wait(Thread *thread, const PtxInstruction *instruction) {
  (void)instruction;
  cute_warp_check_aligned(thread);
  AsyncState *state = cute_thread_async(thread);
  uint32_t pending = get32(thread, 0);
  if (state->wgmma_groups - state->wgmma_groups_done <= pending)
    return;
  state->wgmma_groups_done = state->wgmma_groups - pending;
  state->wgmma_fenced = false;
  if (thread->order)
    cute_order_learn(thread, warpgroup_agent(thread), state->wgmma_groups_done);
}

const Opcode cute_ptx_wgmma[] = {
    {"wgmma.mma_async", "sync aligned SHAPE satfinite", "***", "DSss?ssss", run_mma, 0},
    {"wgmma.fence", "sync aligned", "", "", run_fence, 0},
    {"wgmma.commit_group", "sync aligned", "", "", run_commit, 0},
    {"wgmma.wait_group", "sync aligned", "", "s", run_wait, 0},
    {0},
};
