// Diagnostics that show the chain of calls.
#include "dialect/dialect.h"
#include "dialect/glue/hooks.h"

#include <stdio.h>

// Of a longer chain, the innermost calls and the outermost one are shown.
enum { SHOWN_CALLS = 12 };

typedef struct Chain {
  MlirLocation frames[SHOWN_CALLS + 1]; // the place itself, then its callers
  long count;
} Chain;

static void add_frames(Chain *chain, MlirLocation location) {
  for (; mlirLocationIsACallSite(location); location = mlirLocationCallSiteGetCaller(location))
    add_frames(chain, mlirLocationCallSiteGetCallee(location));
  chain->frames[chain->count < SHOWN_CALLS ? chain->count : SHOWN_CALLS] = location;
  chain->count++;
}

void cute_diagnose(MlirLocation location, Severity severity, const char *message,
                   const char *note) {
  Chain chain = {0};
  add_frames(&chain, location);

  Note notes[SHOWN_CALLS + 1];
  int count = 0;
  if (note)
    notes[count++] = (Note){chain.frames[0], note};
  for (int i = 1; i < chain.count && i <= SHOWN_CALLS; i++)
    notes[count++] = (Note){chain.frames[i], "called from here"};

  char outermost[64];
  if (chain.count > SHOWN_CALLS + 1) {
    snprintf(outermost, sizeof outermost, "called from here, through %ld more calls",
             chain.count - SHOWN_CALLS - 1);
    notes[count - 1].text = outermost;
  }
  cute_glue_diagnose(chain.frames[0], severity == SEVERITY_ERROR, message, count, notes);
}
