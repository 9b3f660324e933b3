// Finds an instruction in a family's table, or says what the table has instead.
#include "dialect/atoms/tensor_core.h"

#include "dialect/instruction.h"
#include "dialect/rules/record.h"

static ElementSet set_of(Element element) { return (ElementSet)1 << element; }

// Adds an item to "x, y or z".
static const char *listed(Algebra *g, const char *list, const char *item, bool is_last) {
  return cute_arena_format(g->arena, "%s%s%s", list, !*list ? "" : is_last ? " or " : ", ", item);
}

static const char *set_text(Algebra *g, ElementSet set) {
  const char *text = "";
  for (Element element = 0; element < ELEMENT_COUNT; element++)
    if (set & set_of(element))
      text = listed(g, text, cute_elements[element].name, set >> element == 1);
  return text;
}

static const char *shape_text(Algebra *g, const int *shape) {
  const char *extents[MMA_MODE_COUNT] = {"M", "N", "K"};
  for (int i = 0; i < MMA_MODE_COUNT; i++)
    if (shape[i])
      extents[i] = cute_arena_format(g->arena, "%d", shape[i]);
  return cute_arena_format(g->arena, "(%s,%s,%s)", extents[0], extents[1], extents[2]);
}

static bool takes_inputs(const MmaForm *form, Mma mma) {
  return form->inputs & set_of(mma.types[MMA_A]) && form->inputs & set_of(mma.types[MMA_B]);
}

static bool takes_types(const MmaForm *form, Mma mma) {
  return takes_inputs(form, mma) && form->accumulator == mma.types[MMA_C];
}

static bool has_shape(const MmaForm *form, Mma mma) {
  for (int i = 0; i < MMA_MODE_COUNT; i++)
    if (form->shape[i] && mma.shape[i] && form->shape[i] != mma.shape[i])
      return false;
  return true;
}

static const char *name_of(Algebra *g, Mma mma) {
  return cute_arena_format(g->arena, "%s%s", mma.scale_block ? "block-scaled " : "",
                           mma.family->name);
}

static void explain_refusal(Algebra *g, Mma mma, const MmaForm *forms) {
  ElementSet inputs = 0;
  ElementSet partners = 0;
  ElementSet accumulators = 0;
  const MmaForm *last = NULL;
  for (const MmaForm *form = forms; form->target; form++) {
    inputs |= form->inputs;
    partners |= form->inputs & set_of(mma.types[MMA_A]) ? form->inputs : 0;
    accumulators |= takes_inputs(form, mma) ? set_of(form->accumulator) : 0;
    last = takes_types(form, mma) ? form : last;
  }
  const char *shapes = "";
  for (const MmaForm *form = forms; last && form <= last; form++)
    if (takes_types(form, mma))
      shapes = listed(g, shapes, shape_text(g, form->shape), form == last);
  const char *name = name_of(g, mma);
  const char *type = cute_elements[mma.types[MMA_A]].name;
  if (!partners)
    cute_fail(g, "%s multiplies %s, but got %s", name, set_text(g, inputs), type);
  else if (!accumulators)
    cute_fail(g, "%s cannot multiply %s by %s, only by %s", name, type,
              cute_elements[mma.types[MMA_B]].name, set_text(g, partners));
  else if (!last)
    cute_fail(g, "%s accumulates %s in %s, but got %s", name, type, set_text(g, accumulators),
              cute_elements[mma.types[MMA_C]].name);
  else
    cute_fail(g, "%s on %s has the shape %s, but got %s", name, type, shapes,
              shape_text(g, mma.shape));
}

void cute_tensor_core_choose(Call *call, Mma *mma, const MmaForm *forms) {
  Algebra *g = call->g;
  const MmaForm *form = forms;
  for (; form->target; form++) {
    if (mma->types[MMA_C] == ELEMENT_COUNT && takes_inputs(form, *mma))
      mma->types[MMA_C] = form->accumulator;
    if (takes_types(form, *mma) && has_shape(form, *mma))
      break;
  }
  if (!form->target) {
    explain_refusal(g, *mma, forms);
    return;
  }
  for (int i = 0; i < MMA_MODE_COUNT; i++)
    if (form->shape[i])
      mma->shape[i] = form->shape[i];
  cute_require_target(call, form->target,
                      cute_arena_format(g->arena, "%s of %s on %s with sums in %s",
                                        name_of(g, *mma), shape_text(g, mma->shape),
                                        cute_elements[mma->types[MMA_A]].name,
                                        cute_elements[mma->types[MMA_C]].name));
}

void cute_tensor_core_choose_scaled(Call *call, Mma *mma, const MmaForm *plain,
                                    const MmaForm *scaled) {
  Algebra *g = call->g;
  bool is_fp4 = mma->types[MMA_A] == ELEMENT_F4E2M1;
  int block = mma->scale_block;
  if (is_fp4 && !block)
    cute_fail(g, "%s multiplies f4E2M1FN only with scales: give a 'scale_type'", mma->family->name);
  cute_tensor_core_choose(call, mma, block ? scaled : plain);
  bool is_power = mma->scale_type == ELEMENT_F8E8M0;
  if (block && !(block == 32 && is_power) &&
      !(block == 16 && is_fp4 && (is_power || mma->scale_type == ELEMENT_F8E4M3)))
    cute_fail(g, "%s has a scale of f8E8M0FNU for every 32 elements%s, but got %s for every %d",
              cute_elements[mma->types[MMA_A]].name,
              is_fp4 ? " or 16, or of f8E4M3FN for every 16" : "",
              cute_elements[mma->scale_type].name, block);
}

const char *cute_tensor_core_scaled_kind(Mma mma) {
  return mma.types[MMA_A] != ELEMENT_F4E2M1 ? "mxf8f6f4"
         : mma.scale_block == 32            ? "mxf4"
                                            : "mxf4nvf4";
}

int cute_tensor_core_per_register(Mma mma) {
  int bits = cute_elements[mma.types[MMA_A]].bits;
  return bits < 32 ? 32 / bits : 1;
}

// CuTe leaves out modes of extent 1. For tf32 with a K of 8 the first one stays, since programs
// index it.
Layout cute_tensor_core_layout(Algebra *g, Mma mma, Layout threads, Layout values) {
  bool keeps_units = mma.types[MMA_A] == ELEMENT_F32 && mma.shape[MMA_K] == 8;
  return cute_layout_pair(g, threads, keeps_units ? values : cute_layout_coalesce(g, values));
}

// Four threads share a row, each with one register of adjacent columns, and a warp covers 8 rows.
// Further registers go 8 rows down, and then along K. Further warps go 16 rows down.
Layout cute_tensor_core_layout_of_a(Algebra *g, Mma mma) {
  int m = mma.shape[MMA_M];
  int warps = mma.family->threads / 32;
  int run = cute_tensor_core_per_register(mma);
  Layout threads = warps > 1 ? cute_layout_spelled(g, "(4,8,%d):(%d,1,16)", warps, m * run)
                             : cute_layout_spelled(g, "(4,8):(%d,1)", m * run);
  Layout values = cute_layout_spelled(g, "(%d,%d,%d):(%d,8,%d)", run, m / warps / 8,
                                      mma.shape[MMA_K] / (4 * run), m, 4 * m * run);
  return cute_tensor_core_layout(g, mma, threads, values);
}

bool cute_tensor_core_writes(Call *call) {
  if (call->ir && !call->ir->in_kernel)
    cute_fail(call->g, "tensor cores belong in a kernel, but this is host code");
  return call->ir && !call->g->error;
}

static const char *type_name(Element element) {
  static const char *const names[ELEMENT_COUNT] = {
      [ELEMENT_I8] = "s8",       [ELEMENT_U8] = "u8",       [ELEMENT_I32] = "s32",
      [ELEMENT_F4E2M1] = "e2m1", [ELEMENT_F8E4M3] = "e4m3", [ELEMENT_F8E5M2] = "e5m2"};
  return names[element] ? names[element] : cute_elements[element].name;
}

static const char *input_name(Element element) {
  return element == ELEMENT_F32 ? "tf32" : type_name(element);
}

void cute_tensor_core_spell(Algebra *g, Mma mma, const char **pieces) {
  pieces[0] = cute_arena_format(g->arena, "m%dn%dk%d", mma.shape[MMA_M], mma.shape[MMA_N],
                                mma.shape[MMA_K]);
  pieces[1] = type_name(mma.types[MMA_C]);
  pieces[2] = cute_arena_format(g->arena, "%s.%s", input_name(mma.types[MMA_A]),
                                input_name(mma.types[MMA_B]));
}
