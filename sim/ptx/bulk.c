// The copy engine: bulk and tensor copies, and the small stores that complete on an mbarrier.
//
// A copy into shared memory lands when someone waits for its mbarrier. A copy out of it reads its
// source at the first wait that covers it, and writes at the first such wait without .read.
#include "sim/check/check.h"
#include "sim/ptx/async.h"

enum { BOX_ALIGNMENT = 128 };

static Piece piece_of(const Transfer *transfer, uint32_t index) {
  if (transfer->box)
    return cute_box_piece(transfer->box, transfer->shared, index);
  size_t offset = (size_t)index * PIECE_BYTES;
  return (Piece){place_after(transfer->shared, offset), place_after(transfer->other, offset),
                 PIECE_BYTES};
}

static void write_bytes(const Transfer *transfer, char *to, const char *from, uint32_t bytes) {
  if (!transfer->combine) {
    memcpy(to, from, bytes);
    return;
  }
  size_t size = (size_t)type_bytes(transfer->type);
  for (size_t at = 0; at < bytes; at += size) {
    uint64_t old = 0, operand = 0;
    memcpy(&old, to + at, size);
    memcpy(&operand, from + at, size);
    // An H100 keeps subnormals here, though the manual says that it flushes them.
    old = cute_ptx_combine(transfer->combine, transfer->type, old, operand, false);
    memcpy(to + at, &old, size);
  }
}

static AccessKind write_kind(const Transfer *transfer) {
  return transfer->combine ? ACCESS_ATOMIC : ACCESS_STORE;
}

// Reads the operands, of which one of the first two is the shared side. Returns how many it took.
static int read_operands(Thread *thread, int shared, Transfer *transfer) {
  const PtxInstruction *instruction = thread->instruction;
  int other = 1 - shared;
  bool is_tensor = instruction->modifiers[MODIFIER_COUNT_OF];
  transfer->combine = instruction->modifiers[MODIFIER_COMBINE];
  transfer->type = instruction->types[0];
  if (transfer->type && (type_bytes(transfer->type) < 2 || type_bytes(transfer->type) > 8))
    cute_thread_fail(thread, "the simulator does not know the instruction '%s'", instruction->name);
  if (is_tensor) {
    cute_box_read(thread, other, shared == 1, transfer);
  } else {
    transfer->bytes = get32(thread, 2);
    if (transfer->bytes % PIECE_BYTES)
      cute_thread_fail(thread, "'%s' needs a multiple of 16 bytes, not %u", instruction->name,
                       transfer->bytes);
    transfer->other = cute_operand_place(thread, other, instruction->windows[other],
                                         transfer->bytes, PIECE_BYTES);
  }
  transfer->shared = cute_operand_shared(thread, shared, instruction->windows[shared],
                                         transfer->bytes, is_tensor ? BOX_ALIGNMENT : PIECE_BYTES);
  return is_tensor ? 2 : 3;
}

static void check_pieces(const Transfer *transfer, const Actor *reader, const Actor *writer,
                         bool is_load) {
  cute_bounds_follow(transfer->thread, transfer->thread->instruction->operands[!is_load].terms);
  for (uint32_t i = 0; i < transfer->bytes / PIECE_BYTES; i++) {
    Piece piece = piece_of(transfer, i);
    if (piece.inside && transfer->box)
      cute_bounds_check_box(transfer->thread, transfer->box->map.address, piece.other,
                            piece.inside);
    if (piece.inside)
      cute_check_async(reader, is_load ? piece.other : piece.shared, piece.inside, ACCESS_LOAD);
    if (is_load || piece.inside)
      cute_check_async(writer, is_load ? piece.shared : piece.other,
                       is_load ? PIECE_BYTES : piece.inside, write_kind(transfer));
  }
}

static void round_to_tf32(char *data) {
  for (char *at = data; at < data + PIECE_BYTES; at += sizeof(float)) {
    float number;
    memcpy(&number, at, sizeof number);
    uint32_t bits =
        (uint32_t)cute_number_encode(&cute_ptx_types[PTX_TF32], number, PTX_NEAREST, false);
    memcpy(at, &bits, sizeof bits);
  }
}

static void land_load(Transfer *transfer, Knowledge *released) {
  (void)released;
  for (uint32_t i = 0; i < transfer->bytes / PIECE_BYTES; i++) {
    Piece piece = piece_of(transfer, i);
    char data[PIECE_BYTES] = {0};
    if (piece.inside)
      memcpy(data, piece.other.host, piece.inside);
    if (transfer->type == &cute_ptx_types[PTX_TF32])
      round_to_tf32(data);
    write_bytes(transfer, piece.shared.host, data, PIECE_BYTES);
  }
}

// Queues a copy of the transfer for the same addresses in block `rank`. For a pair, it completes in
// the even or the odd block of that one's pair, whichever the mbarrier was named in.
static Transfer *send(const Transfer *model, HostByte barrier, uint32_t rank, Actor *actor) {
  Thread *thread = model->thread;
  Transfer *transfer = cute_transfer_create(thread);
  *transfer = *model;
  if (model->box)
    *(transfer->box = TAKE(thread->machine, PlacedBox, 1)) = *model->box;
  transfer->shared = cute_place_in_block(thread, model->shared, rank);
  cute_place_find(thread, WINDOW_GENERIC, (uintptr_t)transfer->shared.host, 0, 1);
  bool is_pair = thread->instruction->modifiers[MODIFIER_CTA_GROUP] == 2;
  barrier = cute_place_in_block(thread, barrier,
                                is_pair ? (rank & ~1U) | (barrier.block->rank & 1) : rank);
  barrier = cute_place_find(thread, WINDOW_GENERIC, (uintptr_t)barrier.host, 0, 8);
  Agent agent = cute_mbarrier_enqueue(cute_mbarrier_at(thread, barrier), transfer);
  *actor = (Actor){thread, agent, transfer->sequence};
  return transfer;
}

static HostByte barrier_beside(const Transfer *transfer, int index) {
  Thread *thread = transfer->thread;
  HostByte barrier = cute_operand_shared(thread, index, WINDOW_CLUSTER, 0, 8);
  bool is_pair = thread->instruction->modifiers[MODIFIER_CTA_GROUP] == 2;
  if (barrier.block->rank >> is_pair != transfer->shared.block->rank >> is_pair)
    cute_thread_fail(thread, "the mbarrier of '%s' must lie in the %s that it writes to",
                     thread->instruction->name, is_pair ? "pair of blocks" : "block");
  if (shared_address(barrier) >= SIM_SHARED_END)
    cute_thread_fail(thread, "out-of-bounds: an mbarrier lies beyond the block's memory");
  return barrier;
}

static void run_load(Thread *thread, const PtxInstruction *instruction) {
  Transfer *model = cute_transfer_create(thread);
  model->land = land_load;
  int next = read_operands(thread, 0, model);
  HostByte barrier = barrier_beside(model, next);
  uint32_t targets = instruction->modifiers[MODIFIER_MULTICAST] ? (uint16_t)get(thread, next + 1)
                                                                : 1U << model->shared.block->rank;
  FOR_EACH_BIT (rank, model->bytes ? targets : 0) {
    Actor actor;
    const Transfer *transfer = send(model, barrier, rank, &actor);
    if (thread->order)
      check_pieces(transfer, &actor, &actor, true);
  }
  cute_transfer_destroy(model);
}

static void run_store(Thread *thread, const PtxInstruction *instruction) {
  (void)instruction;
  AsyncState *state = cute_thread_async(thread);
  Transfer *transfer = cute_transfer_create(thread);
  read_operands(thread, 1, transfer);
  cute_place_will_write(thread, transfer->box ? (HostByte){transfer->box->map.address, NULL}
                                              : transfer->other);
  transfer->group = state->bulk_groups;
  transfer->ordinal = ++state->bulks_issued;
  push_transfer(&state->bulk_reads, transfer);
  if (thread->order)
    check_pieces(transfer, &(Actor){thread, agent_of(thread, AGENT_BULK_READ), transfer->ordinal},
                 &(Actor){thread, agent_of(thread, AGENT_BULK_WRITE), transfer->ordinal}, false);
}

static void stage(Transfer *transfer) {
  if (transfer->staged)
    return;
  transfer->staged = TAKE(transfer->thread->machine, char, transfer->bytes);
  for (uint32_t at = 0; at < transfer->bytes; at += PIECE_BYTES)
    memcpy(transfer->staged + at, piece_of(transfer, at / PIECE_BYTES).shared.host, PIECE_BYTES);
}

static void write_staged(Transfer *transfer) {
  if (transfer->written)
    return;
  transfer->written = true;
  for (uint32_t at = 0; at < transfer->bytes; at += PIECE_BYTES) {
    Piece piece = piece_of(transfer, at / PIECE_BYTES);
    if (piece.inside)
      write_bytes(transfer, piece.other.host, transfer->staged + at, piece.inside);
  }
  transfer->thread->machine->progressed = true;
}

static void read_source(AsyncState *state) {
  Transfer *transfer = pop_transfer(&state->bulk_reads);
  stage(transfer);
  push_transfer(&state->bulk_writes, transfer);
}

static void write_destination(AsyncState *state) {
  Transfer *transfer = pop_transfer(&state->bulk_writes);
  write_staged(transfer);
  cute_transfer_destroy(transfer);
}

// They stay in their queues, from which a wait learns what it covers.
void cute_bulk_hasten(Thread *thread, bool writes) {
  for (Transfer *transfer = thread->async->bulk_reads.first; transfer; transfer = transfer->next) {
    stage(transfer);
    if (writes)
      write_staged(transfer);
  }
}

void cute_bulk_finish(Thread *thread) {
  while (thread->async->bulk_reads.first)
    read_source(thread->async);
  while (thread->async->bulk_writes.first)
    write_destination(thread->async);
}

static void run_commit(Thread *thread, const PtxInstruction *instruction) {
  (void)instruction;
  cute_thread_async(thread)->bulk_groups++;
}

// The variant says whether to wait for the writes too.
static void run_wait(Thread *thread, const PtxInstruction *instruction) {
  AsyncState *state = cute_thread_async(thread);
  uint32_t pending = get32(thread, 0), read = 0, written = 0;
  while (is_awaited(state->bulk_reads.first, state->bulk_groups, pending)) {
    read = state->bulk_reads.first->ordinal;
    read_source(state);
  }
  while (instruction->opcode->variant &&
         is_awaited(state->bulk_writes.first, state->bulk_groups, pending)) {
    written = state->bulk_writes.first->ordinal;
    write_destination(state);
  }
  if (thread->order) {
    cute_order_learn(thread, agent_of(thread, AGENT_BULK_READ), read);
    cute_order_learn(thread, agent_of(thread, AGENT_BULK_WRITE), written);
  }
}

static void land_data(Transfer *transfer, Knowledge *released) {
  (void)released;
  write_bytes(transfer, transfer->shared.host, (const char *)transfer->data, transfer->bytes);
}

static void send_data(const Transfer *model, HostByte barrier, uint32_t targets) {
  FOR_EACH_BIT (rank, targets) {
    Actor actor;
    const Transfer *transfer = send(model, barrier, rank, &actor);
    if (model->thread->order)
      cute_check_small_store(&actor, transfer->shared, transfer->bytes, write_kind(transfer));
  }
}

static void run_store_async(Thread *thread, const PtxInstruction *instruction) {
  size_t size = (size_t)type_bytes(instruction->types[0]);
  int count = instruction->operands[1].count;
  Transfer model = {.thread = thread,
                    .bytes = (uint32_t)(size * (size_t)count),
                    .combine = instruction->modifiers[MODIFIER_COMBINE],
                    .type = instruction->types[0],
                    .land = land_data};
  if (size < 4 || size > 8 || model.bytes > sizeof model.data)
    cute_thread_fail(thread, "'%s' cannot store %u bytes", instruction->name, model.bytes);
  for (int i = 0; i < count; i++)
    memcpy((char *)model.data + (size_t)i * size, &(uint64_t){get_item(thread, 1, i)}, size);
  model.shared = cute_operand_shared(thread, 0, WINDOW_CLUSTER, model.bytes, model.bytes);
  send_data(&model, barrier_beside(&model, 2), 1U << model.shared.block->rank);
}

// The answer is opaque to a kernel. Here it is the first block's x, y and z, then whether there is
// one, in 32 bits each. The variant says whether every block of the cluster gets it.
static void run_try_cancel(Thread *thread, const PtxInstruction *instruction) {
  Machine *machine = thread->machine;
  cute_thread_poll(thread); // so that the resident clusters share the work
  Transfer model = {.thread = thread, .bytes = sizeof model.data, .land = land_data};
  uint32_t answer[4] = {UINT32_MAX, UINT32_MAX, UINT32_MAX, false};
  if (machine->next_cluster < machine->cluster_count) {
    cute_block_id(machine, cute_cluster_draw(machine) * machine->cluster_blocks, answer);
    answer[3] = true;
  }
  memcpy(model.data, answer, sizeof answer);
  model.shared = cute_operand_shared(thread, 0, WINDOW_SHARED, model.bytes, model.bytes);
  send_data(&model, barrier_beside(&model, 1),
            instruction->opcode->variant ? (1U << machine->cluster_blocks) - 1
                                         : 1U << thread->block->rank);
}

// The variant is the first word of the answer that is wanted.
static void run_query_cancel(Thread *thread, const PtxInstruction *instruction) {
  uint32_t answer[4];
  memcpy(answer, cute_operand_wide(thread, 1), sizeof answer);
  for (int i = 0; i < instruction->operands[0].count && instruction->opcode->variant + i < 4; i++)
    set_item(thread, 0, i, answer[instruction->opcode->variant + i]);
}

#define ON_MBARRIER "mbarrier::complete_tx::bytes"
#define TRY_CANCEL "clusterlaunchcontrol.try_cancel.async"
#define QUERY_CANCEL "clusterlaunchcontrol.query_cancel"

const Opcode cute_ptx_bulk[] = {
    {"cp.async.bulk." ON_MBARRIER, "SPACE CACHE multicast::cluster", "", "aasa?ss", run_load, 0},
    {"cp.async.bulk.tensor." ON_MBARRIER,
     "RANK SPACE CACHE tile tile::gather4 multicast::cluster GROUP", "", "aaa?ss", run_load, 0},
    {"cp.reduce.async.bulk." ON_MBARRIER, "SPACE COMBINE", "i", "aasa", run_load, 0},
    {"cp.async.bulk.bulk_group", "SPACE CACHE", "", "aas?s", run_store, 0},
    {"cp.async.bulk.tensor.bulk_group", "RANK SPACE CACHE tile tile::scatter4", "", "aa?s",
     run_store, 0},
    {"cp.reduce.async.bulk.bulk_group", "SPACE CACHE COMBINE noftz", "*", "aas?s", run_store, 0},
    {"cp.reduce.async.bulk.tensor.bulk_group", "RANK SPACE CACHE COMBINE tile", "", "aa?s",
     run_store, 0},
    {"cp.async.bulk.commit_group", "", "", "", run_commit, 0},
    {"cp.async.bulk.wait_group", "", "", "s", run_wait, true},
    {"cp.async.bulk.wait_group.read", "", "", "s", run_wait, false},
    {"st.async." ON_MBARRIER, "weak cluster SPACE VECTOR", "*", "aSa", run_store_async, 0},
    {"red.async." ON_MBARRIER, "relaxed cluster SPACE COMBINE", "i", "asa", run_store_async, 0},
    {TRY_CANCEL "." ON_MBARRIER, "SPACE", "i", "aa", run_try_cancel, false},
    {TRY_CANCEL "." ON_MBARRIER ".multicast::cluster::all", "SPACE", "i", "aa", run_try_cancel,
     true},
    {QUERY_CANCEL ".is_canceled", "", "ii", "ds", run_query_cancel, 3},
    {QUERY_CANCEL ".get_first_ctaid", "v4", "ii", "Ds", run_query_cancel, 0},
    {QUERY_CANCEL ".get_first_ctaid::x", "", "ii", "ds", run_query_cancel, 0},
    {QUERY_CANCEL ".get_first_ctaid::y", "", "ii", "ds", run_query_cancel, 1},
    {QUERY_CANCEL ".get_first_ctaid::z", "", "ii", "ds", run_query_cancel, 2},
    {0},
};
