// The state of printing one op, which has passed the verifier.
#ifndef CUTE_DIALECT_SYNTAX_PRINTER_H
#define CUTE_DIALECT_SYNTAX_PRINTER_H

#include "dialect/glue/hooks.h"
#include "dialect/operation.h"

typedef struct Printer {
  AsmWriter *writer;
  Algebra *g;
  MlirOperation op;
} Printer;

static inline void cute_print_text(Printer *p, const char *text) {
  cute_writer_text(p->writer, text);
}

// `enclosed` says that it stands in parentheses or brackets. Its name is not printed.
void cute_print_expression(Printer *p, const Expr *e, bool enclosed);
// (a, name = b)
void cute_print_arguments(Printer *p, int count, const Expr *items);
// The `<...>` of an EXPR_OP, if it has one.
void cute_print_parameters(Printer *p, const Expr *op);

#endif
