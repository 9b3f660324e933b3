// The functions of the calculator. One that has the name of an op has its meaning too.
#ifndef CUTE_CALCULATOR_FUNCTIONS_H
#define CUTE_CALCULATOR_FUNCTIONS_H

#include "layout/value.h"

typedef struct Function Function;

typedef struct FunctionCall {
  const Function *function;
  int count;
  const Value **values;
} FunctionCall;

struct Function {
  const char *name;
  const char *parameters; // for people
  // A letter for each argument: A any layout, L a plain one, T a tiler, S a tuple of integers,
  // E either A or S, C a coordinate, I a static integer, X anything. Those after | are optional,
  // and + repeats.
  const char *signature;
  const Value *(*apply)(Algebra *g, FunctionCall arguments);
  int variant;
};

extern const Function cute_functions[];
extern const int cute_function_count;

// Checks the arguments against the signature, then applies the function.
const Value *cute_function_apply(Algebra *g, FunctionCall arguments);

#endif
