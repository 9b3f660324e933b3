// The life of an operator of any family.
#include "operators/operator.h"

#include "operators/build.h"
#include "runtime/error.h"

#include <stdlib.h>

CuteOperator *cute_operator_create(const VariantEntry *entry, const Request *request,
                                   const Settings *settings) {
  CuteOperator *op = cute_allocate(1, sizeof *op);
  if (!op)
    return NULL;
  op->family = request->question.family;
  op->entry = entry;
  op->target = request->question.target;
  op->settings = settings;
  op->metadata = (CuteMetadata){.variant = &entry->variant, .target = op->target->name};
  pthread_mutex_init(&op->compiling, NULL);
  if (op->family->set_up(op, request))
    return op;
  cute_operator_destroy(op);
  return NULL;
}

void cute_operator_destroy(CuteOperator *op) {
  cute_builds_destroy(op->builds);
  pthread_mutex_destroy(&op->compiling);
  free((void *)op->metadata.name);
  free(op);
}

const CuteMetadata *cute_operator_metadata(const CuteOperator *op) {
  return cute_operators_require(op, "operator") ? &op->metadata : NULL;
}
