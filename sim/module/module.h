// A whole PTX module, as any compiler writes it, linked for one of its entries.
//
// The simulator interprets it with the instructions of sim/ptx/. Each instruction is a site of its
// own, with the same number.
#ifndef CUTE_SIM_MODULE_MODULE_H
#define CUTE_SIM_MODULE_MODULE_H

#include "sim/program.h"

// Local, parameter and constant addresses fit 32 bits, as on a GPU, and lie apart.
enum {
  LOCAL_START = 256,
  LOCAL_END = 512 * 1024,
  PARAMETER_START = 1 << 20,
  MAX_PARAMETER_BYTES = 32764,
  CONSTANT_START = 2 << 20,
  MAX_CONSTANT_BYTES = 64 * 1024,
};

// A GPU reserves this much shared memory in each block, zeroed, which cooperative groups use.
enum { RESERVED_SHARED_BYTES = 1024, RESERVED_SHARED_SCRATCH = 64 };

// The address of a function is this plus its symbol's number. Nothing is ever mapped there.
#define FUNCTION_START (UINT64_C(1) << 62)

typedef struct PtxParameter {
  const char *name;
  int line, column;
  const PtxType *type; // of its elements
  bool is_array;
  uint32_t size;
  PtxValue place; // a register, or its address
} PtxParameter;

// Does the work of a function that a GPU's driver provides.
typedef uint64_t PtxBuiltin(Thread *thread, const uint64_t *arguments);

typedef struct PtxFunction {
  bool is_entry, has_body;
  int parameter_count, result_count;
  PtxParameter *parameters, *results;
  int first, end; // its instructions
  int register_count;
  uint32_t frame_bytes, frame_alignment;
  const char *unknown; // why one of them cannot be run, as a located error; or NULL
  PtxBuiltin *builtin;

  // The directives of an entry; 0 where it has none.
  uint32_t parameter_bytes;
  int64_t required_block[3], required_cluster[3];
  int64_t most_threads, most_cluster_blocks, most_registers, least_blocks;
} PtxFunction;

// Bytes of a variable's first value.
typedef struct PtxInitializer {
  uint64_t offset;
  PtxValue value;
  uint8_t size, shift; // it takes the bits of the value from `shift` on
  bool is_generic;
} PtxInitializer;

// A function, or a variable that lies in no frame.
typedef struct PtxSymbol {
  const char *name;
  int line, column;
  PtxFunction *function;
  Window window;
  const PtxType *type;
  uint64_t size, alignment;
  bool is_external;
  size_t initializer_count;
  PtxInitializer *initializers;

  // From linking.
  bool is_used;
  uint64_t address; // in its window
  int site;         // of a shared variable's declaration
} PtxSymbol;

// What a .loc says.
typedef struct PtxSourceLine {
  int file, line, column;
  struct PtxSourceLine *caller; // where it was inlined
  const char *location;         // as a site has it, once that is needed
} PtxSourceLine;

typedef struct PtxPosition {
  int line, column; // in the PTX
  PtxSourceLine *source;
} PtxPosition;

typedef struct PtxSourceFile {
  int number;
  const char *path;
} PtxSourceFile;

typedef struct PtxModule {
  SimProgram program; // its arena owns all that follows
  const char *path, *target;
  DecodedSite code; // all functions, one after another
  PtxPosition *positions;
  int symbol_count, file_count;
  PtxSymbol *symbols;
  PtxSourceFile *files;

  // From linking.
  const PtxSymbol *entry;
  const char *location;    // of the entry
  const char *unsimulated; // a located error, if only a GPU can run the entry
  char *constants;
  uint32_t constant_bytes, static_shared_bytes;
  uint32_t reserved_shared; // its address, or 0 if the entry does not ask for it
  bool is_cooperative;      // it synchronizes its grid, so all blocks must be resident
  struct PtxHeap *heap;     // NULL unless it calls malloc
} PtxModule;

// `text` ends with its first NUL, and need not outlive the module. A NULL `entry` is the only one.
// Records a failure for cute_error_message, with its location.
PtxModule *cute_ptx_module_load(const char *path, const char *text, const char *entry);
void cute_ptx_module_destroy(PtxModule *module);

static inline bool is_reserved_shared(const PtxModule *module, uint32_t address) {
  return module && module->reserved_shared &&
         address - module->reserved_shared < RESERVED_SHARED_BYTES;
}

// The kernel of a launch whose `module` is set.
void cute_ptx_module_kernel(void *const *parameters);

// ---- The steps of loading. Each gives false once it has recorded a failure.

bool cute_ptx_module_parse(PtxModule *module, const char *text);
bool cute_ptx_module_link(PtxModule *module, const char *entry);
// Gives the instructions and shared variables that are used their sites.
void cute_ptx_module_locate(PtxModule *module);
// "file:line:column" in the PTX.
const char *cute_ptx_module_location(PtxModule *module, int line, int column);
// NULL if the driver has no such function.
PtxBuiltin *cute_ptx_module_builtin(PtxModule *module, const PtxSymbol *symbol);
void cute_ptx_module_release_heap(PtxModule *module);

#endif
