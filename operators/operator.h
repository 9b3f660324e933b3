// What is behind a CuteOperator.
#ifndef CUTE_OPERATORS_OPERATOR_H
#define CUTE_OPERATORS_OPERATOR_H

#include "operators/family.h"

#include <pthread.h>

enum { FLAG_COUNT = CUTE_FLAG_CACHE + 1 };

// A catalogue's options for its compiles.
typedef struct Settings {
  _Atomic bool flags[FLAG_COUNT];
  CuteDiagnosticHandler *handler;
  void *data;
} Settings;

// What a GEMM's run puts into the workspace, in the order of the kernels' struct.
typedef enum Room {
  PACKED_A,
  PACKED_B,
  PARTIALS,
  COUNTER,
  PACKED_SCALE_A,
  PACKED_SCALE_B,
  ROOMS
} Room;

struct CuteOperator {
  CuteMetadata metadata;
  const OperatorFamily *family;
  const VariantEntry *entry;
  const Target *target;
  Form forms[D + 1]; // of a GEMM, as are the rooms
  Form rooms[ROOMS]; // zeroed where unused
  GroupKind grouping;
  const Settings *settings; // the catalogue's
  pthread_mutex_t compiling;
  struct Build *_Atomic builds; // a list that only grows
  CuteOperator *next;           // in the catalogue
};

// The entry serves the request. NULL without memory.
CuteOperator *cute_operator_create(const VariantEntry *entry, const Request *request,
                                   const Settings *settings);
void cute_operator_destroy(CuteOperator *op);

#endif
