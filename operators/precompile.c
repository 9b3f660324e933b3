// Compiles ahead of time whatever a GEMM may need as its count of rows varies.
#include "operators/gemm.h"
#include "runtime/error.h"
#include "runtime/tensor.h"

#include <inttypes.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_ROWS = 1 << 20, MOST_THREADS = 64 };

// A GEMM of the first rows of another. It points into itself.
typedef struct Excerpt {
  CuteGemm gemm;
  DLTensor tensors[ROLES], ends;
  int64_t shapes[ROLES][MODES], strides[ROLES][MODES];
} Excerpt;

// An operator, and a count of rows for which it comes first.
typedef struct Need {
  CuteOperator *op;
  int64_t rows;
} Need;

typedef struct Precompile {
  Arena arena;
  CuteCatalogue *catalogue;
  CuteGemm whole;
  Problem problem;
  const char *target;
  DLDeviceType device;
  Need *needs;
  int count;
  _Atomic int taken;
  _Atomic CuteStatus status; // of the first failure, whose thread sets the message
  char *message;
} Precompile;

// Where groups divide K, that is what varies.
static int64_t count_rows(const Problem *p) { return p->grouping == GROUPS_OF_K ? p->k : p->m; }

// The mode of an operand that varies, or a negative number.
static int varying_mode(const Problem *p, Role role, const DLTensor *tensor) {
  if (p->grouping == GROUPS_OF_K)
    return role == A ? 1 : (role == B ? 0 : -1);
  bool is_of_groups = p->grouping && (role == BIAS || role == SCALE_B) && tensor->ndim == 2;
  if (role == B || (role == SCALE_B && p->scales_blocks) || is_of_groups)
    return -1;
  int mode = role == SCALE_A && tensor->ndim == 1 ? 0 : tensor->ndim - 2;
  return mode >= 0 && tensor->shape[mode] == p->m ? mode : -1; // or it is broadcast
}

// Each tensor names its GPU, since on another thread another may be the current one.
static const CuteGemm *cut(Excerpt *e, const Precompile *p, int64_t rows) {
  CuteGemm *gemm = &e->gemm;
  *gemm = p->whole;
  if (gemm->ends) {
    e->ends = *gemm->ends;
    e->ends.device = p->problem.device;
    gemm->ends = &e->ends;
  }
  const DLTensor **operands[ROLES] = {&gemm->a,    &gemm->b,       &gemm->d,       &gemm->c,
                                      &gemm->bias, &gemm->scale_a, &gemm->scale_b, &gemm->aux};
  for (Role role = A; role < ROLES; role++) {
    const DLTensor *given = *operands[role];
    if (!given)
      continue;
    cute_dltensor_read(given, e->shapes[role], e->strides[role]);
    int mode = varying_mode(&p->problem, role, given);
    if (mode >= 0)
      e->shapes[role][mode] = rows;
    e->tensors[role] = *given;
    e->tensors[role].device = p->problem.device;
    e->tensors[role].shape = e->shapes[role];
    e->tensors[role].strides = e->strides[role];
    *operands[role] = &e->tensors[role];
  }
  return gemm;
}

// With one row or none, the epilogue's tensors may have other forms, and so other code.
static bool is_listed(const Precompile *p, const CuteOperator *op) {
  for (int i = 0; i < p->count; i++)
    if (p->needs[i].op == op && (p->needs[i].rows > 1 || !cute_problem_is_fused(&p->problem)))
      return true;
  return false;
}

static bool list_needs(void *data) {
  Precompile *p = data;
  for (int64_t rows = 0; rows <= count_rows(&p->problem); rows++) {
    Excerpt excerpt;
    const CuteGemm *gemm = cut(&excerpt, p, rows);
    CuteOperator *op = p->problem.grouping == GROUPS_OF_K
                           ? cute_catalogue_best(p->catalogue, gemm, p->target)
                           : cute_gemm_best_to_keep(p->catalogue, gemm, p->target);
    if (!op)
      return false;
    if (!is_listed(p, op))
      CUTE_PUSH(&p->arena, p->needs, p->count, ((Need){op, rows}));
  }
  return true;
}

static void *compile_needs(void *data) {
  Precompile *p = data;
  for (int i; p->status == CUTE_OK && (i = p->taken++) < p->count;) {
    Excerpt excerpt;
    CuteStatus none = CUTE_OK;
    if (!cute_operator_compile(p->needs[i].op, cut(&excerpt, p, p->needs[i].rows), p->device) &&
        atomic_compare_exchange_strong(&p->status, &none, cute_error_status()))
      p->message = strdup(cute_error_message());
  }
  return NULL;
}

// The calling thread works too, so it does not matter if no other can be started.
static bool compile_in_parallel(Precompile *p) {
  cpu_set_t cores;
  int wanted = sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1, started = 0;
  pthread_t threads[MOST_THREADS];
  while (started + 1 < wanted && started + 1 < p->count && started < MOST_THREADS &&
         pthread_create(&threads[started], NULL, compile_needs, p) == 0)
    started++;
  compile_needs(p);
  while (started)
    pthread_join(threads[--started], NULL);
  return p->status == CUTE_OK ||
         (p->message ? CUTE_FAIL(p->status, "%s", p->message) : CUTE_OUT_OF_MEMORY());
}

CuteStatus cute_catalogue_precompile(CuteCatalogue *catalogue, const CuteGemm *gemm,
                                     const char *target, DLDeviceType device, int *count) {
  Precompile p = {.catalogue = catalogue, .target = target, .device = device};
  bool ok = cute_problem_read(&p.problem, gemm) &&
            (count_rows(&p.problem) <= MOST_ROWS ||
             CUTE_REFUSE("a GEMM is compiled ahead for at most %d rows, not for %" PRId64,
                         MOST_ROWS, count_rows(&p.problem)));
  if (ok) {
    p.whole = cute_gemm_whole(gemm);
    ok = cute_guard(&p.arena, list_needs, &p) && compile_in_parallel(&p);
  }
  if (count)
    *count = ok ? p.count : 0;
  free(p.message);
  cute_arena_release(&p.arena);
  return cute_status(ok);
}
