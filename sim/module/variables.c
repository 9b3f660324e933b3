// Parses variables and parameters, and places those that lie in a frame.
#include "sim/module/reader.h"

enum { MAX_ALIGNMENT = 1 << 16, MAX_DIMENSIONS = 8 };
#define MAX_VARIABLE_BYTES (UINT64_C(1) << 32)

typedef struct VariableType {
  const PtxType *element;
  uint64_t lanes, alignment;
  // By the declarator. The size of a dimension counts bytes, and the first may be 0 for unstated.
  int rank;
  uint64_t sizes[MAX_DIMENSIONS + 2];
} VariableType;

static uint64_t element_bytes(const PtxType *type) {
  return type_bytes(type) ? (uint64_t)type_bytes(type) : 1;
}

static bool is_one_of(const char *word, const char *list) {
  const char *found = strstr(list, word);
  return found && found[strlen(word)] == ' ';
}

// What follows .ptr describes the memory that a parameter points to.
static VariableType read_type(PtxParser *p) {
  VariableType type = {.lanes = 1};
  bool is_pointer = false;
  for (const char *word; (word = cute_lex_dotted(p));) {
    const PtxType *element = cute_ptx_find_type(strcmp(word, ".u1") == 0 ? "pred" : word + 1);
    if (element) {
      type.element = element;
    } else if (strcmp(word, ".align") == 0) {
      uint64_t alignment = cute_lex_count(p, "an alignment", MAX_ALIGNMENT);
      if (!alignment || alignment & (alignment - 1))
        cute_lex_fail(p, "an alignment must be a power of two");
      type.alignment = is_pointer ? type.alignment : alignment;
    } else if (is_one_of(word, ".v2 .v4 ")) {
      type.lanes = (uint64_t)(word[2] - '0');
    } else if (strcmp(word, ".attribute") == 0) {
      p->at += strcspn(p->at, ")");
      cute_lex_expect(p, ')');
    } else if (strcmp(word, ".ptr") == 0) {
      is_pointer = true;
    } else if (!is_pointer || !is_one_of(word, ".global .shared .const .local ")) {
      cute_lex_fail(p, "the simulator does not know '%s' in a declaration", word);
    }
  }
  if (!type.element) {
    cute_lex_fail(p, "this declaration has no type");
    type.element = &cute_ptx_types[PTX_B8];
  }
  uint64_t natural = element_bytes(type.element) * type.lanes;
  type.alignment = type.alignment > natural ? type.alignment : natural;
  return type;
}

// A vector is one more dimension.
static void read_dimensions(PtxParser *p, VariableType *type) {
  type->rank = 0;
  while (type->rank < MAX_DIMENSIONS && cute_lex_accept(p, '[')) {
    bool unstated = !type->rank && cute_lex_peek(p) == ']';
    type->sizes[type->rank++] = unstated ? 0 : cute_lex_count(p, "an extent", UINT32_MAX);
    cute_lex_expect(p, ']');
  }
  if (type->lanes > 1)
    type->sizes[type->rank++] = type->lanes;
  type->sizes[type->rank] = element_bytes(type->element);
  for (int i = type->rank; i-- > 0;)
    if (__builtin_mul_overflow(type->sizes[i], type->sizes[i + 1], &type->sizes[i]) ||
        type->sizes[i] > MAX_VARIABLE_BYTES) {
      cute_lex_fail(p, "the simulator takes variables of at most 4 GiB");
      type->sizes[i] = 0;
    }
}

static uint64_t align_up(uint64_t offset, uint64_t alignment) {
  return (offset + alignment - 1) & -alignment;
}

static PtxValue place_in_frame(ModuleReader *r, const VariableType *type) {
  PtxFunction *function = r->function;
  uint64_t offset = align_up(r->parser.frame_used, type->alignment), end = offset + type->sizes[0];
  if (end > LOCAL_END - LOCAL_START) {
    cute_lex_fail(&r->parser, "a thread has at most 512 KiB of local memory");
    end = 0;
  }
  r->parser.frame_used = (uint32_t)end;
  if (end > function->frame_bytes)
    function->frame_bytes = (uint32_t)end;
  if (type->alignment > function->frame_alignment)
    function->frame_alignment = (uint32_t)type->alignment;
  return (PtxValue){.kind = VALUE_FRAME, .value = offset};
}

static PtxValue place_in_launch(ModuleReader *r, const VariableType *type) {
  uint64_t offset = align_up(r->function->parameter_bytes, type->alignment);
  if (offset + type->sizes[0] > MAX_PARAMETER_BYTES)
    cute_lex_fail(&r->parser, "an entry has at most %d bytes of parameters", MAX_PARAMETER_BYTES);
  r->function->parameter_bytes = (uint32_t)(offset + type->sizes[0]);
  return (PtxValue){.kind = VALUE_CONSTANT, .value = PARAMETER_START + offset};
}

PtxParameter cute_read_parameter(ModuleReader *r) {
  PtxParser *p = &r->parser;
  const char *space = cute_lex_dotted(p);
  PtxParameter parameter = {.size = sizeof(uint64_t)};
  if (space && strcmp(space, ".reg") == 0 && !r->function->is_entry) {
    parameter.name = cute_parse_registers(p, true);
    cute_names_value(p, parameter.name, &parameter.place);
    return parameter;
  }
  if (!space || strcmp(space, ".param") != 0)
    cute_lex_fail(p, "a parameter starts with .param");
  VariableType type = read_type(p);
  parameter.name = cute_lex_word(p);
  PtxPosition at = cute_read_position(r, p->token);
  parameter.line = at.line;
  parameter.column = at.column;
  read_dimensions(p, &type);
  parameter.type = type.element;
  parameter.is_array = type.rank;
  parameter.size = (uint32_t)type.sizes[0];
  parameter.place = r->function->is_entry ? place_in_launch(r, &type) : place_in_frame(r, &type);
  cute_names_declare(p, NAME_VALUE, parameter.name)->value = parameter.place;
  return parameter;
}

PtxSymbol *cute_read_symbol(ModuleReader *r, const char *text, Window window) {
  PtxParser *p = &r->parser;
  PtxModule *module = r->module;
  const PtxName *known = cute_names_find(p, p->scope, NAME_VALUE, text);
  if (known && known->value.symbol && module->symbols[known->value.symbol - 1].window == window)
    return &module->symbols[known->value.symbol - 1];
  PtxPosition at = cute_read_position(r, p->token);
  PtxSymbol symbol = {.name = text, .line = at.line, .column = at.column, .window = window};
  CUTE_PUSH(p->arena, module->symbols, module->symbol_count, symbol);
  cute_names_declare(p, NAME_VALUE, text)->value =
      (PtxValue){.kind = VALUE_SYMBOL, .symbol = module->symbol_count};
  return &module->symbols[module->symbol_count - 1];
}

// As in table, table+8 and generic(table)+8.
static void read_address(PtxParser *p, PtxInitializer *item) {
  const char *word = cute_lex_word(p);
  item->is_generic = strcmp(word, "generic") == 0 && cute_lex_accept(p, '(');
  word = item->is_generic ? cute_lex_word(p) : word;
  if (!cute_names_value(p, word, &item->value) || item->value.kind != VALUE_SYMBOL)
    cute_lex_fail(p, "'%s' is no variable or function that comes before", word);
  if (item->is_generic)
    cute_lex_expect(p, ')');
  if (cute_lex_accept(p, '+'))
    item->value.value = cute_lex_constant(p, NULL);
}

// 0xFF00(x) is one byte of x.
static PtxInitializer read_item(PtxParser *p, const PtxType *type) {
  PtxInitializer item = {.value.kind = VALUE_CONSTANT, .size = (uint8_t)element_bytes(type)};
  bool masked = false;
  if (cute_lex_at_number(p)) {
    item.value.value = cute_lex_constant(p, type);
    masked = item.value.value && cute_lex_accept(p, '(');
    if (!masked)
      return item;
    item.shift = (uint8_t)__builtin_ctzll(item.value.value);
    item.size = 1;
  }
  if (cute_lex_at_number(p))
    item.value.value = cute_lex_constant(p, NULL);
  else
    read_address(p, &item);
  if (masked)
    cute_lex_expect(p, ')');
  return item;
}

// Returns where the values end. Those that are left out are zero.
static uint64_t read_values(PtxParser *p, PtxSymbol *symbol, const VariableType *type, int level,
                            uint64_t start) {
  if (level == type->rank) {
    PtxInitializer item = read_item(p, type->element);
    item.offset = start;
    CUTE_PUSH(p->arena, symbol->initializers, symbol->initializer_count, item);
    return start + type->sizes[level];
  }
  uint64_t end = start;
  cute_lex_expect(p, '{');
  do {
    read_values(p, symbol, type, level + 1, end);
    end += type->sizes[level + 1];
    if (end - start > (type->sizes[level] || level ? type->sizes[level] : MAX_VARIABLE_BYTES) ||
        end == start)
      cute_lex_fail(p, "'%s' has more values than elements", symbol->name);
  } while (cute_lex_accept(p, ','));
  cute_lex_expect(p, '}');
  return end;
}

static void read_variable(ModuleReader *r, Window window, VariableType type, bool is_external) {
  PtxParser *p = &r->parser;
  const char *name = cute_lex_word(p);
  if (window == WINDOW_LOCAL || window == WINDOW_PARAM) {
    read_dimensions(p, &type);
    cute_names_declare(p, NAME_VALUE, name)->value = place_in_frame(r, &type);
    return;
  }
  PtxSymbol *symbol = cute_read_symbol(r, name, window);
  if (symbol->type && !symbol->is_external)
    cute_lex_fail(p, "'%s' is defined twice", name);
  read_dimensions(p, &type);
  symbol->type = type.element;
  symbol->size = type.sizes[0];
  symbol->alignment = type.alignment;
  symbol->is_external = is_external;
  if (!cute_lex_accept(p, '='))
    return;
  if (window == WINDOW_SHARED || is_external)
    cute_lex_fail(p, "a shared or external variable has no first value");
  uint64_t end = read_values(p, symbol, &type, 0, 0);
  symbol->size = end > symbol->size ? end : symbol->size;
}

void cute_read_variables(ModuleReader *r, Window window, bool is_external) {
  VariableType type = read_type(&r->parser);
  do
    read_variable(r, window, type, is_external);
  while (cute_lex_accept(&r->parser, ','));
  cute_lex_expect(&r->parser, ';');
}
