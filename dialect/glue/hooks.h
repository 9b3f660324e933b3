// The border between the dialect's C and its C++ glue: what each calls of the other.
// The glue sees no value and no row, so a change to those compiles no C++.
#ifndef CUTE_DIALECT_GLUE_HOOKS_H
#define CUTE_DIALECT_GLUE_HOOKS_H

#include "layout/arena.h"

#include <mlir-c/IR.h>

typedef struct OpRow OpRow;
typedef struct Value Value;

// ---- In C++

// A type's text, read once for each context.
typedef struct InternedType {
  const Value *value;    // NULL if the text is no type of the dialect
  const char *canonical; // or, without a value, the error
} InternedType;

// Only a canonical text with a value gives a type that may be used.
MlirType cute_glue_type_get(MlirContext context, MlirStringRef text);
// NULL for a type of another dialect.
const InternedType *cute_glue_type_contents(MlirType type);

typedef struct Note {
  MlirLocation location;
  const char *text;
} Note;

void cute_glue_diagnose(MlirLocation location, bool is_error, const char *message, int note_count,
                        const Note *notes);

// MLIR's OpAsmParser and OpAsmPrinter.
typedef struct AsmReader AsmReader;
typedef struct AsmWriter AsmWriter;

// The name of an SSA value, where it is used or defined.
typedef struct ValueName {
  const char *at;
  MlirStringRef name; // with the %
  unsigned number;
} ValueName;

// Where the next token starts, in source text that ends with a NUL.
const char *cute_reader_here(AsmReader *reader);
MlirLocation cute_reader_location(AsmReader *reader, const char *at);
// The number of names to the left of the op's '='.
int cute_reader_result_count(AsmReader *reader);

// Each of these takes the next token if it is of that sort, and returns whether it did.
bool cute_reader_punctuation(AsmReader *reader, char first_character); // '-' is not "->"
bool cute_reader_arrow(AsmReader *reader);
bool cute_reader_word(AsmReader *reader, MlirStringRef *word);
bool cute_reader_string(AsmReader *reader, MlirAttribute *string);
bool cute_reader_symbol(AsmReader *reader, MlirAttribute *string);

// Each of these returns false after a diagnostic.
bool cute_reader_integer(AsmReader *reader, uint64_t *value); // saturates
bool cute_reader_skip_float(AsmReader *reader);
bool cute_reader_type(AsmReader *reader, MlirType *type);
bool cute_reader_attributes(AsmReader *reader, MlirOperationState *state); // if there is a '{'
bool cute_reader_value_name(AsmReader *reader, bool is_use, ValueName *name);
bool cute_reader_resolve(AsmReader *reader, ValueName name, MlirType type, MlirValue *value);
bool cute_reader_region(AsmReader *reader, MlirRegion region, int count, const ValueName *names,
                        const MlirType *types);

// The value that a name has so far, whatever its type; null if it has none.
MlirValue cute_reader_look_up(AsmReader *reader, ValueName name, MlirType likely_type);

void cute_writer_text(AsmWriter *writer, const char *text);
void cute_writer_string(AsmWriter *writer, const char *text);
void cute_writer_symbol(AsmWriter *writer, MlirStringRef name);
void cute_writer_type(AsmWriter *writer, MlirType type);
void cute_writer_value(AsmWriter *writer, MlirValue value);
void cute_writer_region(AsmWriter *writer, MlirRegion region, bool with_terminator);
// The attributes that the op's syntax does not show, if there are any.
void cute_writer_attributes(AsmWriter *writer, MlirOperation op, bool with_keyword);

// ---- In C

InternedType cute_type_intern(Arena *arena, MlirStringRef text);
// What "!cute." or "#cute." followed by `text` names; null after a diagnostic.
MlirType cute_type_read(MlirLocation location, MlirStringRef text, bool as_attribute);
// Whether MLIR can parse the source of that name without running out of stack; else a diagnostic.
bool cute_source_check_nesting(MlirContext context, MlirStringRef source, MlirStringRef name);

// What MLIR needs to know of a row, whose address is the op's TypeID.
typedef struct OpTraits {
  const OpRow *row;
  const char *name;
  int parameter_count;
  const char *const *parameter_names;
  bool is_constant, is_terminator, is_function;
} OpTraits;

// False past the last row.
bool cute_op_traits(int index, OpTraits *traits);

// Fills `state`, which the caller owns even on failure.
bool cute_op_parse(AsmReader *reader, const OpRow *row, const char *at, MlirOperationState *state);
void cute_op_print(AsmWriter *writer, MlirOperation op);
// Whether the op's syntax shows the attribute of that name.
bool cute_op_shows_attribute(MlirOperation op, MlirStringRef name);
// Empty if the function has no such parameter.
MlirStringRef cute_function_parameter_name(MlirOperation function, int index);

bool cute_op_verify(MlirOperation op);
// For an attribute named cute.NAME, on an op of any dialect.
bool cute_op_verify_attribute(MlirOperation op, MlirStringRef name);

// See dialect/version.h.
extern const uint64_t cute_ir_version;

typedef struct VersionRefusal {
  char text[200]; // empty if this release reads that version
} VersionRefusal;

VersionRefusal cute_version_refusal(uint64_t version);

typedef struct OpEffects {
  bool reads, writes;
} OpEffects;

// Those of the row, made exact for these operands. An op that reads may also allocate.
OpEffects cute_op_effects(MlirOperation op);
// Whether the op can be replaced by a cute.static for each result: it has results, all of them
// static, and neither an effect nor a run-time precondition.
bool cute_op_folds(MlirOperation op);

#endif
