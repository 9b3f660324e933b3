// The constructors and accessors of cute-c/Types.h.
#include "dialect/glue/hooks.h"
#include "dialect/operation.h"

#include <cute-c/Types.h>
#include <string.h>

static const Kind KINDS_BY_NUMBER[] = {
    [CuteTypeKindForeign] = KIND_FOREIGN,
    [CuteTypeKindIntTuple] = KIND_INT_TUPLE,
    [CuteTypeKindShape] = KIND_SHAPE,
    [CuteTypeKindStride] = KIND_STRIDE,
    [CuteTypeKindCoord] = KIND_COORD,
    [CuteTypeKindTile] = KIND_TILE,
    [CuteTypeKindLayout] = KIND_LAYOUT,
    [CuteTypeKindComposedLayout] = KIND_COMPOSED_LAYOUT,
    [CuteTypeKindSwizzle] = KIND_SWIZZLE,
    [CuteTypeKindPointer] = KIND_POINTER,
    [CuteTypeKindTensor] = KIND_TENSOR,
    [CuteTypeKindTensorMap] = KIND_TENSOR_MAP,
    [CuteTypeKindNone] = KIND_NONE,
    [CuteTypeKindBool] = KIND_BOOL,
    [CuteTypeKindFloat] = KIND_FLOAT,
    [CuteTypeKindString] = KIND_STRING,
    [CuteTypeKindType] = KIND_TYPE,
    [CuteTypeKindFunction] = KIND_FUNCTION,
    [CuteTypeKindStruct] = KIND_STRUCT,
    [CuteTypeKindCopyAtom] = KIND_COPY_ATOM,
    [CuteTypeKindTiledCopy] = KIND_TILED_COPY,
    [CuteTypeKindMmaAtom] = KIND_MMA_ATOM,
    [CuteTypeKindTiledMma] = KIND_TILED_MMA,
    [CuteTypeKindAny] = KIND_ANY,
};
enum { KIND_NUMBERS = sizeof KINDS_BY_NUMBER / sizeof *KINDS_BY_NUMBER };

static const Kinds TUPLES =
    KINDS(KIND_INT_TUPLE) | KINDS(KIND_SHAPE) | KINDS(KIND_STRIDE) | KINDS(KIND_COORD);

static Kind kind_of(CuteTypeKind number) {
  return (unsigned)number < KIND_NUMBERS ? KINDS_BY_NUMBER[number] : KIND_FOREIGN;
}

static const Value *tree(MlirType type) { return cute_glue_type_contents(type)->value; }

// A type to be made. `complete` fills in those parts of `value` that need an arena or a check.
typedef struct Recipe Recipe;
struct Recipe {
  Value value;
  void (*complete)(Algebra *g, Recipe *recipe);
  intptr_t count;
  const MlirType *parts;
  const MlirStringRef *texts;
  CuteInt leaf;
  int depth;
  const int *basis;
};

typedef struct Making {
  Algebra g;
  Recipe recipe;
  MlirContext context;
  MlirType type;
} Making;

static void follow_recipe(void *data) {
  Making *m = data;
  if (m->recipe.complete)
    m->recipe.complete(&m->g, &m->recipe);
  const Value *value = m->g.error ? NULL : cute_value(&m->g, m->recipe.value);
  if (!m->g.error)
    m->type = cute_type_get(&m->g, m->context, value);
}

static MlirType make(MlirLocation location, Recipe recipe) {
  for (intptr_t i = 0; i < recipe.count; i++)
    if (mlirTypeIsNull(recipe.parts[i]))
      return recipe.parts[i];
  Arena arena = {0};
  Making m = {{.arena = &arena}, recipe, mlirLocationGetContext(location), {0}};
  mlirDialectHandleLoadDialect(mlirGetDialectHandle__cute__(), m.context);
  if (!cute_arena_guard(&arena, follow_recipe, &m))
    m.g.error = "out of memory";
  if (m.g.error) {
    cute_diagnose(location, SEVERITY_ERROR, m.g.error, NULL);
    m.type = (MlirType){0};
  }
  cute_arena_release(&arena);
  return m.type;
}

static MlirType make_in(MlirContext context, Value value) {
  return make(mlirLocationUnknownGet(context), (Recipe){.value = value});
}

static MlirType make_beside(MlirType type, Value value) {
  return make_in(mlirTypeGetContext(type), value);
}

// Part `index` of the recipe, which must be of one of `kinds`. Harmless after a failure.
static const Value *part(Algebra *g, const Recipe *recipe, intptr_t index, Kinds kinds,
                         const char *wanted) {
  const Value *value = cute_type_value(g, recipe->parts[index]);
  if (!(kinds & KINDS(value->kind)))
    cute_fail(g, "this part of a %s must be %s, not %s", cute_kind_name(recipe->value.kind), wanted,
              cute_type_text(g, value));
  return value;
}

static const char *text_at(Algebra *g, const Recipe *recipe, intptr_t index) {
  return cute_arena_string(g->arena, recipe->texts[index].data, recipe->texts[index].length);
}

CuteTypeKind cuteTypeGetKind(MlirType type) {
  for (int number = 0; type.ptr && cute_type_is_ours(type) && number < KIND_NUMBERS; number++)
    if (KINDS_BY_NUMBER[number] == tree(type)->kind)
      return (CuteTypeKind)number;
  return CuteTypeKindForeign;
}

intptr_t cuteTypeGetNumDynamicLeaves(MlirType type) {
  return cute_type_is_ours(type) ? cute_value_slot_count(tree(type)) : 1;
}

static void complete_literal(Algebra *g, Recipe *recipe) {
  const Value *value = cute_literal_parse(g, recipe->texts->data, recipe->texts->length);
  if (value)
    recipe->value = *value;
}

MlirType cuteLiteralTypeGet(MlirLocation location, MlirStringRef text) {
  return make(location, (Recipe){.complete = complete_literal, .texts = &text});
}

MlirType cuteAnyTypeGet(MlirContext context) { return make_in(context, (Value){.kind = KIND_ANY}); }

// ---- Tuples

static void require_tuple_kind(Algebra *g, const Recipe *recipe) {
  if (!cute_kind_is_tuple(recipe->value.kind))
    cute_fail(g, "the kind of a tuple must be int_tuple, shape, stride or coord");
}

static void complete_leaf(Algebra *g, Recipe *recipe) {
  require_tuple_kind(g, recipe);
  CuteInt leaf = recipe->leaf;
  if (leaf.width != 0 && ((leaf.width != 32 && leaf.width != 64) || leaf.value < 1))
    cute_fail(g, "a dynamic leaf has 32 or 64 bits and a positive divisor, not %d and %lld",
              leaf.width, (long long)leaf.value);
  Int number = {.value = leaf.value, .width = leaf.width};
  if (!g->error)
    recipe->value.tuple = recipe->depth > 0
                              ? cute_tuple_basis(g, number, recipe->depth, recipe->basis)
                              : cute_tuple_leaf(g, number);
}

MlirType cuteTupleTypeGetLeaf(MlirLocation location, CuteTypeKind kind, CuteInt leaf) {
  return make(location, (Recipe){{.kind = kind_of(kind)}, complete_leaf, .leaf = leaf});
}

MlirType cuteCoordTypeGetUnderscore(MlirContext context) {
  return make_in(context, (Value){.kind = KIND_COORD, .tuple = cute_tuple_underscore()});
}

MlirType cuteStrideTypeGetBasis(MlirLocation location, CuteInt scale, intptr_t depth,
                                const int *basis) {
  return make(location, (Recipe){{.kind = KIND_STRIDE},
                                 complete_leaf,
                                 .leaf = scale,
                                 .depth = (int)depth,
                                 .basis = basis});
}

static void complete_tuple(Algebra *g, Recipe *recipe) {
  require_tuple_kind(g, recipe);
  const Tuple **modes = CUTE_NEW(g->arena, const Tuple *, recipe->count);
  for (intptr_t i = 0; i < recipe->count; i++)
    modes[i] = part(g, recipe, i, TUPLES, "a tuple")->tuple;
  if (!g->error)
    recipe->value.tuple = cute_tuple_list(g, (int)recipe->count, modes);
}

MlirType cuteTupleTypeGet(MlirLocation location, CuteTypeKind kind, intptr_t nModes,
                          const MlirType *modes) {
  return make(location,
              (Recipe){{.kind = kind_of(kind)}, complete_tuple, .count = nModes, .parts = modes});
}

bool cuteTupleTypeIsList(MlirType tuple) { return tree(tuple)->tuple->kind == TUPLE_LIST; }
bool cuteTupleTypeIsUnderscore(MlirType tuple) {
  return tree(tuple)->tuple->kind == TUPLE_UNDERSCORE;
}
intptr_t cuteTupleTypeGetRank(MlirType tuple) { return cute_tuple_rank(tree(tuple)->tuple); }

MlirType cuteTupleTypeGetMode(MlirType tuple, intptr_t index) {
  if (!cuteTupleTypeIsList(tuple))
    return tuple;
  return make_beside(tuple,
                     (Value){.kind = tree(tuple)->kind, .tuple = tree(tuple)->tuple->modes[index]});
}

CuteInt cuteTupleTypeGetInt(MlirType leaf) {
  return (CuteInt){.value = tree(leaf)->tuple->leaf.value, .width = tree(leaf)->tuple->leaf.width};
}

intptr_t cuteTupleTypeGetBasisDepth(MlirType leaf) { return tree(leaf)->tuple->basis_depth; }
int cuteTupleTypeGetBasisMode(MlirType leaf, intptr_t index) {
  return tree(leaf)->tuple->basis[index];
}

// ---- Layouts

static void complete_layout(Algebra *g, Recipe *recipe) {
  recipe->value.layout.shape = part(g, recipe, 0, TUPLES, "a shape")->tuple;
  recipe->value.layout.stride = part(g, recipe, 1, TUPLES, "a stride")->tuple;
}

MlirType cuteLayoutTypeGet(MlirLocation location, MlirType shape, MlirType stride) {
  return make(location, (Recipe){{.kind = KIND_LAYOUT},
                                 complete_layout,
                                 .count = 2,
                                 .parts = (MlirType[]){shape, stride}});
}

MlirType cuteLayoutTypeGetShape(MlirType layout) {
  return make_beside(layout, (Value){.kind = KIND_SHAPE, .tuple = tree(layout)->layout.shape});
}

MlirType cuteLayoutTypeGetStride(MlirType layout) {
  return make_beside(layout, (Value){.kind = KIND_STRIDE, .tuple = tree(layout)->layout.stride});
}

static void complete_tile(Algebra *g, Recipe *recipe) {
  Tile *modes = CUTE_NEW(g->arena, Tile, recipe->count);
  for (intptr_t i = 0; i < recipe->count; i++) {
    const Value *mode = cute_type_value(g, recipe->parts[i]);
    if (mode->kind == KIND_COORD && mode->tuple->kind == TUPLE_UNDERSCORE) {
      modes[i] = (Tile){.kind = TILE_UNDERSCORE};
      continue;
    }
    part(g, recipe, i, KINDS(KIND_LAYOUT) | KINDS(KIND_TILE), "a layout, a tile or _");
    modes[i] = mode->kind == KIND_TILE ? mode->tile : cute_tile_of_layout(mode->layout);
  }
  recipe->value.tile = (Tile){.kind = TILE_LIST, .count = (int)recipe->count, .modes = modes};
}

MlirType cuteTileTypeGet(MlirLocation location, intptr_t nModes, const MlirType *modes) {
  return make(location,
              (Recipe){{.kind = KIND_TILE}, complete_tile, .count = nModes, .parts = modes});
}

intptr_t cuteTileTypeGetRank(MlirType tile) {
  return tree(tile)->tile.kind == TILE_LIST ? tree(tile)->tile.count : 1;
}

MlirType cuteTileTypeGetMode(MlirType tile, intptr_t index) {
  Tile mode = tree(tile)->tile.kind == TILE_LIST ? tree(tile)->tile.modes[index] : tree(tile)->tile;
  if (mode.kind == TILE_UNDERSCORE)
    return cuteCoordTypeGetUnderscore(mlirTypeGetContext(tile));
  return make_beside(tile, mode.kind == TILE_LIST
                               ? (Value){.kind = KIND_TILE, .tile = mode}
                               : (Value){.kind = KIND_LAYOUT, .layout = mode.layout});
}

MlirType cuteSwizzleTypeGet(MlirLocation location, int bits, int base, int shift) {
  return make(location, (Recipe){.value = {.kind = KIND_SWIZZLE, .swizzle = {bits, base, shift}}});
}

int cuteSwizzleTypeGetBits(MlirType swizzle) { return tree(swizzle)->swizzle.bits; }
int cuteSwizzleTypeGetBase(MlirType swizzle) { return tree(swizzle)->swizzle.base; }
int cuteSwizzleTypeGetShift(MlirType swizzle) { return tree(swizzle)->swizzle.shift; }

static void complete_composed(Algebra *g, Recipe *recipe) {
  recipe->value.inner =
      part(g, recipe, 0, KINDS(KIND_LAYOUT) | KINDS(KIND_SWIZZLE), "a layout or a swizzle");
  recipe->value.tuple = part(g, recipe, 1, TUPLES, "an int_tuple")->tuple;
  recipe->value.layout = part(g, recipe, 2, KINDS(KIND_LAYOUT), "a layout")->layout;
}

MlirType cuteComposedLayoutTypeGet(MlirLocation location, MlirType inner, MlirType offset,
                                   MlirType outer) {
  return make(location, (Recipe){{.kind = KIND_COMPOSED_LAYOUT},
                                 complete_composed,
                                 .count = 3,
                                 .parts = (MlirType[]){inner, offset, outer}});
}

MlirType cuteComposedLayoutTypeGetInner(MlirType composed) {
  return make_beside(composed, *tree(composed)->inner);
}

MlirType cuteComposedLayoutTypeGetOffset(MlirType composed) {
  return make_beside(composed, (Value){.kind = KIND_INT_TUPLE, .tuple = tree(composed)->tuple});
}

MlirType cuteComposedLayoutTypeGetOuter(MlirType composed) {
  return make_beside(composed, (Value){.kind = KIND_LAYOUT, .layout = tree(composed)->layout});
}

// ---- Pointers and tensors

static void complete_element(Algebra *g, Recipe *recipe) {
  recipe->value.element = part(g, recipe, 0, KINDS(KIND_SCALAR), "an element type")->element;
  if (recipe->count > 1)
    recipe->value.swizzle = part(g, recipe, 1, KINDS(KIND_SWIZZLE), "a swizzle")->swizzle;
  if ((unsigned)recipe->value.space >= SPACE_COUNT)
    cute_fail(g, "there is no memory space %d", (int)recipe->value.space);
}

_Static_assert((int)CUTE_SPACE_GMEM == SPACE_GMEM && (int)CUTE_SPACE_SMEM == SPACE_SMEM &&
                   (int)CUTE_SPACE_RMEM == SPACE_RMEM && (int)CUTE_SPACE_TMEM == SPACE_TMEM,
               "the public spaces are the internal ones");

MlirType cutePointerTypeGet(MlirLocation location, MlirType element, CuteSpace space,
                            int64_t alignment, MlirType swizzle) {
  Value pointer = {.kind = KIND_POINTER, .space = (Space)space, .alignment = alignment};
  return make(location, (Recipe){pointer, complete_element, .count = swizzle.ptr ? 2 : 1,
                                 .parts = (MlirType[]){element, swizzle}});
}

static MlirType element_type(MlirType type) {
  return make_beside(type, (Value){.kind = KIND_SCALAR, .element = tree(type)->element});
}

MlirType cutePointerTypeGetElementType(MlirType pointer) { return element_type(pointer); }
CuteSpace cutePointerTypeGetSpace(MlirType pointer) { return (CuteSpace)tree(pointer)->space; }
int64_t cutePointerTypeGetAlignment(MlirType pointer) { return tree(pointer)->alignment; }

MlirType cutePointerTypeGetSwizzle(MlirType pointer) {
  Swizzle swizzle = tree(pointer)->swizzle;
  return swizzle.bits ? make_beside(pointer, (Value){.kind = KIND_SWIZZLE, .swizzle = swizzle})
                      : (MlirType){0};
}

static void complete_tensor(Algebra *g, Recipe *recipe) {
  recipe->value.inner =
      part(g, recipe, 0, KINDS(KIND_POINTER) | KINDS(KIND_INT_TUPLE), "a pointer or an int_tuple");
  recipe->value.layout = part(g, recipe, 1, KINDS(KIND_LAYOUT), "a layout")->layout;
}

MlirType cuteTensorTypeGet(MlirLocation location, MlirType iterator, MlirType layout) {
  return make(location, (Recipe){{.kind = KIND_TENSOR},
                                 complete_tensor,
                                 .count = 2,
                                 .parts = (MlirType[]){iterator, layout}});
}

MlirType cuteTensorTypeGetIterator(MlirType tensor) {
  return make_beside(tensor, *tree(tensor)->inner);
}

MlirType cuteTensorTypeGetLayout(MlirType tensor) {
  return make_beside(tensor, (Value){.kind = KIND_LAYOUT, .layout = tree(tensor)->layout});
}

MlirType cuteTensorMapTypeGet(MlirContext context) {
  return make_in(context, (Value){.kind = KIND_TENSOR_MAP});
}

// ---- Constants

MlirType cuteConstTypeGetNone(MlirContext context) {
  return make_in(context, (Value){.kind = KIND_NONE});
}

MlirType cuteConstTypeGetBool(MlirContext context, bool truth) {
  return make_in(context, (Value){.kind = KIND_BOOL, .truth = truth});
}

MlirType cuteConstTypeGetFloat(MlirContext context, double number) {
  return make_in(context, (Value){.kind = KIND_FLOAT, .number = number});
}

static void complete_text(Algebra *g, Recipe *recipe) {
  recipe->value.text = text_at(g, recipe, 0);
}

MlirType cuteConstTypeGetString(MlirLocation location, MlirStringRef text) {
  return make(location, (Recipe){{.kind = KIND_STRING}, complete_text, .texts = &text});
}

MlirType cuteConstTypeGetFunction(MlirLocation location, MlirStringRef name) {
  return make(location, (Recipe){{.kind = KIND_FUNCTION}, complete_text, .texts = &name});
}

MlirType cuteConstTypeGetType(MlirLocation location, MlirType element) {
  return make(location,
              (Recipe){{.kind = KIND_TYPE}, complete_element, .count = 1, .parts = &element});
}

bool cuteConstTypeGetTruth(MlirType constant) { return tree(constant)->truth; }
double cuteConstTypeGetNumber(MlirType constant) { return tree(constant)->number; }
MlirStringRef cuteConstTypeGetText(MlirType constant) {
  return mlirStringRefCreateFromCString(tree(constant)->text);
}
MlirType cuteConstTypeGetElementType(MlirType constant) { return element_type(constant); }

// ---- Records

static void complete_record(Algebra *g, Recipe *recipe) {
  if (!cute_kind_is_record(recipe->value.kind))
    cute_fail(g, "the kind of a record must be struct, an atom, tiled_copy or tiled_mma");
  Field *fields = CUTE_NEW(g->arena, Field, recipe->count);
  for (intptr_t i = 0; i < recipe->count; i++) {
    fields[i].name = text_at(g, recipe, i);
    fields[i].value = part(g, recipe, i, ~KINDS(KIND_FOREIGN), "a cute type or a scalar");
  }
  recipe->value.field_count = (int)recipe->count;
  recipe->value.fields = fields;
}

MlirType cuteRecordTypeGet(MlirLocation location, CuteTypeKind kind, intptr_t nFields,
                           const MlirStringRef *names, const MlirType *types) {
  return make(location, (Recipe){{.kind = kind_of(kind)},
                                 complete_record,
                                 .count = nFields,
                                 .parts = types,
                                 .texts = names});
}

intptr_t cuteRecordTypeGetNumFields(MlirType record) { return tree(record)->field_count; }

MlirStringRef cuteRecordTypeGetFieldName(MlirType record, intptr_t index) {
  return mlirStringRefCreateFromCString(tree(record)->fields[index].name);
}

MlirType cuteRecordTypeGetFieldType(MlirType record, intptr_t index) {
  return make_beside(record, *tree(record)->fields[index].value);
}
