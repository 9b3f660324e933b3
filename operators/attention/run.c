// Lays out the workspace of attention, and compiles and calls its kernel files.
#include "operators/attention/run.h"

#include "compiler/kernel_library.h"
#include "operators/build.h"
#include "operators/operator.h"
#include "runtime/driver.h"
#include "runtime/error.h"

#include <limits.h>
#include <stdio.h>

enum { TENSORS = SLOTS + ATTENTION_ROOMS, NUMBERS = 5 };

// What a compile fixes about a tensor. It has no padding, and is zeroed for one that is absent.
typedef struct StridedForm {
  DLDataType dtype;
  uint16_t width; // the last extent, or 0 for any
  uint8_t rank;
  uint8_t run; // in bytes, 0 if the last stride may be any; else lines start on so many
} StridedForm;

// It has no padding.
typedef struct AttentionKey {
  StridedForm forms[TENSORS];
  bool has_left, has_right, has_cap, unused;
} AttentionKey;

// The arguments of an entry that are known only at run time. It points into itself.
typedef struct AttentionArguments {
  CuteArgument items[SLOT_BIAS + 2], options[NUMBERS + SLOTS - SLOT_BIAS], rooms[ATTENTION_ROOMS];
  int count;
} AttentionArguments;

// ---- Tensors

static Strided make_compact(DLDataType dtype, int rank, const int64_t *shape) {
  Strided t = {.dtype = dtype, .rank = rank};
  for (int64_t mode = rank - 1, stride = 1; mode >= 0; stride *= shape[mode--]) {
    t.shape[mode] = shape[mode];
    t.stride[mode] = stride;
  }
  return t;
}

void cute_attention_room(AttentionRooms *rooms, const char *name, DLDataType dtype, int rank,
                         const int64_t *shape) {
  rooms->names[rooms->count] = name;
  rooms->tensors[rooms->count++] = make_compact(dtype, rank, shape);
}

static void reserve(Job *job, Strided *t) {
  t->data = (char *)cute_job_reserve(job, (size_t)(t->shape[0] * t->stride[0]) * t->dtype.bits / 8);
}

static bool has_aligned_rows(const Strided *t) {
  for (int mode = 0; mode < AXIS_D; mode++)
    if (t->stride[mode] < 0 || t->stride[mode] * t->dtype.bits / 8 % VECTOR_BYTES)
      return false;
  return t->stride[AXIS_D] == 1 && (uintptr_t)t->data % VECTOR_BYTES == 0;
}

// Of each slot, and then of each room.
static StridedForm form_of(const AttentionRun *run, int index) {
  if (index >= SLOTS + run->rooms.count)
    return (StridedForm){0};
  const Strided *t =
      index < SLOTS ? &run->problem.operands[index] : &run->rooms.tensors[index - SLOTS];
  StridedForm form = {t->dtype, 0, (uint8_t)t->rank, 0};
  if (!t->rank)
    return form;
  if (index < SLOT_LSE)
    form.width = (uint16_t)run->problem.width;
  if (index < SLOT_LSE || (index >= SLOTS && t->rank >= 3))
    form.run = VECTOR_BYTES;
  else if (t->stride[t->rank - 1] == 1)
    form.run = t->dtype.bits / 8;
  return form;
}

static CuteTensor *make_fake(StridedForm form) {
  CuteInt shape[AXES], stride[AXES];
  for (int mode = 0; mode < form.rank; mode++) {
    shape[mode] = (CuteInt){.value = 1, .width = 64};
    stride[mode] = (CuteInt){.value = form.run ? form.run * 8 / form.dtype.bits : 1, .width = 64};
  }
  if (form.run) {
    shape[form.rank - 1] = form.width ? cute_static_int(form.width) : stride[0];
    stride[form.rank - 1] = cute_static_int(1);
  }
  return cute_make_fake_tensor(form.dtype, form.rank, shape, stride, CUTE_SPACE_GMEM, form.run);
}

// `base` is added to its address.
static DLTensor as_dltensor(const Strided *t, DLDevice device, const char *base) {
  void *data = cute_strided_is_empty(t) ? NULL : (void *)((uintptr_t)base + (uintptr_t)t->data);
  return (DLTensor){data, device, t->rank, t->dtype, (int64_t *)t->shape, (int64_t *)t->stride, 0};
}

// ---- The attention kernel

static CuteArgument optional(const char *name, bool is_there, CuteArgument value) {
  return cute_argument_named(name, is_there ? value : (CuteArgument){.kind = CUTE_ARGUMENT_NONE});
}

// `tensors` holds an argument, or none, for each slot and then for each room.
static void arrange(AttentionArguments *a, const AttentionRun *run, const CuteArgument *tensors) {
  const AttentionProblem *p = &run->problem;
  CuteArgument *option = a->options;
  *option++ = optional("scale", true, cute_argument_float(p->scale));
  *option++ = optional("left", p->left != CUTE_WINDOW_OPEN, cute_argument_int(p->left));
  *option++ = optional("right", p->right != CUTE_WINDOW_OPEN, cute_argument_int(p->right));
  *option++ = optional("bottom_right", true, cute_argument_int(p->bottom_right));
  *option++ = optional("softcap", p->softcap != 0, cute_argument_float(p->softcap));
  for (AttentionSlot slot = SLOT_BIAS; slot < SLOTS; slot++)
    *option++ = cute_argument_named(cute_slot_names[slot], tensors[slot]);
  a->count = 0;
  for (AttentionSlot slot = 0; slot <= SLOT_O; slot++)
    a->items[a->count++] = cute_argument_named(cute_slot_names[slot], tensors[slot]);
  a->items[a->count++] =
      cute_argument_named("options", cute_argument_struct(a->options, (int)(option - a->options)));
  if (p->operands[SLOT_LSE].rank)
    a->items[a->count++] = cute_argument_named("lse", tensors[SLOT_LSE]);
  for (AttentionSlot slot = SLOT_DO; p->is_backward && slot <= SLOT_DV; slot++)
    a->items[a->count++] = cute_argument_named(cute_slot_names[slot], tensors[slot]);
  for (int i = 0; i < run->rooms.count; i++)
    a->rooms[i] = cute_argument_named(run->rooms.names[i], tensors[SLOTS + i]);
  if (run->rooms.count)
    a->items[a->count++] =
        cute_argument_named("workspace", cute_argument_struct(a->rooms, run->rooms.count));
}

static bool gather(Ingredients *ingredients, const void *data) {
  const AttentionRun *run = data;
  CuteArgument tensors[TENSORS] = {0};
  for (int i = 0; i < TENSORS; i++) {
    StridedForm form = form_of(run, i);
    if (form.rank && !cute_ingredients_tensor(ingredients, make_fake(form), &tensors[i]))
      return false;
  }
  AttentionArguments *arguments = CUTE_NEW(&ingredients->arena, AttentionArguments, 1);
  arrange(arguments, run, tensors);
  ingredients->count = arguments->count;
  memcpy(ingredients->arguments, arguments->items, (size_t)arguments->count * sizeof(CuteArgument));
  ingredients->constants = run->job.op->entry->variant.parameters;
  return true;
}

static CuteFunction *build_attention(const AttentionRun *run, bool simulated) {
  const AttentionProblem *p = &run->problem;
  AttentionKey key = {.has_left = p->left != CUTE_WINDOW_OPEN,
                      .has_right = p->right != CUTE_WINDOW_OPEN,
                      .has_cap = p->softcap != 0};
  for (int i = 0; i < TENSORS; i++)
    key.forms[i] = form_of(run, i);
  const char *entry = p->is_backward ? "attention_backward" : "attention";
  Recipe recipe = {&key,
                   sizeof key,
                   simulated,
                   run->job.op->entry->variant.path,
                   entry,
                   "score",
                   p->score,
                   p->source,
                   gather,
                   run,
                   .may_spill = p->is_backward || p->operands[SLOT_BIAS].rank};
  return cute_build_find(run->job.op, &recipe);
}

static bool call_attention(const AttentionRun *run, CuteFunction *function, const char *workspace,
                           void *stream) {
  DLTensor tensors[TENSORS];
  CuteArgument given[TENSORS] = {0};
  for (int i = 0; i < SLOTS + run->rooms.count; i++) {
    const Strided *own = i >= SLOTS ? &run->rooms.tensors[i - SLOTS] : NULL;
    if (i < SLOT_LSE && run->copies[i].rank)
      own = &run->copies[i];
    tensors[i] =
        as_dltensor(own ? own : &run->problem.operands[i], run->job.device, own ? workspace : NULL);
    if (tensors[i].ndim)
      given[i] = cute_argument_dltensor(&tensors[i]);
  }
  AttentionArguments arguments;
  arrange(&arguments, run, given);
  return cute_function_call(function, arguments.items, arguments.count, CUTE_DEVICE_AUTO, stream) ==
         CUTE_OK;
}

// ---- Copies

static bool gather_copy(Ingredients *ingredients, const void *form) {
  for (; ingredients->count < 2; ingredients->count++)
    if (!cute_ingredients_tensor(ingredients, make_fake(*(const StridedForm *)form),
                                 &ingredients->arguments[ingredients->count]))
      return false;
  return true;
}

static CuteFunction *build_copy(const AttentionRun *run, bool simulated) {
  StridedForm form = {.dtype = run->problem.operands[SLOT_Q].dtype, .rank = AXES};
  char path[PATH_MAX];
  snprintf(path, sizeof path, "%s/copy.mlir", cute_library_directory());
  Recipe recipe = {&form,  sizeof form,           simulated,    path,
                   "copy", .gather = gather_copy, .data = &form};
  return cute_build_find(run->job.op, &recipe);
}

// Copies the inputs into the workspace, or the outputs out of it.
// Rows outside every packed sequence stay as they were, so those outputs are copied both ways.
static bool copy_operands(const AttentionRun *run, bool outputs, const char *workspace,
                          void *stream) {
  for (AttentionSlot slot = 0; slot < SLOT_LSE; slot++) {
    bool is_written = cute_attention_writes(&run->problem, slot);
    if (!run->copies[slot].rank || (outputs ? !is_written : is_written && !run->problem.is_packed))
      continue;
    DLTensor given = as_dltensor(&run->problem.operands[slot], run->job.device, NULL);
    DLTensor copy = as_dltensor(&run->copies[slot], run->job.device, workspace);
    CuteArgument ends[] = {cute_argument_dltensor(outputs ? &copy : &given),
                           cute_argument_dltensor(outputs ? &given : &copy)};
    CuteFunction *function = build_copy(run, !cute_device_is_gpu(run->job.device));
    if (!function || cute_function_call(function, ends, 2, CUTE_DEVICE_AUTO, stream) != CUTE_OK)
      return false;
  }
  return true;
}

// ---- The job

static CuteFunction *build(const Job *job, bool simulated) {
  const AttentionRun *run = (const AttentionRun *)job;
  for (AttentionSlot slot = 0; slot < SLOT_LSE; slot++)
    if (run->copies[slot].rank && !build_copy(run, simulated))
      return NULL;
  return build_attention(run, simulated);
}

static bool start(const Job *job, char *workspace, void *stream) {
  const AttentionRun *run = (const AttentionRun *)job;
  CuteFunction *function = build(job, !cute_device_is_gpu(job->device));
  return function && copy_operands(run, false, workspace, stream) &&
         call_attention(run, function, workspace, stream) &&
         copy_operands(run, true, workspace, stream);
}

static bool check_memory(const Job *job, const Footprint *workspace) {
  for (AttentionSlot slot = 0; slot < SLOTS; slot++) {
    const Strided *t = &((const AttentionRun *)job)->problem.operands[slot];
    Footprint operand = cute_strided_footprint(t);
    if (cute_strided_is_empty(t))
      continue;
    if (!t->data)
      return CUTE_REFUSE("'%s' has no data", cute_slot_names[slot]);
    if (workspace && cute_footprints_overlap(workspace, &operand))
      return CUTE_REFUSE("the workspace overlaps '%s'", cute_slot_names[slot]);
  }
  return true;
}

const Job *cute_attention_plan(AttentionRun *run, const CuteOperator *op,
                               const CuteAttention *attention) {
  static const JobSteps steps = {build, check_memory, start};
  if (!cute_job_open(&run->job, &steps, op, &cute_attention_family) ||
      !cute_attention_read(&run->problem, attention) ||
      !(cute_attention_serves(op->entry, &run->problem, op->target) || cute_job_blame(&run->job)))
    return NULL;
  run->job.device = run->problem.device;
  run->rooms.count = 0;
  const AttentionEntry *entry = cute_attention_entry(op->entry);
  if (entry->kernel->lay_out)
    entry->kernel->lay_out(entry->design, &run->problem, &run->rooms);
  for (int i = 0; i < run->rooms.count; i++)
    reserve(&run->job, &run->rooms.tensors[i]);
  for (AttentionSlot slot = 0; slot < SLOT_LSE; slot++) {
    const Strided *t = &run->problem.operands[slot];
    run->copies[slot] = (Strided){0};
    if (t->rank && !has_aligned_rows(t)) {
      run->copies[slot] = make_compact(t->dtype, AXES, t->shape);
      reserve(&run->job, &run->copies[slot]);
    }
  }
  return &run->job;
}

CuteStatus cute_attention_workspace_size(const CuteOperator *op, const CuteAttention *attention,
                                         size_t *size) {
  AttentionRun run;
  return cute_job_workspace_size(cute_attention_plan(&run, op, attention), size);
}

const CuteProgram *cute_attention_compile(CuteOperator *op, const CuteAttention *attention,
                                          DLDeviceType device) {
  AttentionRun run;
  return cute_job_compile(cute_attention_plan(&run, op, attention), device);
}

CuteStatus cute_attention_run(CuteOperator *op, const CuteAttention *attention, void *workspace,
                              size_t workspace_size, void *stream) {
  AttentionRun run;
  return cute_job_run(cute_attention_plan(&run, op, attention), workspace, workspace_size, stream);
}
