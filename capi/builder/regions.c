// The stack of open regions, and the client's branches and loops.
#include "capi/builder/handle.h"

static const char *const region_names[] = {[REGION_FUNCTION] = "a function",
                                           [REGION_KERNEL] = "a kernel",
                                           [REGION_IF] = "a branch",
                                           [REGION_FOR] = "a loop's body",
                                           [REGION_WHILE] = "a loop's condition",
                                           [REGION_DO] = "a loop's body",
                                           [REGION_HOOK] = "a hook"};

// ---- The stack

static void open_scope(CuteBuilder *b) {
  ClientRegion *region = b->region;
  region->scope = CUTE_NEW(&b->arena, Scope, 1);
  *region->scope = (Scope){true, region_names[region->kind], b->s.builder.function};
}

// A kernel may have captured the scope's values, so it ends with them.
static void close_scope(CuteBuilder *b) {
  ClientRegion *region = b->region;
  region->scope->open = false;
  while (region->kernel_count) {
    ClientFunction *kernel = region->kernels[--region->kernel_count];
    mlirOperationDestroy(kernel->kernel);
    kernel->kernel = (MlirOperation){0};
  }
}

bool cute_region_may_nest(CuteBuilder *b) {
  cute_evaluator_descend(&b->s.e);
  b->s.e.nesting--;
  return !b->s.g.error;
}

bool cute_region_may_begin(CuteBuilder *b, const char *call) {
  if (!b->entry || b->finished)
    return cute_handle_refuse(b, "%s needs an open function", call);
  return cute_region_may_nest(b);
}

void cute_region_push(CuteBuilder *b, ClientRegion *region) {
  region->outer = b->region;
  b->region = region;
  b->s.e.nesting++;
  open_scope(b);
}

ClientRegion *cute_region_expect(CuteBuilder *b, unsigned kinds, const char *call) {
  if (!b->region)
    cute_handle_refuse(b, "%s was called with no region open", call);
  else if (!(kinds & 1U << b->region->kind))
    cute_handle_refuse(b, "%s does not fit the innermost open region, which is %s", call,
                       region_names[b->region->kind]);
  return b->s.g.error ? NULL : b->region;
}

void cute_region_pop(CuteBuilder *b) {
  close_scope(b);
  if (b->region == b->kernel)
    b->kernel = NULL;
  b->region = b->region->outer;
  b->s.e.nesting--;
}

void cute_region_discard(CuteBuilder *b) {
  ClientRegion *region = b->region;
  cute_region_pop(b);
  if (region->kind == REGION_HOOK)
    cute_hooks_cancel(b);
  else if (region->kind == REGION_FUNCTION || region->kind == REGION_KERNEL)
    cute_function_region_erase(b, region);
  else
    cute_checkpoint_roll_back(b, region->start);
}

static void abandon(CuteBuilder *b, void *unused) {
  (void)unused;
  if (cute_region_expect(b, ~0U, "cute_builder_abandon"))
    cute_region_discard(b);
}

CuteStatus cute_builder_abandon(CuteBuilder *builder) {
  return cute_handle_run(builder, abandon, NULL);
}

static ClientRegion *new_region(CuteBuilder *b, RegionKind kind) {
  ClientRegion *region = CUTE_NEW(&b->arena, ClientRegion, 1);
  *region = (ClientRegion){.kind = kind, .start = cute_checkpoint_take(b)};
  cute_region_push(b, region);
  return region;
}

// Closes the innermost region, whose op has been written unless there is an error.
static void finish_region(CuteBuilder *b, Terms results, CuteValue *values) {
  if (b->s.g.error) {
    cute_region_discard(b);
    return;
  }
  cute_checkpoint_commit(b, b->region->start);
  cute_region_pop(b);
  cute_handle_add_all(b, results, values);
}

// ---- Branches

static void begin_if(CuteBuilder *b, void *data) {
  if (!cute_region_may_begin(b, "cute_builder_begin_if"))
    return;
  Term condition = cute_handle_use(b, *(const CuteValue *)data, "the condition");
  if (b->s.g.error)
    return;
  ClientRegion *region = new_region(b, REGION_IF);
  region->branch.scopes[false] = region->scope;
  close_scope(b);
  open_scope(b);
  region->branch.scopes[true] = region->scope;
  region->branch.open = cute_specializer_begin_if(&b->s, condition);
  if (b->s.g.error)
    cute_region_discard(b);
}

CuteStatus cute_builder_begin_if(CuteBuilder *builder, CuteValue condition) {
  return cute_handle_run(builder, begin_if, &condition);
}

static void switch_scope(CuteBuilder *b, bool truth) {
  ClientRegion *region = b->region;
  if (region->scope == region->branch.scopes[truth])
    return;
  close_scope(b);
  region->scope = region->branch.scopes[truth];
  region->scope->open = true;
}

static void enter_branch(CuteBuilder *b, void *data) {
  bool truth = *(const bool *)data;
  if (!cute_region_expect(b, 1U << REGION_IF, "cute_builder_enter_branch"))
    return;
  switch_scope(b, truth);
  cute_specializer_enter_branch(&b->s, b->region->branch.open, truth);
}

CuteStatus cute_builder_enter_branch(CuteBuilder *builder, bool truth) {
  return cute_handle_run(builder, enter_branch, &truth);
}

typedef struct IfEnd {
  CuteValues if_true, if_false;
  CuteValue *results;
} IfEnd;

static void end_if(CuteBuilder *b, void *data) {
  const IfEnd *call = data;
  if (!cute_region_expect(b, 1U << REGION_IF, "cute_builder_end_if"))
    return;
  switch_scope(b, true);
  Terms if_true = cute_handle_use_all(b, call->if_true, "the true branch's value");
  switch_scope(b, false);
  Terms if_false = cute_handle_use_all(b, call->if_false, "the false branch's value");
  Terms results = {0};
  if (!b->s.g.error)
    results = cute_specializer_end_if(&b->s, b->region->branch.open, if_true, if_false,
                                      cute_handle_names(b, call->if_true));
  finish_region(b, results, call->results);
}

CuteStatus cute_builder_end_if(CuteBuilder *builder, CuteValues if_true, CuteValues if_false,
                               CuteValue *results) {
  CuteStatus status = cute_handle_run(builder, end_if, &(IfEnd){if_true, if_false, results});
  if (status != CUTE_OK)
    cute_values_clear(results, if_true.count);
  return status;
}

// ---- Loops

typedef struct LoopCall {
  CuteLoop *loop;
  int count; // of `values`: the bounds of a `for`, or the condition of a `while`
  CuteValue values[3];
} LoopCall;

static CuteValues variables_of(const CuteLoop *loop) {
  return (CuteValues){loop->count, loop->variables, loop->names};
}

static CuteStatus run_loop_call(CuteBuilder *b, void (*work)(CuteBuilder *b, void *data),
                                LoopCall call) {
  CuteLoop nothing = {0};
  call.loop = call.loop ? call.loop : &nothing;
  call.loop->again = false;
  CuteStatus status = cute_handle_run(b, work, &call);
  if (status != CUTE_OK) {
    cute_values_clear(call.loop->variables, call.loop->count);
    call.loop->counter = 0;
  }
  return status;
}

// Gives the client the variables of a region that the specializer has just entered.
static void enter_loop(CuteBuilder *b, CuteLoop *loop, Terms variables) {
  if (b->s.g.error) {
    cute_region_discard(b);
    return;
  }
  cute_handle_add_all(b, variables, loop->variables);
  if (b->region->kind == REGION_FOR)
    loop->counter = cute_handle_add(b, b->region->loop.counter);
}

static void begin_loop(CuteBuilder *b, void *data) {
  const LoopCall *call = data;
  CuteLoop *loop = call->loop;
  if (!cute_region_may_begin(b,
                             call->count ? "cute_builder_begin_for" : "cute_builder_begin_while"))
    return;
  Term bounds[3];
  for (int i = 0; i < call->count; i++)
    bounds[i] = cute_handle_use(b, call->values[i], cute_loop_bound_names[i]);
  Terms initial = cute_handle_use_all(b, variables_of(loop), "variable");
  if (loop->unroll < 0 || loop->unroll > LIMIT_UNROLL)
    cute_handle_refuse(b, "a loop's unroll must be from 0 to %d, but is %d", LIMIT_UNROLL,
                       loop->unroll);
  if (b->s.g.error)
    return;
  OpenLoop *open = &new_region(b, call->count ? REGION_FOR : REGION_WHILE)->loop;
  *open = (OpenLoop){.unroll = loop->unroll, .names = cute_handle_names(b, variables_of(loop))};
  cute_specializer_prepare_loop(&b->s, open, call->count ? bounds : NULL, initial);
  if (loop->widen)
    cute_carried_widen(&b->s, open->carried);
  enter_loop(b, loop, cute_specializer_begin_loop(&b->s, open));
}

CuteStatus cute_builder_begin_for(CuteBuilder *builder, CuteLoop *loop, CuteValue start,
                                  CuteValue end, CuteValue step) {
  return run_loop_call(builder, begin_loop, (LoopCall){loop, 3, {start, end, step}});
}

CuteStatus cute_builder_begin_while(CuteBuilder *builder, CuteLoop *loop) {
  return run_loop_call(builder, begin_loop, (LoopCall){.loop = loop});
}

static void require_same_count(CuteBuilder *b, const CuteLoop *loop) {
  int count = b->region->loop.carried.count;
  if (loop->count != count || (count && !loop->variables))
    cute_handle_refuse(b, "the loop began with %d variable%s, but now has %d", count,
                       count == 1 ? "" : "s", loop->variables ? loop->count : 0);
}

// Goes on in a new scope of the loop.
static void change_region(CuteBuilder *b, RegionKind kind) {
  close_scope(b);
  b->region->kind = kind;
  open_scope(b);
}

static void begin_do(CuteBuilder *b, void *data) {
  const LoopCall *call = data;
  if (!cute_region_expect(b, 1U << REGION_WHILE, "cute_builder_begin_do"))
    return;
  require_same_count(b, call->loop);
  Term condition = cute_handle_use(b, call->values[0], "the condition");
  change_region(b, REGION_DO);
  enter_loop(b, call->loop, cute_specializer_begin_do(&b->s, &b->region->loop, condition));
}

CuteStatus cute_builder_begin_do(CuteBuilder *builder, CuteLoop *loop, CuteValue condition) {
  return run_loop_call(builder, begin_do, (LoopCall){loop, 1, {condition}});
}

static void end_loop(CuteBuilder *b, void *data) {
  CuteLoop *loop = ((const LoopCall *)data)->loop;
  if (!cute_region_expect(b, 1U << REGION_FOR | 1U << REGION_DO, "cute_builder_end_loop"))
    return;
  OpenLoop *open = &b->region->loop;
  require_same_count(b, loop);
  Terms next = cute_handle_use_all(b, variables_of(loop), "variable"), results = {0};
  if (cute_specializer_end_loop(&b->s, open, next, &results) || b->s.g.error) {
    finish_region(b, results, loop->variables);
    return;
  }
  change_region(b, open->bound_count ? REGION_FOR : REGION_WHILE);
  enter_loop(b, loop, cute_specializer_begin_loop(&b->s, open));
  loop->again = !b->s.g.error;
}

CuteStatus cute_builder_end_loop(CuteBuilder *builder, CuteLoop *loop) {
  return run_loop_call(builder, end_loop, (LoopCall){.loop = loop});
}
