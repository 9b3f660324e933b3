// Parses the statements of PTX: scopes with their registers, labels, guards and operands.
#include "sim/ptx/parser.h"

#include <ctype.h>
#include <stdlib.h>

static const PtxType *literal_type(const PtxInstruction *instruction) {
  const PtxType *type = NULL;
  for (int i = 0; i < MAX_TYPES && instruction->types[i]; i++)
    type = instruction->types[i];
  return type;
}

static bool find_special(const char *name, uint64_t *value) {
  for (const Special *special = cute_ptx_specials; special->name; special++) {
    size_t length = strlen(special->name);
    if (strncmp(name, special->name, length) != 0)
      continue;
    const char *rest = name + length;
    bool has_axis = special->name[length - 1] == '.';
    if (has_axis ? *rest >= 'x' && *rest <= 'z' && !rest[1] : !*rest) {
      *value = (uint64_t)(special - cute_ptx_specials) * 3 + (uint64_t)(has_axis ? *rest - 'x' : 0);
      return true;
    }
  }
  return false;
}

static PtxValue parse_name(PtxParser *p) {
  const char *word = cute_lex_word(p), *digits = word + strspn(word, "${");
  if (!p->directive && word[0] == '$' && word[1] != '$' && isdigit((unsigned char)*digits))
    return (PtxValue){.kind = VALUE_OPERAND, .value = strtoull(digits, NULL, 10)};
  if (strcmp(word, "_") == 0)
    return (PtxValue){0};
  if (strcmp(word, "WARP_SZ") == 0)
    return (PtxValue){.kind = VALUE_CONSTANT, .value = 32};
  PtxValue term = {.kind = VALUE_SPECIAL};
  if (!cute_names_value(p, word, &term) &&
      (*word != '%' || !find_special(word + strspn(word, "%"), &term.value)))
    cute_lex_fail(p, "the simulator knows no register or variable '%s'", word);
  return term;
}

// A variable may have a number added.
static PtxValue parse_term(PtxParser *p, const PtxInstruction *instruction) {
  bool negated = cute_lex_accept(p, '!');
  PtxValue term = {.kind = VALUE_CONSTANT};
  if (cute_lex_at_number(p))
    term.value = cute_lex_constant(p, literal_type(instruction));
  else
    term = parse_name(p);
  if ((term.kind == VALUE_SYMBOL || term.kind == VALUE_FRAME) && cute_lex_accept(p, '+'))
    term.value += cute_lex_constant(p, NULL);
  term.negated = negated;
  return term;
}

typedef struct TermList {
  PtxValue *terms;
  size_t count;
} TermList;

static void parse_terms(PtxParser *p, const PtxInstruction *instruction, TermList *list,
                        char separator) {
  do {
    PtxValue term = parse_term(p, instruction);
    CUTE_PUSH(p->arena, list->terms, list->count, term);
  } while (cute_lex_accept(p, separator));
}

static PtxOperand with_terms(PtxParser *p, PtxOperand operand, TermList list) {
  operand.count = (int)list.count;
  do
    CUTE_PUSH(p->arena, list.terms, list.count, (PtxValue){0});
  while (list.count < 2);
  operand.terms = list.terms;
  return operand;
}

static const char *vector_part(PtxParser *p, const char *vector, uint64_t index) {
  return cute_arena_format(p->arena, "%s.%c", vector, "xyzw"[index]);
}

// The name of a vector register stands for its parts in braces.
static bool accept_vector(PtxParser *p, TermList *list) {
  char first = cute_lex_peek(p);
  if (!p->has_vectors || (!isalpha((unsigned char)first) && first != '%' && first != '_'))
    return false;
  const char *start = p->at, *word = cute_lex_word(p);
  const PtxName *vector = NULL;
  for (const PtxScope *scope = p->scope; scope && !vector; scope = scope->outer)
    vector = cute_names_find(p, scope, NAME_VECTOR, word);
  p->at = vector ? p->at : start;
  for (uint64_t i = 0; vector && i < vector->count; i++) {
    PtxValue term;
    cute_names_value(p, vector_part(p, word, i), &term);
    CUTE_PUSH(p->arena, list->terms, list->count, term);
  }
  return vector;
}

static PtxOperand parse_operand(PtxParser *p, const PtxInstruction *instruction) {
  PtxOperand operand = {.is_address = cute_lex_accept(p, '[')};
  TermList list = {0};
  if (!operand.is_address && accept_vector(p, &list))
    return with_terms(p, (PtxOperand){.is_vector = true}, list);
  if (operand.is_address) {
    PtxValue base = parse_term(p, instruction), offset = {.kind = VALUE_CONSTANT};
    if (cute_lex_accept(p, '+') || *p->at == '-')
      offset = parse_term(p, instruction);
    CUTE_PUSH(p->arena, list.terms, list.count, base);
    if (offset.kind == VALUE_CONSTANT)
      operand.offset = (int64_t)offset.value;
    else // an operand with the constraint "n"
      CUTE_PUSH(p->arena, list.terms, list.count, offset);
  }
  if (!operand.is_address || cute_lex_accept(p, ',')) {
    operand.is_vector = cute_lex_accept(p, '{');
    parse_terms(p, instruction, &list, operand.is_vector ? ',' : '|');
    if (operand.is_vector)
      cute_lex_expect(p, '}');
  }
  if (operand.is_address)
    cute_lex_expect(p, ']');
  return with_terms(p, operand, list);
}

// The results or the arguments of a call, which may be absent.
static PtxOperand parse_list(PtxParser *p, const PtxInstruction *instruction) {
  TermList list = {0};
  if (cute_lex_accept(p, '(')) {
    if (cute_lex_peek(p) != ')')
      parse_terms(p, instruction, &list, ',');
    cute_lex_expect(p, ')');
    cute_lex_accept(p, ',');
  }
  return with_terms(p, (PtxOperand){.is_vector = true}, list);
}

// The prototype or the targets of an indirect call say nothing that its callee does not.
static void parse_call(PtxParser *p, PtxInstruction *instruction) {
  instruction->operand_count = 3;
  instruction->operands[0] = parse_list(p, instruction);
  instruction->operands[1] = parse_operand(p, instruction);
  cute_lex_accept(p, ',');
  instruction->operands[2] = parse_list(p, instruction);
  if (cute_lex_peek(p) != ';')
    cute_lex_word(p);
}

// The list of a brx.idx must come before it.
static PtxOperand parse_target(PtxParser *p, bool is_list) {
  PtxValue *target = CUTE_NEW(p->arena, PtxValue, 2);
  if (!is_list) {
    cute_names_jump(p, target);
    return (PtxOperand){.terms = target};
  }
  const char *word = cute_lex_word(p);
  for (const PtxScope *scope = p->scope; scope; scope = scope->outer) {
    const PtxName *label = cute_names_find(p, scope, NAME_LABEL, word);
    if (label && label->data)
      return *(const PtxOperand *)label->data;
  }
  cute_lex_fail(p, "'%s' is no .branchtargets that comes before", word);
  return (PtxOperand){.terms = target};
}

static bool operand_fits(const PtxOperand *operand, char letter) {
  if (letter != '*' && operand->is_address != (letter == 'a'))
    return false;
  // Compilers put braces around a single register.
  if (operand->is_vector && operand->count > 1 && (letter == 'd' || letter == 's'))
    return false;
  for (int i = 0; i < operand->count && (letter == 'd' || letter == 'D'); i++)
    if (operand->terms[i].kind > VALUE_LOCAL)
      return false;
  return true;
}

static void check_operands(PtxParser *p, const PtxInstruction *instruction) {
  const char *letter = instruction->opcode->operands;
  bool optional = false;
  for (int i = 0; i < instruction->operand_count; i++, letter++) {
    if (*letter == '?')
      optional = true, letter++;
    if (!*letter || !operand_fits(&instruction->operands[i], *letter)) {
      cute_lex_fail(p, "operand %d does not fit '%s'", i + 1, instruction->name);
      return;
    }
  }
  if (*letter && *letter != '?' && !optional)
    cute_lex_fail(p, "'%s' needs more than %d operands", instruction->name,
                  instruction->operand_count);
}

static bool at_statement_end(PtxParser *p) {
  char next = cute_lex_peek(p);
  return next == ';' || (!p->directive && (!next || next == '}'));
}

static void parse_operands(PtxParser *p, PtxInstruction *instruction) {
  const char *start = p->token, *letters = instruction->opcode->operands;
  if (*letters == 'R') {
    parse_call(p, instruction);
  } else if (!at_statement_end(p)) {
    do {
      int index = instruction->operand_count++;
      char letter = (size_t)index < strlen(letters) ? letters[index] : '\0';
      instruction->operands[index] = letter == 'l' || letter == 'L' ? parse_target(p, letter == 'L')
                                                                    : parse_operand(p, instruction);
    } while (instruction->operand_count < MAX_OPERANDS && cute_lex_accept(p, ','));
  }
  if (!at_statement_end(p))
    cute_lex_expect(p, ';');
  p->token = start;
  check_operands(p, instruction);
}

// Returns why there is no such instruction, or NULL.
static const char *decode(PtxParser *p, const char *name, PtxInstruction *instruction) {
  static const PtxValue absent[2];
  const PtxName *known = cute_names_find(p, NULL, NAME_INSTRUCTION, name);
  *instruction = known ? *(const PtxInstruction *)known->data : (PtxInstruction){.name = name};
  if (known)
    return NULL;
  for (int i = 0; i < MAX_OPERANDS; i++)
    instruction->operands[i].terms = absent;
  const char *unknown = cute_ptx_decode(p->arena, instruction);
  if (!unknown && p->directive) {
    PtxInstruction *model = CUTE_NEW(p->arena, PtxInstruction, 1);
    *model = *instruction;
    cute_names_add(p, NULL, NAME_INSTRUCTION, name)->data = model;
  }
  return unknown;
}

static void append(PtxParser *p, const PtxInstruction *instruction, const char *start,
                   const char *unknown) {
  CUTE_PUSH(p->arena, p->code->instructions, p->code->instruction_count, *instruction);
  if (p->note && !p->code->error)
    p->note(p, start, unknown);
}

void cute_parse_implied(PtxParser *p, const char *name) {
  PtxInstruction instruction;
  const char *unknown = decode(p, name, &instruction);
  append(p, &instruction, p->at - 1, unknown);
}

// A module may hold an instruction that only a GPU knows.
static void parse_instruction(PtxParser *p, const char *name, PtxValue guard) {
  const char *start = p->token;
  PtxInstruction instruction;
  const char *unknown = decode(p, name, &instruction);
  instruction.guard = guard;
  if (!unknown) {
    parse_operands(p, &instruction);
  } else if (p->directive && islower((unsigned char)*name)) {
    while (cute_lex_peek(p) && *p->at != ';')
      p->at++;
    if (!*p->at)
      cute_lex_fail(p, "%s", unknown);
  } else {
    cute_lex_fail(p, "%s", unknown);
  }
  append(p, &instruction, start, unknown);
}

const char *cute_parse_registers(PtxParser *p, bool only_one) {
  const char *word = cute_lex_dotted(p), *text = "";
  uint64_t parts = !word ? 0 : strcmp(word, ".v2") == 0 ? 2 : strcmp(word, ".v4") == 0 ? 4 : 0;
  word = parts ? cute_lex_dotted(p) : word;
  const PtxType *type = word ? cute_ptx_find_type(word + 1) : NULL;
  if (!type) {
    cute_lex_fail(p, "the simulator knows no register of the type '%s'", word ? word : "");
    return text;
  }
  do {
    text = cute_lex_word(p);
    if (parts) {
      p->has_vectors = true;
      cute_names_declare(p, NAME_VECTOR, text)->count = parts;
      for (uint64_t i = 0; i < parts; i++)
        cute_names_declare(p, NAME_VALUE, vector_part(p, text, i));
      continue;
    }
    bool is_range = !only_one && cute_lex_accept(p, '<');
    PtxName *name = cute_names_declare(p, is_range ? NAME_RANGE : NAME_VALUE, text);
    name->value.is_predicate = type == &cute_ptx_types[PTX_PRED];
    name->is_wide = type_bytes(type) > 8;
    if (is_range) {
      name->count = cute_lex_count(p, "the number of registers", UINT32_MAX);
      cute_lex_expect(p, '>');
    }
  } while (!only_one && cute_lex_accept(p, ','));
  return text;
}

static void parse_directive(PtxParser *p, const char *word, PtxName *label) {
  if (strcmp(word, ".reg") == 0) {
    cute_parse_registers(p, false);
    if (!at_statement_end(p))
      cute_lex_expect(p, ';');
  } else if (strcmp(word, ".pragma") == 0) {
    do
      cute_lex_string(p);
    while (cute_lex_accept(p, ','));
  } else if (!p->directive || !p->directive(p, word, label)) {
    cute_lex_fail(p, "the simulator does not know the directive '%s' here", word);
  }
}

// Returns the label, if that is what the statement is. `label` is the one before it.
static PtxName *parse_statement(PtxParser *p, PtxName *label) {
  const char *word = cute_lex_dotted(p);
  if (word) {
    parse_directive(p, word, label);
    return NULL;
  }
  bool guarded = cute_lex_accept(p, '@');
  PtxValue guard = guarded ? parse_term(p, &(PtxInstruction){0}) : (PtxValue){0};
  if (guard.kind == VALUE_SYMBOL || guard.kind == VALUE_FRAME)
    cute_lex_fail(p, "a guard must be a predicate, not a variable");
  word = cute_lex_word(p);
  if (guarded || !cute_lex_accept(p, ':')) {
    parse_instruction(p, word, guard);
    return NULL;
  }
  label = cute_names_declare(p, NAME_LABEL, word);
  label->value = (PtxValue){.kind = VALUE_CONSTANT, .value = (uint64_t)p->code->instruction_count};
  return label;
}

// Variables of scopes that are not open together share their memory.
void cute_parse_body(PtxParser *p) {
  bool needs_brace = p->scope->outer;
  for (PtxName *label = NULL; cute_lex_peek(p) && (*p->at != '}' || !needs_brace);) {
    if (cute_lex_accept(p, '{')) {
      uint32_t frame_used = p->frame_used;
      cute_names_open_scope(p);
      cute_parse_body(p);
      p->scope = p->scope->outer;
      p->frame_used = frame_used;
    } else if (!cute_lex_accept(p, ';')) {
      label = parse_statement(p, label);
    }
  }
  if (needs_brace)
    cute_lex_expect(p, '}');
}

void cute_ptx_parse(Arena *arena, const char *text, DecodedSite *site) {
  PtxParser parser = {.arena = arena, .at = text, .code = site};
  cute_names_open_scope(&parser);
  cute_parse_body(&parser);
  cute_names_resolve(&parser);
}
