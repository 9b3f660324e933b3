// Tensors from DLPack, fake tensors, pointers and the marks that make a layout dynamic.
#include "test/unit/entry.h"

#include "runtime/tensor.h"

static _Alignas(64) float data[16];

// The layout, with its widths left out.
static const char *layout_of(const CuteTensor *tensor) {
  static char text[256];
  char *full = cute_tensor_layout(tensor), *end = text;
  for (const char *at = full; *at;) {
    if (strncmp(at, "{i64}", 5) == 0)
      at += 5;
    else if (strncmp(at, "i64 ", 4) == 0)
      at += 4;
    else
      *end++ = *at++;
  }
  *end = '\0';
  cute_string_destroy(full);
  return text;
}

static void check_type(CuteArgument argument, const char *expected) {
  char *type = cute_argument_type(&argument);
  CHECK_TEXT(type ? type : cute_error_message(), expected);
  cute_string_destroy(type);
}

// One tensor at a time.
static CuteTensor *view(int rank, int64_t *shape, int64_t *strides) {
  static CuteTensor *tensor;
  cute_tensor_destroy(tensor);
  DLTensor source = tensor_of(data, rank, shape, strides);
  return tensor = cute_tensor_from_dlpack(&source, 0);
}

static void test_accessors(void) {
  CuteTensor *t = view(2, NUMBERS(3, 4), NULL);
  CHECK_TEXT(layout_of(t), "(3,4):(4,1)");
  CHECK_INT(cute_tensor_size_in_bytes(t), 48);
  CHECK_INT(cute_tensor_leading_dim(t), 1);
  CHECK_INT(cute_tensor_alignment(t), 4);
  CHECK_INT(cute_tensor_memspace(t), CUTE_SPACE_GENERIC);
  CHECK(cute_tensor_iterator(t).as.pointer.address == data);
  CHECK_INT(cute_tensor_size_in_bytes(view(2, NUMBERS(2, 2), NUMBERS(-8, 2))), 44);
  CHECK_INT(cute_tensor_leading_dim(view(2, NUMBERS(1, 2), NUMBERS(1, 2))), CUTE_NO_MODE);
  CHECK_TEXT(layout_of(view(2, NUMBERS(0, 3), NULL)), "(?,3):(3,1)");
  CHECK(!view(1, NUMBERS(-1), NULL));
}

static void test_alignment_counts_the_byte_offset(void) {
  DLTensor source = tensor_of(data, 1, NUMBERS(8), NULL);
  source.byte_offset = 16;
  CuteTensor *tensor = cute_tensor_from_dlpack(&source, 16);
  CHECK(cute_tensor_data_ptr(tensor) == data + 4);
  cute_tensor_destroy(tensor);
  CHECK(!cute_tensor_from_dlpack(&source, 32));
  CHECK_CONTAINS(cute_error_message(), "aligned to 16 bytes, not 32");
  CHECK(!cute_tensor_from_dlpack(&source, 3));
}

static void test_capsules(void) {
  DLManagedTensor legacy = {.dl_tensor = tensor_of(data, 2, NUMBERS(3, 4), NUMBERS(4, 1))};
  DLManagedTensorVersioned versioned = {.version = {1, 99},
                                        .flags = DLPACK_FLAG_BITMASK_READ_ONLY,
                                        .dl_tensor = tensor_of(data, 2, NUMBERS(3, 4), NULL)};
  CuteTensor *a = cute_tensor_from_dlpack(&legacy.dl_tensor, 16);
  CuteTensor *b = cute_tensor_from_dlpack_versioned(&versioned, 16);
  const char *type = "!cute.tensor<f32, generic, align<16>, \"(3,4):(4,1)\">";
  check_type(cute_argument_tensor(a), type);
  check_type(cute_argument_tensor(b), type);
  CHECK_INT(cute_argument_tensor(b).flags, CUTE_ARGUMENT_READ_ONLY);
  cute_tensor_destroy(a);
  cute_tensor_destroy(b);
  versioned.version.major = 2;
  CHECK(!cute_tensor_from_dlpack_versioned(&versioned, 0));
  CHECK_CONTAINS(cute_error_message(), "DLPack 2.99");
}

static void test_narrow_elements(void) {
  const DLDataType fp4 = {kDLFloat4_e2m1fn, 4, 1};
  DLTensor source = tensor_of(data, 2, NUMBERS(4, 8), NULL);
  source.dtype = (DLDataType){kDLUInt, 8, 1};
  CuteTensor *tensor = cute_tensor_from_dlpack(&source, 0);
  CHECK_FAILS(cute_tensor_set_element_type(tensor, F32), "too small");
  CHECK_OK(cute_tensor_set_element_type(tensor, fp4));
  CHECK_TEXT(layout_of(tensor), "(4,8):(8,1)");
  CHECK_INT(cute_tensor_size_in_bytes(tensor), 16);
  CHECK_INT(cute_tensor_alignment(tensor), 1);
  cute_tensor_destroy(tensor);

  source.dtype = (DLDataType){kDLFloat4_e2m1fn, 4, 2};
  tensor = cute_tensor_from_dlpack(&source, 0);
  CHECK_TEXT(layout_of(tensor), "(4,16):(16,1)");
  cute_tensor_destroy(tensor);
}

static const char *marked(CuteTensor *tensor, int leading) {
  return cute_tensor_mark_layout_dynamic(tensor, leading) == CUTE_OK ? layout_of(tensor)
                                                                     : cute_error_message();
}

static void test_mark_layout_dynamic(void) {
  int64_t shape[] = {2, 2, 3, 4}, strides[] = {2, 1, 4, 12};
  CHECK_TEXT(marked(view(4, shape, strides), CUTE_NO_MODE), "(?,?,?,?):(?,1,?,?)");
  CHECK_CONTAINS(marked(view(4, shape, strides), 0), "its stride is 2");
  CHECK_CONTAINS(marked(view(4, shape, strides), 4), "no mode 4");
  CHECK_TEXT(marked(view(2, NUMBERS(32, 1), NUMBERS(1, 1)), CUTE_NO_MODE), "(?,?):(1,?)");
  CHECK_TEXT(marked(view(2, NUMBERS(2, 2), NUMBERS(8, 2)), CUTE_NO_MODE), "(?,?):(?,?)");
  CHECK_TEXT(marked(view(4, NUMBERS(3, 4, 2, 5), NUMBERS(5, 0, 0, 1)), CUTE_NO_MODE),
             "(?,?,?,?):(?,0,0,1)");
  CHECK_CONTAINS(marked(view(2, NUMBERS(1, 1), NUMBERS(1, 1)), CUTE_NO_MODE), "several modes");

  DLTensor ambiguous = tensor_of(data, 2, NUMBERS(1, 1), NUMBERS(1, 1));
  char *type =
      cute_argument_type(&(CuteArgument){CUTE_ARGUMENT_TENSOR, .as.tensor.data = &ambiguous});
  CHECK_CONTAINS(type, "(?{i64},?{i64}):(?{i64},?{i64})");
  cute_string_destroy(type);
}

static const char *compact(CuteTensor *tensor, int mode, const int *order, int divisibility) {
  return cute_tensor_mark_compact_shape_dynamic(tensor, mode, order, divisibility) == CUTE_OK
             ? layout_of(tensor)
             : cute_error_message();
}

static void test_mark_compact_shape_dynamic(void) {
  CuteTensor *t = view(4, NUMBERS(8, 4, 16, 2), NUMBERS(2, 16, 64, 1));
  CHECK_TEXT(compact(t, 0, NULL, 2), "(?{div=2},4,16,2):(2,?{div=4},?{div=16},1)");
  CHECK_TEXT(compact(t, 3, NULL, 1), "(?{div=2},4,16,?):(?,?{div=2},?{div=8},1)");
  CHECK_CONTAINS(compact(t, 1, (int[]){0, 1, 2, 3}, 1), "earlier call");

  t = view(5, NUMBERS(1, 4, 1, 32, 1), NUMBERS(1, 1, 1, 4, 1));
  CHECK_CONTAINS(compact(t, 0, NULL, 1), "cannot be deduced");
  CHECK_CONTAINS(compact(t, 0, (int[]){3, 2, 4, 0, 1}, 4), "1, is not a multiple of 4");
  CHECK_CONTAINS(compact(t, 0, (int[]){1, 2, 4, 0, 3}, 1), "not compact");
  CHECK_CONTAINS(compact(t, 0, (int[]){1, 1, 4, 0, 3}, 1), "each of 0 to 4 once");
  CHECK_TEXT(layout_of(t), "(1,4,1,32,1):(1,1,1,4,1)");
  CHECK_TEXT(compact(t, 2, (int[]){3, 0, 2, 4, 1}, 1), "(1,4,?,32,1):(0,1,4,?{div=4},0)");
}

static void check_fake(const CuteInt *shape, const int *order, const char *expected) {
  CuteTensor *tensor = cute_make_fake_compact_tensor(F32, 3, shape, order, CUTE_SPACE_GMEM, 0);
  CHECK_CONTAINS(tensor ? layout_of(tensor) : cute_error_message(), expected);
  CHECK(!tensor || !cute_tensor_dltensor(tensor));
  cute_tensor_destroy(tensor);
}

static void test_fake_tensors(void) {
  CuteInt shape[] = {cute_static_int(2), cute_static_int(3), cute_static_int(4)};
  check_fake(shape, NULL, "(2,3,4):(1,2,6)");
  check_fake(shape, (int[]){2, 1, 0}, "(2,3,4):(12,4,1)");
  check_fake(shape, (int[]){1, 2, 0}, "(2,3,4):(4,8,1)");
  check_fake(shape, (int[]){1, 3, 0}, "entry 1 is 3");
  shape[1] = cute_sym_int32(8);
  check_fake(shape, NULL, "(2,?{div=8},4):(1,2,?{div=16})");
  shape[1] = cute_sym_int64(0);
  check_fake(shape, NULL, "0 is no divisibility");
}

static void test_pointers(void) {
  CuteArgument pointer;
  CHECK_OK(cute_make_ptr(F32, data, CUTE_SPACE_GMEM, 0, &pointer));
  check_type(pointer, "!cute.ptr<f32, gmem, align<32>>");
  CHECK_OK(cute_make_ptr(F32, data + 1, CUTE_SPACE_GENERIC, 0, &pointer));
  CHECK_INT(pointer.as.pointer.alignment, 4);
  CHECK_FAILS(cute_make_ptr(F32, data + 1, CUTE_SPACE_GMEM, 0, &pointer), "4 bytes, not 32");
}

static void test_structs(void) {
  CuteArgument fields[] = {cute_argument_named("threads", cute_argument_int(128)),
                           cute_argument_named("count", cute_argument_int(5)),
                           cute_argument_named("tile", cute_argument_text("(4,8):(1,4)"))};
  fields[0].flags = CUTE_ARGUMENT_CONSTANT;
  check_type(
      cute_argument_struct(fields, 3),
      "!cute.struct<threads = int_tuple<\"128\">, count = i64, tile = layout<\"(4,8):(1,4)\">>");
  fields[1].name = "threads";
  check_type(cute_argument_struct(fields, 3), "the struct has two fields named 'threads'");
  fields[0] = cute_argument_named("loop", cute_argument_struct(fields, 1));
  CHECK(!cute_argument_type(fields));
  CHECK_CONTAINS(cute_error_message(), "nest at most");
}

int main(void) {
  test_accessors();
  test_alignment_counts_the_byte_offset();
  test_capsules();
  test_narrow_elements();
  test_mark_layout_dynamic();
  test_mark_compact_shape_dynamic();
  test_fake_tensors();
  test_pointers();
  test_structs();
  return check_status();
}
