// Lets source call functions whose bodies the client builds, without calling the client.
//
// An op that may reach a hook runs as a coroutine, on a thread of its own. At the hook it hands
// over, and the client's call returns. The two never run at once.
#include "capi/builder/handle.h"

#include <pthread.h>
#include <semaphore.h>

enum { STACK_BYTES = 8 << 20 }; // the walker's limits are made for a main thread's

typedef struct Hook {
  ClientFunction function; // first, so that the specializer's pointer finds the rest
  CuteValue value;
} Hook;

typedef struct Coroutine {
  CuteBuilder *b;
  struct Coroutine *outer; // that waits in a hook too
  ClientOp application;
  pthread_t thread;
  sem_t callee_turn, client_turn;
  const Hook *hook; // at which it waits; NULL once it has finished
  Terms values;     // the hook's arguments, and then its results
  const char *const *names;
} Coroutine;

// Each side keeps its own guard of the arena.
static void hand_over(CuteBuilder *b, sem_t *other, sem_t *own) {
  void *escape = b->arena.escape;
  sem_post(other);
  while (sem_wait(own) != 0) // a signal interrupts it
    ;
  b->arena.escape = escape;
}

// ---- The callee's side

static Terms call_hook(Specializer *s, const ClientFunction *hook, Terms arguments,
                       const char *const *names) {
  CuteBuilder *b = (CuteBuilder *)s;
  Coroutine *callee = b->running;
  if (!callee) {
    cute_handle_refuse(b, "the hook @%s is called by an op that was applied without `results`",
                       hook->name);
    return (Terms){0};
  }
  if (cute_region_may_nest(b)) {
    MlirLocation location = s->builder.location;
    Frame *frame = s->frame; // an inner op that ran out of memory leaves its own
    callee->hook = (const Hook *)hook;
    callee->values = arguments;
    callee->names = names;
    hand_over(b, &callee->client_turn, &callee->callee_turn);
    s->builder.location = location;
    s->frame = frame;
  }
  if (s->cancelled && !s->g.error)
    s->g.error = "the hook was abandoned";
  return s->g.error ? (Terms){0} : callee->values;
}

static void evaluate(void *data) {
  Coroutine *callee = data;
  cute_client_op_evaluate(callee->b, &callee->application);
}

static void *run(void *data) {
  Coroutine *callee = data;
  while (sem_wait(&callee->callee_turn) != 0)
    ;
  if (!cute_arena_guard(&callee->b->arena, evaluate, callee))
    callee->b->out_of_memory = true;
  callee->hook = NULL;
  sem_post(&callee->client_turn);
  return NULL;
}

// ---- The client's side

// Lets the innermost callee run. Returns whether it has finished.
static bool resume(CuteBuilder *b) {
  Coroutine *callee = b->running = b->paused;
  hand_over(b, &callee->callee_turn, &callee->client_turn);
  b->running = NULL;
  if (callee->hook)
    return false;
  pthread_join(callee->thread, NULL);
  sem_destroy(&callee->callee_turn);
  sem_destroy(&callee->client_turn);
  b->paused = callee->outer;
  return true;
}

static void go_on(CuteBuilder *b, CuteResults *results) {
  Coroutine *callee = b->paused;
  if (resume(b)) {
    if (!b->out_of_memory)
      cute_client_op_finish(b, &callee->application, results);
    return;
  }
  ClientRegion *region = CUTE_NEW(&b->arena, ClientRegion, 1);
  region->kind = REGION_HOOK;
  cute_region_push(b, region);
  b->location = b->s.builder.location;
  *results = (CuteResults){cute_handle_results(b, callee->values), callee->hook->value,
                           cute_handle_add_location(b, b->location)};
  results->values.names = callee->names;
}

void cute_hooks_apply(CuteBuilder *b, const ClientOp *application, CuteResults *results) {
  Coroutine *callee = CUTE_NEW(&b->arena, Coroutine, 1);
  *callee = (Coroutine){.b = b, .outer = b->paused, .application = *application};
  sem_init(&callee->callee_turn, 0, 0);
  sem_init(&callee->client_turn, 0, 0);
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, STACK_BYTES);
  bool started = pthread_create(&callee->thread, &attributes, run, callee) == 0;
  pthread_attr_destroy(&attributes);
  if (started) {
    b->paused = callee;
    go_on(b, results);
    return;
  }
  cute_fail(&b->s.g, "cannot start a thread for a call that may reach a hook");
  cute_client_op_finish(b, &callee->application, results);
}

static void cancel(CuteBuilder *b) {
  b->s.cancelled = true;
  resume(b);
  b->s.cancelled = false;
}

void cute_hooks_cancel(CuteBuilder *b) {
  Specializer *s = &b->s;
  const ClientOp *application = &b->paused->application;
  const char *error = s->g.error;
  CuteStatus status = b->status;
  cancel(b);
  if (b->out_of_memory)
    return;
  cute_checkpoint_roll_back(b, application->start);
  s->g.error = error;
  s->error_location = error ? b->location : (MlirLocation){0};
  b->status = status;
  b->location = application->location;
}

void cute_hooks_release(CuteBuilder *b) {
  while (b->paused)
    cancel(b);
}

// ---- The public calls

typedef struct HookCall {
  const char *name;
  CuteValue result;
} HookCall;

static void add_hook(CuteBuilder *b, void *data) {
  HookCall *call = data;
  Hook *hook = CUTE_NEW(&b->arena, Hook, 1);
  hook->function = (ClientFunction){.name = cute_handle_name(b, call->name, "the hook's name"),
                                    .call = call_hook};
  if (b->s.g.error)
    return;
  call->result = hook->value = cute_handle_add(b, cute_client_function_add(&b->s, &hook->function));
  b->has_hooks = true;
}

CuteValue cute_builder_hook(CuteBuilder *builder, const char *name) {
  HookCall call = {name, 0};
  cute_handle_run(builder, add_hook, &call);
  return call.result;
}

typedef struct HookEnd {
  CuteValues values;
  CuteResults *results;
} HookEnd;

static void end_hook(CuteBuilder *b, void *data) {
  const HookEnd *call = data;
  if (!cute_region_expect(b, 1U << REGION_HOOK, "cute_builder_end_hook"))
    return;
  b->paused->values = cute_handle_use_all(b, call->values, "result");
  if (!call->results)
    cute_handle_refuse(b, "cute_builder_end_hook needs `results`");
  if (b->s.g.error || !call->results) {
    cute_region_discard(b);
    return;
  }
  cute_region_pop(b);
  go_on(b, call->results);
}

CuteStatus cute_builder_end_hook(CuteBuilder *builder, CuteValues values, CuteResults *results) {
  if (results)
    *results = (CuteResults){0};
  return cute_handle_run(builder, end_hook, &(HookEnd){values, results});
}
