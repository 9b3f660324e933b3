// The launch and the arguments of a PTX entry, from the command line.
#include "tools/cute-run/ptx.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { MAX_BOX_RANK = 5 };

bool cute_run_is_ptx(const char *file, const Option *own) {
  const char *extension = strrchr(file, '.');
  bool is_ptx = extension && strcasecmp(extension, ".ptx") == 0;
  for (int i = 0; i < PTX_OPTION_COUNT; i++)
    is_ptx |= own[i].count > 0;
  return is_ptx;
}

// Reads "5", "5,2" or "5x2". Returns how many there are, or 0.
static int read_numbers(const char **text, int64_t *numbers, int most) {
  for (int count = 0; count < most && isdigit((unsigned char)**text); ++*text) {
    char *end = NULL;
    errno = 0;
    numbers[count++] = strtoll(*text, &end, 10);
    *text = end;
    if (errno || (*end != ',' && *end != 'x'))
      return errno ? 0 : count;
  }
  return 0;
}

static bool read_size(const Option *option, int64_t *sizes, int most, int least) {
  const char *text = cute_option_value(option), *rest = text;
  int count = text ? read_numbers(&rest, sizes, most) : 0;
  bool ok = count && !*rest;
  for (int i = 0; i < count; i++) {
    ok &= sizes[i] >= least;
    sizes[0] = sizes[i] ? sizes[0] : 0;
  }
  return !text || ok ||
         cute_tool_bad_usage("%s takes %s of at least %d, not '%s'", option->name,
                             most == 1 ? "a number" : "one to three numbers", least, text);
}

bool cute_run_read_launch(PtxRun *run, const Option *own) {
  CutePtxLaunch *launch = &run->launch;
  run->tensor_maps = &own[PTX_TENSOR_MAP];
  return (own[PTX_GRID].count || cute_tool_bad_usage("PTX needs --grid")) &&
         read_size(&own[PTX_GRID], launch->grid, 3, 0) &&
         read_size(&own[PTX_BLOCK], launch->block, 3, 1) &&
         read_size(&own[PTX_CLUSTER], launch->cluster, 3, 1) &&
         read_size(&own[PTX_SMEM], &launch->shared_bytes, 1, 0);
}

static bool spells(const char *text, const char *name, size_t length) {
  return text && strlen(text) == length && strncmp(text, name, length) == 0;
}

bool cute_run_names_argument(const PtxRun *run, const ArgumentItem *item, const char *name,
                             size_t length) {
  const CutePtxParameter *parameter = cute_ptx_parameter(run->kernel, item->argument);
  char position[16];
  snprintf(position, sizeof position, "%d", item->argument);
  return spells(item->path, name, length) || spells(position, name, length) ||
         (parameter && spells(parameter->name, name, length));
}

// What follows the "=" of the item's --tensor-map, or NULL.
static const char *tiling_of(const PtxRun *run, const ArgumentItem *item) {
  for (int i = 0; i < run->tensor_maps->count; i++) {
    const char *text = run->tensor_maps->values[i];
    size_t length = strcspn(text, "=");
    if (text[length] && cute_run_names_argument(run, item, text, length))
      return text + length + 1;
  }
  return NULL;
}

static bool make_map(const char *tiling, CuteTensorMap *map, CuteArgument *argument) {
  int64_t box[MAX_BOX_RANK], swizzle = 0;
  const char *rest = tiling;
  int rank = read_numbers(&rest, box, MAX_BOX_RANK);
  if (rank && *rest == ':') {
    rest++;
    rank = read_numbers(&rest, &swizzle, 1) ? rank : 0;
  }
  if (!rank || *rest || swizzle > INT32_MAX)
    return cute_tool_fail("a tensor map is a box and a swizzle, such as 64x64:128, not '%s'",
                          tiling);
  const DLTensor *tensor = argument->as.tensor.data;
  *argument = cute_argument_named(argument->name, cute_argument_bytes(map, sizeof *map, tensor));
  return cute_tensor_map_encode(tensor, box, rank, (int)swizzle, map) == CUTE_OK ||
         cute_tool_report();
}

// A struct of 8 bytes may be a pointer.
static bool fills_struct(const PtxRun *run, const ArgumentItem *item) {
  const CutePtxParameter *parameter = cute_ptx_parameter(run->kernel, item->argument);
  return parameter && strchr(parameter->type, '[') && parameter->size != sizeof(void *) &&
         !tiling_of(run, item);
}

static bool take_bytes(CuteArgument *argument) {
  const DLTensor *tensor = argument->as.tensor.data;
  int64_t count = 1;
  bool is_dense = tensor->device.device_type == kDLCPU;
  for (int mode = tensor->ndim; mode-- > 0; count *= tensor->shape[mode])
    is_dense &= !tensor->strides || tensor->shape[mode] == 1 || tensor->strides[mode] == count;
  *argument = cute_argument_bytes((const char *)tensor->data + tensor->byte_offset,
                                  (size_t)count * tensor->dtype.bits / 8, NULL);
  return is_dense || cute_tool_fail("a tensor that fills a struct must be row-major and its own");
}

bool cute_run_prepare_ptx(PtxRun *run, const Arguments *arguments, CuteArgument *ordered) {
  run->maps = calloc((size_t)arguments->count + 1, sizeof *run->maps);
  if (!run->maps)
    return cute_tool_fail("out of memory");
  const ArgumentItem *items = arguments->items;
  for (int i = 0; i < arguments->item_count; i++) {
    DLDevice device = fills_struct(run, &items[i]) ? (DLDevice){kDLCPU, 0} : run->launch.device;
    if (!items[i].is_alias && cute_input_allocate(items[i].input, device, (uint64_t)i) != CUTE_OK)
      return cute_tool_report();
  }
  cute_arguments_refresh(arguments);
  int maps = 0;
  for (int i = 0; i < arguments->item_count; i++) {
    int index = items[i].argument;
    ordered[index] = arguments->list[index];
    if (ordered[index].kind != CUTE_ARGUMENT_TENSOR)
      continue;
    const char *tiling = tiling_of(run, &items[i]);
    maps += tiling != NULL;
    if (tiling ? !make_map(tiling, &run->maps[index], &ordered[index])
               : fills_struct(run, &items[i]) && !take_bytes(&ordered[index]))
      return false;
  }
  return maps == run->tensor_maps->count ||
         cute_tool_fail("each --tensor-map takes NAME=BOX[:SWIZZLE], for a tensor of its own");
}

void cute_run_destroy_ptx(PtxRun *run) {
  cute_ptx_destroy(run->kernel);
  free(run->maps);
}
