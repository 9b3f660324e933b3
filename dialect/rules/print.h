// Turns values into a printf format and its arguments.
#ifndef CUTE_DIALECT_RULES_PRINT_H
#define CUTE_DIALECT_RULES_PRINT_H

#include "dialect/op.h"

// A zeroed Printout is empty.
typedef struct Printout {
  char *format;
  size_t length;
  Handle *arguments; // each an i32, an i64 or an f64
  int count;
} Printout;

// Appends text that is printed as it is.
void cute_printout_text(Call *call, Printout *out, const char *text);
// Appends a value as cute.print shows it. It is an error if the value has no text.
void cute_printout_value(Call *call, Printout *out, const Value *value);
// Writes the code that prints it, if the call wants code.
void cute_printout_emit(Call *call, const Printout *out);

#endif
