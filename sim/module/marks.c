// Follows registers for the checker: accumulators that a wgmma still has, what tcgen05.ld has
// loaded, and values that a shuffle took from a missing lane. Compiled kernels do the same in their
// own code.
#include "sim/check/check.h"
#include "sim/module/run.h"

// NULL if the term is no register.
static RegisterMark *mark_of(const Thread *thread, const PtxValue *term) {
  PtxActivation *activation = thread->activation;
  RegisterMark *marks =
      (RegisterMark *)(activation->registers + activation->function->register_count);
  return term->kind == VALUE_OPERAND || term->kind == VALUE_LOCAL ? &marks[term->value] : NULL;
}

static RegisterMark join(const Thread *thread, RegisterMark all, const PtxOperand *operand) {
  for (int i = 0; i < operand->count; i++) {
    const RegisterMark *mark = mark_of(thread, &operand->terms[i]);
    if (mark)
      all = (RegisterMark){mark->group > all.group ? mark->group : all.group,
                           mark->is_stray || all.is_stray, mark->is_loaded || all.is_loaded};
  }
  return all;
}

static void assign(const Thread *thread, const PtxOperand *operand, RegisterMark value) {
  for (int i = 0; i < operand->count; i++) {
    RegisterMark *mark = mark_of(thread, &operand->terms[i]);
    if (mark)
      *mark = value;
  }
}

static bool is(const PtxInstruction *instruction, const char *pattern) {
  return strcmp(instruction->opcode->pattern, pattern) == 0;
}

static bool is_tensor_load(const PtxInstruction *instruction) {
  const char *pattern = instruction->opcode->pattern;
  return *pattern == 't' && strncmp(pattern, "tcgen05.ld", strlen("tcgen05.ld")) == 0;
}

static bool has_wgmma_in_flight(const Thread *thread) {
  const AsyncState *state = thread->async;
  return state && state->loans && state->last_loan > state->wgmma_groups_done;
}

static void touch(Thread *thread, RegisterMark mark, AccessKind kind) {
  if (mark.group && mark.group > thread->async->wgmma_groups_done)
    cute_registers_accumulator(thread, (int)(mark.group % SIM_ACCUMULATORS), kind);
}

static void run_wgmma(Thread *thread, const PtxInstruction *instruction) {
  AsyncState *state = cute_thread_async(thread);
  state->last_loan = state->wgmma_groups + 1;
  cute_registers_accumulator(thread, (int)(state->last_loan % SIM_ACCUMULATORS), ACCESS_ATOMIC);
  assign(thread, instruction->operands, (RegisterMark){.group = state->last_loan});
  instruction->opcode->run(thread, instruction);
}

// Reading past the last lane is how a partial warp reduces, so that value may be dropped.
static void run_shift(Thread *thread, const PtxInstruction *instruction) {
  RegisterMark source = join(thread, (RegisterMark){0}, &instruction->operands[1]);
  touch(thread, source, ACCESS_LOAD);
  cute_sim_shuffle_begin(source.is_stray);
  instruction->opcode->run(thread, instruction);
  PtxOperand value = {.terms = instruction->operands->terms, .count = 1};
  assign(thread, &value, (RegisterMark){.is_stray = cute_sim_shuffle_end()});
}

static void use_if_stray(Thread *thread, RegisterMark mark, RegisterUse use) {
  if (mark.is_stray)
    cute_registers_unwritten(thread, thread->site, use);
}

// The source that cannot change this result, or -1.
static int dropped_source(const Thread *thread, const PtxInstruction *instruction) {
  if (is(instruction, "selp"))
    return 1 + (int)(get(thread, 3) & 1);
  bool is_or = is(instruction, "or");
  if ((!is_or && !is(instruction, "and")) || instruction->types[0] != &cute_ptx_types[PTX_PRED])
    return -1;
  for (int i = 1; i <= 2; i++)
    if ((get(thread, i) & 1) == is_or &&
        !join(thread, (RegisterMark){0}, &instruction->operands[i]).is_stray)
      return 3 - i;
  return -1;
}

// What the result depends on. Memory that only the thread sees, such as a variable of a kernel
// built with -G, loses the mark.
static RegisterMark read_sources(Thread *thread, const PtxInstruction *instruction, int first) {
  RegisterMark all = {0};
  int dropped = dropped_source(thread, instruction);
  for (int i = first; i < instruction->operand_count; i++) {
    const PtxOperand *operand = &instruction->operands[i];
    if (operand->is_address)
      use_if_stray(thread, join(thread, (RegisterMark){0}, operand), USE_ADDRESS);
    else if (i != dropped)
      all = join(thread, all, operand);
  }
  if (all.is_stray && instruction->operands->is_address) {
    HostByte place =
        cute_place_of(thread, instruction->windows[0], cute_operand_address(thread, 0));
    if (place.block || cute_ptx_module_window_of(thread, place.host) == WINDOW_GLOBAL)
      use_if_stray(thread, all, USE_STORE);
  }
  return all;
}

// Compilers move accumulators from one name to another, which ptxas undoes.
static void run_followed(Thread *thread, const PtxInstruction *instruction) {
  const RegisterMark *guard = mark_of(thread, &instruction->guard);
  if (guard)
    use_if_stray(thread, *guard, USE_BRANCH);
  char letter = *instruction->opcode->operands;
  bool has_result = letter == 'd' || letter == 'D';
  RegisterMark mark = read_sources(thread, instruction, has_result);
  if (!is(instruction, "mov")) {
    touch(thread, mark, ACCESS_LOAD);
    if (has_result)
      touch(thread, join(thread, (RegisterMark){0}, instruction->operands), ACCESS_STORE);
    mark.group = 0;
  }
  if (mark.is_loaded && !is(instruction, "mov"))
    cute_tmem_finish_loads(thread);
  mark.is_loaded = (mark.is_loaded && is(instruction, "mov")) || is_tensor_load(instruction);
  if (has_result)
    assign(thread, instruction->operands, mark);
  instruction->opcode->run(thread, instruction);
}

// A look at one letter spares most instructions the comparison of their names.
void cute_ptx_module_run_marked(Thread *thread, const PtxInstruction *instruction) {
  const char *pattern = instruction->opcode->pattern;
  const PtxValue *guard = &instruction->guard;
  if (guard->kind != VALUE_NONE && !(read_term(thread, guard) & 1))
    use_if_stray(thread, join(thread, (RegisterMark){0}, &(PtxOperand){.terms = guard, .count = 1}),
                 USE_BRANCH);
  else if (*pattern == 'w' && is(instruction, "wgmma.mma_async"))
    run_wgmma(thread, instruction);
  else if (pattern[1] == 'h' &&
           (is(instruction, "shfl.sync.up") || is(instruction, "shfl.sync.down")))
    run_shift(thread, instruction);
  else if (thread->order->stray.happened || has_wgmma_in_flight(thread) ||
           thread->order->tensor_load || is_tensor_load(instruction))
    run_followed(thread, instruction);
  else
    instruction->opcode->run(thread, instruction);
}
