// Finds the array or shared variable that each pointer of a launch came from, so that the checker
// can tell an overrun even where it lands in the next one.
//
// A register holds a number, a pointer from one source, or one of several things. That is decided
// for the whole function at once, whatever the path. What is loaded from memory counts as a number,
// and an access through a number is checked against whatever it lands in.
#include "sim/check/check.h"
#include "sim/module/run.h"

typedef enum Holding { HOLDS_NOTHING_YET, HOLDS_NUMBER, HOLDS_POINTER, HOLDS_SEVERAL } Holding;

typedef struct Content {
  Holding holding;
  PointerSource source;
} Content;

typedef struct SourceSearch {
  const Machine *machine;
  const PtxModule *module;
  Content *registers;
} SourceSearch;

static Content join(Content a, Content b) {
  if (a.holding == HOLDS_NOTHING_YET || b.holding == HOLDS_NOTHING_YET)
    return a.holding ? a : b;
  bool same = a.holding == b.holding && a.source.base == b.source.base;
  return same ? a : (Content){.holding = HOLDS_SEVERAL};
}

// A pointer stays one if only numbers are added.
static Content offset_by(Content a, Content b) {
  if (a.holding == HOLDS_NOTHING_YET || b.holding == HOLDS_NOTHING_YET)
    return (Content){0};
  return b.holding == HOLDS_NUMBER ? a : (Content){.holding = HOLDS_SEVERAL};
}

static Content content_of(const SourceSearch *s, const PtxValue *term) {
  if (term->kind == VALUE_OPERAND)
    return s->registers[term->value];
  const PtxSymbol *symbol = term->symbol ? &s->module->symbols[term->symbol - 1] : NULL;
  if (symbol && (symbol->window == WINDOW_SHARED || symbol->window == WINDOW_GLOBAL))
    return (Content){HOLDS_POINTER,
                     {symbol->address, symbol->window == WINDOW_SHARED ? symbol : NULL}};
  return (Content){.holding = HOLDS_NUMBER};
}

// A parameter is a pointer if it is the address of an array. An empty one may stand for an end.
static Content loaded(const SourceSearch *s, const PtxInstruction *load, int item) {
  const PtxOperand *address = &load->operands[1];
  const ModuleRun *run = s->machine->module_run;
  uint64_t offset = address->terms->value + (uint64_t)address->offset - PARAMETER_START +
                    (uint64_t)item * sizeof(uint64_t);
  uint32_t size = s->module->entry->function->parameter_bytes;
  uint64_t value = 0;
  if (load->windows[0] == WINDOW_PARAM && address->terms->kind == VALUE_CONSTANT &&
      load->types[0]->bits == 64 && offset < size && size - offset >= sizeof value)
    memcpy(&value, run->parameters + offset, sizeof value);
  for (const MemorySpan *span = run->spans; value && span < run->spans + run->span_count; span++)
    if (span->tensor && (uintptr_t)span->tensor->data == value && span->begin < span->end)
      return (Content){HOLDS_POINTER, {.base = value}};
  return (Content){.holding = HOLDS_NUMBER};
}

static bool starts_with(const char *text, const char *start) {
  return strncmp(text, start, strlen(start)) == 0;
}

static Content result_of(const SourceSearch *s, const PtxInstruction *instruction, int item) {
  const char *name = instruction->name;
  const Content number = {.holding = HOLDS_NUMBER};
  if (instruction->operands[1].is_address)
    return starts_with(name, "ld.") ? loaded(s, instruction, item) : number;
  if (instruction->operands[0].terms[item].is_predicate)
    return number;
  Content a = content_of(s, instruction->operands[1].terms);
  Content b = content_of(s, instruction->operands[2].terms);
  Content c = content_of(s, instruction->operands[3].terms);
  bool is_scalar = instruction->operands[0].count == 1 && instruction->operands[1].count == 1;
  if (starts_with(name, "add."))
    return a.holding == HOLDS_NUMBER ? offset_by(b, a) : offset_by(a, b);
  if (starts_with(name, "mad."))
    return offset_by(c, offset_by(offset_by(number, a), b));
  if (starts_with(name, "selp."))
    return join(a, b);
  if (is_scalar && (starts_with(name, "sub.") || starts_with(name, "mov.") ||
                    starts_with(name, "cvt") || starts_with(name, "mapa")))
    return offset_by(a, b);
  Content result = number;
  for (int i = 1; i < instruction->operand_count; i++)
    for (int j = 0; j < instruction->operands[i].count; j++)
      result = offset_by(result, content_of(s, &instruction->operands[i].terms[j]));
  return result;
}

static bool update(const SourceSearch *s, const PtxValue *term, Content content) {
  if (term->kind != VALUE_OPERAND)
    return false;
  Content *known = &s->registers[term->value];
  Holding before = known->holding;
  *known = join(*known, content);
  return known->holding != before;
}

// Returns whether anything has changed.
static bool propagate(const SourceSearch *s, const PtxFunction *function) {
  bool changed = false;
  for (int i = 0; i < function->parameter_count; i++)
    changed |= update(s, &function->parameters[i].place, (Content){.holding = HOLDS_NUMBER});
  for (int i = function->first; i < function->end; i++) {
    const PtxInstruction *instruction = &s->module->code.instructions[i];
    char letter = *instruction->opcode->operands;
    // Matrix instructions have many results, and none is a pointer.
    bool is_opaque = letter == 'R' || instruction->m;
    for (int item = 0; letter && strchr("dDR", letter) && item < instruction->operands->count;
         item++)
      changed |=
          update(s, &instruction->operands->terms[item],
                 is_opaque ? (Content){.holding = HOLDS_NUMBER} : result_of(s, instruction, item));
  }
  return changed;
}

static void search_function(Machine *machine, const PtxFunction *function) {
  ModuleRun *run = machine->module_run;
  SourceSearch s = {machine, run->module, TAKE(machine, Content, function->register_count + 1)};
  while (propagate(&s, function))
    count_step(machine);
  for (int i = function->first; i < function->end; i++) {
    const PtxOperand *operands = run->module->code.instructions[i].operands;
    for (int index = 0; index < MAX_ADDRESSES; index++)
      if (operands[index].is_address && !operands[index].is_vector)
        run->sources[i][index] = content_of(&s, operands[index].terms).source;
  }
  cute_pool_give(&machine->pool, s.registers,
                 (size_t)(function->register_count + 1) * sizeof(Content));
}

void cute_ptx_module_find_sources(Machine *machine) {
  ModuleRun *run = machine->module_run;
  const PtxModule *module = run->module;
  run->sources =
      cute_pool_take(&machine->pool, (size_t)module->code.instruction_count * sizeof *run->sources);
  for (const PtxSymbol *s = module->symbols; s < module->symbols + module->symbol_count; s++)
    if (s->is_used && s->function)
      search_function(machine, s->function);
}

void cute_ptx_module_give_sources(Thread *thread) {
  const PointerSource *sources = thread->machine->module_run->sources[thread->site];
  for (int index = 0; index < MAX_ADDRESSES; index++) {
    const PtxSymbol *shared = sources[index].shared;
    int slot = (int)thread->instruction->operands[index].terms->value;
    if (shared)
      cute_sim_origin(shared->site, slot, shared->address,
                      shared->is_external ? INT32_MAX : (int32_t)shared->size, 0);
    else if (sources[index].base)
      cute_sim_origin(thread->site, slot, sources[index].base, 0, 0);
  }
}
