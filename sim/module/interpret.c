// Runs one thread of a module's entry.
#include "sim/check/check.h"
#include "sim/module/run.h"
#include "sim/ptx/sync.h"

static char *copy_parameters(Machine *machine, const PtxFunction *entry, void *const *values) {
  enum { ALIGNMENT = 256 };
  char *row = TAKE(machine, char, entry->parameter_bytes + ALIGNMENT);
  row += -(uintptr_t)row % ALIGNMENT;
  for (int i = 0; i < entry->parameter_count; i++)
    memcpy(row + (entry->parameters[i].place.value - PARAMETER_START), values[i],
           entry->parameters[i].size);
  return row;
}

static void start_run(Machine *machine, void *const *parameters) {
  ModuleRun *run = machine->module_run = TAKE(machine, ModuleRun, 1);
  run->module = machine->launch->module;
  const PtxFunction *entry = run->module->entry->function;
  run->parameters = copy_parameters(machine, entry, parameters);
  run->grid_workspace[0] = sizeof run->grid_workspace;
  cute_ptx_module_list_spans(machine);
  if (machine->checker)
    cute_ptx_module_find_sources(machine);
  if (entry->most_registers || entry->least_blocks)
    cute_register_pool_limit(machine, (uint32_t)entry->most_registers,
                             (uint32_t)entry->least_blocks);
}

static bool has_address(const PtxInstruction *instruction) {
  return (instruction->operands[0].is_address || instruction->operands[1].is_address) &&
         !is_private(instruction->windows[0]);
}

// Whether other threads, or asynchronous work, can tell when the instruction ran.
static bool is_visible(const PtxInstruction *instruction) {
  return has_address(instruction) || !instruction->types[0];
}

static void run_checked(Thread *thread, const PtxInstruction *instruction) {
  bool follows = has_address(instruction);
  if (follows)
    cute_ptx_module_give_sources(thread);
  cute_ptx_module_run_marked(thread, instruction);
  if (follows)
    cute_check_forget_operands(thread);
}

void cute_ptx_module_kernel(void *const *parameters) {
  Machine *machine = cute_sim_machine;
  Thread *thread = machine->thread;
  if (!machine->module_run)
    start_run(machine, parameters);
  const PtxModule *module = machine->launch->module;
  const PtxInstruction *code = module->code.instructions;
  bool seeded = machine->launch->seed;
  thread->branches = 0;
  thread->carry = false;
  thread->frame = thread->frame_end = LOCAL_START;
  cute_ptx_module_enter(thread, module->entry->function);
  while (thread->activation) {
    const PtxInstruction *instruction = &code[thread->next_instruction];
    thread->site = thread->next_instruction++;
    thread->instruction = instruction;
    if (instruction->guard.kind != VALUE_NONE && !(read_term(thread, &instruction->guard) & 1) &&
        !(thread->order && thread->order->stray.happened))
      continue;
    if (thread->order)
      run_checked(thread, instruction);
    else
      instruction->opcode->run(thread, instruction);
    if (seeded && is_visible(instruction))
      cute_chance_after_site(thread);
  }
}
