// Sites after decoding: each is a short list of PTX instructions, or one of a whole module.
#ifndef CUTE_SIM_PROGRAM_H
#define CUTE_SIM_PROGRAM_H

#include "sim/number.h"
#include "sim/sim.h"

typedef struct Thread Thread;
typedef struct PtxInstruction PtxInstruction;

enum { MAX_LOCALS = 128, MAX_OPERANDS = 9, MAX_TYPES = 5 };

typedef enum PtxValueKind {
  VALUE_NONE,     // absent, or the sink _
  VALUE_OPERAND,  // $N, or a register of a module
  VALUE_LOCAL,    // a register that the site declares
  VALUE_CONSTANT, // for a label, the index of the instruction after it
  VALUE_SPECIAL,  // a row of cute_ptx_specials
  VALUE_FRAME,    // the local address so many bytes into the frame of a module's function
  VALUE_SHARED,   // that shared address of the thread's own block, in a module
  VALUE_SYMBOL,   // so many bytes into a variable of a module; linking makes it a constant
} PtxValueKind;

typedef struct PtxValue {
  uint8_t kind;      // a PtxValueKind
  bool negated;      // !p
  bool is_predicate; // known only of a register that the site declares
  int symbol;        // of a module, from 1, if this is its address
  uint64_t value;
} PtxValue;

// One term; or those of {a, b} or a|p; or those of [a + offset] or [map, {x, y}].
typedef struct PtxOperand {
  const PtxValue *terms; // two can always be read
  int count;
  bool is_address, is_vector;
  int64_t offset;
} PtxOperand;

typedef enum Window {
  WINDOW_GENERIC,
  WINDOW_GLOBAL,
  WINDOW_LOCAL,
  WINDOW_PARAM,
  WINDOW_CONST,
  WINDOW_SHARED,
  WINDOW_CLUSTER,
} Window;

// The second source's effect on the first, in atomics, reductions and setp.
typedef enum Combine {
  COMBINE_NONE,
  COMBINE_ADD,
  COMBINE_MIN,
  COMBINE_MAX,
  COMBINE_AND,
  COMBINE_OR,
  COMBINE_XOR,
  COMBINE_INC,
  COMBINE_DEC,
  COMBINE_EXCHANGE,
} Combine;

// A comparison is the set of outcomes for which it holds.
enum { IF_LESS = 1, IF_EQUAL = 2, IF_GREATER = 4, IF_UNORDERED = 8 };

// Those from MMA_MXF8F6F4 on have scales.
// clang-format off
typedef enum MmaKind {
  MMA_NO_KIND, MMA_F16, MMA_TF32, MMA_F8F6F4, MMA_I8, MMA_MXF8F6F4, MMA_MXF4, MMA_MXF4NVF4,
} MmaKind;
// clang-format on

// What the dotted words of an instruction say. An absent one is 0.
typedef enum Modifier {
  MODIFIER_ORDER,    // AccessOrder
  MODIFIER_SCOPE,    // AccessScope
  MODIFIER_ROUNDING, // PtxRounding
  MODIFIER_INTEGRAL, // 1 + PtxRounding, for .rni and its kin
  MODIFIER_COMBINE,  // Combine
  MODIFIER_COMPARE,  // a set of IF_ bits
  MODIFIER_COUNT_OF, // the number in .v4, .x4 or .3d
  MODIFIER_FTZ,
  MODIFIER_SAT,
  MODIFIER_SATFINITE,
  MODIFIER_RELU,
  MODIFIER_NAN,
  MODIFIER_TRANS,
  MODIFIER_ALIGNED,
  MODIFIER_MULTICAST,
  MODIFIER_CACHE_HINT,
  MODIFIER_CARRY,
  MODIFIER_ABS,
  MODIFIER_XORSIGN,
  MODIFIER_CTA_GROUP,   // 1 or 2
  MODIFIER_KIND,        // MmaKind
  MODIFIER_SCALES,      // the number in .scale_vec::2X or .block32
  MODIFIER_PACKED_BITS, // the 4 of .b4x16_p64
  MODIFIER_PACK,
  MODIFIER_GATHER,
  MODIFIER_SHIFT_A,
  MODIFIER_COUNT,
} Modifier;

// A row of an instruction table.
typedef struct Opcode {
  // Words that must all appear, in this order. Of the rows that fit, the longest wins.
  const char *pattern;
  // The other words that may appear, or their classes: see sim/ptx/decode.c.
  const char *modifiers;
  // A letter for each type: i for an integer or a predicate, n for one of at most 64 bits, f for a
  // float, * for any.
  const char *types;
  // A letter for each operand: d destination, s source, D and S the same or a vector of them,
  // a address, * any source or an address, l label, L list of labels, R results of a call. Those
  // after a ? may be left out.
  const char *operands;
  void (*run)(Thread *thread, const PtxInstruction *instruction);
  int variant; // for `run`
} Opcode;

struct PtxInstruction {
  const Opcode *opcode;
  const char *name; // with all its dotted words
  PtxValue guard;
  const PtxType *types[MAX_TYPES];
  Window windows[2];
  uint8_t modifiers[MODIFIER_COUNT];
  int m, n, k;
  int operand_count;
  PtxOperand operands[MAX_OPERANDS];
};

typedef struct DecodedSite {
  const char *location;
  int place;         // the same for all sites with this location
  const char *error; // why the text cannot be run, or NULL
  int local_count, instruction_count;
  PtxInstruction *instructions;
  const PtxValue *special; // if the site only moves this special register to $0
} DecodedSite;

struct SimProgram {
  Arena arena;
  int site_count;
  DecodedSite *sites;
};

// Reads the text of a site into its instructions, or its error.
void cute_ptx_parse(Arena *arena, const char *text, DecodedSite *site);
// Gives the sites their places.
void cute_sim_program_number_places(SimProgram *program);
// NULL if there is none of that name, which has no dot.
const PtxType *cute_ptx_find_type(const char *word);
// Fills in what the instruction's name says. Returns NULL, or why there is no such instruction.
const char *cute_ptx_decode(Arena *arena, PtxInstruction *instruction);

typedef struct Special {
  const char *name; // with no %; a last "." stands for .x, .y and .z
  uint64_t (*read)(const Thread *thread, int axis);
} Special;

// Each table ends with a NULL name.
extern const Special cute_ptx_specials[];
extern const Opcode cute_ptx_control[], cute_ptx_integer[], cute_ptx_float[], cute_ptx_convert[],
    cute_ptx_memory[], cute_ptx_warp[], cute_ptx_barrier[], cute_ptx_mbarrier[], cute_ptx_copy[],
    cute_ptx_bulk[], cute_ptx_mma[], cute_ptx_wgmma[], cute_ptx_register_pool[], cute_ptx_calls[],
    cute_ptx_compare[], cute_ptx_packed[], cute_ptx_tensor_map[], cute_ptx_wmma[],
    cute_ptx_matrix_move[], cute_ptx_tmem[], cute_ptx_tmem_move[], cute_ptx_tmem_copy[],
    cute_ptx_tensor_queue[], cute_ptx_tensor_mma[];

#endif
