// Makes an entry of a user's variant, from its description and the parameters of its `gemm`.
#include "operators/user.h"

#include "capi/shutdown.h"
#include "compiler/declaration.h"
#include "operators/targets.h"
#include "runtime/error.h"

#include <cute/input.h>

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static bool check_description(const CuteVariant *v) {
  enum { LARGEST = 1 << 12 };
  if (!v || v->size != sizeof *v)
    return CUTE_REFUSE("the variant's size is not that of this release or an earlier one");
  if (!v->name || !*v->name || strpbrk(v->name, " \n") || !v->path)
    return CUTE_REFUSE("a variant needs a name without spaces, and a path");
  const int numbers[] = {v->tile[0],    v->tile[1],    v->tile[2],
                         v->cluster[0], v->cluster[1], v->stages};
  for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++)
    if (numbers[i] < 1 || numbers[i] > LARGEST)
      return CUTE_REFUSE("the tile, cluster and stages of '%s' must be from 1 to %d, but one is %d",
                         v->name, LARGEST, numbers[i]);
  return true;
}

static bool find_file(const char *given, char path[PATH_MAX]) {
  struct stat status;
  if (!realpath(given, path) || stat(path, &status) != 0)
    return CUTE_FAIL(CUTE_ERROR_FILE, "cannot find '%s': %s", given, strerror(errno));
  return S_ISREG(status.st_mode) || CUTE_FAIL(CUTE_ERROR_FILE, "'%s' is not a file", given);
}

// What the variant gives, the catalogue does not.
static bool read_parameter(Abilities *abilities, const char *variant, const char *text) {
  CuteInput *input = cute_input_parse(text, CUTE_SPACE_GMEM);
  if (!input) {
    cute_error_prefix("a parameter of '%s'", variant);
    return false;
  }
  const CuteArgument *argument = cute_input_argument(input);
  const char *name = argument->name ? argument->name : "";
  abilities->takes_workspace &= strcmp(name, "workspace") != 0;
  abilities->takes_epilogue_type &= strcmp(name, "epilogue_type") != 0;
  if (strcmp(name, "accumulator") == 0) {
    DLDataType type;
    abilities->takes_accumulator = false;
    if (cute_dtype_parse(strchr(text, '=') + 1, &type) == CUTE_OK)
      abilities->accumulator = type;
  }
  cute_input_destroy(input);
  return true;
}

static bool find_abilities(Arena *arena, const CuteVariant *v, Abilities *abilities) {
  enum { WORKSPACE, ACCUMULATOR, EPILOGUE_TYPE, NAMES };
  static const char *const names[NAMES] = {"workspace", "accumulator", "epilogue_type"};
  bool has[NAMES];
  cute_llvm_enter();
  bool was_read = cute_declaration_find_parameters(v->path, "gemm", NAMES, names, has);
  cute_llvm_leave();
  if (!was_read)
    return false;
  // Alone, either name may mean something else.
  bool takes_types = has[ACCUMULATOR] && has[EPILOGUE_TYPE];
  *abilities = (Abilities){has[WORKSPACE], takes_types, takes_types, {0}};
  char *list = cute_arena_format(arena, "%s", v->parameters ? v->parameters : ""), *rest = NULL;
  for (char *text = strtok_r(list, ";", &rest); text; text = strtok_r(NULL, ";", &rest))
    if (!read_parameter(abilities, v->name, text))
      return false;
  if (!takes_types)
    abilities->accumulator = (DLDataType){0};
  return true;
}

VariantEntry *cute_user_entry_create(Arena *arena, const CuteVariant *variant) {
  char path[PATH_MAX];
  if (!check_description(variant) || !find_file(variant->path, path))
    return NULL;
  const Target *target = cute_operators_target(
      variant->target ? variant->target : cute_targets[0].name, (DLDevice){0});
  if (!target)
    return NULL;
  VariantEntry *entry = CUTE_NEW(arena, VariantEntry, 1);
  *entry = (VariantEntry){.variant = *variant, .engine = ENGINE_FMA, .target = target};
  if (variant->aligned)
    entry->engine = target == cute_target_find("sm_90a") ? ENGINE_WGMMA : ENGINE_MMA_SYNC;
  CuteVariant *v = &entry->variant;
  v->path = path;
  v->target = target->name;
  v->tile_scheduler = v->tile_scheduler ? v->tile_scheduler : "static";
  const char **texts[] = {&v->name,        &v->path,         &v->parameters,
                          &v->input_types, &v->output_types, &v->tile_scheduler};
  for (size_t i = 0; i < sizeof texts / sizeof *texts; i++)
    *texts[i] = *texts[i] ? cute_arena_format(arena, "%s", *texts[i]) : NULL;
  return find_abilities(arena, v, &entry->abilities) ? entry : NULL;
}
