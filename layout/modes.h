// What the files of the algebra share: a layout as a flat list of modes, and the wording of its
// preconditions.
#ifndef CUTE_LAYOUT_MODES_H
#define CUTE_LAYOUT_MODES_H

#include "layout/layout.h"

// The part of a coordinate that a stride steps along: {1, 0} for 4@0@1. Empty for an integer.
typedef struct Axis {
  int depth;
  const int *path;
} Axis;

typedef struct Mode {
  Int extent, stride;
  Axis axis;
  int position; // in the list that it was last pushed to; sorting keeps it
} Mode;

typedef struct Modes {
  int count;
  Mode *items;
} Modes;

bool cute_axis_equal(Axis a, Axis b);
// The strides 1@... that map each leaf of `shape` to its own axis below `axis`.
const Tuple *cute_axis_strides(Algebra *g, Axis axis, const Tuple *shape);

Modes cute_modes_of(Algebra *g, Layout a);
void cute_modes_push(Algebra *g, Modes *modes, Mode mode);
// A single mode is a leaf, and none is 1:0.
Layout cute_modes_layout(Algebra *g, Modes modes);
// Merges static neighbours and drops extents of 1, but for a last one: it gives the layout's
// values past its size.
Modes cute_modes_merge(Algebra *g, Modes modes);
// The same, and that last one goes too.
Layout cute_modes_coalesce(Algebra *g, Modes modes);
// `a` with fewer modes than merging leaves, where a dynamic extent goes on from a static mode; or
// `a` itself. CuTe keeps those apart, so this is only for what would else be refused.
Layout cute_layout_fuse(Algebra *g, Layout a);
// The modes that may move, having neither a static extent 1 nor a static stride 0. Static strides
// ascend, and dynamic ones follow; equals keep their order.
Modes cute_modes_sorted(Algebra *g, Modes modes);

// Calls `rule` with the modes of each axis, and nests the results like a coordinate. With a
// `shape`, the rule gets that axis's part of it, and parts that no axis reaches follow as
// identities.
typedef Layout AxisRule(Algebra *g, Modes modes, Axis axis, const Tuple *shape, void *data);
Layout cute_modes_by_axis(Algebra *g, Modes modes, const Tuple *shape, AxisRule *rule, void *data);

// An extent that is safe to divide by: one that holds 0 becomes its known divisor.
Int cute_extent_positive(Algebra *g, Int extent);
Int cute_int_magnitude(Algebra *g, Int a);

// ---- Preconditions

// The way from an operand down to one of its modes.
typedef struct ModePath ModePath;
struct ModePath {
  const ModePath *parent;
  int mode;
};

// What the user asked for, which opens every message: "cannot divide mode 1, 8:2, by 3:1: ".
typedef struct Task {
  const char *verb;
  const ModePath *path; // NULL for the whole operand
  Layout a;
  const char *preposition; // NULL if there is no second operand
  Layout b;
  const char *opening; // written when it is first needed
} Task;

enum { TASK_NUMBERS = 5 };
void cute_task_require(Algebra *g, Task *task, Int ok, const char *reason,
                       const Int numbers[TASK_NUMBERS]);
// Like cute_require.
#define TASK_REQUIRE(g, task, ok, reason, ...)                                                     \
  cute_task_require(g, task, ok, reason, (const Int[TASK_NUMBERS]){__VA_ARGS__})
void cute_task_fail(Algebra *g, Task *task, const char *reason);

// ---- The steps of a divide or a product

// Whether a composition must be right past the size of its left operand too.
typedef enum Domain { DOMAIN_SIZE, DOMAIN_UNBOUNDED } Domain;
Layout cute_task_compose(Algebra *g, Task *task, Layout a, Layout b, Domain domain);

// How a complement counts the copies that reach a shape.
typedef enum Counting {
  COUNT_COPIES,       // holes that no copy fits may stay
  COUNT_TILES,        // no holes; rounds up in each mode of the shape
  COUNT_FEWEST_TILES, // no holes; rounds up once over the static modes
} Counting;
Layout cute_task_complement(Algebra *g, Task *task, Layout a, const Tuple *shape,
                            Counting counting);

#endif
