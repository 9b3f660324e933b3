// An emitter that computes at once, so that unit tests cover dynamic leaves without a compiler.
//
//   Interpreter run;
//   Algebra g = interpreter_start(&run, arena, true);
//   Int sum = cute_int_add(&g, interpreter_leaf(&run, 6, 32, 2), cute_int(4));
//   CHECK(!g.error && !run.failure && interpreter_value(&run, sum) == 10);
//
// Undefined behaviour, mismatched widths and an untrue divisor are failed checks of the test.
#ifndef CUTE_TEST_UNIT_INTERPRETER_H
#define CUTE_TEST_UNIT_INTERPRETER_H

#include "layout/value.h"
#include "test/unit/check.h"

typedef struct Interpreter {
  Emitter emitter;
  Arena *arena;
  const char *failure; // the first run-time check that failed; what comes after it means nothing
  int counts[INT_MUL_FITS + 1], selects, checks; // what was emitted
} Interpreter;

// What a handle points at.
typedef struct Register {
  int64_t value; // sign-extended; a truth value is 0 or 1
  int width;
} Register;

static inline Handle interpreter_constant(Emitter *self, int64_t value, int width) {
  Register *result = CUTE_NEW(((Interpreter *)self)->arena, Register, 1);
  int64_t narrow = width == 1 ? value & 1 : (int32_t)value;
  *result = (Register){width == 64 ? value : narrow, width};
  return result;
}

static inline bool interpreter_is_defined(IntOp op, Register a, Register b) {
  int64_t least = a.width == 64 ? INT64_MIN : INT32_MIN;
  switch (op) {
  case INT_DIV:
  case INT_REM: return b.value != 0 && !(a.value == least && b.value == -1);
  case INT_UDIV:
  case INT_UREM: return b.value != 0;
  case INT_SHL:
  case INT_SHR: return b.value >= 0 && b.value < a.width;
  default: return true;
  }
}

static inline __int128 interpreter_compute(IntOp op, __int128 a, __int128 b, int width) {
  uint64_t mask = width == 64 ? UINT64_MAX : UINT32_MAX;
  switch (op) {
  case INT_ADD_FITS:
  case INT_ADD: return a + b;
  case INT_SUB_FITS:
  case INT_SUB: return a - b;
  case INT_MUL_FITS:
  case INT_MUL: return a * b;
  case INT_DIV: return a / b;
  case INT_REM: return a % b;
  case INT_UDIV: return (a & mask) / (b & mask);
  case INT_UREM: return (a & mask) % (b & mask);
  case INT_MIN: return a < b ? a : b;
  case INT_MAX: return a > b ? a : b;
  case INT_AND: return a & b;
  case INT_OR: return a | b;
  case INT_XOR: return a ^ b;
  case INT_SHL: return a * ((__int128)1 << b);
  case INT_SHR: return a >> b;
  case INT_EQ: return a == b;
  case INT_NE: return a != b;
  case INT_LT: return a < b;
  case INT_LE: return a <= b;
  }
  return 0;
}

static inline Handle interpreter_binary(Emitter *self, IntOp op, Handle left, Handle right) {
  Interpreter *run = (Interpreter *)self;
  Register a = *(const Register *)left, b = *(const Register *)right;
  run->counts[op]++;
  CHECK_INT(a.width, b.width);
  if (!interpreter_is_defined(op, a, b)) {
    CHECK_THAT(run->failure != NULL, "op %d is undefined on %lld and %lld", (int)op,
               (long long)a.value, (long long)b.value);
    return left;
  }
  __int128 exact = interpreter_compute(op, a.value, b.value, a.width);
  if (op >= INT_ADD_FITS)
    return interpreter_constant(self, exact == (a.width == 64 ? (int64_t)exact : (int32_t)exact),
                                1);
  return interpreter_constant(self, (int64_t)exact, op >= INT_EQ ? 1 : a.width);
}

static inline Handle interpreter_select(Emitter *self, Handle condition, Handle a, Handle b) {
  ((Interpreter *)self)->selects++;
  CHECK_INT(((const Register *)condition)->width, 1);
  CHECK_INT(((const Register *)a)->width, ((const Register *)b)->width);
  return ((const Register *)condition)->value ? a : b;
}

static inline Handle interpreter_resize(Emitter *self, Handle a, int width) {
  return interpreter_constant(self, ((const Register *)a)->value, width);
}

static inline void interpreter_check(Emitter *self, Handle ok, const char *message, int count,
                                     const Handle *numbers) {
  Interpreter *run = (Interpreter *)self;
  run->checks++;
  if (run->failure || ((const Register *)ok)->value)
    return;
  const char *text = "";
  for (int i = 0; i < count; i++) {
    const char *hole = strstr(message, "{}");
    text = cute_arena_format(run->arena, "%s%.*s%lld", text, (int)(hole - message), message,
                             (long long)((const Register *)numbers[i])->value);
    message = hole + 2;
  }
  run->failure = cute_arena_format(run->arena, "%s%s", text, message);
}

static inline Algebra interpreter_start(Interpreter *run, Arena *arena, bool checked) {
  *run = (Interpreter){.arena = arena};
  run->emitter = (Emitter){interpreter_constant, interpreter_binary, interpreter_select,
                           interpreter_resize, checked ? interpreter_check : NULL};
  return (Algebra){.arena = arena, .emitter = &run->emitter};
}

// A dynamic leaf that holds `value`, a multiple of `divisor`.
static inline Int interpreter_leaf(Interpreter *run, int64_t value, int width, int64_t divisor) {
  return (Int){divisor, width, interpreter_constant(&run->emitter, value, width)};
}

// What a leaf holds. Checks that its type tells the truth.
static inline int64_t interpreter_value(const Interpreter *run, Int a) {
  if (cute_int_is_static(a))
    return a.value;
  const Register *held = a.handle;
  if (!run->failure) {
    CHECK_INT(held->width, a.width);
    CHECK_THAT(a.value > 0 && held->value % a.value == 0, "%lld is no multiple of its divisor %lld",
               (long long)held->value, (long long)a.value);
  }
  return held->value;
}

// `t` with each dynamic leaf replaced by what it holds.
static inline const Tuple *interpreter_tuple(const Interpreter *run, Algebra *g, const Tuple *t) {
  if (t->kind == TUPLE_INT)
    return cute_tuple_basis(g, cute_int(interpreter_value(run, t->leaf)), t->basis_depth, t->basis);
  const Tuple **modes = CUTE_NEW(g->arena, const Tuple *, t->count);
  for (int i = 0; i < t->count; i++)
    modes[i] = interpreter_tuple(run, g, t->modes[i]);
  return t->kind == TUPLE_LIST ? cute_tuple_list(g, t->count, modes) : t;
}

#endif
