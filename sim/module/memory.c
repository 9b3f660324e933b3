// The memory that a module's thread may reach. Unlike our own kernels, whose pointers the compiler
// has followed, it is held to that with or without --check, so it cannot harm the process.
#include "sim/module/run.h"

static MemorySpan span_of(const SimTensor *tensor) {
  int64_t low = 0, high = 0;
  for (int i = 0; i < tensor->rank; i++) {
    if (tensor->extents[i] <= 0)
      return (MemorySpan){(uintptr_t)tensor->data, (uintptr_t)tensor->data, tensor};
    *(tensor->strides[i] < 0 ? &low : &high) += (tensor->extents[i] - 1) * tensor->strides[i];
  }
  return (MemorySpan){
      (uintptr_t)tensor->data - (uintptr_t)((-low * tensor->element_bits + 7) / 8),
      (uintptr_t)tensor->data + (uintptr_t)(((high + 1) * tensor->element_bits + 7) / 8), tensor};
}

void cute_ptx_module_list_spans(Machine *machine) {
  const SimLaunch *launch = machine->launch;
  ModuleRun *run = machine->module_run;
  run->last_span = run->spans = TAKE(machine, MemorySpan, launch->tensor_count + 1);
  for (int i = 0; i < launch->tensor_count; i++) {
    run->spans[run->span_count++] = span_of(&launch->tensors[i]);
    run->has_read_only |= launch->tensors[i].read_only;
  }
  uintptr_t workspace = (uintptr_t)run->grid_workspace;
  run->spans[run->span_count++] =
      (MemorySpan){workspace, workspace + sizeof run->grid_workspace, NULL};
}

// The part of a window that exists now, and the address in that window of its first byte.
typedef struct PrivateMemory {
  uintptr_t host;
  uint32_t start, size;
} PrivateMemory;

static PrivateMemory private_memory(const Thread *thread, Window window) {
  const SimLaunch *launch = thread->machine->launch;
  if (window == WINDOW_LOCAL)
    return (PrivateMemory){(uintptr_t)thread->fiber->bottom + LOCAL_START, LOCAL_START,
                           thread->frame_end - LOCAL_START};
  if (window == WINDOW_PARAM)
    return (PrivateMemory){(uintptr_t)thread->machine->module_run->parameters, PARAMETER_START,
                           launch->module->entry->function->parameter_bytes};
  return (PrivateMemory){(uintptr_t)launch->module->constants, CONSTANT_START,
                         launch->module->constant_bytes};
}

// The parameters of a device function are local. An address a little before a window is not yet
// an error.
char *cute_ptx_module_host_address(const Thread *thread, uint64_t address) {
  enum { SLACK = 1 << 18 };
  int32_t narrow = (int32_t)address;
  PrivateMemory memory = private_memory(thread, narrow < PARAMETER_START - SLACK  ? WINDOW_LOCAL
                                                : narrow < CONSTANT_START - SLACK ? WINDOW_PARAM
                                                                                  : WINDOW_CONST);
  return (char *)(memory.host + (uintptr_t)((int64_t)narrow - memory.start));
}

static bool holds(uintptr_t begin, uintptr_t end, uintptr_t address, uint64_t bytes) {
  return address >= begin && address < end && bytes <= end - address;
}

static Window window_holding(const Thread *thread, const char *host, uint64_t bytes) {
  for (Window window = WINDOW_LOCAL; window <= WINDOW_CONST; window++) {
    PrivateMemory memory = private_memory(thread, window);
    if (holds(memory.host, memory.host + memory.size, (uintptr_t)host, bytes))
      return window;
  }
  return WINDOW_GLOBAL;
}

Window cute_ptx_module_window_of(const Thread *thread, const char *host) {
  return window_holding(thread, host, 1);
}

uint64_t cute_ptx_module_private_address(const Thread *thread, Window window, uint64_t host) {
  PrivateMemory memory = private_memory(thread, window);
  return (uint32_t)(host - memory.host + memory.start);
}

static uintptr_t distance(const MemorySpan *span, uintptr_t address) {
  return address < span->begin ? span->begin - address
         : address < span->end ? 0
                               : address - span->end;
}

_Noreturn static void refuse(Thread *thread, uintptr_t address, uint64_t bytes) {
  enum { NEAR = 1 << 20 };
  const ModuleRun *run = thread->machine->module_run;
  const MemorySpan *nearest = NULL;
  for (const MemorySpan *span = run->spans; span < run->spans + run->span_count; span++)
    if (span->tensor && distance(span, address) < (nearest ? distance(nearest, address) : NEAR))
      nearest = span;
  if (nearest)
    cute_thread_fail(thread,
                     "out-of-bounds: '%s' accesses bytes %lld to %lld of '%s', which has %llu",
                     thread->instruction->name, (long long)(address - nearest->begin),
                     (long long)(address - nearest->begin + bytes - 1), nearest->tensor->name,
                     (unsigned long long)(nearest->end - nearest->begin));
  cute_thread_fail(thread,
                   "out-of-bounds: '%s' accesses the address 0x%llx, which lies in no array or "
                   "variable that the launch knows",
                   thread->instruction->name, (unsigned long long)address);
}

void cute_ptx_module_confine(Thread *thread, Window window, const char *host, uint64_t bytes) {
  enum { NULL_PAGES = 1 << 16 };
  ModuleRun *run = thread->machine->module_run;
  uintptr_t address = (uintptr_t)host;
  if (!is_private(window) && holds(run->last_span->begin, run->last_span->end, address, bytes))
    return;
  if (window != WINDOW_GLOBAL && window_holding(thread, host, bytes) != WINDOW_GLOBAL)
    return;
  if (is_private(window))
    cute_thread_fail(thread, "out-of-bounds: '%s' leaves the %s", thread->instruction->name,
                     window == WINDOW_CONST   ? "constant variables"
                     : window == WINDOW_PARAM ? "parameters"
                                              : "thread's local variables");
  for (const MemorySpan *span = run->spans; span < run->spans + run->span_count; span++)
    if (holds(span->begin, span->end, address, bytes)) {
      run->last_span = span;
      return;
    }
  const Fiber *fiber = thread->fiber;
  if (address - (uintptr_t)fiber->bottom < fiber->size)
    cute_thread_fail(thread, "out-of-bounds: '%s' leaves the thread's local variables",
                     thread->instruction->name);
  bool overruns = false;
  for (const MemorySpan *span = run->spans; span < run->spans + run->span_count; span++)
    overruns |= holds(span->begin, span->end, address, 1);
  if (address < NULL_PAGES || (!run->module->heap && thread->machine->launch->confined) ||
      (overruns && thread->order))
    refuse(thread, address, bytes);
}

void cute_ptx_module_check_writable(Thread *thread, const char *host) {
  const ModuleRun *run = thread->machine->module_run;
  Window window = cute_ptx_module_window_of(thread, host);
  if (window == WINDOW_PARAM || window == WINDOW_CONST)
    cute_thread_fail(thread, "'%s' writes to %s", thread->instruction->name,
                     window == WINDOW_PARAM ? "a parameter of the entry" : "constant memory");
  const SimTensor *refusing = NULL;
  for (int i = 0; run->has_read_only && i < run->span_count; i++) {
    const MemorySpan *span = &run->spans[i];
    if (!span->tensor || !holds(span->begin, span->end, (uintptr_t)host, 1))
      continue;
    if (!span->tensor->read_only)
      return;
    refusing = span->tensor;
  }
  if (refusing)
    cute_thread_fail(thread, "'%s' writes to '%s', which is read-only", thread->instruction->name,
                     refusing->name);
}
