// What the catalogue needs to know of a family of problems, such as GEMM or attention. It then
// lists, ranks, tunes and remembers that family's operators.
#ifndef CUTE_OPERATORS_FAMILY_H
#define CUTE_OPERATORS_FAMILY_H

#include "operators/variants.h"

typedef struct Request Request;

typedef struct OperatorFamily {
  const char *noun; // for messages: "GEMM"
  // Appends the library's variants to an array that CUTE_PUSH grows, under the arena's guard.
  void (*list)(Arena *arena, const char *folder, VariantEntry ***entries, int *count);
  // For a variant that serves the target; each records why not if it returns false. `serves` holds
  // whatever the first `extents` facts are, and `fits`, which may be NULL, checks the rest.
  bool (*serves)(const VariantEntry *entry, const Request *request);
  bool (*fits)(const VariantEntry *entry, const Request *request);
  int extents;
  // Whether it might not compile, and so goes last. May be NULL.
  bool (*doubts)(const VariantEntry *entry, const Request *request);
  // A time above `limit` may be given as any other above it.
  double (*seconds)(const VariantEntry *entry, const Request *request, double limit);
  // Sets a time for each entry, much more quickly, to which a lesser one is raised. May be NULL.
  void (*least_seconds)(const VariantEntry *const *entries, int count, const Request *request,
                        double *seconds);
  // Fills in a new operator, whose name is then from malloc. Records a failure.
  bool (*set_up)(CuteOperator *op, const Request *request);
  // Whether `set_up` would make this operator again. NULL if a variant needs one for each target.
  bool (*repeats)(const CuteOperator *op, const Request *request);
  // The problem, as a stored choice names it. A greater `age` gives what earlier releases wrote,
  // and then NULL.
  const char *(*describe)(Arena *arena, const Request *request, int age);
} OperatorFamily;

extern const OperatorFamily cute_gemm_family, cute_attention_family;

// All that a choice depends on. It has no padding, so it may be compared and hashed as bytes.
typedef struct Question {
  const OperatorFamily *family;
  const Target *target;
  int64_t gpu;       // or -1 for the simulator
  int64_t facts[15]; // the family's own
} Question;

// A family's requests start with this, and go on with the problem.
struct Request {
  Question question;
  DLDevice device;
};

// Sets all but the facts. For a NULL target see cute_operators_target. Records a failure.
bool cute_request_start(Request *request, const OperatorFamily *family, DLDevice device,
                        const char *target);

#endif
