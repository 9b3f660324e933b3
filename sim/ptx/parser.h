// The parser of PTX statements, which inline PTX and whole modules share.
//
// Failure sticks: after the first error the text seems to have ended, and the caller looks once.
#ifndef CUTE_SIM_PTX_PARSER_H
#define CUTE_SIM_PTX_PARSER_H

#include "sim/program.h"

typedef struct PtxScope {
  const struct PtxScope *outer;
  int depth;
} PtxScope;

typedef enum PtxNameKind {
  NAME_VALUE,       // a register, a variable or a function
  NAME_VECTOR,      // a register with the parts .x, .y and so on
  NAME_RANGE,       // the "%r" of %r<20>
  NAME_LABEL,       // its value is the instruction that follows
  NAME_INSTRUCTION, // one that has been decoded before
  NAME_SOURCE_LINE, // of a .loc
} PtxNameKind;

typedef struct PtxName {
  const char *text;
  const PtxScope *scope;
  PtxNameKind kind;
  PtxValue value; // a register has VALUE_NONE until it is first used
  bool is_wide;   // a register of 128 bits
  uint64_t count; // of a range or a vector
  const void *data;
  struct PtxName *next; // in its bucket
} PtxName;

// A use of a label, which may come later.
typedef struct PtxJump {
  const char *label, *at;
  const PtxScope *scope;
  PtxValue *target;
} PtxJump;

typedef struct PtxParser PtxParser;
struct PtxParser {
  Arena *arena;
  const char *at;
  bool has_vectors;
  const char *token;  // where the last word began
  const char *failed; // the token at which `code->error` was found
  DecodedSite *code;  // gets the instructions, and counts the registers
  const PtxScope *scope;
  PtxName **buckets;
  size_t name_count, bucket_count;
  PtxJump *jumps;
  size_t jump_count;
  // Only a module has these. The first reads a statement that starts with a dotted word, if it
  // knows it. The second hears of each instruction, and of why it cannot be run, or NULL.
  bool (*directive)(PtxParser *p, const char *word, PtxName *label);
  void (*note)(PtxParser *p, const char *start, const char *unknown);
  uint32_t frame_used; // by the variables of the open scopes
};

// lex.c
void cute_lex_fail(PtxParser *p, const char *format, ...) CUTE_PRINTF(2, 3);
// The next character that is no blank or comment.
char cute_lex_peek(PtxParser *p);
bool cute_lex_accept(PtxParser *p, char c);
void cute_lex_expect(PtxParser *p, char c);
// A name, a number or a dotted opcode.
const char *cute_lex_word(PtxParser *p);
// One word such as ".align", even if another follows with no blank; NULL if none comes next.
const char *cute_lex_dotted(PtxParser *p);
const char *cute_lex_string(PtxParser *p);
bool cute_lex_at_number(PtxParser *p);
// A float as the bits of `type`, or of f32 if that is NULL or no float; or an integer expression.
uint64_t cute_lex_constant(PtxParser *p, const PtxType *type);
// An integer expression that must lie from 0 to `most`.
uint64_t cute_lex_count(PtxParser *p, const char *what, uint64_t most);

// names.c
// The name in exactly this scope; NULL if it has none.
PtxName *cute_names_find(const PtxParser *p, const PtxScope *scope, PtxNameKind kind,
                         const char *text);
PtxName *cute_names_add(PtxParser *p, const PtxScope *scope, PtxNameKind kind, const char *text);
// Adds to the current scope, which must not have the name yet.
PtxName *cute_names_declare(PtxParser *p, PtxNameKind kind, const char *text);
// What the name stands for in the current scope. False if nothing declares it.
bool cute_names_value(PtxParser *p, const char *text, PtxValue *value);
void cute_names_open_scope(PtxParser *p);
// Reads a label, whose instruction `target` gets from cute_names_resolve.
void cute_names_jump(PtxParser *p, PtxValue *target);
void cute_names_resolve(PtxParser *p);

// parse.c
// What follows .reg: a type and one name, or all names up to the semicolon. Returns the last.
const char *cute_parse_registers(PtxParser *p, bool only_one);
// Statements up to the brace that closes the current scope; or inline PTX up to its end.
void cute_parse_body(PtxParser *p);
// Adds an instruction that has no operands.
void cute_parse_implied(PtxParser *p, const char *name);

#endif
