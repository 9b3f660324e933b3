// Parses inline PTX: statements, scopes with their registers, labels, guards and operands.
#include "layout/floats.h"
#include "sim/program.h"

#include <ctype.h>
#include <stdlib.h>

typedef struct Name {
  const char *text;
  int value; // a register's index, or the instruction after a label
  int depth; // of a register's scope; -1 once that is closed
  bool is_predicate;
} Name;

// A branch, whose label may come later.
typedef struct Jump {
  const char *label;
  PtxValue *target;
} Jump;

typedef struct PtxParser {
  Arena *arena;
  const char *at;
  DecodedSite *site;
  int depth;
  Name *registers, *labels;
  Jump *jumps;
  size_t register_count, label_count, jump_count;
} PtxParser;

CUTE_PRINTF(2, 3) static void fail(PtxParser *p, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  if (!p->site->error)
    p->site->error = cute_arena_vformat(p->arena, format, arguments);
  va_end(arguments);
  p->at = "";
}

static void skip_blanks(PtxParser *p) {
  for (;;) {
    if (isspace((unsigned char)*p->at)) {
      p->at++;
    } else if (strncmp(p->at, "//", 2) == 0) {
      p->at += strcspn(p->at, "\n");
    } else if (strncmp(p->at, "/*", 2) == 0) {
      const char *end = strstr(p->at + 2, "*/");
      p->at = end ? end + 2 : "";
    } else {
      return;
    }
  }
}

static bool accept(PtxParser *p, char c) {
  skip_blanks(p);
  if (*p->at != c)
    return false;
  p->at++;
  return true;
}

static void expect(PtxParser *p, char c) {
  if (!accept(p, c))
    fail(p, "the simulator expected '%c' before '%.20s' in this PTX", c, p->at);
}

// A name, a number or a dotted opcode. LLVM's ${:uid} and ${0:x} count as part of it.
static const char *parse_word(PtxParser *p) {
  skip_blanks(p);
  const char *start = p->at;
  for (;;) {
    const char *close = strncmp(p->at, "${", 2) == 0 ? strchr(p->at, '}') : NULL;
    if (close)
      p->at = close + 1;
    else if (strncmp(p->at, "::", 2) == 0)
      p->at += 2;
    else if (*p->at && (isalnum((unsigned char)*p->at) || strchr("_$%.", *p->at)))
      p->at++;
    else
      break;
  }
  const char *word = cute_arena_string(p->arena, start, (size_t)(p->at - start));
  if (!*word)
    fail(p, "the simulator cannot read '%.20s' in this PTX", start);
  return word;
}

static const PtxType *literal_float_type(const PtxInstruction *instruction) {
  const PtxType *type = NULL;
  for (int i = 0; i < MAX_TYPES && instruction->types[i]; i++)
    type = instruction->types[i];
  return type && is_float(type) ? type : &cute_ptx_types[PTX_F32];
}

// A word ends before the sign of an exponent.
static double parse_decimal(PtxParser *p, const char *word, char **end) {
  if (tolower((unsigned char)word[strlen(word) - 1]) == 'e' && (*p->at == '-' || *p->at == '+')) {
    char sign = *p->at++;
    word = cute_arena_format(p->arena, "%s%c%s", word, sign, parse_word(p));
  }
  return cute_float_parse(word, end);
}

static uint64_t parse_number(PtxParser *p, const char *word, bool negative, const PtxType *type) {
  char *end = NULL;
  uint64_t value = 0;
  int base = word[0] == '0' ? tolower((unsigned char)word[1]) : 0;
  if (base == 'f' || base == 'd') {
    const PtxType *written = &cute_ptx_types[base == 'f' ? PTX_F32 : PTX_F64];
    value = strtoull(word + 2, &end, 16) ^ (uint64_t)negative << (written->bits - 1);
    if (type->bits == 64 && base == 'f')
      value = cute_number_encode(type, cute_number_decode(written, value), PTX_NEAREST, false);
  } else if (base != 'x' && strpbrk(word, ".eE")) {
    double number = parse_decimal(p, word, &end);
    value = cute_number_encode(type, negative ? -number : number, PTX_NEAREST, false);
  } else {
    value = base == 'b' ? strtoull(word + 2, &end, 2) : strtoull(word, &end, 0);
    value = negative ? -value : value;
    end += *end == 'U';
  }
  if (*end)
    fail(p, "'%s' is no PTX number", word);
  return value;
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

static PtxValue parse_term(PtxParser *p, const PtxInstruction *instruction) {
  PtxValue term = {.kind = VALUE_CONSTANT, .negated = accept(p, '!')};
  bool negative = accept(p, '-');
  const char *word = parse_word(p);
  if (isdigit((unsigned char)*word)) {
    term.value = parse_number(p, word, negative, literal_float_type(instruction));
    return term;
  }
  if (negative)
    fail(p, "the simulator cannot negate '%s'", word);
  const char *digits = word + strspn(word, "${");
  if (word[0] == '$' && word[1] != '$' && isdigit((unsigned char)*digits))
    return (PtxValue){VALUE_OPERAND, term.negated, false, strtoull(digits, NULL, 10)};
  if (strcmp(word, "_") == 0)
    return (PtxValue){0};
  if (strcmp(word, "WARP_SZ") == 0)
    return (PtxValue){.kind = VALUE_CONSTANT, .value = 32};
  for (size_t i = p->register_count; i-- > 0;)
    if (p->registers[i].depth >= 0 && strcmp(p->registers[i].text, word) == 0)
      return (PtxValue){VALUE_LOCAL, term.negated, p->registers[i].is_predicate,
                        (uint64_t)p->registers[i].value};
  term.kind = VALUE_SPECIAL;
  if (*word != '%' || !find_special(word + strspn(word, "%"), &term.value))
    fail(p, "the simulator knows no register '%s'", word);
  return term;
}

static PtxOperand parse_operand(PtxParser *p, const PtxInstruction *instruction) {
  PtxOperand operand = {.is_address = accept(p, '[')};
  PtxValue *terms = NULL;
  size_t count = 0;
  if (operand.is_address) {
    CUTE_PUSH(p->arena, terms, count, parse_term(p, instruction));
    if (accept(p, '+') || *p->at == '-') {
      PtxValue offset = parse_term(p, instruction);
      operand.offset = (int64_t)offset.value;
      if (offset.kind != VALUE_CONSTANT) // an operand with the constraint "n"
        operand.offset = 0, CUTE_PUSH(p->arena, terms, count, offset);
    }
  }
  if (!operand.is_address || accept(p, ',')) {
    operand.is_vector = accept(p, '{');
    do
      CUTE_PUSH(p->arena, terms, count, parse_term(p, instruction));
    while (accept(p, operand.is_vector ? ',' : '|'));
    if (operand.is_vector)
      expect(p, '}');
  }
  if (operand.is_address)
    expect(p, ']');
  operand.count = (int)count;
  CUTE_PUSH(p->arena, terms, count, (PtxValue){0});
  operand.terms = terms;
  return operand;
}

static bool operand_fits(const PtxOperand *operand, char letter) {
  if (operand->is_address != (letter == 'a'))
    return false;
  if (operand->is_vector && (letter == 'd' || letter == 's'))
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
      fail(p, "operand %d does not fit '%s'", i + 1, instruction->name);
      return;
    }
  }
  if (*letter && *letter != '?' && !optional)
    fail(p, "'%s' needs more than %d operands", instruction->name, instruction->operand_count);
}

static bool at_statement_end(PtxParser *p) {
  skip_blanks(p);
  return !*p->at || *p->at == ';' || *p->at == '}';
}

static void parse_instruction(PtxParser *p, PtxInstruction instruction) {
  static const PtxValue absent[2];
  const char *error = cute_ptx_decode(p->arena, &instruction);
  if (error) {
    fail(p, "%s", error);
    return;
  }
  for (int i = 0; i < MAX_OPERANDS; i++)
    instruction.operands[i].terms = absent;
  if (strcmp(instruction.opcode->pattern, "bra") == 0) {
    Jump jump = {parse_word(p), CUTE_NEW(p->arena, PtxValue, 2)};
    CUTE_PUSH(p->arena, p->jumps, p->jump_count, jump);
    instruction.operands[instruction.operand_count++].terms = jump.target;
  } else if (!at_statement_end(p)) {
    do
      instruction.operands[instruction.operand_count++] = parse_operand(p, &instruction);
    while (instruction.operand_count < MAX_OPERANDS && accept(p, ','));
  }
  if (!at_statement_end(p))
    expect(p, ';');
  check_operands(p, &instruction);
  CUTE_PUSH(p->arena, p->site->instructions, p->site->instruction_count, instruction);
}

// Each register has room for 128 bits.
static void declare(PtxParser *p, const char *name, bool is_predicate) {
  if (p->site->local_count + 2 > MAX_LOCALS) {
    fail(p, "the simulator takes at most %d registers in one piece of PTX", MAX_LOCALS / 2);
    return;
  }
  Name declared = {name, p->site->local_count, p->depth, is_predicate};
  CUTE_PUSH(p->arena, p->registers, p->register_count, declared);
  p->site->local_count += 2;
}

// What follows .reg: a type, then names such as "p, t<4>".
static void parse_registers(PtxParser *p, const char *directive) {
  const char *type = strcmp(directive, ".reg") == 0 ? parse_word(p) : directive;
  bool is_predicate = strstr(type, ".pred") != NULL;
  do {
    const char *name = parse_word(p);
    if (!accept(p, '<')) {
      declare(p, name, is_predicate);
      continue;
    }
    long count = strtol(parse_word(p), NULL, 10);
    for (long i = 0; i < count && !p->site->error; i++)
      declare(p, cute_arena_format(p->arena, "%s%ld", name, i), is_predicate);
    expect(p, '>');
  } while (accept(p, ','));
}

static void close_scope(PtxParser *p) {
  for (size_t i = 0; i < p->register_count; i++)
    if (p->registers[i].depth == p->depth)
      p->registers[i].depth = -1;
  if (p->depth-- == 0)
    fail(p, "this PTX closes a scope that it did not open");
}

static void parse_statement(PtxParser *p) {
  PtxInstruction instruction = {0};
  if (accept(p, '@'))
    instruction.guard = parse_term(p, &instruction);
  const char *word = parse_word(p);
  instruction.name = word;
  if (accept(p, ':'))
    CUTE_PUSH(p->arena, p->labels, p->label_count,
              ((Name){.text = word, .value = p->site->instruction_count}));
  else if (strncmp(word, ".reg", 4) == 0)
    parse_registers(p, word);
  else if (strcmp(word, ".pragma") == 0)
    p->at += strcspn(p->at, ";");
  else
    parse_instruction(p, instruction);
}

static void resolve(PtxParser *p, const Jump *jump) {
  int found = 0;
  for (size_t i = 0; i < p->label_count; i++)
    if (strcmp(p->labels[i].text, jump->label) == 0) {
      *jump->target = (PtxValue){.kind = VALUE_CONSTANT, .value = (uint64_t)p->labels[i].value};
      found++;
    }
  if (found != 1)
    fail(p, "this PTX has %d labels named '%s'; the simulator needs one", found, jump->label);
}

void cute_ptx_parse(Arena *arena, const char *text, DecodedSite *site) {
  PtxParser parser = {.arena = arena, .at = text, .site = site};
  PtxParser *p = &parser;
  for (skip_blanks(p); *p->at; skip_blanks(p)) {
    if (accept(p, '{'))
      p->depth++;
    else if (accept(p, '}'))
      close_scope(p);
    else if (!accept(p, ';'))
      parse_statement(p);
  }
  for (size_t i = 0; i < p->jump_count; i++)
    resolve(p, &p->jumps[i]);
}
