// Parses a module's directives and functions. Their statements are those of inline PTX.
#include "runtime/error.h"
#include "sim/module/reader.h"

#include <limits.h>

static bool is(const char *word, const char *text) { return strcmp(word, text) == 0; }

// WINDOW_GENERIC if the word is no space.
static Window window_named(const char *word) {
  static const char *const names[] = {[WINDOW_GLOBAL] = ".global",
                                      [WINDOW_LOCAL] = ".local",
                                      [WINDOW_PARAM] = ".param",
                                      [WINDOW_CONST] = ".const",
                                      [WINDOW_SHARED] = ".shared"};
  for (Window window = WINDOW_GLOBAL; window <= WINDOW_SHARED; window++)
    if (is(word, names[window]))
      return window;
  return WINDOW_GENERIC;
}

// ---- Bodies

static void read_branch_targets(PtxParser *p, PtxName *label) {
  size_t most = 2;
  for (const char *at = p->at; *at && *at != ';'; at++)
    most += *at == ',';
  PtxValue *targets = CUTE_NEW(p->arena, PtxValue, most + 1);
  PtxOperand *list = CUTE_NEW(p->arena, PtxOperand, 1);
  list->terms = targets;
  do
    cute_names_jump(p, &targets[list->count++]);
  while ((size_t)list->count < most && cute_lex_accept(p, ','));
  cute_lex_expect(p, ';');
  label->data = list;
}

static bool read_body_directive(PtxParser *p, const char *word, PtxName *label) {
  ModuleReader *r = (ModuleReader *)p;
  bool is_external = is(word, ".extern");
  const char *space = is_external ? cute_lex_dotted(p) : word;
  if (is(word, ".loc"))
    cute_read_source_line(r);
  else if (space && window_named(space))
    cute_read_variables(r, window_named(space), is_external);
  else if (label && is(word, ".branchtargets"))
    read_branch_targets(p, label);
  else if (label && (is(word, ".callprototype") || is(word, ".calltargets")))
    p->at += strcspn(p->at, ";");
  else
    return false;
  return true;
}

static void note_instruction(PtxParser *p, const char *start, const char *unknown) {
  ModuleReader *r = (ModuleReader *)p;
  PtxPosition position = cute_read_position(r, start);
  size_t index = (size_t)p->code->instruction_count - 1;
  CUTE_PUSH(p->arena, r->module->positions, index, position);
  if (unknown && !r->function->unknown)
    r->function->unknown = cute_arena_format(
        p->arena, "%s: error: %s",
        cute_ptx_module_location(r->module, position.line, position.column), unknown);
}

static void read_body(ModuleReader *r) {
  PtxParser *p = &r->parser;
  r->function->has_body = true;
  r->function->first = p->code->instruction_count;
  r->source = NULL;
  cute_parse_body(p);
  if (!p->code->error)
    cute_parse_implied(p, "ret");
  cute_names_resolve(p);
  r->function->end = p->code->instruction_count;
}

// ---- Functions

static void read_parameters(ModuleReader *r, PtxParameter **parameters, int *count) {
  PtxParser *p = &r->parser;
  if (!cute_lex_accept(p, '(') || cute_lex_accept(p, ')'))
    return;
  do {
    PtxParameter parameter = cute_read_parameter(r);
    CUTE_PUSH(p->arena, *parameters, *count, parameter);
  } while (cute_lex_accept(p, ','));
  cute_lex_expect(p, ')');
}

// Returns their product.
static int64_t read_sizes(PtxParser *p, const char *directive, int64_t sizes[3]) {
  for (int axis = 0; axis < 3; axis++)
    sizes[axis] =
        !axis || cute_lex_accept(p, ',') ? (int64_t)cute_lex_count(p, directive, UINT16_MAX) : 1;
  return sizes[0] * sizes[1] * sizes[2];
}

static void read_function_directive(PtxParser *p, PtxFunction *function, const char *word) {
  int64_t sizes[3];
  if (is(word, ".reqntid")) {
    read_sizes(p, word, function->required_block);
  } else if (is(word, ".reqnctapercluster")) {
    read_sizes(p, word, function->required_cluster);
  } else if (is(word, ".maxntid")) {
    function->most_threads = read_sizes(p, word, sizes);
  } else if (is(word, ".maxclusterrank")) {
    function->most_cluster_blocks = read_sizes(p, word, sizes);
  } else if (is(word, ".maxnreg")) {
    function->most_registers = (int64_t)cute_lex_count(p, word, UINT16_MAX);
  } else if (is(word, ".minnctapersm") || is(word, ".maxnctapersm")) {
    function->least_blocks = (int64_t)cute_lex_count(p, word, UINT16_MAX);
  } else if (is(word, ".abi_preserve") || is(word, ".abi_preserve_control")) {
    cute_lex_count(p, word, UINT16_MAX);
  } else if (is(word, ".pragma")) {
    cute_lex_string(p);
    cute_lex_expect(p, ';');
  } else if (!is(word, ".explicitcluster") && !is(word, ".noreturn")) {
    cute_lex_fail(p, "the simulator does not know the directive '%s' of a function", word);
  }
}

// A declaration may come before the definition, and after it.
static void read_function(ModuleReader *r, bool is_entry) {
  PtxParser *p = &r->parser;
  PtxFunction *function = r->function = CUTE_NEW(p->arena, PtxFunction, 1);
  *function = (PtxFunction){.is_entry = is_entry, .frame_alignment = 1};
  const PtxScope *module_scope = p->scope;
  cute_names_open_scope(p);
  const PtxScope *own_scope = p->scope;
  p->code->local_count = 0;
  p->frame_used = 0;
  if (!is_entry)
    read_parameters(r, &function->results, &function->result_count);

  p->scope = module_scope;
  const char *name = cute_lex_word(p), *at = p->token;
  ptrdiff_t index = cute_read_symbol(r, name, WINDOW_GENERIC) - r->module->symbols;
  p->scope = own_scope;
  read_parameters(r, &function->parameters, &function->parameter_count);
  for (const char *word; (word = cute_lex_dotted(p));)
    read_function_directive(p, function, word);

  PtxFunction **known = &r->module->symbols[index].function;
  bool was_defined = *known && (*known)->has_body;
  *known = was_defined ? *known : function;
  if (!cute_lex_accept(p, ';')) {
    cute_lex_expect(p, '{');
    p->token = was_defined ? at : p->token;
    if (was_defined)
      cute_lex_fail(p, "'%s' is defined twice", name);
    read_body(r);
  }
  function->register_count = p->code->local_count;
  p->scope = module_scope;
}

// ---- The module

static void read_alias(PtxParser *p) {
  const char *alias = cute_lex_word(p);
  cute_lex_expect(p, ',');
  PtxName *name = cute_names_find(p, p->scope, NAME_VALUE, alias);
  if (!name || !cute_names_value(p, cute_lex_word(p), &name->value))
    cute_lex_fail(p, "an .alias needs two functions that come before");
  cute_lex_expect(p, ';');
}

// Debuggers read these.
static void skip_section(PtxParser *p) {
  cute_lex_word(p);
  cute_lex_expect(p, '{');
  while (cute_lex_peek(p) && *p->at != '}')
    p->at++;
  cute_lex_expect(p, '}');
}

static void read_header(ModuleReader *r) {
  PtxParser *p = &r->parser;
  const char *word = cute_lex_dotted(p);
  p->token = word || p->code->error ? p->token : p->at;
  if (!word || !is(word, ".version"))
    cute_lex_fail(p, "this is no PTX module, which is ASCII text that starts with .version");
  cute_lex_word(p);
  word = cute_lex_dotted(p);
  if (!word || !is(word, ".target"))
    cute_lex_fail(p, "a .target must follow the .version");
  r->module->target = cute_lex_word(p);
  if (strncmp(r->module->target, "sm_", 3) != 0)
    cute_lex_fail(p, "'%s' is no target, such as sm_90a", r->module->target);
  while (cute_lex_accept(p, ','))
    cute_lex_word(p);
}

static void read_directive(ModuleReader *r, const char *word) {
  PtxParser *p = &r->parser;
  bool is_external = is(word, ".extern");
  if (is_external || is(word, ".visible") || is(word, ".weak") || is(word, ".common")) {
    word = cute_lex_dotted(p);
    word = word ? word : cute_lex_word(p);
  }
  Window window = window_named(word);
  if (is(word, ".entry") || is(word, ".func")) {
    read_function(r, is(word, ".entry"));
  } else if (window && window != WINDOW_LOCAL && window != WINDOW_PARAM) {
    cute_read_variables(r, window, is_external);
  } else if (is(word, ".address_size")) {
    if (cute_lex_count(p, word, INT_MAX) != 64)
      cute_lex_fail(p, "addresses must have 64 bits");
  } else if (is(word, ".file")) {
    cute_read_source_file(r);
  } else if (is(word, ".section")) {
    skip_section(p);
  } else if (is(word, ".alias")) {
    read_alias(p);
  } else if (is(word, ".pragma")) {
    cute_lex_string(p);
    cute_lex_expect(p, ';');
  } else {
    cute_lex_fail(p, "expected a function, a variable or a directive, not '%s'", word);
  }
}

bool cute_ptx_module_parse(PtxModule *module, const char *text) {
  ModuleReader reader = {.parser = {.arena = &module->program.arena,
                                    .at = text,
                                    .token = text,
                                    .code = &module->code,
                                    .directive = read_body_directive,
                                    .note = note_instruction},
                         .module = module,
                         .text = text,
                         .counted = text,
                         .line_start = text};
  PtxParser *p = &reader.parser;
  cute_names_open_scope(p);
  read_header(&reader);
  while (cute_lex_peek(p)) {
    const char *word = cute_lex_dotted(p);
    read_directive(&reader, word ? word : cute_lex_word(p));
  }
  if (!module->code.error)
    return true;
  PtxPosition at = cute_read_position(&reader, p->failed);
  return CUTE_FAIL(CUTE_ERROR_COMPILE, "%s: error: %s",
                   cute_ptx_module_location(module, at.line, at.column), module->code.error);
}
