// The registrations of cute-c/Dialect.h and cute-c/Passes.h.
#include "compiler/named_passes.h"
#include "dialect/glue.h"

#include <cute-c/Dialect.h>
#include <cute-c/Passes.h>
#include <stdlib.h>

// MLIR never forgets a pass, so these are never freed.
typedef struct OwnPass {
  PassRow row;
  CutePass pass;
  PassOption options[];
} OwnPass;

void cuteRegisterDialects(MlirDialectRegistry registry) { cute_register_dialects(registry); }

void cuteRegisterPasses(void) { cute_register_passes(); }

static bool run_own_pass(const PassRow *row, MlirOperation module, const char *const *values) {
  const CutePass *pass = row->data;
  return mlirLogicalResultIsSuccess(pass->run(module, values, pass->userData));
}

static const char *or_empty(const char *text) { return text ? text : ""; }

MlirLogicalResult cuteRegisterPass(const CutePass *pass) {
  cute_register_passes(); // so that their names count as taken
  if (!pass->name || !*pass->name || !pass->run || pass->nOptions < 0 ||
      cute_pass_is_registered(pass->name))
    return mlirLogicalResultFailure();
  OwnPass *own = malloc(sizeof *own + (size_t)pass->nOptions * sizeof(PassOption));
  if (!own)
    return mlirLogicalResultFailure();
  own->pass = *pass;
  for (intptr_t i = 0; i < pass->nOptions; i++)
    own->options[i] = (PassOption){pass->options[i].name, or_empty(pass->options[i].description)};
  own->row = (PassRow){.name = pass->name,
                       .description = or_empty(pass->description),
                       .option_count = (int)pass->nOptions,
                       .options = own->options,
                       .run = run_own_pass,
                       .data = &own->pass};
  cute_pass_register(&own->row);
  return mlirLogicalResultSuccess();
}

int cuteOptMain(int argc, char **argv, MlirDialectRegistry registry) {
  return cute_opt_run(argc, argv, registry);
}
