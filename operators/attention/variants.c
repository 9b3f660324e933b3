// Lists the variants of attention.
#include "operators/attention/variants.h"

#include "runtime/error.h"
#include "runtime/target.h"

#include <inttypes.h>

static const AttentionKernel *const kernels[] = {&cute_forward_wgmma, &cute_forward_mma_sync,
                                                 &cute_backward_wgmma, &cute_backward_mma_sync};

// Its name is such as "forward_sm90_128x128x128_2_2": the tile, the stages, and any cluster.
static VariantEntry *make_entry(Arena *arena, const char *folder, const AttentionKernel *kernel,
                                const AttentionDesign *d) {
  const char *name = cute_arena_format(arena, "%s_%dx%dx%d_%d", kernel->name, d->tile[0],
                                       d->tile[1], d->most_width, d->stages);
  const char *parameters =
      cute_arena_format(arena, "tile=(%d,%d);stages=%d", d->tile[0], d->tile[1], d->stages);
  if (d->cluster > 1) {
    name = cute_arena_format(arena, "%s_%d", name, d->cluster);
    parameters = cute_arena_format(arena, "%s;cluster=%d", parameters, d->cluster);
  }
  if (d->parameters)
    parameters = cute_arena_format(arena, "%s;%s", parameters, d->parameters);
  CuteVariant variant = {.size = sizeof variant,
                         .name = name,
                         .path = cute_arena_format(arena, "%s/%s", folder, kernel->file),
                         .parameters = parameters,
                         .target = kernel->target,
                         .input_types = "f16 bf16",
                         .output_types = "f16 bf16",
                         .tile = {d->tile[0], d->tile[1], d->most_width},
                         .cluster = {d->cluster, 1},
                         .stages = d->stages,
                         .tile_scheduler = "static"};
  AttentionEntry *entry = CUTE_NEW(arena, AttentionEntry, 1);
  *entry = (AttentionEntry){
      {variant, .is_own = true, .target = cute_target_find(kernel->target)}, kernel, d};
  return &entry->entry;
}

void cute_attention_list(Arena *arena, const char *folder, VariantEntry ***entries, int *count) {
  for (size_t i = 0; i < sizeof kernels / sizeof *kernels; i++)
    for (int j = 0; j < kernels[i]->design_count; j++) {
      VariantEntry *entry = make_entry(arena, folder, kernels[i], &kernels[i]->designs[j]);
      CUTE_PUSH(arena, *entries, *count, entry);
    }
}

void cute_attention_list_room(AttentionRooms *rooms, const AttentionProblem *p, const int tile[2],
                              bool by_keys, int64_t group, int64_t repeat) {
  static const char name[] = "lists";
  const Strided *bias = &p->operands[SLOT_BIAS];
  if (!bias->rank || p->is_packed)
    return;
  int64_t rows = by_keys ? p->keys : p->queries, columns = by_keys ? p->queries : p->keys;
  int64_t lists = cute_count_tiles(rows * repeat, tile[0]) *
                  (bias->stride[AXIS_H] ? p->heads / group : 1) *
                  (bias->stride[AXIS_B] || p->has_lengths ? p->sequences : 1);
  int64_t count = lists * (4 * cute_count_tiles(columns + !columns, tile[1]) + 2);
  if (rooms->count && rooms->names[rooms->count - 1] == name) {
    int64_t before = rooms->tensors[--rooms->count].shape[0];
    count = before > count ? before : count;
  }
  cute_attention_room(rooms, name, (DLDataType){kDLInt, 32, 1}, 1, &count);
}

bool cute_attention_serves(const VariantEntry *entry, const AttentionProblem *problem,
                           const Target *target) {
  const AttentionEntry *e = cute_attention_entry(entry);
  if (e->kernel->is_backward != problem->is_backward)
    return CUTE_REFUSE("it is for the %s pass", e->kernel->is_backward ? "backward" : "forward");
  if (problem->width < e->design->least_width || problem->width > e->design->most_width)
    return CUTE_REFUSE("it takes a D from %d to %d, not %" PRId64, e->design->least_width,
                       e->design->most_width, problem->width);
  return !e->kernel->serves || e->kernel->serves(e->design, problem, target);
}
