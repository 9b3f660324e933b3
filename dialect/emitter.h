// The arithmetic of dynamic leaves, as arith ops.
#ifndef CUTE_DIALECT_EMITTER_H
#define CUTE_DIALECT_EMITTER_H

#include "layout/int.h"

// The predicates of arith.cmpi.
enum { CMPI_EQ, CMPI_NE, CMPI_SLT, CMPI_SLE, CMPI_SGT, CMPI_SGE, CMPI_ULT, CMPI_ULE };

// Works only as the first member of a Builder.
extern const Emitter cute_arith_emitter;

#endif
