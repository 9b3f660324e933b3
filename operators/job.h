// One run of an operator of any family: its code, its workspace, and its start.
#ifndef CUTE_OPERATORS_JOB_H
#define CUTE_OPERATORS_JOB_H

#include "operators/family.h"

typedef struct Job Job;

// Each records a failure if it returns false or NULL.
typedef struct JobSteps {
  CuteFunction *(*build)(const Job *job, bool simulated);
  // Fails if an operand has no data, or overlaps `workspace`, which may be NULL.
  bool (*check_memory)(const Job *job, const Footprint *workspace);
  bool (*start)(const Job *job, char *workspace, void *stream);
} JobSteps;

// A family's runs start with this, and go on with the problem.
struct Job {
  const JobSteps *steps;
  CuteOperator *op;
  DLDevice device;
  size_t workspace_size;
};

// Starts a job, whose workspace is still empty. Fails unless the operator is of that family.
bool cute_job_open(Job *job, const JobSteps *steps, const CuteOperator *op,
                   const OperatorFamily *family);
// The offset of that many more bytes of workspace.
size_t cute_job_reserve(Job *job, size_t bytes);
// Names the operator before the present failure, and returns false.
bool cute_job_blame(const Job *job);

// As the functions of cute/operators.h. A NULL job stands for a failure that was recorded.
CuteStatus cute_job_workspace_size(const Job *job, size_t *size);
const CuteProgram *cute_job_compile(const Job *job, DLDeviceType device);
CuteStatus cute_job_run(const Job *job, void *workspace, size_t workspace_size, void *stream);

#endif
