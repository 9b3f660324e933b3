// Turns values into a printf format and its arguments.
#ifndef CUTE_DIALECT_RULES_PRINT_H
#define CUTE_DIALECT_RULES_PRINT_H

#include "dialect/op.h"

// A zeroed Printout is empty.
typedef struct Printout {
  char *format;
  size_t length;
  Handle *arguments; // each an i32, an i64, an f64 or a string
  int count;
  bool truth_as_digit; // 1 and 0, as NVIDIA's cute.print has it
} Printout;

// Appends text that is printed as it is.
void cute_printout_text(Call *call, Printout *out, const char *text);
// Appends a value as cute.print shows it. It is an error if the value has no text.
void cute_printout_value(Call *call, Printout *out, const Value *value);
// Appends a number under a C conversion: `options` are its flags, width and precision, and `letter`
// suits the number. Its type gives the length.
void cute_printout_number(Call *call, Printout *out, const Value *scalar, const char *options,
                          char letter);
// Writes the code that prints it, if the call wants code, and empties it.
void cute_printout_emit(Call *call, Printout *out);

// Whether value `index` of cute.printf, counted from 1, is printed by a %s.
bool cute_format_takes_string(const char *format, int index);

#endif
