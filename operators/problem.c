// Checks a GEMM's description, and brings its operands into one shape.
#include "operators/problem.h"

#include "operators/build.h"
#include "operators/int4.h"
#include "operators/operand.h"
#include "runtime/error.h"
#include "runtime/tensor.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

const char *const cute_role_names[ROLES] = {"a",    "b",       "d",       "c",
                                            "bias", "scale_a", "scale_b", "aux"};

static const struct {
  const char *name, *function, *for_16_bits;
} activations[] = {
    {"relu", "relu", "relu"},
    {"sigmoid", "sigmoid", "sigmoid"},
    {"silu", "silu", "silu"},
    {"gelu", "gelu", "short_gelu"},
    {"gelu_tanh", "gelu_tanh", "short_gelu_tanh"},
};

static bool is_block_scale(const Problem *problem, Role role) {
  return problem->scales_blocks && (role == SCALE_A || role == SCALE_B);
}

static bool read_operand(Problem *problem, Role role, const DLTensor *const *given) {
  const DLTensor *tensor = given[role];
  const char *name = cute_role_names[role];
  if (!tensor)
    return role > D || CUTE_REFUSE("a GEMM needs '%s'", name);
  int fewest = role > D ? 0 : 2;
  if (tensor->ndim < fewest || tensor->ndim > MODES)
    return CUTE_REFUSE("'%s' must have %d to %d modes, but has %d", name, fewest, MODES,
                       tensor->ndim);
  DLDataType dtype = tensor->dtype;
  bool is_fp4 = dtype.code == kDLFloat4_e2m1fn && dtype.lanes <= 2;
  dtype.lanes = is_fp4 ? 1 : dtype.lanes;
  const char *type = cute_dtype_name(dtype);
  if (!type || dtype.code == kDLBool ||
      (dtype.bits < 8 && !(is_fp4 && role <= B && problem->micro_block)))
    return CUTE_REFUSE("'%s' holds %s, but a GEMM takes integers and floats of 8 bits or more%s",
                       name, type ? type : "an unknown type",
                       is_fp4 && role <= B ? ", unless 'scale_block' is 16 or 32" : "");
  Matrix *m = &problem->operands[role];
  *m = (Matrix){(char *)cute_dltensor_address(tensor), dtype, {1, 1, 1}, {0}};
  int first = role == SCALE_A && tensor->ndim == 1 ? ROWS : MODES - tensor->ndim;
  if (!cute_operand_read(tensor, name, m->shape + first, m->stride + first))
    return false;
  if (problem->grouping == GROUPS_OF_ROWS && (role == BIAS || role == SCALE_B) &&
      !is_block_scale(problem, role) && first == ROWS)
    *m = (Matrix){m->data,
                  m->dtype,
                  {m->shape[ROWS], 1, m->shape[COLUMNS]},
                  {m->stride[ROWS], 0, m->stride[COLUMNS]}};
  return cute_operands_share_device(given[A], "a", tensor, name);
}

static bool read_ends(Problem *problem, const CuteGemm *gemm) {
  const DLTensor *ends = gemm->ends, *a = gemm->a, *b = gemm->b, *d = gemm->d;
  if (!ends || !a || !b || !d)
    return true;
  if (problem->int4_group)
    return CUTE_REFUSE("'b' holds 4-bit weights, which a grouped GEMM does not take");
  Matrix *m = &problem->ends;
  *m = (Matrix){(char *)cute_dltensor_address(ends), ends->dtype, {1, 1, 1}, {0}};
  if (ends->ndim != 1 || !cute_dtype_equal(ends->dtype, (DLDataType){kDLInt, 32, 1}))
    return CUTE_REFUSE("'ends' must be a vector of i32, with the end of each group");
  if (!cute_operand_read(ends, "ends", m->shape + COLUMNS, m->stride + COLUMNS) ||
      !cute_operands_share_device(a, "a", ends, "ends"))
    return false;
  if (a->ndim != 2 || !((b->ndim == 3 && d->ndim == 2) || (b->ndim == 2 && d->ndim == 3)))
    return CUTE_REFUSE("a grouped GEMM takes 'a' (T,K), 'b' (G,K,N) and 'd' (T,N), or (M,T), (T,N) "
                       "and (G,M,N), but they have %d, %d and %d modes",
                       a->ndim, b->ndim, d->ndim);
  problem->grouping = b->ndim == 3 ? GROUPS_OF_ROWS : GROUPS_OF_K;
  return m->shape[COLUMNS] || CUTE_REFUSE("'ends' is empty, but there must be a group");
}

// Groups of rows share `d`.
static bool match_groups(Problem *problem) {
  Role role = problem->grouping == GROUPS_OF_ROWS ? B : D;
  int64_t groups = problem->ends.shape[COLUMNS], own = problem->operands[role].shape[BATCH];
  problem->operands[D].shape[BATCH] = groups;
  return own == groups || CUTE_REFUSE("G is %" PRId64 " in 'ends', but %" PRId64 " in '%s'", groups,
                                      own, cute_role_names[role]);
}

static bool require_equal(const Problem *problem, char what, Role x, int x_mode, Role y,
                          int y_mode) {
  int64_t in_x = problem->operands[x].shape[x_mode], in_y = problem->operands[y].shape[y_mode];
  return in_x == in_y || CUTE_REFUSE("%c is %" PRId64 " in '%s', but %" PRId64 " in '%s'", what,
                                     in_x, cute_role_names[x], in_y, cute_role_names[y]);
}

static bool match_shapes(Problem *problem, const DLTensor *const *given) {
  const int64_t *whole = problem->operands[D].shape;
  for (Role role = A; role < ROLES; role++) {
    int64_t *shape = problem->operands[role].shape;
    for (int mode = 0; given[role] && mode < (role > D ? MODES : 1); mode++) {
      if ((role == B && problem->int4_group) || (mode != BATCH && is_block_scale(problem, role)))
        continue;
      shape[mode] = shape[mode] == 1 ? whole[mode] : shape[mode];
      if (role > D && shape[mode] != whole[mode])
        return CUTE_REFUSE("'%s' of %s cannot be broadcast to 'd' of %s", cute_role_names[role],
                           cute_operand_shape_text(given[role]).text,
                           cute_operand_shape_text(given[D]).text);
    }
  }
  problem->batch = whole[BATCH];
  problem->m = whole[ROWS];
  problem->n = whole[COLUMNS];
  problem->k = problem->operands[A].shape[COLUMNS];
  if (problem->int4_group)
    return require_equal(problem, 'M', A, ROWS, D, ROWS) &&
           require_equal(problem, 'L', A, BATCH, D, BATCH);
  return require_equal(problem, 'K', A, COLUMNS, B, ROWS) &&
         require_equal(problem, 'M', A, ROWS, D, ROWS) &&
         require_equal(problem, 'N', B, COLUMNS, D, COLUMNS) &&
         require_equal(problem, 'L', A, BATCH, D, BATCH) &&
         require_equal(problem, 'L', B, BATCH, D, BATCH);
}

static bool is_fp8(DLDataType dtype) { return dtype.bits == 8 && !cute_dtype_is_integer(dtype); }

static DLDataType integer_sums(DLDataType inputs, DLDataType d, int least_bits) {
  bool d_holds_more = !cute_dtype_is_integer(d) || d.bits == 64 ||
                      (d.bits == 32 && d.code == kDLUInt && inputs.code == kDLInt);
  return (DLDataType){inputs.code, d_holds_more || least_bits == 64 ? 64 : 32, 1};
}

static bool match_types(Problem *problem, DLDataType accumulator) {
  DLDataType a = problem->operands[A].dtype, b = problem->operands[B].dtype;
  if (!problem->int4_group && !cute_dtype_equal(a, b) && !(is_fp8(a) && is_fp8(b)))
    return CUTE_REFUSE("'a' holds %s, but 'b' holds %s", cute_dtype_name(a), cute_dtype_name(b));
  bool integers = cute_dtype_is_integer(a);
  const char *name = cute_dtype_name(accumulator);
  if (accumulator.bits &&
      (!name || accumulator.code == kDLBool || (!integers && cute_dtype_is_integer(accumulator))))
    return CUTE_REFUSE("'a' and 'b' hold %s, whose products cannot be accumulated in %s",
                       cute_dtype_name(a), name ? name : "an unknown type");
  integers &= !accumulator.bits || cute_dtype_is_integer(accumulator);
  bool wide = a.bits == 64 || accumulator.bits == 64;
  problem->accumulator = (DLDataType){integers ? kDLInt : kDLFloat, wide ? 64 : 32, 1};
  problem->sums = integers ? integer_sums(a, problem->operands[D].dtype, problem->accumulator.bits)
                           : problem->accumulator;
  return true;
}

static int64_t count_blocks(int64_t extent, int64_t block) { return (extent + block - 1) / block; }

static bool match_block_scale(const Problem *problem, Role role, const DLTensor *given,
                              int64_t rows, int64_t columns, DLDataType dtype) {
  const Matrix *m = &problem->operands[role];
  return (given && given->ndim >= 2 && m->shape[ROWS] == rows && m->shape[COLUMNS] == columns &&
          cute_dtype_equal(m->dtype, dtype)) ||
         CUTE_REFUSE("with 'scale_block', '%s' must be (%" PRId64 ",%" PRId64
                     ") of %s, but is %s%s%s",
                     cute_role_names[role], rows, columns, cute_dtype_name(dtype),
                     given ? cute_operand_shape_text(given).text : "no tensor", given ? " of " : "",
                     given ? cute_dtype_name(m->dtype) : "");
}

// MXFP8, MXFP4 or NVFP4. Nothing packs 4-bit elements, so they must lie as tensor cores read them.
static bool match_microscales(const Problem *problem, const CuteGemm *gemm) {
  DLDataType a = problem->operands[A].dtype;
  bool is_nvfp4 = problem->micro_block == 16;
  if (a.bits != 4 && (is_nvfp4 || !is_fp8(a)))
    return CUTE_REFUSE("a 'scale_block' of %d is for FP4%s, but 'a' holds %s", problem->micro_block,
                       is_nvfp4 ? "" : " or FP8", cute_dtype_name(a));
  if (problem->grouping)
    return CUTE_REFUSE("a grouped GEMM takes no 'scale_block' of %d", problem->micro_block);
  for (Role role = A; role <= B && a.bits == 4; role++) {
    Form lines = {problem->operands[role].dtype, (uint8_t)cute_role_k_mode(role), .aligned = true};
    if (!cute_matrix_fits(&problem->operands[role], lines) || problem->k % 2)
      return CUTE_REFUSE("'%s' holds FP4, so it must be contiguous along an even K, in lines that "
                         "start on 16 bytes",
                         cute_role_names[role]);
  }
  DLDataType scale = {is_nvfp4 ? kDLFloat8_e4m3fn : kDLFloat8_e8m0fnu, 8, 1};
  int64_t blocks = count_blocks(problem->k, problem->micro_block);
  return match_block_scale(problem, SCALE_A, gemm->scale_a, problem->m, blocks, scale) &&
         match_block_scale(problem, SCALE_B, gemm->scale_b, blocks, problem->n, scale);
}

static bool match_block_scales(const Problem *problem, const CuteGemm *gemm) {
  DLDataType a = problem->operands[A].dtype;
  if (problem->micro_block)
    return match_microscales(problem, gemm);
  if (gemm->scale_block != SCALE_BLOCK)
    return CUTE_REFUSE("'scale_block' must be 16, 32 or %d, not %" PRId64, SCALE_BLOCK,
                       gemm->scale_block);
  if (!is_fp8(a))
    return CUTE_REFUSE("'scale_block' is for FP8, but 'a' holds %s", cute_dtype_name(a));
  if (problem->grouping == GROUPS_OF_K)
    return CUTE_REFUSE("'scale_block' is not for groups that divide K");
  int64_t steps = count_blocks(problem->k, SCALE_BLOCK);
  DLDataType f32 = {kDLFloat, 32, 1};
  return match_block_scale(problem, SCALE_A, gemm->scale_a, problem->m, steps, f32) &&
         match_block_scale(problem, SCALE_B, gemm->scale_b, steps,
                           count_blocks(problem->n, SCALE_BLOCK), f32);
}

static bool match_int4(const Problem *problem, const CuteGemm *gemm) {
  DLDataType a = problem->operands[A].dtype;
  if (gemm->int4_version != CUTE_INT4_VERSION)
    return CUTE_REFUSE("'b' was packed in version %" PRId64
                       " of the format, but this release reads %d",
                       gemm->int4_version, CUTE_INT4_VERSION);
  if (a.bits != 16 || cute_dtype_is_integer(a))
    return CUTE_REFUSE("'a' holds %s, but 4-bit weights multiply f16 or bf16", cute_dtype_name(a));
  return cute_int4_check(&problem->operands[B], "b", problem->k, problem->n, gemm->int4_group);
}

// Tensors without data, which serve to choose and to compile, overlap nothing.
static bool check_output(const Problem *problem) {
  const Matrix *d = &problem->operands[D];
  Footprint output = cute_matrix_footprint(d);
  Matrix distinct = *d;
  if (problem->grouping == GROUPS_OF_ROWS)
    distinct.shape[BATCH] = 1;
  Footprint own = cute_matrix_footprint(&distinct), ends = cute_matrix_footprint(&problem->ends);
  if (d->data && problem->ends.data && cute_footprints_overlap(&ends, &output))
    return CUTE_REFUSE("the output 'd' overlaps 'ends'");
  if (cute_footprint_repeating_mode(&own) >= 0)
    return CUTE_REFUSE("the output 'd' overlaps itself: its strides along L, M and N are %" PRId64
                       ", %" PRId64 " and %" PRId64,
                       d->stride[BATCH], d->stride[ROWS], d->stride[COLUMNS]);
  for (Role role = A; d->data && role < ROLES; role++) {
    const Matrix *input = &problem->operands[role];
    bool may_be_d = role == D || role == C || role == AUX;
    Footprint other = cute_matrix_footprint(input);
    if (input->data && !(may_be_d && cute_footprints_equal(&other, &output)) &&
        cute_footprints_overlap(&other, &output))
      return CUTE_REFUSE("the output 'd' overlaps '%s'", cute_role_names[role]);
  }
  return true;
}

static bool find_activation(Problem *problem, const CuteGemm *gemm) {
  const char *name = gemm->activation;
  if (gemm->source) {
    problem->activation = name;
    problem->source = gemm->source;
    return cute_hook_check("activation", name, "gemm");
  }
  if (gemm->aux)
    return CUTE_REFUSE("'aux' needs an activation of your own to take it");
  if (!name)
    return true;
  char known[128] = "";
  for (size_t i = 0; i < sizeof activations / sizeof *activations; i++) {
    if (strcmp(activations[i].name, name) == 0) {
      bool is_short = gemm->d->dtype.bits <= 16;
      problem->activation = is_short ? activations[i].for_16_bits : activations[i].function;
      return true;
    }
    size_t used = strlen(known);
    snprintf(known + used, sizeof known - used, "%s, ", activations[i].name);
  }
  return CUTE_REFUSE("the activation is %sor a function with its source, not '%s'", known, name);
}

CuteGemm cute_gemm_whole(const CuteGemm *gemm) {
  CuteGemm whole = {0};
  memcpy(&whole, gemm, gemm->size);
  return whole;
}

bool cute_problem_read(Problem *problem, const CuteGemm *callers) {
  if (!callers || (callers->size != sizeof *callers && callers->size != FIRST_GEMM_SIZE))
    return CUTE_REFUSE("the GEMM was not set up by CUTE_GEMM, of this release or an earlier one");
  const CuteGemm whole = cute_gemm_whole(callers), *gemm = &whole;
  *problem = (Problem){.alpha = gemm->alpha,
                       .beta = gemm->beta,
                       .fast_accumulation = gemm->fast_accumulation,
                       .tf32 = gemm->tf32,
                       .scales_blocks = gemm->scale_block};
  const DLTensor *given[ROLES] = {gemm->a,    gemm->b,       gemm->d,       gemm->c,
                                  gemm->bias, gemm->scale_a, gemm->scale_b, gemm->aux};
  if (gemm->scale_block == 16 || gemm->scale_block == 32)
    problem->micro_block = (int)gemm->scale_block;
  if (gemm->int4_group || gemm->int4_version)
    problem->int4_group = cute_int4_stored_group(gemm->int4_group);
  if (!read_ends(problem, gemm))
    return false;
  for (Role role = A; role < ROLES; role++)
    if (!read_operand(problem, role, given))
      return false;
  problem->device = cute_operand_device(gemm->a);
  if ((problem->grouping && !match_groups(problem)) || !match_shapes(problem, given) ||
      (problem->int4_group && !match_int4(problem, gemm)))
    return false;
  if (problem->scales_blocks && !match_block_scales(problem, gemm))
    return false;
  if (gemm->beta == 0)
    problem->operands[C] = (Matrix){0};
  else if (!gemm->c)
    return CUTE_REFUSE("beta is %g, but there is no 'c'", gemm->beta);
  return match_types(problem, gemm->accumulator) && check_output(problem) &&
         find_activation(problem, gemm);
}

CuteStatus cute_gemm_check(const CuteGemm *gemm) {
  Problem problem;
  return cute_status(cute_problem_read(&problem, gemm));
}

bool cute_operators_require(const void *handle, const char *what) {
  const char *last = handle ? "" : cute_error_message();
  return handle ||
         CUTE_REFUSE("the %s is NULL%s%s", what, *last ? "; the last failure was: " : "", last);
}

bool cute_problem_is_fused(const Problem *problem) {
  for (Role role = C; role < ROLES; role++)
    if (cute_problem_has(problem, role))
      return true;
  return problem->alpha != 1 || problem->activation;
}

Form cute_problem_form(const Problem *problem, Role role) {
  if (!cute_problem_has(problem, role))
    return (Form){0};
  // Each is read alone, so one compile serves all their layouts.
  if (is_block_scale(problem, role))
    return (Form){.dtype = problem->operands[role].dtype};
  Form form = cute_matrix_form(&problem->operands[role],
                               role == B && !problem->int4_group ? ROWS : COLUMNS, role > D);
  // For such a `d` kernels compute the transpose, in which `a` and `b` would change places.
  if (role == D && form.major == ROWS &&
      (problem->grouping == GROUPS_OF_ROWS || problem->int4_group || problem->scales_blocks))
    return (Form){.dtype = form.dtype};
  return form;
}
