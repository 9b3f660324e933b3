// A cute value: a tree whose dynamic leaves have handles. Without the handles it is a type.
//
// Everything known at compile time is part of the type, so a value with no dynamic leaf costs
// nothing at run time. Values are immutable and share parts.
#ifndef CUTE_LAYOUT_VALUE_H
#define CUTE_LAYOUT_VALUE_H

#include "layout/element.h"
#include "layout/layout.h"

// The comments show each type's text, which follows "!cute." in MLIR.
typedef enum Kind {
  KIND_INT_TUPLE,       // int_tuple<"(4,?{i64 div=8})">
  KIND_SHAPE,           // shape<"(4,8)">
  KIND_STRIDE,          // stride<"(1@0,?)">
  KIND_COORD,           // coord<"(_,2)">
  KIND_TILE,            // tile<"[4:1;_]">
  KIND_LAYOUT,          // layout<"(4,8):(1,4)">
  KIND_COMPOSED_LAYOUT, // composed_layout<"S<3,4,3> o 0 o (8,64):(64,1)">
  KIND_SWIZZLE,         // swizzle<"S<3,4,3>">
  KIND_POINTER,         // ptr<f16, smem, align<1024>, S<3,4,3>>; align and swizzle are optional;
                        // ptr<f16, smem, align<16>, S<3,4,3> o "?"> is swizzled from its origin
  KIND_TENSOR,          // tensor<f32, gmem, align<16>, "(?,64):(64,1)">, with a pointer's parts;
                        // tensor<coord<"(?,0)">, "(4,4):(1@0,1@1)">
  KIND_TENSOR_MAP,      // tensor_map: the address of a TMA descriptor
  // Compile-time constants. A constant integer is a static int_tuple.
  KIND_NONE,     // const<none>
  KIND_BOOL,     // const<true>
  KIND_FLOAT,    // const<1.5>, const<-inf>
  KIND_STRING,   // const<"text">
  KIND_TYPE,     // const<f32>
  KIND_FUNCTION, // const<@name>
  // Records: named fields.
  KIND_STRUCT,    // struct<rows = int_tuple<"?">, scale = f32>
  KIND_COPY_ATOM, // copy_atom<...>, and so on
  KIND_TILED_COPY,
  KIND_MMA_ATOM,
  KIND_TILED_MMA,
  KIND_ANY, // any: the placeholder of generic code
  // These are MLIR's own types.
  KIND_SCALAR,  // f32, ui8, i1
  KIND_FOREIGN, // any other
  KIND_COUNT,
} Kind;

typedef struct Value Value;

typedef struct Field {
  const char *name;
  const Value *value;
} Field;

struct Value {
  Kind kind;
  // The four tuple kinds; a composed layout's offset. A swizzled pointer may have an integer here:
  // its address is then `handle` plus the swizzle of that many bytes.
  const Tuple *tuple;
  Tile tile;          // tile
  Layout layout;      // layout, tensor; the B of a composed layout "A o offset o B"
  const Value *inner; // a composed layout's A; a tensor's iterator: a pointer or an int_tuple
  Swizzle swizzle;    // swizzle; a pointer's, which acts on byte addresses (bits is 0 for none)
  Element element;    // scalar, pointer, type
  Space space;        // pointer
  int64_t alignment;  // pointer: a power of two, in bytes
  Handle handle;      // scalar, pointer, tensor map, foreign
  bool truth;         // bool
  double number;      // float
  const char *text;   // string, function; a foreign value's type, for messages
  int field_count;    // records
  const Field *fields;
  const void *foreign_type; // a foreign value's MlirType
  int parts, depth;         // what the limits count; set by cute_value
};

// A copy of `value` in the arena: cute_value(g, (Value){.kind = KIND_SHAPE, .tuple = t}).
// It is an error if no type describes it: a layout with a static extent below 1, a stride that
// mixes integers and bases, a shape with an underscore, a value past layout/limits.h, and so on.
const Value *cute_value(Algebra *g, Value value);
const char *cute_kind_name(Kind kind);
// int_tuple, shape, stride or coord.
static inline bool cute_kind_is_tuple(Kind kind) { return kind <= KIND_COORD; }
// One of the first eight, whose text is a quoted literal.
static inline bool cute_kind_is_literal(Kind kind) { return kind <= KIND_SWIZZLE; }
static inline bool cute_kind_is_record(Kind kind) {
  return kind >= KIND_STRUCT && kind <= KIND_TILED_MMA;
}
// The record's field of that name, or NULL.
const Value *cute_value_field(const Value *record, const char *name);

// ---- Text

// Reads a type's text, with or without "!cute.". Scalars are types too. NULL on failure.
const Value *cute_type_parse(Algebra *g, const char *text, size_t length);
// The canonical text, without "!cute.": equal types have equal texts.
const char *cute_type_text(Algebra *g, const Value *type);

// Reads "(4,8):(1,4)" and its kin, finding the kind from the text: an int_tuple, or a coord if it
// has an underscore, a stride if it has a basis, a layout, a tile, a swizzle or a composed layout.
// Takes the spellings of CuTe C++ and Python too. NULL on failure.
const Value *cute_literal_parse(Algebra *g, const char *text, size_t length);
// The same for the literal that `text` starts with; `*used` gets its length.
const Value *cute_literal_parse_prefix(Algebra *g, const char *text, size_t length, size_t *used);
// Reads the part between the quotes of a type of one of the first eight kinds. NULL on failure.
const Value *cute_literal_parse_as(Algebra *g, Kind kind, const char *text, size_t length);
// The part between the quotes of one of the first eight kinds.
const char *cute_literal_text(Algebra *g, const Value *value);
const char *cute_tuple_text(Algebra *g, const Tuple *t);
const char *cute_layout_text(Algebra *g, Layout a);
const char *cute_tile_text(Algebra *g, Tile tile);
// The shortest text that reads back as this number, and as a float: 1.0, 1.0e+100, -inf, nan.
const char *cute_float_text(Algebra *g, double number);

// A printf format for one of the first eight kinds: its literal, with %d or %lld in place of each
// dynamic leaf. The value's slots are the arguments.
const char *cute_literal_format(Algebra *g, const Value *value);

// ---- Dynamic leaves, in the order of the text

typedef struct Slot {
  Kind kind;       // KIND_SCALAR, KIND_POINTER, KIND_TENSOR_MAP or KIND_FOREIGN
  Element element; // of a scalar; a leaf of a tuple is an i32 or an i64
  Space space;     // of a pointer
  Handle handle;
} Slot;

int cute_value_slot_count(const Value *value);
const Slot *cute_value_slots(Algebra *g, const Value *value);
// The value of that type whose dynamic leaves are `handles`.
const Value *cute_value_bind(Algebra *g, const Value *type, const Handle *handles);

// ---- Relations between types

bool cute_type_equal(const Value *a, const Value *b);
// Whether `written` is `inferred`, but for stating less divisibility or alignment.
bool cute_type_admits(const Value *written, const Value *inferred);
// The same type, with nothing known to divide a dynamic leaf.
const Value *cute_type_without_divisors(Algebra *g, const Value *type);
// The most exact type that holds both: unequal leaves become dynamic, of the greater width, and
// divisors and alignments take the gcd. Different structures are an error.
const Value *cute_type_join(Algebra *g, const Value *a, const Value *b);
// `value` as a `type` of the same structure; the four tuple kinds convert to each other. Static
// leaves become dynamic and widths change. What the type states beyond what is known of an
// integer (a static value, a divisor, a narrower width) is a precondition. Stating more
// alignment is an error.
const Value *cute_value_conform(Algebra *g, const Value *value, const Value *type);

#endif
