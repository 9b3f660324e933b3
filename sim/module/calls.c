// Calls and returns, and the stack of a module's thread.
#include "sim/module/run.h"

// So that a recursion without end is an error, although its frames may be empty.
enum { LEAST_FRAME_BYTES = 32, MAX_BUILTIN_ARGUMENTS = 5 };

static size_t activation_bytes(const Thread *thread, const PtxFunction *function) {
  size_t each = sizeof(uint64_t) + (thread->order ? sizeof(RegisterMark) : 0);
  return sizeof(PtxActivation) + (size_t)function->register_count * each;
}

static void resume(Thread *thread, PtxActivation *activation) {
  thread->activation = activation;
  thread->operands = thread->locals = activation ? activation->registers : NULL;
}

// Returns the local address of so many new bytes.
static uint32_t push(Thread *thread, uint64_t bytes, uint64_t alignment) {
  uint64_t start = (thread->frame_end + alignment - 1) & -alignment;
  if (start > LOCAL_END || bytes > LOCAL_END - start)
    cute_thread_fail(thread, "the stack overflows the 512 KiB of local memory that a thread has");
  if (bytes)
    memset((char *)thread->fiber->bottom + start, POISON, bytes);
  thread->frame_end = (uint32_t)(start + bytes);
  return (uint32_t)start;
}

void cute_ptx_module_enter(Thread *thread, const PtxFunction *function) {
  PtxActivation *activation =
      cute_pool_take(&thread->machine->pool, activation_bytes(thread, function));
  *activation =
      (PtxActivation){thread->activation, function, thread->site, thread->frame, thread->frame_end};
  push(thread, function->is_entry ? 0 : LEAST_FRAME_BYTES, 1);
  thread->frame = push(thread, function->frame_bytes, function->frame_alignment);
  thread->next_instruction = function->first;
  resume(thread, activation);
}

static void discard(Thread *thread, PtxActivation *activation) {
  cute_pool_give(&thread->machine->pool, activation,
                 activation_bytes(thread, activation->function));
}

void cute_ptx_module_unwind(Thread *thread) {
  while (thread->activation) {
    PtxActivation *activation = thread->activation;
    resume(thread, activation->caller);
    discard(thread, activation);
  }
}

uint64_t cute_ptx_module_trace(const Thread *thread) {
  uint64_t trace = (uint64_t)thread->next_instruction;
  for (const PtxActivation *call = thread->activation; call; call = call->caller)
    for (int i = 0; i < call->function->register_count; i++)
      trace = mix_trace(trace, call->registers[i]);
  for (uint32_t at = LOCAL_START; at < thread->frame_end; at += sizeof(uint64_t)) {
    uint64_t word;
    memcpy(&word, (const char *)thread->fiber->bottom + at, sizeof word);
    trace = mix_trace(trace, word);
  }
  return trace;
}

// One end of a call.
typedef struct CallSide {
  uint64_t *registers;
  uint32_t frame, frame_end;
} CallSide;

static CallSide side_of(const Thread *thread) {
  return (CallSide){thread->operands, thread->frame, thread->frame_end};
}

// Where a value of `size` bytes lies: in a register or a frame, or else in `spare`.
static void *storage(Thread *thread, CallSide side, const PtxValue *term, uint32_t size,
                     uint64_t *spare) {
  bool fits = term->kind == VALUE_FRAME
                  ? term->value <= LOCAL_END && side.frame + term->value + size <= side.frame_end
                  : size <= sizeof *spare && term->kind != VALUE_SPECIAL;
  if (!fits)
    cute_thread_fail(thread, "an operand of this call does not have the %u bytes of its parameter",
                     size);
  if (term->kind == VALUE_FRAME)
    return (char *)thread->fiber->bottom + side.frame + term->value;
  *spare = term->value;
  return term->kind == VALUE_OPERAND || term->kind == VALUE_LOCAL ? &side.registers[term->value]
                                                                  : spare;
}

static void pass(Thread *thread, CallSide from, const PtxValue *source, CallSide to,
                 const PtxValue *target, uint32_t size) {
  uint64_t spares[2];
  memmove(storage(thread, to, target, size, &spares[0]),
          storage(thread, from, source, size, &spares[1]), size);
}

static void call_builtin(Thread *thread, const PtxInstruction *call, const PtxFunction *callee) {
  uint64_t values[MAX_BUILTIN_ARGUMENTS] = {0};
  CallSide own = {.registers = values};
  for (int i = 0; i < callee->parameter_count && i < MAX_BUILTIN_ARGUMENTS; i++)
    pass(thread, side_of(thread), &call->operands[2].terms[i], own,
         &(PtxValue){.kind = VALUE_OPERAND, .value = (uint64_t)i}, callee->parameters[i].size);
  values[0] = callee->builtin(thread, values);
  if (callee->result_count)
    pass(thread, own, &(PtxValue){.kind = VALUE_OPERAND}, side_of(thread), call->operands[0].terms,
         callee->results->size);
}

static const PtxFunction *find_callee(Thread *thread, const PtxInstruction *call) {
  const PtxModule *module = thread->machine->launch->module;
  uint64_t index = get(thread, 1) - FUNCTION_START - 1;
  const PtxSymbol *symbol = index < (uint64_t)module->symbol_count ? &module->symbols[index] : NULL;
  const PtxFunction *callee = symbol && symbol->is_used ? symbol->function : NULL;
  if (!callee || callee->is_entry || (!callee->has_body && !callee->builtin))
    cute_thread_fail(thread, "this calls 0x%llx, which is no device function of the module",
                     (unsigned long long)get(thread, 1));
  if (callee->parameter_count != call->operands[2].count ||
      callee->result_count != call->operands[0].count)
    cute_thread_fail(thread, "'%s' has %d parameters and %d results, but this call has %d and %d",
                     symbol->name, callee->parameter_count, callee->result_count,
                     call->operands[2].count, call->operands[0].count);
  return callee;
}

static void need_module(Thread *thread) {
  if (!thread->activation)
    cute_thread_fail(thread, "the simulator runs '%s' only in a whole module, not in inline PTX",
                     thread->instruction->name);
}

static void run_call(Thread *thread, const PtxInstruction *call) {
  need_module(thread);
  const PtxFunction *callee = find_callee(thread, call);
  count_step(thread->machine);
  if (callee->builtin) {
    call_builtin(thread, call, callee);
    return;
  }
  CallSide caller = side_of(thread);
  cute_ptx_module_enter(thread, callee);
  for (int i = 0; i < callee->parameter_count; i++)
    pass(thread, caller, &call->operands[2].terms[i], side_of(thread), &callee->parameters[i].place,
         callee->parameters[i].size);
}

static void run_ret(Thread *thread, const PtxInstruction *instruction) {
  (void)instruction;
  need_module(thread);
  PtxActivation *done = thread->activation;
  CallSide callee = side_of(thread);
  resume(thread, done->caller);
  thread->frame = done->frame;
  thread->frame_end = done->frame_end;
  thread->next_instruction = done->call + 1;
  const PtxInstruction *code = thread->machine->launch->module->code.instructions;
  for (int i = 0; i < done->function->result_count; i++)
    pass(thread, callee, &done->function->results[i].place, side_of(thread),
         &code[done->call].operands[0].terms[i], done->function->results[i].size);
  discard(thread, done);
}

static void run_alloca(Thread *thread, const PtxInstruction *instruction) {
  need_module(thread);
  uint64_t alignment = instruction->operand_count > 2 ? get32(thread, 2) : 8;
  if (!alignment || alignment & (alignment - 1))
    cute_thread_fail(thread, "an alignment must be a power of two");
  set(thread, 0, push(thread, low_bits(get(thread, 1), instruction->types[0]->bits), alignment));
}

static void run_stacksave(Thread *thread, const PtxInstruction *instruction) {
  (void)instruction;
  need_module(thread);
  set(thread, 0, thread->frame_end);
}

static void run_stackrestore(Thread *thread, const PtxInstruction *instruction) {
  (void)instruction;
  need_module(thread);
  uint32_t end = get32(thread, 0);
  if (end < thread->frame + thread->activation->function->frame_bytes || end > thread->frame_end)
    cute_thread_fail(thread, "'stackrestore' needs what 'stacksave' gave in this call");
  thread->frame_end = end;
}

const Opcode cute_ptx_calls[] = {
    {"call", "uni", "", "RsS", run_call, 0},
    {"ret", "uni", "", "", run_ret, 0},
    {"alloca", "local", "i", "ds?s", run_alloca, 0},
    {"stacksave", "", "i", "d", run_stacksave, 0},
    {"stackrestore", "", "i", "s", run_stackrestore, 0},
    {0},
};
