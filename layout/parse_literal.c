// Reading tuples, layouts, tiles, swizzles and composed layouts.
#include "layout/scanner.h"

// A tuple; or else a tile, which may be one layout.
typedef struct Item {
  const Tuple *tuple;
  Tile tile;
} Item;

static Item parse_item(Scanner *s);

// What follows the ? of a dynamic leaf.
static Int parse_dynamic(Scanner *s) {
  Int leaf = {.value = 1, .width = 32};
  if (!cute_scan_accept(s, "{"))
    return leaf;
  bool wide = cute_scan_keyword(s, "i64");
  bool has_width = wide || cute_scan_keyword(s, "i32");
  leaf.width = wide ? 64 : 32;
  if (cute_scan_keyword(s, "div")) {
    cute_scan_expect(s, "=");
    leaf.value = cute_scan_integer(s, 1, wide ? INT64_MAX : INT32_MAX);
  } else if (!has_width) {
    cute_scan_fail(s, "i32, i64 or div=N");
  }
  cute_scan_expect(s, "}");
  return leaf;
}

static bool starts_integer(const Scanner *s) {
  return s->next < s->end && (cute_is_digit(*s->next) || *s->next == '-');
}

static const Tuple *parse_leaf(Scanner *s) {
  if (s->lenient && cute_scan_keyword(s, "None"))
    return cute_tuple_underscore();
  // CuTe C++ prints the static integer 4 as _4.
  if (cute_scan_accept(s, "_") && !(s->lenient && starts_integer(s)))
    return cute_tuple_underscore();
  Int scale = cute_int(1);
  if (cute_scan_accept(s, "?"))
    scale = parse_dynamic(s);
  else if (starts_integer(s))
    scale = cute_int(cute_scan_integer(s, INT64_MIN, INT64_MAX));
  else
    cute_scan_fail(s, "an integer, '?' or '('");
  // The text names the innermost mode first.
  int basis[LIMIT_DEPTH], first = LIMIT_DEPTH;
  while (cute_scan_accept(s, "@")) {
    if (first == 0)
      cute_fail(s->g, "a basis is nested deeper than the limit, %d", LIMIT_DEPTH);
    else
      basis[--first] = (int)cute_scan_integer(s, 0, LIMIT_BASIS_MODE);
  }
  return cute_tuple_basis(s->g, scale, LIMIT_DEPTH - first, basis + first);
}

// In a type, a shape without a stride stands for its compact layout.
static Layout compact_layout(Scanner *s, const Tuple *shape) {
  cute_value(s->g, (Value){.kind = KIND_SHAPE, .tuple = shape});
  Algebra types = {.arena = s->g->arena};
  Layout layout = {shape, s->g->error ? shape : cute_compact_strides(&types, shape)};
  if (types.error)
    cute_fail(s->g, "%s", types.error);
  return layout;
}

// Outside a type, each leaf n of a tuple stands for the layout n:1, as in CuTe.
static Tile tile_of(Scanner *s, Item item) {
  const Tuple *t = item.tuple;
  if (!t)
    return item.tile;
  if (t->kind == TUPLE_UNDERSCORE)
    return (Tile){.kind = TILE_UNDERSCORE};
  if (!s->lenient)
    return cute_tile_of_layout(compact_layout(s, t));
  if (t->kind == TUPLE_INT)
    return cute_tile_of_layout((Layout){t, cute_tuple_leaf(s->g, cute_int(1))});
  Tile *modes = CUTE_NEW(s->g->arena, Tile, t->count);
  for (int i = 0; i < t->count && !s->g->error; i++)
    modes[i] = tile_of(s, (Item){.tuple = t->modes[i]});
  return (Tile){.kind = TILE_LIST, .count = t->count, .modes = modes};
}

// What follows an opening bracket. Parentheses make a tuple, unless they hold a layout.
static Item parse_list(Scanner *s, const char *separator, const char *close) {
  const Tuple **tuples = NULL; // all items, until one is a tile
  Tile *tiles = NULL;
  int count = 0, tile_count = 0;
  bool is_tile = *close != ')', closed = cute_scan_accept(s, close);
  while (!closed && !s->g->error) {
    Item item = parse_item(s);
    if (!is_tile && !item.tuple && !s->lenient)
      cute_fail(s->g, "a tuple cannot hold a layout or a tile; a tile is written [4:1;8:1]");
    is_tile |= !item.tuple;
    if (is_tile) {
      while (tile_count < count)
        CUTE_PUSH(s->g->arena, tiles, tile_count, tile_of(s, (Item){.tuple = tuples[tile_count]}));
      CUTE_PUSH(s->g->arena, tiles, tile_count, tile_of(s, item));
      count++;
    } else {
      CUTE_PUSH(s->g->arena, tuples, count, item.tuple);
    }
    if (count > LIMIT_LEAVES)
      cute_fail(s->g, "a list has more leaves than the limit, %d", LIMIT_LEAVES);
    bool more = cute_scan_accept(s, separator) || (s->lenient && cute_scan_accept(s, ","));
    closed = (!more || s->lenient) && cute_scan_accept(s, close);
    if (!more && !closed)
      cute_scan_fail(s, cute_arena_format(s->g->arena, "'%s' or '%s'", separator, close));
  }
  if (is_tile)
    return (Item){.tile = {.kind = TILE_LIST, .count = count, .modes = tiles}};
  return (Item){.tuple = cute_tuple_list(s->g, count, tuples)};
}

// A leaf or a list.
static Item parse_primary(Scanner *s) {
  char open = cute_scan_peek(s);
  if (open != '(' && open != '[' && !(open == '<' && s->lenient))
    return (Item){.tuple = parse_leaf(s)};
  s->next++;
  Item item = {.tuple = cute_tuple_underscore()};
  if (cute_scan_descend(s))
    item = open == '[' ? parse_list(s, ";", "]") : parse_list(s, ",", open == '(' ? ")" : ">");
  s->depth--;
  return item;
}

static const Tuple *parse_tuple(Scanner *s) {
  const char *start = s->next;
  Item item = parse_primary(s);
  if (item.tuple)
    return item.tuple;
  s->next = start;
  cute_scan_fail(s, "a tuple");
  return cute_tuple_underscore();
}

static Item parse_item(Scanner *s) {
  Item item = parse_primary(s);
  if (!item.tuple || !cute_scan_accept(s, ":"))
    return item;
  return (Item){.tile = cute_tile_of_layout((Layout){item.tuple, parse_tuple(s)})};
}

static Layout parse_layout(Scanner *s) {
  const Tuple *shape = parse_tuple(s);
  return cute_scan_accept(s, ":") ? (Layout){shape, parse_tuple(s)} : compact_layout(s, shape);
}

// C++ prints "smem_ptr[16b](unset)" for the offset where the swizzle acts on the byte addresses of
// 16-bit elements. Gives the swizzle that does the same to their offsets.
static Swizzle parse_pointer_flag(Scanner *s, Swizzle swizzle) {
  int64_t bits = cute_scan_integer(s, 1, 128);
  if (bits & (bits - 1))
    cute_scan_fail(s, "a power of two");
  cute_scan_expect(s, "b](unset)");
  if (!s->g->error && swizzle.base >= 0 && swizzle.base < 32)
    swizzle.base += 3 - __builtin_ctzll((uint64_t)bits);
  return swizzle;
}

// What follows the "A o" of "A o offset o B".
static Value parse_composed(Scanner *s, Value inner) {
  bool on_bytes = s->lenient && inner.kind == KIND_SWIZZLE && cute_scan_accept(s, "smem_ptr[");
  if (on_bytes)
    inner.swizzle = parse_pointer_flag(s, inner.swizzle);
  Value value = {.kind = KIND_COMPOSED_LAYOUT, .inner = cute_value(s->g, inner)};
  value.tuple = on_bytes ? cute_tuple_leaf(s->g, cute_int(0)) : parse_tuple(s);
  if (s->lenient && cute_scan_accept(s, ":")) { // "A o B", with no offset
    value.layout = (Layout){value.tuple, parse_tuple(s)};
    value.tuple = cute_tuple_leaf(s->g, cute_int(0));
    return value;
  }
  cute_scan_expect(s, "o");
  value.layout = parse_layout(s);
  return value;
}

static Value parse_as(Scanner *s, Kind kind) {
  Value value = {.kind = kind};
  switch (kind) {
  case KIND_TILE: value.tile = tile_of(s, parse_item(s)); break;
  case KIND_LAYOUT: value.layout = parse_layout(s); break;
  case KIND_SWIZZLE:
    if (!cute_scan_swizzle(s, &value.swizzle))
      cute_scan_fail(s, "S<bits,base,shift>");
    break;
  case KIND_COMPOSED_LAYOUT:
    value = parse_as(s, cute_scan_peek(s) == 'S' ? KIND_SWIZZLE : KIND_LAYOUT);
    cute_scan_expect(s, "o");
    return parse_composed(s, value);
  default: value.tuple = parse_tuple(s);
  }
  return value;
}

static Value parse_any(Scanner *s) {
  Value value = {.kind = KIND_SWIZZLE};
  if (!cute_scan_swizzle(s, &value.swizzle)) {
    Item item = parse_item(s);
    if (item.tuple) {
      Kind integers = item.tuple->has_basis ? KIND_STRIDE : KIND_INT_TUPLE;
      return (Value){.kind = item.tuple->has_underscore ? KIND_COORD : integers,
                     .tuple = item.tuple};
    }
    if (item.tile.kind != TILE_LAYOUT)
      return (Value){.kind = KIND_TILE, .tile = item.tile};
    value = (Value){.kind = KIND_LAYOUT, .layout = item.tile.layout};
  }
  return cute_scan_accept(s, "o") ? parse_composed(s, value) : value;
}

static const Value *finish(Algebra *g, Value value) {
  const Value *checked = cute_value(g, value);
  return g->error ? NULL : checked;
}

const Value *cute_literal_parse_as(Algebra *g, Kind kind, const char *text, size_t length) {
  Scanner s = cute_scanner(g, text, length);
  Value value = parse_as(&s, kind);
  cute_scan_expect_end(&s);
  return finish(g, value);
}

const Value *cute_literal_parse_prefix(Algebra *g, const char *text, size_t length, size_t *used) {
  Scanner s = cute_scanner(g, text, length);
  s.lenient = true;
  Value value = parse_any(&s);
  *used = s.next - text;
  return finish(g, value);
}

const Value *cute_literal_parse(Algebra *g, const char *text, size_t length) {
  Scanner s = cute_scanner(g, text, length);
  s.lenient = true;
  Value value = parse_any(&s);
  cute_scan_expect_end(&s);
  return finish(g, value);
}
