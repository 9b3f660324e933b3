// The table of ops, generated from dialect/ops/*.td, and the contract of their rules.
//
// A rule is the one definition of an op. Given types it computes the result's type; given values
// and a builder it also emits the code. So the two cannot disagree.
#ifndef CUTE_DIALECT_OP_H
#define CUTE_DIALECT_OP_H

#include "layout/value.h"

typedef struct Builder Builder;
typedef struct OpRow OpRow;
typedef struct Target Target;

// One application of a rule. The operands' number and kinds are already checked against the row.
typedef struct Call {
  const OpRow *row;
  Algebra *g;
  Builder *ir;          // NULL unless code is wanted; then g->emitter is set too
  const Target *target; // NULL before the target is known
  int count;
  const Value *const *operands;
  // The integers of get<[1, 0]> or group_modes<0, 2>. A flag such as <{only_dynamic}> is a 1.
  bool has_parameters;
  int parameter_count;
  const int64_t *parameters;
  // The written type of the first result; NULL in the short form. Only for the ops that are
  // defined by it, such as static and make_shape.
  const Value *written;
  int result_count;
  const Value **results;
} Call;

// The rule of cute.NAME is cute_rule_NAME. It reports failure through call->g.
typedef void Rule(Call *call);

void cute_call_return(Call *call, const Value *result);
// An optional operand: NULL if it is left out or none.
const Value *cute_call_optional(const Call *call, int index);

typedef uint32_t Kinds;
#define KINDS(kind) ((Kinds)1 << (kind))

typedef enum Arity { ARITY_ONE, ARITY_OPTIONAL, ARITY_VARIADIC } Arity;

typedef struct OperandRow {
  const char *name;
  Kinds kinds; // an optional operand may also be none, unless the row is NVIDIA's
  Arity arity;
} OperandRow;

typedef enum Effect {
  EFFECT_NONE,      // may be merged and removed, but not speculated: it can fail
  EFFECT_FRAGMENTS, // the same, unless an operand is a tensor: then it reads and allocates
  EFFECT_READ,      // reads or allocates memory; may be removed if unused
  EFFECT_WRITE,     // anything else
} Effect;

// The pass that lowers an op.
typedef enum Stage { STAGE_SPECIALIZE, STAGE_SMEM, STAGE_COPIES, STAGE_OPS } Stage;

typedef enum Place { PLACE_ANYWHERE, PLACE_HOST, PLACE_KERNEL } Place;

// How the typed form is printed. A bare type is written <"4:1">, with no name. Every op also reads
// the functional form.
typedef enum Syntax {
  SYNTAX_FUNCTIONAL,   // (%a, %b) : (A, B) -> R
  SYNTAX_ARROW,        // (%a) : A -> R
  SYNTAX_BARE_ARROW,   // the same, with A bare
  SYNTAX_BARE_BOTH,    // the same, with A and R bare
  SYNTAX_OPERANDS,     // (%a, %b) : A, B
  SYNTAX_BARE_OPERAND, // the same, with A bare
  SYNTAX_RESULT,       // : R
  SYNTAX_CAST,         // %a : A -> R
  // The ops of the language, each with a grammar of its own.
  SYNTAX_IMPORT,
  SYNTAX_FUNCTION,
  SYNTAX_CALL,
  SYNTAX_LAUNCH,
  SYNTAX_IF,
  SYNTAX_FOR,
  SYNTAX_WHILE,
  SYNTAX_TERMINATOR,
} Syntax;

typedef enum ParameterForm {
  PARAMETERS_NONE,
  PARAMETERS_OPTIONAL_MODES, // <[1, 0]>, or nothing
  PARAMETERS_MODES,          // <[1, 0]>
  PARAMETERS_INTEGERS,       // <0, 2>: one for each name
  PARAMETERS_FLAG,           // <{name}>, or nothing
} ParameterForm;

struct OpRow {
  const char *name; // without "cute."
  Rule *rule;       // NULL for the ops of STAGE_SPECIALIZE, which that pass interprets
  int operand_count;
  const OperandRow *operands;
  Effect effect;
  Stage stage;
  Place place;
  Syntax syntax;
  ParameterForm parameters;
  int parameter_name_count;
  const char *const *parameter_names; // of the attributes that hold them
  bool nvidia;                        // the op is one of NVIDIA's dialect
};

// Sorted by name.
extern const OpRow cute_op_rows[];
extern const int cute_op_row_count;

// NULL if there is no such op.
const OpRow *cute_op_row(const char *name, size_t length);
// The operand row that describes operand `index`, or NULL if there are too many.
const OperandRow *cute_op_operand_row(const OpRow *row, int index);
// Checks the operands' number and kinds, and the parameters, against the row. The placeholder type
// fits every operand.
bool cute_call_check(Call *call);
void cute_call_check_operand_count(Call *call);
void cute_call_check_parameters(Call *call);
// Checks the operands against the row, then runs the rule. Returns whether it succeeded.
bool cute_call_apply(Call *call);

#endif
