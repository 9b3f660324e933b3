// Runs jobs, in the caller's workspace or in one of their own.
#include "operators/job.h"

#include "operators/operator.h"
#include "operators/targets.h"
#include "runtime/driver.h"
#include "runtime/error.h"

enum { ROOM_ALIGNMENT = 256 };

bool cute_job_open(Job *job, const JobSteps *steps, const CuteOperator *op,
                   const OperatorFamily *family) {
  *job = (Job){.steps = steps, .op = (CuteOperator *)op};
  return cute_operators_require(op, "operator") &&
         (op->family == family || CUTE_REFUSE("%s is for %s, not for %s", op->metadata.name,
                                              op->family->noun, family->noun));
}

size_t cute_job_reserve(Job *job, size_t bytes) {
  size_t offset = job->workspace_size;
  job->workspace_size += (bytes + ROOM_ALIGNMENT - 1) / ROOM_ALIGNMENT * ROOM_ALIGNMENT;
  return offset;
}

bool cute_job_blame(const Job *job) {
  cute_error_prefix("%s cannot run this %s", job->op->metadata.name, job->op->family->noun);
  return false;
}

CuteStatus cute_job_workspace_size(const Job *job, size_t *size) {
  *size = job ? job->workspace_size : 0;
  return cute_status(job);
}

const CuteProgram *cute_job_compile(const Job *job, DLDeviceType device) {
  CuteFunction *function = job ? job->steps->build(job, device == kDLCPU) : NULL;
  if (!function)
    return NULL;
  bool loads = device != kDLCPU && cute_device_is_gpu(job->device) &&
               cute_operators_device_runs(job->device, job->op->target);
  return !loads || cute_function_prepare(function, job->device.device_id) == CUTE_OK
             ? cute_function_program(function)
             : NULL;
}

static bool check_workspace(const Job *job, char *workspace, size_t size) {
  if (size < job->workspace_size)
    return CUTE_REFUSE("the workspace has %zu bytes, but this %s needs %zu", size,
                       job->op->family->noun, job->workspace_size);
  if ((uintptr_t)workspace % VECTOR_BYTES)
    return CUTE_REFUSE("the workspace must start on %d bytes, but is at %p", VECTOR_BYTES,
                       (void *)workspace);
  Footprint bytes = {(uintptr_t)workspace, 8, 1, &(int64_t){(int64_t)job->workspace_size},
                     &(int64_t){1}};
  return job->steps->check_memory(job, &bytes);
}

static bool start_in_own_workspace(const Job *job, void *stream) {
  if (!cute_device_is_gpu(job->device)) {
    char *workspace = cute_device_allocate(job->device, job->workspace_size);
    bool ok = workspace && job->steps->start(job, workspace, stream);
    cute_device_free(job->device, workspace);
    return ok;
  }
  Visit visit;
  if (!cute_device_enter(job->device, &visit))
    return false;
  CuAddress workspace = 0;
  bool ok = CUTE_DRIVER(cuMemAllocAsync, &workspace, job->workspace_size, stream) &&
            job->steps->start(job, (char *)workspace, stream);
  if (workspace)
    cute_driver.cuMemFreeAsync(workspace, stream);
  cute_gpu_leave(&visit);
  return ok;
}

CuteStatus cute_job_run(const Job *job, void *workspace, size_t workspace_size, void *stream) {
  if (!job || !job->steps->check_memory(job, NULL))
    return cute_error_status();
  if (!cute_operators_device_runs(job->device, job->op->target))
    return cute_status(cute_job_blame(job));
  if (!job->workspace_size)
    return cute_status(job->steps->start(job, NULL, stream));
  if (!workspace)
    return cute_status(start_in_own_workspace(job, stream));
  return cute_status(check_workspace(job, workspace, workspace_size) &&
                     job->steps->start(job, workspace, stream));
}
