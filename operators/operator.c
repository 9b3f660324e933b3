// An operator: its metadata, the problems that fit it, its workspace, and its runs.
#include "operators/operator.h"

#include "operators/cost.h"
#include "operators/targets.h"
#include "runtime/driver.h"
#include "runtime/error.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { ROOM_ALIGNMENT = 256 };

static CuteOperand describe(const CuteOperator *op, Role role) {
  static const char majors[][MODES] = {[A] = {0, 'm', 'k'}, {0, 'k', 'n'}, {0, 'm', 'n'}};
  Form form = op->forms[role];
  return (CuteOperand){form.dtype, majors[role][form.major],
                       form.aligned ? VECTOR_BYTES : form.dtype.bits / 8,
                       role != D && op->rooms[PACKED_A + role].dtype.bits};
}

static void choose_rooms(CuteOperator *op, DLDataType accumulator) {
  if (!op->entry->abilities.takes_workspace)
    return;
  for (Role role = A; role <= B; role++) {
    Form wanted = cute_entry_input_form(op->entry, role, op->forms[role]);
    if (memcmp(&wanted, &op->forms[role], sizeof wanted) != 0)
      op->rooms[PACKED_A + role] = wanted;
  }
  Form lines = {.major = op->forms[D].major == ROWS ? ROWS : COLUMNS, .aligned = true};
  lines.dtype = accumulator;
  if (op->entry->variant.split_k)
    op->rooms[PARTIALS] = lines;
  // A scheduler of the user's may need the counter, as "atomic" does.
  const char *scheduler = op->entry->variant.tile_scheduler;
  lines.dtype = (DLDataType){kDLInt, 32, 1};
  if (strcmp(scheduler, "static") != 0 && strcmp(scheduler, "clc") != 0)
    op->rooms[COUNTER] = lines;
}

// Such as "gemm_sm90_128x256x64_2x1_static.f16k_f16n_f32n1.sm_90a": each operand's type and major,
// and a 1 if it is aligned only to one element.
static bool name_operator(CuteOperator *op) {
  const CuteOperand *operands[] = {&op->metadata.a, &op->metadata.b, &op->metadata.d};
  char parts[D + 1][24], *name = NULL;
  for (Role role = A; role <= D; role++)
    snprintf(parts[role], sizeof parts[role], "%s%c%s", cute_dtype_name(operands[role]->dtype),
             operands[role]->major ? operands[role]->major : 'x',
             op->forms[role].aligned ? "" : "1");
  if (asprintf(&name, "gemm_%s.%s_%s_%s.%s", op->entry->variant.name, parts[A], parts[B], parts[D],
               op->target->name) < 0)
    return CUTE_OUT_OF_MEMORY();
  op->metadata.name = name;
  return true;
}

CuteOperator *cute_operator_create(const VariantEntry *entry, const Target *target,
                                   const Problem *problem, const Settings *settings) {
  CuteOperator *op = cute_allocate(1, sizeof *op);
  if (!op)
    return NULL;
  op->entry = entry;
  op->target = target;
  op->settings = settings;
  pthread_mutex_init(&op->compiling, NULL);
  for (Role role = A; role <= D; role++)
    op->forms[role] = cute_problem_form(problem, role);
  DLDataType accumulator = cute_entry_accumulator(entry, problem);
  choose_rooms(op, accumulator);
  op->metadata = (CuteMetadata){NULL,           &entry->variant, target->name,
                                accumulator,    describe(op, A), describe(op, B),
                                describe(op, D)};
  if (name_operator(op))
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

// ---- Planning

static bool check_operand(const CuteOperator *op, const Problem *problem, Role role) {
  const Matrix *m = &problem->operands[role];
  if (cute_matrix_fits(m, op->forms[role]))
    return true;
  CuteOperand wanted = describe(op, role);
  if (!cute_dtype_equal(m->dtype, wanted.dtype))
    return CUTE_REFUSE("'%s' holds %s, but it takes %s", cute_role_names[role],
                       cute_dtype_name(m->dtype), cute_dtype_name(wanted.dtype));
  return CUTE_REFUSE("'%s' starts at %p with strides (%" PRId64 ",%" PRId64 ",%" PRId64
                     "), but it needs stride 1 along %c, and lines that start on %d bytes",
                     cute_role_names[role], (void *)m->data, m->stride[BATCH], m->stride[ROWS],
                     m->stride[COLUMNS], wanted.major - 'a' + 'A', wanted.alignment);
}

static bool check_accumulator(const CuteOperator *op, const Problem *problem) {
  DLDataType own = op->metadata.accumulator;
  DLDataType wanted = op->entry->abilities.takes_accumulator ? problem->sums : problem->accumulator;
  bool fits = op->entry->abilities.accumulator.bits ? own.bits == 64 || wanted.bits < 64
                                                    : cute_dtype_equal(wanted, own);
  return fits || CUTE_REFUSE("it accumulates in %s, not in %s", cute_dtype_name(own),
                             cute_dtype_name(wanted));
}

static bool check_fit(const CuteOperator *op, const Problem *problem) {
  return check_operand(op, problem, A) && check_operand(op, problem, B) &&
         check_operand(op, problem, D) && cute_entry_serves_run(op->entry, problem) &&
         check_accumulator(op, problem);
}

static void reserve(GemmRun *run, const CuteOperator *op, Room room, const int64_t shape[MODES]) {
  size_t bytes = (size_t)cute_matrix_lay_out(&run->rooms[room], op->rooms[room], shape);
  run->rooms[room].data = (char *)run->workspace_size;
  run->workspace_size += (bytes + ROOM_ALIGNMENT - 1) / ROOM_ALIGNMENT * ROOM_ALIGNMENT;
}

static void lay_out_workspace(GemmRun *run, const CuteOperator *op) {
  const Problem *p = &run->problem;
  run->workspace_size = 0;
  for (Role role = A; role <= B; role++) {
    const Matrix *m = &p->operands[role];
    Room room = PACKED_A + role;
    if (!op->rooms[room].dtype.bits)
      continue;
    // One copy serves a broadcast batch.
    int64_t copies = m->stride[BATCH] || !p->batch ? p->batch : 1;
    reserve(run, op, room, (int64_t[]){copies, m->shape[ROWS], m->shape[COLUMNS]});
    run->rooms[room].shape[BATCH] = p->batch;
    run->rooms[room].stride[BATCH] *= copies > 1;
  }
  if (op->rooms[PARTIALS].dtype.bits) {
    int splits = cute_cost_splits(op->entry, p, op->forms);
    reserve(run, op, PARTIALS, (int64_t[]){p->batch * splits, p->m, p->n});
  }
  if (op->rooms[COUNTER].dtype.bits)
    reserve(run, op, COUNTER, (int64_t[]){1, 1, 1});
}

static bool blame(const CuteOperator *op) {
  cute_error_prefix("%s cannot run this GEMM", op->metadata.name);
  return false;
}

bool cute_run_plan(GemmRun *run, const CuteOperator *op, const CuteGemm *gemm) {
  if (!cute_operators_require(op, "operator") || !cute_problem_read(&run->problem, gemm))
    return false;
  if (!check_fit(op, &run->problem))
    return blame(op);
  lay_out_workspace(run, op);
  return true;
}

CuteStatus cute_operator_workspace_size(const CuteOperator *op, const CuteGemm *gemm,
                                        size_t *size) {
  GemmRun run;
  bool ok = cute_run_plan(&run, op, gemm);
  *size = ok ? run.workspace_size : 0;
  return cute_status(ok);
}

const CuteProgram *cute_operator_compile(CuteOperator *op, const CuteGemm *gemm,
                                         DLDeviceType device) {
  GemmRun run;
  CuteFunction *function =
      cute_run_plan(&run, op, gemm) ? cute_build_find(op, &run.problem, device == kDLCPU) : NULL;
  return function ? cute_function_program(function) : NULL;
}

// ---- Running

bool cute_run_start(const GemmRun *run, CuteOperator *op, char *workspace, void *stream) {
  const Problem *problem = &run->problem;
  CuteFunction *function = cute_build_find(op, problem, !cute_device_is_gpu(problem->device));
  if (!function)
    return false;
  DLTensor tensors[ROLES + ROOMS];
  int64_t strides[ROLES + ROOMS][MODES];
  CuteArgument given[ROLES + ROOMS];
  for (int i = 0; i < ROLES + ROOMS; i++) {
    Form form =
        i <= D ? op->forms[i] : (i < ROLES ? cute_problem_form(problem, i) : op->rooms[i - ROLES]);
    given[i] = (CuteArgument){.kind = CUTE_ARGUMENT_NONE};
    if (!form.dtype.bits)
      continue;
    const Matrix *m = i < ROLES ? &problem->operands[i] : &run->rooms[i - ROLES];
    tensors[i] = cute_matrix_tensor(m, form, problem->device, strides[i]);
    if (i >= ROLES)
      tensors[i].data = (void *)((uintptr_t)workspace + (uintptr_t)m->data);
    given[i] = cute_argument_dltensor(&tensors[i]);
  }
  GemmArguments arguments;
  cute_arguments_arrange(&arguments, op, problem, given);
  return cute_function_call(function, arguments.items, arguments.count, CUTE_DEVICE_AUTO, stream) ==
         CUTE_OK;
}

static bool check_data(const Problem *problem) {
  for (Role role = A; role < ROLES; role++)
    if (!problem->operands[role].data && !cute_matrix_is_empty(&problem->operands[role]))
      return CUTE_REFUSE("'%s' has no data", cute_role_names[role]);
  return true;
}

static bool check_workspace(const GemmRun *run, char *workspace, size_t size) {
  if (size < run->workspace_size)
    return CUTE_REFUSE("the workspace has %zu bytes, but this GEMM needs %zu", size,
                       run->workspace_size);
  if ((uintptr_t)workspace % VECTOR_BYTES)
    return CUTE_REFUSE("the workspace must start on %d bytes, but is at %p", VECTOR_BYTES,
                       (void *)workspace);
  Matrix bytes = {workspace, {kDLUInt, 8, 1}, {1, 1, (int64_t)run->workspace_size}, {0, 0, 1}};
  for (Role role = A; role < ROLES; role++)
    if (cute_matrices_overlap(&bytes, &run->problem.operands[role]))
      return CUTE_REFUSE("the workspace overlaps '%s'", cute_role_names[role]);
  return true;
}

static bool start_in_own_workspace(const GemmRun *run, CuteOperator *op, void *stream) {
  DLDevice device = run->problem.device;
  if (!cute_device_is_gpu(device)) {
    char *workspace = cute_device_allocate(device, run->workspace_size);
    bool ok = workspace && cute_run_start(run, op, workspace, stream);
    cute_device_free(device, workspace);
    return ok;
  }
  Visit visit;
  if (!cute_device_enter(device, &visit))
    return false;
  CuAddress workspace = 0;
  bool ok = CUTE_DRIVER(cuMemAllocAsync, &workspace, run->workspace_size, stream) &&
            cute_run_start(run, op, (char *)workspace, stream);
  if (workspace)
    cute_driver.cuMemFreeAsync(workspace, stream);
  cute_gpu_leave(&visit);
  return ok;
}

CuteStatus cute_operator_run(CuteOperator *op, const CuteGemm *gemm, void *workspace,
                             size_t workspace_size, void *stream) {
  GemmRun run;
  if (!cute_run_plan(&run, op, gemm) || !check_data(&run.problem))
    return cute_error_status();
  if (!cute_operators_device_runs(run.problem.device, op->target))
    return cute_status(blame(op));
  if (!run.workspace_size)
    return cute_status(cute_run_start(&run, op, NULL, stream));
  if (!workspace)
    return cute_status(start_in_own_workspace(&run, op, stream));
  return cute_status(check_workspace(&run, workspace, workspace_size) &&
                     cute_run_start(&run, op, workspace, stream));
}
