// Loads the sites of an artifact.
#include "sim/program.h"

#include <stdlib.h>

typedef struct Loading {
  SimProgram *program;
  const Site *sites;
} Loading;

static int compare_locations(const void *left, const void *right) {
  const DecodedSite *a = *(DecodedSite *const *)left, *b = *(DecodedSite *const *)right;
  int order = a->location == b->location ? 0 : strcmp(a->location, b->location);
  return order ? order : (a > b) - (a < b);
}

// Unrolling gives one line of source many sites, which reports count as one.
void cute_sim_program_number_places(SimProgram *program) {
  size_t count = (size_t)program->site_count;
  DecodedSite **sorted = CUTE_NEW(&program->arena, DecodedSite *, count + 1);
  for (size_t i = 0; i < count; i++)
    sorted[i] = &program->sites[i];
  qsort((void *)sorted, count, sizeof *sorted, compare_locations);
  for (size_t i = 0; i < count; i++) {
    bool same = i > 0 && strcmp(sorted[i]->location, sorted[i - 1]->location) == 0;
    sorted[i]->place = same ? sorted[i - 1]->place : (int)(sorted[i] - program->sites);
  }
}

static const PtxValue *only_special(const DecodedSite *site) {
  const PtxInstruction *move = site->instructions;
  if (site->error || site->instruction_count != 1 || strcmp(move->name, "mov.u32") != 0 ||
      move->guard.kind != VALUE_NONE || move->operands[0].is_vector || move->operands[1].is_vector)
    return NULL;
  const PtxValue *to = move->operands[0].terms, *from = move->operands[1].terms;
  return to->kind == VALUE_OPERAND && to->value == 0 && from->kind == VALUE_SPECIAL ? from : NULL;
}

static void load(void *data) {
  const Loading *loading = data;
  SimProgram *program = loading->program;
  program->sites = CUTE_NEW(&program->arena, DecodedSite, (size_t)program->site_count + 1);
  for (int i = 0; i < program->site_count; i++) {
    program->sites[i].location = loading->sites[i].location;
    cute_ptx_parse(&program->arena, loading->sites[i].ptx, &program->sites[i]);
    program->sites[i].special = only_special(&program->sites[i]);
  }
  cute_sim_program_number_places(program);
}

SimProgram *cute_sim_program_create(const Site *sites, int count) {
  SimProgram *program = calloc(1, sizeof *program);
  if (!program)
    return NULL;
  program->site_count = count;
  if (cute_arena_guard(&program->arena, load, &(Loading){program, sites}))
    return program;
  cute_sim_program_destroy(program);
  return NULL;
}

void cute_sim_program_destroy(SimProgram *program) {
  if (program)
    cute_arena_release(&program->arena);
  free(program);
}
