// Builds a program call by call, for front ends. Each op is inferred when it is applied, by the
// code that specializes source, so every value has its type at once. See docs/builder.md.
//
// A builder belongs to one thread at a time, and never calls its client. It copies what it is
// given. What it returns lives as long as it does, unless that is said otherwise.
//
// A call that fails writes nothing, and the builder goes on. It remembers the first failure, and
// will not finish its function until cute_builder_recover, so a client may look only at the end.
#ifndef CUTE_BUILDER_H
#define CUTE_BUILDER_H

#include <cute/compiler.h>

typedef struct CuteBuilder CuteBuilder;

// The compiler gives the target, the import directories and the options of cute_builder_compile.
// It must outlive the builder.
CUTE_API CuteBuilder *cute_builder_create(CuteCompiler *compiler);
// Works in every state.
CUTE_API void cute_builder_destroy(CuteBuilder *builder);
// Says that the client has dealt with the failures so far.
CUTE_API void cute_builder_recover(CuteBuilder *builder);

// A place in the client's source, with the calls that led there. 0 is none.
typedef uint64_t CuteLocation;

// What is built from now on, and its errors, are at this place, in a function that was called at
// `caller`. Lines and columns count from 1. Returns the place, to serve as a caller.
CUTE_API CuteLocation cute_builder_locate(CuteBuilder *builder, const char *file, int line,
                                          int column, CuteLocation caller);

// ---- Values

// 0 is what a call gives that fails. A static value can be used anywhere; any other, until the
// region in which it was made ends.
typedef uint64_t CuteValue;

typedef struct CuteValues {
  int count;
  const CuteValue *items;
  const char *const *names; // NULL, or one for each item, which may be NULL
} CuteValues;

// CUTE_VALUES(a, b) lists values without names. It needs C's compound literals.
#define CUTE_VALUES(...)                                                                           \
  ((CuteValues){sizeof((CuteValue[]){__VA_ARGS__}) / sizeof(CuteValue),                            \
                (CuteValue[]){__VA_ARGS__}, NULL})

// A static value: none, a number, a tuple, a struct, or a text such as "(4,8):(1,4)", "_", "f32",
// "\"gmem\"" or the `text` of a static CuteType after "!cute.".
CUTE_API CuteValue cute_builder_constant(CuteBuilder *builder, CuteArgument constant);

// All that is known of a value at compile time, as a tree. Later releases may add fields.
typedef struct CuteType CuteType;
struct CuteType {
  const char *kind; // as the op cute.kind names it: "shape", "layout", "tensor", "scalar", ...
  const char *text; // without "!cute."
  bool is_static;   // the type is the whole value
  // A tuple or a tile is a leaf, an underscore, or else a list, whose parts are its modes.
  bool is_leaf, is_underscore;
  // The named parts. A layout, or the leaf of a tile: shape, stride. A composed layout: inner,
  // offset, outer. A tensor: iterator, layout. A swizzle: bits, base, shift. A pointer: swizzle and
  // offset, if it has them. A struct, an atom, a tiled copy or a tiled MMA: its fields.
  int part_count;
  const CuteType *const *parts;
  const char *const *part_names; // NULL for a list
  CuteInt integer;               // the leaf of a tuple; a bool, as 0 or 1
  int basis_count;               // of a stride's leaf, outermost mode first: 4@1@0 has {0, 1}
  const int *basis;
  double number;      // a float
  const char *string; // a string, or a function's name
  DLDataType element; // of a scalar, a pointer or a type
  CuteSpace space;    // of a pointer
  int64_t alignment;  // of a pointer, in bytes
};

// In one builder, equal types are one pointer. This also answers after the value's region.
CUTE_API const CuteType *cute_builder_type(CuteBuilder *builder, CuteValue value);

// ---- Ops
//
// With no function open, ops and calls still work where their results are static and they have no
// effect, as in layout algebra.

// Start from zeroes. The three ops with a callee are "call", "launch" and "occupancy".
typedef struct CuteOp {
  const char *name;    // "local_tile", or "cute.local_tile"
  CuteValues operands; // converted as in source; names go to the operands or parameters so named
  int parameter_count; // the integers of size<[0, 1]>; a flag, as in ptx<{pure}>, is a 1
  const int64_t *parameters;
  const char *type;   // what the first result is cast to; "cast" and "static" need it
  CuteValue callee;   // from cute_builder_import or cute_builder_end_kernel
  CuteValues clauses; // of a launch, named grid, block, cluster, smem, ...; a number or tuple each
} CuteOp;

typedef struct CuteResults {
  CuteValues values;
  // Not 0 if the callee has stopped to call this hook. `values` are then the hook's arguments, and
  // a region is open, in which the client builds the hook's body.
  CuteValue hook;
  CuteLocation caller; // of the hook
} CuteResults;

// `results` may be NULL, but then the callee can call no hook.
CUTE_API CuteStatus cute_builder_apply(CuteBuilder *builder, const CuteOp *op,
                                       CuteResults *results);
// The same for an op that needs only operands. Gives its first result, or none if it has none.
CUTE_API CuteValue cute_builder_op(CuteBuilder *builder, const char *name, CuteValues operands);

// The function or kernel `name` of a source file, which is found as cute.import would find it from
// the current location, and is read once.
CUTE_API CuteValue cute_builder_import(CuteBuilder *builder, const char *path, const char *name);
// A function that source can call like any other. The client builds its body anew for each call.
CUTE_API CuteValue cute_builder_hook(CuteBuilder *builder, const char *name);
// Returns `values` from the hook. The op that called it goes on, and sets `results` again.
CUTE_API CuteStatus cute_builder_end_hook(CuteBuilder *builder, CuteValues values,
                                          CuteResults *results);

// ---- Regions
//
// They nest. A begin call that fails opens nothing. An end call that fits the innermost region ends
// it in any case, and discards it if it fails. After a failure, arrays of results hold zeroes.

// Ends the innermost region, and discards what was built since it began. For a hook, that is the
// whole op that called it.
CUTE_API CuteStatus cute_builder_abandon(CuteBuilder *builder);

// The builder's one host function, which is the program's entry. The arguments are those of
// cute_compile; a number is a run-time one unless it has CUTE_ARGUMENT_CONSTANT. Sets parameters[i]
// for arguments[i]. `unaliased` is NULL, or says of each whether it is `restrict`.
CUTE_API CuteStatus cute_builder_begin_function(CuteBuilder *builder, const char *name,
                                                const CuteArgument *arguments, int count,
                                                const bool *unaliased, CuteValue *parameters);
// The same for a function that kernels call. It makes no program: cute_builder_print gives its
// definition, for other source to hold.
CUTE_API CuteStatus cute_builder_begin_device_function(CuteBuilder *builder, const char *name,
                                                       const CuteArgument *arguments, int count,
                                                       const bool *unaliased,
                                                       CuteValue *parameters);
// Each result is a scalar or an integer. To a host function it adds a parameter, named result0,
// result1 and so on: a generic pointer, through which a call stores it.
CUTE_API CuteStatus cute_builder_end_function(CuteBuilder *builder, CuteValues results);

// A kernel whose parameters have the types and names of `arguments`; it is begun in host code. It
// may also use that code's other values, which each launch then passes by itself.
CUTE_API CuteStatus cute_builder_begin_kernel(CuteBuilder *builder, const char *name,
                                              CuteValues arguments, const bool *unaliased,
                                              CuteValue *parameters);
// The kernel, which can be launched until the region or branch around it is left.
CUTE_API CuteValue cute_builder_end_kernel(CuteBuilder *builder);

// A run-time branch, also if the condition is static. It starts in the branch for true.
CUTE_API CuteStatus cute_builder_begin_if(CuteBuilder *builder, CuteValue condition);
// Goes to the end of either branch, any number of times.
CUTE_API CuteStatus cute_builder_enter_branch(CuteBuilder *builder, bool truth);
// Each result has the join of its two types. Messages use the names of `if_true`.
CUTE_API CuteStatus cute_builder_end_if(CuteBuilder *builder, CuteValues if_true,
                                        CuteValues if_false, CuteValue *results);

// The client's side of a run-time loop. Each call below reads `variables`, and replaces them.
typedef struct CuteLoop {
  int count;
  CuteValue *variables;     // that the loop carries
  const char *const *names; // for messages; may be NULL
  int unroll;               // 0 leaves it open, 1 forbids it, and N asks for N rounds at a time
  // Begin with the widest types, so that these never ask for the body again: integers, also in
  // tuples, have 64 bits and no divisor, constants are i1 or f64, and pointers forget alignment.
  bool widen;
  CuteValue counter; // set for the body of a `for`
  bool again;        // set by cute_builder_end_loop
} CuteLoop;

// `end` is excluded, and `step` is positive.
CUTE_API CuteStatus cute_builder_begin_for(CuteBuilder *builder, CuteLoop *loop, CuteValue start,
                                           CuteValue end, CuteValue step);
// Opens the region that computes the condition.
CUTE_API CuteStatus cute_builder_begin_while(CuteBuilder *builder, CuteLoop *loop);
// Ends that region, which cannot change the variables, and opens the body.
CUTE_API CuteStatus cute_builder_begin_do(CuteBuilder *builder, CuteLoop *loop,
                                          CuteValue condition);
// Takes the variables for the next round, and gives those after the loop. But if their types have
// widened, it sets `again`: the loop is then as if just begun, with those types.
CUTE_API CuteStatus cute_builder_end_loop(CuteBuilder *builder, CuteLoop *loop);

// ---- The program, once its function has ended

// Source for cute-opt, cute-run and cute_compile. The caller frees it with cute_string_destroy.
CUTE_API char *cute_builder_print(CuteBuilder *builder, bool with_locations);
// As cute_compile does with that source and the function's arguments, through the disk cache.
CUTE_API CuteProgram *cute_builder_compile(CuteBuilder *builder);

#endif
