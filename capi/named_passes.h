// The stages as passes with names, for cute-opt and for pass pipelines.
#ifndef CUTE_CAPI_NAMED_PASSES_H
#define CUTE_CAPI_NAMED_PASSES_H

// Registers each stage, and cute-pipeline. Further calls do nothing.
void cute_register_passes(void);

#endif
