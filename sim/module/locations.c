// Where each instruction is reported: at the source's line if a .loc gives one, and else at its
// own.
#include "sim/module/reader.h"

#include <limits.h>

enum { MAX_CALLERS = 32 };

PtxPosition cute_read_position(ModuleReader *r, const char *at) {
  if (r->parser.code->error) {
    at = r->parser.failed;
    r->counted = r->line_start = r->text;
    r->line = 0;
  }
  for (; r->counted < at; r->counted++)
    if (r->counted[0] == '\n' || (r->counted[0] == '\r' && r->counted[1] != '\n')) {
      r->line++;
      r->line_start = r->counted + 1;
    }
  return (PtxPosition){r->line + 1, (int)(at - r->line_start) + 1, r->source};
}

// The name's data is the last .loc of that point.
static PtxName *read_point(ModuleReader *r, PtxSourceLine *point) {
  PtxParser *p = &r->parser;
  point->file = (int)cute_lex_count(p, "a file's number", INT_MAX);
  point->line = (int)cute_lex_count(p, "a line", INT_MAX);
  point->column = (int)cute_lex_count(p, "a column", INT_MAX);
  const char *key =
      cute_arena_format(p->arena, "%d %d %d", point->file, point->line, point->column);
  PtxName *name = cute_names_find(p, NULL, NAME_SOURCE_LINE, key);
  return name ? name : cute_names_add(p, NULL, NAME_SOURCE_LINE, key);
}

void cute_read_source_line(ModuleReader *r) {
  PtxParser *p = &r->parser;
  PtxSourceLine *source = CUTE_NEW(p->arena, PtxSourceLine, 1);
  PtxName *name = read_point(r, source);
  while (cute_lex_accept(p, ',')) {
    const char *word = cute_lex_word(p);
    if (strcmp(word, "inlined_at") == 0) {
      PtxSourceLine *caller = CUTE_NEW(p->arena, PtxSourceLine, 1);
      const PtxName *known = read_point(r, caller);
      source->caller = known->data ? (PtxSourceLine *)known->data : caller;
    } else if (strcmp(word, "function_name") == 0) {
      cute_lex_word(p);
      if (cute_lex_accept(p, '+'))
        cute_lex_constant(p, NULL);
    } else {
      cute_lex_fail(p, "a .loc has no '%s'", word);
    }
  }
  name->data = source;
  // Line 0 marks code that the compiler has merged or added. The line before is the best guess.
  r->source = source->line || source->caller ? source : r->source;
}

// A time and a size may follow the path.
void cute_read_source_file(ModuleReader *r) {
  PtxParser *p = &r->parser;
  PtxSourceFile file = {.number = (int)cute_lex_count(p, "a file's number", INT_MAX)};
  file.path = cute_lex_string(p);
  if (cute_lex_peek(p) == '"')
    file.path = cute_arena_format(p->arena, "%s/%s", file.path, cute_lex_string(p));
  while (cute_lex_accept(p, ','))
    cute_lex_constant(p, NULL);
  CUTE_PUSH(p->arena, r->module->files, r->module->file_count, file);
}

const char *cute_ptx_module_location(PtxModule *module, int line, int column) {
  return cute_arena_format(&module->program.arena, "%s:%d:%d", module->path, line, column);
}

static const char *path_of(const PtxModule *module, const PtxSourceLine *source) {
  for (int i = 0; source->line && i < module->file_count; i++)
    if (module->files[i].number == source->file)
      return module->files[i].path;
  return NULL;
}

// Empty if no line is known.
static const char *describe(PtxModule *module, PtxSourceLine *innermost) {
  if (innermost->location)
    return innermost->location;
  const char *text = "";
  const PtxSourceLine *source = innermost;
  for (int depth = 0; source && depth < MAX_CALLERS; depth++, source = source->caller) {
    const char *path = path_of(module, source);
    if (path)
      text = cute_arena_format(&module->program.arena, "%s%s%s:%d:%d", text, *text ? "\n" : "",
                               path, source->line, source->column);
  }
  return innermost->location = text;
}

void cute_ptx_module_locate(PtxModule *module) {
  SimProgram *program = &module->program;
  int most = module->code.instruction_count + module->symbol_count;
  program->sites = CUTE_NEW(&program->arena, DecodedSite, (size_t)most);
  for (; program->site_count < module->code.instruction_count; program->site_count++)
    program->sites[program->site_count].location = "";
  for (PtxSymbol *s = module->symbols; s < module->symbols + module->symbol_count; s++) {
    if (s->is_used && s->window == WINDOW_SHARED) {
      s->site = program->site_count++;
      program->sites[s->site].location = cute_ptx_module_location(module, s->line, s->column);
    }
    if (!s->is_used || !s->function)
      continue;
    for (int i = s->function->first; i < s->function->end; i++) {
      const PtxPosition *position = &module->positions[i];
      const char *location = position->source ? describe(module, position->source) : "";
      program->sites[i].location =
          *location ? location : cute_ptx_module_location(module, position->line, position->column);
    }
  }
  cute_sim_program_number_places(program);
}
