// Finds an entry and all that it uses, and gives those variables their addresses and first values.
#include "runtime/error.h"
#include "sim/abi.h"
#include "sim/module/module.h"

#include <ctype.h>
#include <stdlib.h>

enum {
  MAX_GLOBAL_VARIABLES = 4096,
  MAX_GLOBAL_BYTES = 1 << 30,
  MAX_LISTED = 16,
  GLOBAL_ALIGNMENT = 256
};

typedef struct Linker {
  PtxModule *module;
  Arena *arena;
  PtxSymbol **used; // in the order of finding
  size_t used_count;
  int global_count;
  uint64_t global_bytes;
  bool wants_reserved;
} Linker;

// ---- The entry

static bool is_entry(const PtxSymbol *symbol) {
  return symbol->function && symbol->function->is_entry && symbol->function->has_body;
}

// Whether C++ has mangled `name` to this, as in _Z3addPf or _ZN2my3addEPf.
static bool is_mangled(const char *symbol, const char *name) {
  if (strncmp(symbol, "_Z", 2) != 0)
    return false;
  bool nested = symbol[2] == 'N', matches = false;
  const char *at = symbol + 2 + nested;
  do {
    char *start = NULL;
    at += *at == 'L';
    size_t length = isdigit((unsigned char)*at) ? strtoul(at, &start, 10) : 0;
    if (!length || length > strlen(start))
      break;
    matches = length == strlen(name) && strncmp(start, name, length) == 0;
    at = start + length;
  } while (nested);
  return matches;
}

static bool refuse_entry(PtxModule *module, const char *name, int matches) {
  Arena *arena = &module->program.arena;
  const char *list = "";
  int count = 0;
  for (const PtxSymbol *s = module->symbols; s < module->symbols + module->symbol_count; s++)
    if (is_entry(s) && ++count <= MAX_LISTED)
      list = cute_arena_format(arena, "%s%s'%s'", list, count > 1 ? ", " : "", s->name);
  const char *location = cute_ptx_module_location(module, 1, 1),
             *more = count > MAX_LISTED ? ", ..." : "";
  if (!count)
    return CUTE_FAIL(CUTE_ERROR_COMPILE, "%s: error: this module has no entry", location);
  if (!name)
    return CUTE_FAIL(CUTE_ERROR_COMPILE, "%s: error: name one of the %d entries: %s%s", location,
                     count, list, more);
  return CUTE_FAIL(CUTE_ERROR_COMPILE, "%s: error: %s named '%s'; the entries are %s%s", location,
                   matches ? "several entries are" : "no entry is", name, list, more);
}

static bool find_entry(PtxModule *module, const char *name) {
  int matches = 0;
  for (int i = 0; i < module->symbol_count; i++) {
    const PtxSymbol *symbol = &module->symbols[i];
    bool exact = name && strcmp(symbol->name, name) == 0;
    if (!is_entry(symbol) || (name && !exact && !is_mangled(symbol->name, name)))
      continue;
    module->entry = symbol;
    matches++;
    if (exact)
      return true;
  }
  return matches == 1 || refuse_entry(module, name, matches);
}

// ---- Addresses

// The module may still run on a GPU.
CUTE_PRINTF(3, 4) static void lack(Linker *l, const PtxSymbol *symbol, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  if (!l->module->unsimulated)
    l->module->unsimulated =
        cute_arena_format(l->arena, "%s: error: %s",
                          cute_ptx_module_location(l->module, symbol->line, symbol->column),
                          cute_arena_vformat(l->arena, format, arguments));
  va_end(arguments);
}

static char *allocate(Linker *l, uint64_t size, uint64_t alignment) {
  char *memory = CUTE_NEW(l->arena, char, size + alignment);
  return memory + -(uintptr_t)memory % alignment;
}

static void place_global(Linker *l, PtxSymbol *symbol) {
  l->global_bytes += symbol->size + symbol->alignment;
  if (++l->global_count > MAX_GLOBAL_VARIABLES || l->global_bytes > MAX_GLOBAL_BYTES)
    lack(l, symbol, "the simulator takes at most %d global variables, of 1 GiB in all",
         MAX_GLOBAL_VARIABLES);
  else
    symbol->address = (uintptr_t)allocate(l, symbol->size,
                                          symbol->alignment > GLOBAL_ALIGNMENT ? symbol->alignment
                                                                               : GLOBAL_ALIGNMENT);
}

static void place_constant(Linker *l, PtxSymbol *symbol) {
  PtxModule *module = l->module;
  uint64_t offset = (module->constant_bytes + symbol->alignment - 1) & -symbol->alignment;
  if (offset + symbol->size > MAX_CONSTANT_BYTES) {
    lack(l, symbol, "a kernel has at most 64 KiB of constant memory");
    return;
  }
  if (!module->constants)
    module->constants = allocate(l, MAX_CONSTANT_BYTES, GLOBAL_ALIGNMENT);
  symbol->address = CONSTANT_START + offset;
  module->constant_bytes = (uint32_t)(offset + symbol->size);
}

// An external one is the launch's dynamic memory.
static void place_shared(Linker *l, PtxSymbol *symbol) {
  uint64_t top = SIM_SHARED_END - l->module->static_shared_bytes;
  symbol->address =
      symbol->is_external ? SIM_DYNAMIC_SHARED : (top - symbol->size) & -symbol->alignment;
  if (symbol->is_external)
    return;
  if (symbol->size > top)
    lack(l, symbol, "the shared variables of this kernel take more than any block has");
  else
    l->module->static_shared_bytes = (uint32_t)(SIM_SHARED_END - symbol->address);
}

static PtxSymbol *use(Linker *l, int number) {
  PtxSymbol *symbol = &l->module->symbols[number - 1];
  if (symbol->is_used)
    return symbol;
  symbol->is_used = true;
  CUTE_PUSH(l->arena, l->used, l->used_count, symbol);
  if (symbol->function) {
    symbol->address = FUNCTION_START + (uint64_t)number;
    symbol->function->builtin = cute_ptx_module_builtin(l->module, symbol);
  } else if (symbol->window == WINDOW_SHARED) {
    place_shared(l, symbol);
  } else if (symbol->is_external) {
    lack(l, symbol, "'%s' is defined in another module", symbol->name);
  } else if (symbol->window == WINDOW_CONST) {
    place_constant(l, symbol);
  } else {
    place_global(l, symbol);
  }
  return symbol;
}

// ---- Uses

static char *host_address(const PtxModule *module, const PtxSymbol *symbol) {
  return symbol->window == WINDOW_CONST ? module->constants + (symbol->address - CONSTANT_START)
                                        : (char *)(uintptr_t)symbol->address;
}

static void initialize(Linker *l, const PtxSymbol *symbol) {
  for (size_t i = 0; i < symbol->initializer_count; i++) {
    const PtxInitializer *item = &symbol->initializers[i];
    const PtxSymbol *target = item->value.symbol ? use(l, item->value.symbol) : NULL;
    if (l->module->unsimulated)
      return;
    uint64_t value = item->value.value;
    if (target)
      value += item->is_generic ? (uintptr_t)host_address(l->module, target) : target->address;
    uint64_t bits[2] = {value >> item->shift};
    memcpy(host_address(l->module, symbol) + item->offset, bits, item->size);
  }
}

// A variable that is named in a generic access brings its own window.
static void link_term(Linker *l, PtxInstruction *instruction, PtxValue *term, bool is_address) {
  Window window = term->kind == VALUE_FRAME ? WINDOW_LOCAL : WINDOW_GENERIC;
  if (term->kind == VALUE_SYMBOL) {
    const PtxSymbol *symbol = use(l, term->symbol);
    term->kind = symbol->window == WINDOW_SHARED ? VALUE_SHARED : VALUE_CONSTANT;
    term->value += symbol->address;
    window = symbol->window;
  }
  if (is_address && !instruction->windows[0])
    instruction->windows[0] = window;
  const char *special = term->kind == VALUE_SPECIAL ? cute_ptx_specials[term->value / 3].name : "";
  l->module->is_cooperative |= strcmp(special, "envreg2") == 0;
  l->wants_reserved |= strncmp(special, "reserved_smem", strlen("reserved_smem")) == 0;
}

static void check_call(Linker *l, const PtxInstruction *call) {
  int number = call->operands[1].terms->symbol;
  const PtxSymbol *callee = number ? &l->module->symbols[number - 1] : NULL;
  if (callee && callee->function && !callee->function->has_body && !callee->function->builtin)
    lack(l, callee, "'%s' is called, but neither this module nor the simulator defines it",
         callee->name);
}

static void link_function(Linker *l, const PtxFunction *function) {
  PtxModule *module = l->module;
  module->unsimulated = module->unsimulated ? module->unsimulated : function->unknown;
  for (int i = function->first; i < function->end; i++) {
    PtxInstruction *instruction = &module->code.instructions[i];
    for (int index = 0; index < instruction->operand_count; index++) {
      const PtxOperand *operand = &instruction->operands[index];
      for (int item = 0; item < operand->count; item++)
        link_term(l, instruction, (PtxValue *)&operand->terms[item], operand->is_address && !item);
    }
    if (instruction->operand_count && *instruction->opcode->operands == 'R')
      check_call(l, instruction);
  }
}

bool cute_ptx_module_link(PtxModule *module, const char *entry) {
  if (!find_entry(module, entry))
    return false;
  module->location = cute_ptx_module_location(module, module->entry->line, module->entry->column);
  Linker linker = {.module = module, .arena = &module->program.arena};
  use(&linker, (int)(module->entry - module->symbols) + 1);
  for (size_t i = 0; i < linker.used_count; i++) {
    const PtxSymbol *symbol = linker.used[i];
    if (symbol->function)
      link_function(&linker, symbol->function);
    else
      initialize(&linker, symbol);
  }
  uint32_t free_bytes =
      (SIM_SHARED_END - module->static_shared_bytes) & -(uint32_t)RESERVED_SHARED_SCRATCH;
  if (linker.wants_reserved && free_bytes > RESERVED_SHARED_BYTES)
    module->reserved_shared = free_bytes - RESERVED_SHARED_BYTES;
  return true;
}

// ---- The module

typedef struct ModuleLoading {
  PtxModule *module;
  const char *path, *text, *entry;
} ModuleLoading;

static bool load(void *data) {
  const ModuleLoading *loading = data;
  PtxModule *module = loading->module;
  module->path = cute_arena_format(&module->program.arena, "%s", loading->path);
  if (!cute_ptx_module_parse(module, loading->text) ||
      !cute_ptx_module_link(module, loading->entry))
    return false;
  cute_ptx_module_locate(module);
  return true;
}

PtxModule *cute_ptx_module_load(const char *path, const char *text, const char *entry) {
  PtxModule *module = cute_allocate(1, sizeof *module);
  if (!module ||
      cute_guard(&module->program.arena, load, &(ModuleLoading){module, path, text, entry}))
    return module;
  cute_ptx_module_destroy(module);
  return NULL;
}

void cute_ptx_module_destroy(PtxModule *module) {
  if (!module)
    return;
  cute_ptx_module_release_heap(module);
  cute_arena_release(&module->program.arena);
  free(module);
}
