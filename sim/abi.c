// The functions that simulated code calls.
#include "runtime/format.h"
#include "sim/check/check.h"
#include "sim/ptx/operand.h"
#include "sim/ptx/sync.h"

#include <stdlib.h>

static Thread *running_at(int32_t site) {
  Thread *thread = cute_sim_machine->thread;
  thread->site = site;
  return thread;
}

static void interpret(Thread *thread, const DecodedSite *decoded, uint64_t *operands) {
  if (decoded->error)
    cute_thread_fail(thread, "%s", decoded->error);
  // Sized to the site, so that the stacks of waiting threads stay short.
  uint64_t locals[decoded->local_count + 1];
  for (int i = 0; i < decoded->local_count; i++)
    locals[i] = 0;
  thread->operands = operands;
  thread->locals = locals;
  thread->branches = 0;
  thread->machine->instructions++;
  for (thread->next_instruction = 0; thread->next_instruction < decoded->instruction_count;) {
    const PtxInstruction *instruction = &decoded->instructions[thread->next_instruction++];
    count_step(thread->machine);
    if (instruction->guard.kind != VALUE_NONE && !(read_term(thread, &instruction->guard) & 1))
      continue;
    thread->instruction = instruction;
    if (thread->order && thread->order->has_unwritten)
      cute_registers_check_operands(thread);
    instruction->opcode->run(thread, instruction);
  }
  thread->locals = NULL;
  if (thread->order)
    cute_check_forget_operands(thread);
  if (thread->machine->launch->seed)
    cute_chance_after_site(thread);
}

// Many threads do nothing here but ask for their indices.
void cute_sim_execute(int32_t site, uint64_t *operands) {
  Thread *thread = running_at(site);
  const DecodedSite *decoded = &thread->machine->launch->program->sites[site];
  if (decoded->special)
    operands[0] = (uint32_t)read_term(thread, decoded->special);
  else
    interpret(thread, decoded, operands);
}

char *cute_sim_shared_base(void) { return cute_block_window(cute_sim_machine->thread->block); }

void cute_sim_store(int32_t site, const void *address, int32_t bytes, int32_t alignment,
                    int32_t kind, const void *value) {
  Thread *thread = running_at(site);
  if (!thread->order || bytes <= 0)
    return;
  count_step(thread->machine);
  cute_bounds_follow(thread, &(PtxValue){.kind = VALUE_OPERAND});
  HostByte place = cute_place_find(thread, WINDOW_GENERIC, (uintptr_t)address, (uint32_t)bytes,
                                   alignment > 0 ? (uint32_t)alignment : 1);
  cute_check_access(thread, place, (uint32_t)bytes, (AccessKind)(kind & 0xff),
                    (AccessOrder)(kind >> 8 & 0xff), (AccessScope)(kind >> 16), value);
  cute_check_forget_operands(thread);
}

void cute_sim_access(int32_t site, const void *address, int32_t bytes, int32_t alignment,
                     int32_t kind) {
  cute_sim_store(site, address, bytes, alignment, kind, NULL);
}

void cute_sim_origin(int32_t site, int32_t slot, uint64_t base, int32_t bytes,
                     int32_t element_bits) {
  ThreadOrder *order = cute_sim_machine->thread->order;
  int64_t rest = SIM_DYNAMIC_SHARED + cute_sim_machine->launch->size.shared_bytes - (int64_t)base;
  if (bytes == INT32_MAX && rest > 0)
    bytes = (int32_t)rest;
  if (order && order->origin_count < MAX_ORIGINS)
    order->given[order->origin_count++] = (Origin){base, slot, site, (uint32_t)bytes, element_bits};
}

void cute_sim_parameter(int32_t site, uint64_t address, int32_t bytes, int32_t parameter,
                        int32_t is_restricted, int32_t kind) {
  Thread *thread = running_at(site);
  if (thread->order)
    cute_restrict_access(thread, (char *)(uintptr_t)address, (uint32_t)bytes, parameter,
                         is_restricted, kind == ACCESS_STORE);
}

void cute_sim_unwritten(int32_t site, int32_t read_site, int32_t use) {
  Thread *thread = running_at(site);
  if (thread->order)
    cute_registers_unwritten(thread, read_site, use);
}

void cute_sim_shuffle_begin(uint32_t unwritten) {
  ThreadOrder *order = cute_sim_machine->thread->order;
  if (order)
    order->shuffle = (ShuffleShadow){true, unwritten};
}

uint32_t cute_sim_shuffle_end(void) {
  ThreadOrder *order = cute_sim_machine->thread->order;
  if (!order)
    return 0;
  order->shuffle.followed = false;
  return order->shuffle.unwritten;
}

void cute_sim_accumulator(int32_t site, int32_t number, int32_t kind) {
  Thread *thread = running_at(site);
  if (thread->order)
    cute_registers_accumulator(thread, number, (AccessKind)kind);
}

void cute_sim_use_tensor_loads(void) {
  if (cute_sim_machine->thread->order)
    cute_tmem_finish_loads(cute_sim_machine->thread);
}

void cute_sim_yield(int32_t site) {
  Thread *thread = running_at(site);
  thread->machine->instructions++;
  cute_thread_poll_memory(thread);
}

void cute_sim_loop(int32_t site, SimLoop *loop, uint64_t trace) {
  Thread *thread = running_at(site);
  count_step(thread->machine);
  cute_spin_turn(thread, loop, trace);
}

void cute_sim_work(void) {
  cute_machine_attend(cute_sim_machine);
  cute_spin_work(cute_sim_machine->thread, SIM_WORK);
}

void cute_sim_limit_registers(int32_t most, int32_t least_blocks) {
  cute_register_pool_limit(cute_sim_machine, (uint32_t)most, (uint32_t)least_blocks);
}

void cute_sim_fail(int32_t site, const char *message, int64_t a, int64_t b, int64_t c, int64_t d) {
  char text[1024];
  cute_format_check(text, sizeof text, message, (const int64_t[]){a, b, c, d});
  cute_thread_fail(running_at(site), "%s", text);
}

int32_t cute_sim_print(const char *format, const void *arguments) {
  Machine *machine = cute_sim_machine;
  char *text = NULL;
  FILE *stream = open_memstream(&text, &machine->printed_size);
  if (!stream)
    cute_machine_stop(machine);
  int count = cute_format_print(stream, format, arguments);
  bool failed = ferror(stream);
  if (fclose(stream) != 0 || failed || !text) {
    free(text);
    cute_machine_stop(machine);
  }
  machine->printed = text;
  cute_machine_pause(machine);
  return count;
}
