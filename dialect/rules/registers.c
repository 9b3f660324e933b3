// Packs elements into 32-bit words, and back.
#include "dialect/rules/registers.h"

#include "dialect/rules/access.h"
#include "dialect/rules/tensor.h"

enum { MOST_PER_WORD = 8 };

static bool is_own_word(Element element, bool keep_floats) {
  return element == ELEMENT_I32 || element == ELEMENT_U32 || element == ELEMENT_F64 ||
         (element == ELEMENT_F32 && keep_floats);
}

static int elements_per_word(Element element) {
  return element == ELEMENT_F64 ? 1 : 32 / cute_elements[element].bits;
}

bool cute_fragment_is_words(Algebra *g, const Value *value) {
  if (!cute_tensor_is_fragment(value))
    return false;
  int bits = cute_elements[value->inner->element].bits;
  return bits <= 32 && value->inner->element != ELEMENT_BOOL &&
         cute_tensor_static_size(g, value, "a fragment") * bits % 32 == 0;
}

Words cute_fragment_words(Call *call, const Value *fragment, bool keep_floats) {
  Builder *b = call->ir;
  Element element = fragment->inner->element;
  int per_word = elements_per_word(element);
  const Handle *elements = cute_tensor_read(call, (Access){.tensor = fragment}, NULL);
  int count = cute_tensor_static_size(call->g, fragment, "the fragment") / per_word;
  Words words = {count, CUTE_NEW(call->g->arena, MlirValue, count)};
  for (int i = 0; i < count; i++) {
    MlirValue lanes[MOST_PER_WORD];
    for (int lane = 0; lane < per_word; lane++)
      lanes[lane] = cute_ssa(elements[i * per_word + lane]);
    words.items[i] = cute_build_pack(b, per_word, lanes);
    if (!is_own_word(element, keep_floats))
      words.items[i] = cute_build_unary(b, "llvm.bitcast", words.items[i], cute_int_type(b, 32));
  }
  return words;
}

void cute_fragment_set_words(Call *call, const Value *fragment, const MlirValue *words,
                             bool keep_floats) {
  Builder *b = call->ir;
  Element element = fragment->inner->element;
  int per_word = elements_per_word(element);
  int size = cute_tensor_static_size(call->g, fragment, "the fragment");
  MlirType type = cute_vector_type(cute_register_type(b, element), per_word);
  Handle *elements = CUTE_NEW(call->g->arena, Handle, size);
  for (int i = 0; i < size / per_word; i++) {
    MlirValue lanes[MOST_PER_WORD];
    MlirValue word = words[i];
    if (!is_own_word(element, keep_floats))
      word = cute_build_unary(b, "llvm.bitcast", word, type);
    cute_build_unpack(b, word, per_word, lanes);
    for (int lane = 0; lane < per_word; lane++)
      elements[i * per_word + lane] = lanes[lane].ptr;
  }
  cute_tensor_write(call, (Access){.tensor = fragment}, elements);
}

Words cute_words_part(Words words, int index, int parts) {
  int count = words.count / parts;
  return (Words){count, words.items + (ptrdiff_t)index * count};
}

const MlirType *cute_words_types(Builder *b, Words words) {
  MlirType *types = CUTE_NEW(b->g->arena, MlirType, words.count);
  for (int i = 0; i < words.count; i++)
    types[i] = cute_build_type_of(b, words.items[i]);
  return types;
}
