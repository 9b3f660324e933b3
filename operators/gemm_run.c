// A GEMM operator: its metadata, the problems that fit it, its workspace, and its runs.
#include "operators/gemm.h"

#include "operators/cost.h"
#include "operators/targets.h"
#include "runtime/driver.h"
#include "runtime/error.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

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
    Form wanted = cute_entry_input_form(op->entry, role, op->forms[role], op->grouping);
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
  if (op->entry->streams_k)
    lines.major = COLUMNS;
  if (op->entry->streams_k || (strcmp(scheduler, "static") != 0 && strcmp(scheduler, "clc") != 0))
    op->rooms[COUNTER] = lines;
  if (cute_entry_is_microscaled(op->entry))
    op->rooms[PACKED_SCALE_A] = op->rooms[PACKED_SCALE_B] = lines;
}

// Such as "gemm_sm90_128x256x64_2x1_static.f16k_f16n_f32n1.sm_90a": each operand's type and major,
// and a 1 if it is aligned only to one element.
static bool name_operator(CuteOperator *op) {
  static const char *const kinds[] = {"", ".by_rows", ".by_k"};
  const CuteOperand *operands[] = {&op->metadata.a, &op->metadata.b, &op->metadata.d};
  char parts[D + 1][24], *name = NULL;
  for (Role role = A; role <= D; role++)
    snprintf(parts[role], sizeof parts[role], "%s%c%s", cute_dtype_name(operands[role]->dtype),
             operands[role]->major ? operands[role]->major : 'x',
             op->forms[role].aligned ? "" : "1");
  if (asprintf(&name, "gemm_%s%s.%s_%s_%s.%s", op->entry->variant.name, kinds[op->grouping],
               parts[A], parts[B], parts[D], op->target->name) < 0)
    return CUTE_OUT_OF_MEMORY();
  op->metadata.name = name;
  return true;
}

bool cute_gemm_set_up(CuteOperator *op, const Problem *problem) {
  for (Role role = A; role <= D; role++)
    op->forms[role] = cute_problem_form(problem, role);
  op->grouping = problem->grouping;
  op->metadata.accumulator = cute_entry_accumulator(op->entry, problem);
  choose_rooms(op, op->metadata.accumulator);
  op->metadata.a = describe(op, A);
  op->metadata.b = describe(op, B);
  op->metadata.d = describe(op, D);
  return name_operator(op);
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
  DLDataType wanted = cute_entry_follows_sums(op->entry) ? problem->sums : problem->accumulator;
  bool fits = op->entry->abilities.accumulator.bits ? own.bits == 64 || wanted.bits < 64
                                                    : cute_dtype_equal(wanted, own);
  return fits || CUTE_REFUSE("it accumulates in %s, not in %s", cute_dtype_name(own),
                             cute_dtype_name(wanted));
}

static bool check_fit(const CuteOperator *op, const Problem *problem) {
  static const char *const groups[] = {"no groups", "groups of rows", "groups that divide K"};
  if (op->grouping != problem->grouping)
    return CUTE_REFUSE("it is for %s, not for %s", groups[op->grouping], groups[problem->grouping]);
  if (problem->scales_blocks && op->forms[D].major == ROWS)
    return CUTE_REFUSE("it computes the transpose, which takes no scales for blocks");
  return check_operand(op, problem, A) && check_operand(op, problem, B) &&
         check_operand(op, problem, D) && cute_entry_serves_run(op->entry, problem) &&
         check_accumulator(op, problem);
}

static void reserve(GemmRun *run, const CuteOperator *op, Room room, const int64_t shape[MODES]) {
  size_t bytes = (size_t)cute_matrix_lay_out(&run->rooms[room], op->rooms[room], shape);
  run->rooms[room].data = (char *)cute_job_reserve(&run->job, bytes);
}

static void lay_out_workspace(GemmRun *run, const CuteOperator *op) {
  const Problem *p = &run->problem;
  for (Role role = A; role <= B; role++) {
    const Matrix *m = &p->operands[role];
    Room room = PACKED_A + role;
    if (!op->rooms[room].dtype.bits)
      continue;
    // One copy serves a broadcast batch.
    bool varies = m->stride[BATCH] && !(role == B && p->int4_group);
    int64_t copies = varies || !p->batch ? p->batch : 1;
    reserve(run, op, room, (int64_t[]){copies, role == A ? p->m : p->k, role == A ? p->k : p->n});
    run->rooms[room].shape[BATCH] = p->batch;
    run->rooms[room].stride[BATCH] *= copies > 1;
  }
  // As lib/tcgen05_scales.mlir asks: 128 words for every 128 rows and 4 blocks.
  for (Role role = A; role <= B && p->micro_block; role++) {
    int64_t rows = role == A ? p->m : p->n, blocks = p->operands[SCALE_A].shape[COLUMNS];
    reserve(run, op, PACKED_SCALE_A + role,
            (int64_t[]){p->batch, (rows + 127) / 128, (blocks + 3) / 4 * 128});
  }
  if (op->rooms[PARTIALS].dtype.bits) {
    int splits = cute_cost_splits(op->entry, p, op->forms);
    reserve(run, op, PARTIALS, (int64_t[]){p->batch * splits, p->m, p->n});
  }
  const CuteVariant *v = &op->entry->variant;
  // As lib/stream_k.mlir asks: for each block, its tile's sums and then some flags.
  enum { STREAM_FLAGS = 32 };
  if (op->entry->streams_k)
    reserve(run, op, COUNTER,
            (int64_t[]){1, (int64_t)cute_operators_machine(p->device).sms,
                        (int64_t)v->tile[0] * v->tile[1] + STREAM_FLAGS});
  else if (op->rooms[COUNTER].dtype.bits)
    reserve(run, op, COUNTER, (int64_t[]){1, 1, 1});
}

// ---- Running

static const Matrix *matrix_of(const GemmRun *run, int index) {
  if (index == ENDS)
    return &run->problem.ends;
  return index < ROLES ? &run->problem.operands[index] : &run->rooms[index - ROLES];
}

static bool start(const Job *job, char *workspace, void *stream) {
  const GemmRun *run = (const GemmRun *)job;
  const Problem *problem = &run->problem;
  CuteFunction *function = cute_gemm_build(job, !cute_device_is_gpu(problem->device));
  if (!function)
    return false;
  DLTensor tensors[GEMM_TENSORS];
  int64_t strides[GEMM_TENSORS][MODES];
  CuteArgument given[GEMM_TENSORS];
  for (int i = 0; i < GEMM_TENSORS; i++) {
    Form form = cute_run_form(run, i);
    given[i] = (CuteArgument){.kind = CUTE_ARGUMENT_NONE};
    if (!form.dtype.bits)
      continue;
    const Matrix *m = matrix_of(run, i);
    tensors[i] = cute_matrix_tensor(m, form, problem->device, strides[i]);
    if (i >= ROLES && i != ENDS)
      tensors[i].data = (void *)((uintptr_t)workspace + (uintptr_t)m->data);
    given[i] = cute_argument_dltensor(&tensors[i]);
  }
  GemmArguments arguments;
  cute_arguments_arrange(&arguments, job->op, problem, given);
  return cute_function_call(function, arguments.items, arguments.count, CUTE_DEVICE_AUTO, stream) ==
         CUTE_OK;
}

static bool check_tensor(const Matrix *m, const char *name, const Footprint *workspace) {
  Footprint operand = cute_matrix_footprint(m);
  if (!m->data && !cute_matrix_is_empty(m))
    return CUTE_REFUSE("'%s' has no data", name);
  return !workspace || !cute_footprints_overlap(workspace, &operand) ||
         CUTE_REFUSE("the workspace overlaps '%s'", name);
}

static bool check_memory(const Job *job, const Footprint *workspace) {
  const Problem *problem = &((const GemmRun *)job)->problem;
  for (Role role = A; role < ROLES; role++)
    if (!check_tensor(&problem->operands[role], cute_role_names[role], workspace))
      return false;
  return check_tensor(&problem->ends, "ends", workspace);
}

const Job *cute_gemm_plan(GemmRun *run, const CuteOperator *op, const CuteGemm *gemm) {
  static const JobSteps steps = {cute_gemm_build, check_memory, start};
  if (!cute_job_open(&run->job, &steps, op, &cute_gemm_family) ||
      !cute_problem_read(&run->problem, gemm) ||
      !(check_fit(op, &run->problem) || cute_job_blame(&run->job)))
    return NULL;
  run->job.device = run->problem.device;
  lay_out_workspace(run, op);
  return &run->job;
}

CuteStatus cute_operator_workspace_size(const CuteOperator *op, const CuteGemm *gemm,
                                        size_t *size) {
  GemmRun run;
  return cute_job_workspace_size(cute_gemm_plan(&run, op, gemm), size);
}

const CuteProgram *cute_operator_compile(CuteOperator *op, const CuteGemm *gemm,
                                         DLDeviceType device) {
  GemmRun run;
  return cute_job_compile(cute_gemm_plan(&run, op, gemm), device);
}

CuteStatus cute_operator_run(CuteOperator *op, const CuteGemm *gemm, void *workspace,
                             size_t workspace_size, void *stream) {
  GemmRun run;
  return cute_job_run(cute_gemm_plan(&run, op, gemm), workspace, workspace_size, stream);
}
