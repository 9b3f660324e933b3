// Runs the rule that makes an atom, and draws the layouts of its record.
#include "calculator/atoms.h"

#include "dialect/op.h"

#include <string.h>

static const Value *make_atom(Algebra *g, const char *text) {
  size_t name_length = strcspn(text, ",");
  const char *type = text + name_length + (text[name_length] != '\0');
  size_t type_length = strcspn(type, ",");
  Value name = {.kind = KIND_STRING, .text = cute_arena_string(g->arena, text, name_length)};
  Value element = {.kind = KIND_TYPE};
  if (!cute_element_parse(type, type_length, &element.element)) {
    cute_fail(g, "--atom takes NAME,TYPE[,NUMBER], such as wgmma,f16,64, not '%s'", text);
    return NULL;
  }
  bool is_mma = strstr(name.text, "mma") || strcmp(name.text, "fma") == 0;
  const char *op = is_mma ? "make_mma_atom" : "make_copy_atom";
  const Value *operands[6] = {cute_value(g, name), cute_value(g, element)};
  Call call = {.row = cute_op_row(op, strlen(op)), .g = g, .count = 2, .operands = operands};
  if (type[type_length]) {
    const char *number = type + type_length + 1;
    bool is_shape = is_mma && *number == '(';
    // The operand 'shape', 'n' or 'bits'.
    int place = is_shape ? 5 : is_mma ? 3 : 2;
    while (call.count < place)
      operands[call.count++] = cute_value(g, (Value){.kind = KIND_NONE});
    operands[call.count++] = is_shape ? cute_literal_parse_as(g, KIND_SHAPE, number, strlen(number))
                                      : cute_literal_parse(g, number, strlen(number));
  }
  return !g->error && cute_call_apply(&call) ? call.results[0] : NULL;
}

static Picture draw(Algebra *g, const Value *atom, const char *field, const Tuple *shape) {
  const Value *whole = cute_value_field(atom, field);
  Value shown = *whole;
  // Where all threads hold the same, as wgmma's do in shared memory, two give the same picture.
  Layout threads = cute_layout_mode(g, whole->layout, 0);
  if (cute_layout_size(g, threads).value > 2 && cute_int_is(cute_layout_cosize(g, threads), 1))
    shown.layout = cute_layout_pair(g, cute_layout_leaf(g, cute_int(2), cute_int(0)),
                                    cute_layout_mode(g, whole->layout, 1));
  Picture picture = cute_picture_of_threads(g, cute_value(g, shown), shape);
  picture.title = cute_arena_format(g->arena, "%s: %s", field, cute_literal_text(g, whole));
  return picture;
}

int cute_pictures_of_atom(Algebra *g, const char *text, Picture *pictures) {
  const Value *atom = make_atom(g, text);
  if (!atom)
    return 0;
  if (atom->kind == KIND_MMA_ATOM) {
    const Tuple *const *tile = cute_value_field(atom, "tile")->tuple->modes;
    pictures[0] = draw(g, atom, "a", cute_tuple_pair(g, tile[0], tile[2]));
    pictures[1] = draw(g, atom, "b", cute_tuple_pair(g, tile[1], tile[2]));
    pictures[2] = draw(g, atom, "c", cute_tuple_pair(g, tile[0], tile[1]));
    return 3;
  }
  // Each column is 16 bytes of memory, or all that the atom moves if that is less.
  int64_t size = cute_layout_cosize(g, cute_value_field(atom, "src")->layout).value;
  int64_t line =
      cute_gcd(size, 128 / cute_elements[cute_value_field(atom, "element")->element].bits);
  const Tuple *shape = cute_tuple_pair(g, cute_tuple_leaf(g, cute_int(line)),
                                       cute_tuple_leaf(g, cute_int(size / line)));
  pictures[0] = draw(g, atom, "src", shape);
  pictures[1] = draw(g, atom, "dst", shape);
  return 2;
}
