// Finds the table row of a dotted name such as ld.acquire.gpu.global.v2.u32, and reads its words.
// A word that the row does not list is an error: none is ever ignored by accident.
#include "sim/abi.h"
#include "sim/program.h"

#include <stdlib.h>

static const Opcode *const tables[] = {
    cute_ptx_control,       cute_ptx_integer,   cute_ptx_float,        cute_ptx_convert,
    cute_ptx_memory,        cute_ptx_warp,      cute_ptx_barrier,      cute_ptx_mbarrier,
    cute_ptx_copy,          cute_ptx_bulk,      cute_ptx_mma,          cute_ptx_wgmma,
    cute_ptx_register_pool, cute_ptx_calls,     cute_ptx_compare,      cute_ptx_packed,
    cute_ptx_tensor_map,    cute_ptx_wmma,      cute_ptx_matrix_move,  cute_ptx_tmem,
    cute_ptx_tmem_move,     cute_ptx_tmem_copy, cute_ptx_tensor_queue, cute_ptx_tensor_mma,
};

enum { MAX_WORDS = 16, SETS_WINDOW = MODIFIER_COUNT, SETS_NOTHING };

// A row accepts a word by naming it or its class. Other words that a row names change nothing here.
static const struct Word {
  const char *text, *class;
  int modifier, value;
} words[] = {
    {"weak", "ORDER", MODIFIER_ORDER, ORDER_WEAK},
    {"volatile", "ORDER", MODIFIER_ORDER, ORDER_RELAXED},
    {"relaxed", "ORDER", MODIFIER_ORDER, ORDER_RELAXED},
    {"acquire", "ORDER", MODIFIER_ORDER, ORDER_ACQUIRE},
    {"release", "ORDER", MODIFIER_ORDER, ORDER_RELEASE},
    {"acq_rel", "ORDER", MODIFIER_ORDER, ORDER_ACQUIRE_RELEASE},
    {"sc", "ORDER", MODIFIER_ORDER, ORDER_ACQUIRE_RELEASE},
    {"cta", "SCOPE", MODIFIER_SCOPE, SCOPE_BLOCK},
    {"cluster", "SCOPE", MODIFIER_SCOPE, SCOPE_CLUSTER},
    {"gpu", "SCOPE", MODIFIER_SCOPE, SCOPE_DEVICE},
    {"gl", "SCOPE", MODIFIER_SCOPE, SCOPE_DEVICE},
    {"sys", "SCOPE", MODIFIER_SCOPE, SCOPE_DEVICE},
    {"global", "SPACE", SETS_WINDOW, WINDOW_GLOBAL},
    {"const", "SPACE", SETS_WINDOW, WINDOW_CONST},
    {"param", "SPACE", SETS_WINDOW, WINDOW_PARAM},
    {"param::entry", "SPACE", SETS_WINDOW, WINDOW_PARAM},
    {"param::func", "SPACE", SETS_WINDOW, WINDOW_PARAM},
    {"local", "SPACE", SETS_WINDOW, WINDOW_LOCAL},
    {"shared", "SPACE", SETS_WINDOW, WINDOW_SHARED},
    {"shared::cta", "SPACE", SETS_WINDOW, WINDOW_SHARED},
    {"shared::cluster", "SPACE", SETS_WINDOW, WINDOW_CLUSTER},
    {"rn", "ROUND", MODIFIER_ROUNDING, PTX_NEAREST},
    {"rna", "ROUND", MODIFIER_ROUNDING, PTX_AWAY},
    {"rz", "ROUND", MODIFIER_ROUNDING, PTX_TO_ZERO},
    {"rm", "ROUND", MODIFIER_ROUNDING, PTX_DOWN},
    {"rp", "ROUND", MODIFIER_ROUNDING, PTX_UP},
    {"rni", "INTEGRAL", MODIFIER_INTEGRAL, 1 + PTX_NEAREST},
    {"rzi", "INTEGRAL", MODIFIER_INTEGRAL, 1 + PTX_TO_ZERO},
    {"rmi", "INTEGRAL", MODIFIER_INTEGRAL, 1 + PTX_DOWN},
    {"rpi", "INTEGRAL", MODIFIER_INTEGRAL, 1 + PTX_UP},
    {"add", "COMBINE", MODIFIER_COMBINE, COMBINE_ADD},
    {"min", "COMBINE", MODIFIER_COMBINE, COMBINE_MIN},
    {"max", "COMBINE", MODIFIER_COMBINE, COMBINE_MAX},
    {"and", "COMBINE", MODIFIER_COMBINE, COMBINE_AND},
    {"or", "COMBINE", MODIFIER_COMBINE, COMBINE_OR},
    {"xor", "COMBINE", MODIFIER_COMBINE, COMBINE_XOR},
    {"inc", "COMBINE", MODIFIER_COMBINE, COMBINE_INC},
    {"dec", "COMBINE", MODIFIER_COMBINE, COMBINE_DEC},
    {"exch", "COMBINE", MODIFIER_COMBINE, COMBINE_EXCHANGE},
    {"eq", "COMPARE", MODIFIER_COMPARE, IF_EQUAL},
    {"ne", "COMPARE", MODIFIER_COMPARE, IF_LESS | IF_GREATER},
    {"lt", "COMPARE", MODIFIER_COMPARE, IF_LESS},
    {"lo", "COMPARE", MODIFIER_COMPARE, IF_LESS},
    {"le", "COMPARE", MODIFIER_COMPARE, IF_LESS | IF_EQUAL},
    {"ls", "COMPARE", MODIFIER_COMPARE, IF_LESS | IF_EQUAL},
    {"gt", "COMPARE", MODIFIER_COMPARE, IF_GREATER},
    {"hi", "COMPARE", MODIFIER_COMPARE, IF_GREATER},
    {"ge", "COMPARE", MODIFIER_COMPARE, IF_GREATER | IF_EQUAL},
    {"hs", "COMPARE", MODIFIER_COMPARE, IF_GREATER | IF_EQUAL},
    {"equ", "COMPARE", MODIFIER_COMPARE, IF_UNORDERED | IF_EQUAL},
    {"neu", "COMPARE", MODIFIER_COMPARE, IF_UNORDERED | IF_LESS | IF_GREATER},
    {"ltu", "COMPARE", MODIFIER_COMPARE, IF_UNORDERED | IF_LESS},
    {"leu", "COMPARE", MODIFIER_COMPARE, IF_UNORDERED | IF_LESS | IF_EQUAL},
    {"gtu", "COMPARE", MODIFIER_COMPARE, IF_UNORDERED | IF_GREATER},
    {"geu", "COMPARE", MODIFIER_COMPARE, IF_UNORDERED | IF_GREATER | IF_EQUAL},
    {"num", "COMPARE", MODIFIER_COMPARE, IF_LESS | IF_EQUAL | IF_GREATER},
    {"nan", "COMPARE", MODIFIER_COMPARE, IF_UNORDERED},
    {"v2", "VECTOR", MODIFIER_COUNT_OF, 2},
    {"v4", "VECTOR", MODIFIER_COUNT_OF, 4},
    {"v8", "VECTOR", MODIFIER_COUNT_OF, 8},
    {"x1", "MATRICES", MODIFIER_COUNT_OF, 1},
    {"x2", "MATRICES", MODIFIER_COUNT_OF, 2},
    {"x4", "MATRICES", MODIFIER_COUNT_OF, 4},
    {"x8", "REPEATS", MODIFIER_COUNT_OF, 8},
    {"x16", "REPEATS", MODIFIER_COUNT_OF, 16},
    {"x32", "REPEATS", MODIFIER_COUNT_OF, 32},
    {"x64", "REPEATS", MODIFIER_COUNT_OF, 64},
    {"x128", "REPEATS", MODIFIER_COUNT_OF, 128},
    {"cta_group::1", "GROUP", MODIFIER_CTA_GROUP, 1},
    {"cta_group::2", "GROUP", MODIFIER_CTA_GROUP, 2},
    {"kind::f16", "KIND", MODIFIER_KIND, MMA_F16},
    {"kind::tf32", "KIND", MODIFIER_KIND, MMA_TF32},
    {"kind::f8f6f4", "KIND", MODIFIER_KIND, MMA_F8F6F4},
    {"kind::i8", "KIND", MODIFIER_KIND, MMA_I8},
    {"kind::mxf8f6f4", "KIND", MODIFIER_KIND, MMA_MXF8F6F4},
    {"kind::mxf4", "KIND", MODIFIER_KIND, MMA_MXF4},
    {"kind::mxf4nvf4", "KIND", MODIFIER_KIND, MMA_MXF4NVF4},
    {"scale_vec::1X", "SCALES", MODIFIER_SCALES, 1},
    {"scale_vec::2X", "SCALES", MODIFIER_SCALES, 2},
    {"scale_vec::4X", "SCALES", MODIFIER_SCALES, 4},
    {"block16", "SCALES", MODIFIER_SCALES, 16},
    {"block32", "SCALES", MODIFIER_SCALES, 32},
    {"b4x16_p64", "PACKED", MODIFIER_PACKED_BITS, 4},
    {"b6x16_p32", "PACKED", MODIFIER_PACKED_BITS, 6},
    {"pack::16b", NULL, MODIFIER_PACK, 1},
    {"unpack::16b", NULL, MODIFIER_PACK, 1},
    {"tile::gather4", NULL, MODIFIER_GATHER, 1},
    {"tile::scatter4", NULL, MODIFIER_GATHER, 1},
    {"ashift", NULL, MODIFIER_SHIFT_A, 1},
    {"1d", "RANK", MODIFIER_COUNT_OF, 1},
    {"2d", "RANK", MODIFIER_COUNT_OF, 2},
    {"3d", "RANK", MODIFIER_COUNT_OF, 3},
    {"4d", "RANK", MODIFIER_COUNT_OF, 4},
    {"5d", "RANK", MODIFIER_COUNT_OF, 5},
    {"cc", NULL, MODIFIER_CARRY, 1},
    {"abs", NULL, MODIFIER_ABS, 1},
    {"xorsign", NULL, MODIFIER_XORSIGN, 1},
    {"ftz", NULL, MODIFIER_FTZ, 1},
    {"sat", NULL, MODIFIER_SAT, 1},
    {"satfinite", NULL, MODIFIER_SATFINITE, 1},
    {"relu", NULL, MODIFIER_RELU, 1},
    {"NaN", NULL, MODIFIER_NAN, 1},
    {"trans", NULL, MODIFIER_TRANS, 1},
    {"aligned", NULL, MODIFIER_ALIGNED, 1},
    {"multicast::cluster", NULL, MODIFIER_MULTICAST, 1},
    {"L2::cache_hint", "CACHE", MODIFIER_CACHE_HINT, 1},
    {"ca", "CACHE", SETS_NOTHING, 0},
    {"cg", "CACHE", SETS_NOTHING, 0},
    {"cs", "CACHE", SETS_NOTHING, 0},
    {"cv", "CACHE", SETS_NOTHING, 0},
    {"lu", "CACHE", SETS_NOTHING, 0},
    {"wb", "CACHE", SETS_NOTHING, 0},
    {"wt", "CACHE", SETS_NOTHING, 0},
    {"L1::evict_normal", "CACHE", SETS_NOTHING, 0},
    {"L1::evict_unchanged", "CACHE", SETS_NOTHING, 0},
    {"L1::evict_first", "CACHE", SETS_NOTHING, 0},
    {"L1::evict_last", "CACHE", SETS_NOTHING, 0},
    {"L1::no_allocate", "CACHE", SETS_NOTHING, 0},
    {"L2::evict_normal", "CACHE", SETS_NOTHING, 0},
    {"L2::evict_unchanged", "CACHE", SETS_NOTHING, 0},
    {"L2::evict_first", "CACHE", SETS_NOTHING, 0},
    {"L2::evict_last", "CACHE", SETS_NOTHING, 0},
    {"L2::64B", "CACHE", SETS_NOTHING, 0},
    {"L2::128B", "CACHE", SETS_NOTHING, 0},
    {"L2::256B", "CACHE", SETS_NOTHING, 0},
};

// A name, split into its types and its other words.
typedef struct Spelling {
  const char *words[MAX_WORDS];
  int word_count, type_count;
} Spelling;

const PtxType *cute_ptx_find_type(const char *word) {
  for (int i = 0; i < PTX_TYPE_COUNT; i++)
    if (strcmp(cute_ptx_types[i].name, word) == 0)
      return &cute_ptx_types[i];
  return NULL;
}

static bool split(Arena *arena, PtxInstruction *instruction, Spelling *spelling) {
  char *rest = cute_arena_string(arena, instruction->name, strlen(instruction->name));
  while (rest) {
    const char *word = strsep(&rest, ".");
    const PtxType *type = cute_ptx_find_type(word);
    if (type ? spelling->type_count == MAX_TYPES : spelling->word_count == MAX_WORDS)
      return false;
    if (type)
      instruction->types[spelling->type_count++] = type;
    else
      spelling->words[spelling->word_count++] = word;
  }
  return true;
}

// Whether `text` starts with the word, which a separator or the end follows.
static bool starts_with(const char *text, const char *word, char separator) {
  size_t length = strlen(word);
  return strncmp(text, word, length) == 0 && (!text[length] || text[length] == separator);
}

static bool lists(const char *list, const char *word) {
  for (const char *at = list; word && at; at = strchr(at, ' '), at = at ? at + 1 : NULL)
    if (*at && starts_with(at, word, ' '))
      return true;
  return false;
}

// The set of words that the pattern takes; empty if it does not fit.
static unsigned match_pattern(const char *pattern, const Spelling *spelling) {
  unsigned taken = 0;
  for (int i = 0; i < spelling->word_count && *pattern && (taken || i == 0); i++)
    if (starts_with(pattern, spelling->words[i], '.')) {
      taken |= 1U << i;
      pattern += strlen(spelling->words[i]);
      pattern += *pattern == '.';
    }
  return *pattern ? 0 : taken;
}

static bool types_fit(const char *letters, const PtxInstruction *instruction, int count) {
  if (strlen(letters) != (size_t)count)
    return false;
  for (int i = 0; i < count; i++)
    if ((letters[i] != '*' && (letters[i] == 'f') != is_float(instruction->types[i])) ||
        (letters[i] == 'n' && instruction->types[i]->bits > 64))
      return false;
  return true;
}

// As in m16n8k16 and m8n8.
static bool read_shape(const char *word, PtxInstruction *instruction) {
  int *extents[] = {&instruction->m, &instruction->n, &instruction->k};
  for (int i = 0; i < 3 && *word == "mnk"[i]; i++) {
    char *end = NULL;
    long extent = strtol(word + 1, &end, 10);
    *extents[i] = extent > 0 && extent <= 256 ? (int)extent : 0;
    word = end;
  }
  return !*word && instruction->m && instruction->n;
}

static bool read_word(const char *text, PtxInstruction *instruction, int *window_count) {
  const char *accepted = instruction->opcode->modifiers;
  for (const struct Word *word = words; word < words + sizeof words / sizeof *words; word++) {
    if (strcmp(word->text, text) != 0 || !(lists(accepted, text) || lists(accepted, word->class)))
      continue;
    if (word->modifier == SETS_WINDOW && *window_count == 2)
      return false;
    if (word->modifier == SETS_WINDOW)
      instruction->windows[(*window_count)++] = (Window)word->value;
    else if (word->modifier != SETS_NOTHING)
      instruction->modifiers[word->modifier] = (uint8_t)word->value;
    return true;
  }
  if (lists(accepted, "COLLECTOR") && starts_with(text, "collector", ':'))
    return true; // a hint that a factor is used again
  return lists(accepted, text) || (lists(accepted, "SHAPE") && read_shape(text, instruction));
}

const char *cute_ptx_decode(Arena *arena, PtxInstruction *instruction) {
  Spelling spelling = {0};
  unsigned taken = 0;
  bool fits = split(arena, instruction, &spelling);
  for (size_t i = 0; fits && i < sizeof tables / sizeof *tables; i++)
    for (const Opcode *row = tables[i]; row->pattern; row++) {
      unsigned match = match_pattern(row->pattern, &spelling);
      if (__builtin_popcount(match) > __builtin_popcount(taken) &&
          types_fit(row->types, instruction, spelling.type_count)) {
        instruction->opcode = row;
        taken = match;
      }
    }
  if (!instruction->opcode)
    return cute_arena_format(arena, "the simulator does not know the instruction '%s'",
                             instruction->name);
  int window_count = 0;
  for (int i = 0; i < spelling.word_count; i++)
    if (!(taken >> i & 1) && !read_word(spelling.words[i], instruction, &window_count))
      return cute_arena_format(arena, "the simulator does not know '.%s' in the instruction '%s'",
                               spelling.words[i], instruction->name);
  return NULL;
}
