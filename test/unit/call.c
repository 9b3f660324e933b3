// What a call checks, how it packs its arguments, and what host code may ask of the runtime.
#include "runtime/archive.h"
#include "runtime/format.h"
#include "sim/device.h"
#include "test/unit/entry.h"

static _Alignas(64) float data[16];
static uint64_t slots[16];
static int slot_count;

static void record(const uint64_t *packed) {
  memcpy(slots, packed, (size_t)slot_count * sizeof *slots);
}

static ArtifactParameter parameters[2];
static Artifact artifact;
static HostEntry *entry = record;

static CuteStatus call_all(const CuteArgument *arguments, int count) {
  const Code code = {entry, NULL};
  const Variant variant = {&artifact, &code};
  Callable *callable = cute_callable_create(&cute_simulator_device, &variant, 1);
  if (!callable)
    return cute_error_status();
  slot_count = callable->signature.slot_count;
  CuteStatus status = cute_callable_call(callable, arguments, count, CUTE_DEVICE_AUTO, NULL);
  cute_callable_destroy(callable);
  return status;
}

// Makes the entry f(a), or f(a, b).
static void declare(const char *a, const char *b) {
  parameters[0] = (ArtifactParameter){.name = "a", .type = a};
  parameters[1] = (ArtifactParameter){.name = "b", .type = b};
  artifact = (Artifact){.entry = "f",
                        .target = "sm_90a",
                        .simulated = true,
                        .parameter_count = b ? 2 : 1,
                        .parameters = parameters};
}

static CuteStatus call(CuteArgument argument) { return call_all(&argument, 1); }
static CuteStatus call_tensor(DLTensor tensor) { return call(cute_argument_dltensor(&tensor)); }

#define CHECK_SLOTS(...)                                                                           \
  CHECK(sizeof NUMBERS(__VA_ARGS__) == (size_t)slot_count * sizeof *slots &&                       \
        memcmp(slots, NUMBERS(__VA_ARGS__), sizeof NUMBERS(__VA_ARGS__)) == 0)
#define ADDRESS(pointer) ((int64_t)(uintptr_t)(pointer))

static void test_tensors_are_packed_from_the_signature(void) {
  declare("tensor<f32, gmem, \"(?{i64},?):(?{i64},1)\">", NULL);
  CHECK_OK(call_tensor(tensor_of(data, 2, NUMBERS(128, 64), NULL)));
  CHECK_SLOTS(ADDRESS(data), 128, 64, 64);
  CHECK_OK(call_tensor(tensor_of(data, 2, NUMBERS(2684354560, 2), NUMBERS(-5, 1))));
  CHECK_SLOTS(ADDRESS(data), 2684354560, 2, -5);
  CHECK_FAILS(call_tensor(tensor_of(data, 2, NUMBERS(2, 2684354560), NULL)),
              "a.shape[1] is 2684354560, which does not fit 32 bits");
  CHECK_FAILS(call_tensor(tensor_of(data, 2, NUMBERS(2, 2), NUMBERS(1, 2))),
              "a.stride[1] is 2, not 1");
  CHECK_FAILS(call_tensor(tensor_of(data, 1, NUMBERS(2), NULL)), "its rank is 1, not 2");
  CHECK_FAILS(call_tensor(tensor_of(data, 2, NUMBERS(-2, 2), NULL)), "negative");
  CHECK_FAILS(call_tensor(tensor_of(NULL, 2, NUMBERS(2, 2), NULL)), "its data is NULL");
  CHECK_FAILS(call(cute_argument_int(1)), "but it is an integer");
}

static void test_static_tensor(void) {
  declare("tensor<f32, gmem, align<16>, \"(3):(1)\">", NULL);
  CHECK_FAILS(call_tensor(tensor_of(data, 1, NUMBERS(5), NULL)),
              "argument 'a' was compiled as tensor<f32, gmem, align<16>, \"(3):(1)\">, but "
              "a.shape[0] is 5, not 3");
  DLTensor tensor = tensor_of(data + 1, 1, NUMBERS(3), NULL);
  CHECK_FAILS(call_tensor(tensor), "aligned to 4 bytes, not 16");
  tensor.byte_offset = 12;
  CHECK_OK(call_tensor(tensor));
  CHECK_SLOTS(ADDRESS(data + 4));
  tensor.device = (DLDevice){kDLCUDA, 1};
  CHECK_FAILS(call_tensor(tensor), "it is on cuda:1, and the simulator needs");
  tensor.dtype.bits = 16;
  CHECK_FAILS(call_tensor(tensor), "its elements are f16, not f32");
  CHECK_FAILS(call_all(NULL, 0), "'f' takes 1 argument at run time, not 0");
}

static void test_strides_that_reach_no_element_are_free(void) {
  declare("tensor<f32, gmem, align<16>, \"(?{div=2},?):(?{div=4},1)\">", NULL);
  CHECK_FAILS(call_tensor(tensor_of(data, 2, NUMBERS(3, 4), NULL)), "3, not a multiple of 2");
  CHECK_FAILS(call_tensor(tensor_of(data, 2, NUMBERS(2, 3), NULL)), "3, not a multiple of 4");
  CHECK_OK(call_tensor(tensor_of(data, 2, NUMBERS(2, 1), NUMBERS(4, 7))));
  CHECK_OK(call_tensor(tensor_of(NULL, 2, NUMBERS(0, 3), NUMBERS(3, 0))));
  CHECK_SLOTS(0, 0, 3, 4);
}

static void test_symbols(void) {
  declare("tensor<f32, gmem, \"(?):(1)\">", "int_tuple<\"?\">");
  artifact.symbol_use_count = 2;
  artifact.symbol_uses = (SymbolUse[]){{"a.shape[0]", 0}, {"b", 0}};
  DLTensor tensor = tensor_of(data, 1, NUMBERS(7), NULL);
  CuteArgument arguments[] = {cute_argument_dltensor(&tensor), cute_argument_int(7)};
  CHECK_OK(call_all(arguments, 2));
  arguments[1].as.integer = 8;
  CHECK_FAILS(call_all(arguments, 2), "b is 8 and a.shape[0] is 7, but they are one symbol");
}

static void test_scalars(void) {
  declare("i8", NULL);
  CHECK_OK(call(cute_argument_int(-128)));
  CHECK_INT((int8_t)slots[0], -128);
  CHECK_FAILS(call(cute_argument_int(128)), "128 does not fit");
  CHECK_FAILS(call(cute_argument_float(1)), "it is a float");
  declare("ui64", NULL);
  CuteArgument largest = cute_argument_int(-1);
  CHECK_FAILS(call(largest), "-1 does not fit");
  largest.dtype = (DLDataType){kDLUInt, 64, 1};
  CHECK_OK(call(largest));
  declare("i64", NULL);
  CHECK_FAILS(call(largest), "18446744073709551615 does not fit");
  declare("bf16", NULL);
  CHECK_OK(call(cute_argument_int(-3)));
  CHECK_SLOTS(0xc040);
}

static void test_literals(void) {
  declare("layout<\"(?,8):(8,?{div=2})\">", NULL);
  CHECK_OK(call(cute_argument_text("(5,8):(8,64)")));
  CHECK_SLOTS(5, 64);
  CHECK_FAILS(call(cute_argument_text("(5,4):(8,64)")), "a.shape[1] is 4, not 8");
  CHECK_FAILS(call(cute_argument_text("5:8")), "structure");
  CHECK_FAILS(call(cute_argument_text("(?,8):(8,2)")), "needs a number");
  declare("shape<\"(2,?)\">", NULL);
  CuteArgument modes[] = {cute_argument_int(2), cute_argument_int(9)};
  CHECK_OK(call(cute_argument_tuple(modes, 2)));
  CHECK_SLOTS(9);
  CHECK_FAILS(call(cute_argument_tuple(modes, 1)), "1 modes, not 2");
  declare("const<f16>", NULL);
  CHECK_OK(call(cute_argument_text("f16")));
  CHECK_FAILS(call(cute_argument_text("f32")), "but it is f32");
  declare("tensor_map", NULL);
  CHECK_FAILS(call(cute_argument_int(0)), "which a caller cannot pass");
}

static void test_structs_and_read_only_fields(void) {
  declare("struct<threads = int_tuple<\"128\">, from = ptr<f32, gmem>, "
          "inner = struct<to = tensor<f32, gmem, \"(?):(1)\">, scale = f32>>",
          NULL);
  parameters[0].written = true;
  parameters[0].slot_count = 4;
  parameters[0].slot_written = (bool[]){false, true, false, false};
  DLTensor tensor = tensor_of(data + 8, 1, NUMBERS(8), NULL);
  CuteArgument inner[] = {cute_argument_dltensor(&tensor), cute_argument_float(1)};
  CuteArgument fields[] = {cute_argument_int(128), {0}, cute_argument_struct(inner, 2)};
  CHECK_OK(cute_make_ptr(F32, data, CUTE_SPACE_GENERIC, 0, &fields[1]));
  fields[1].flags = CUTE_ARGUMENT_READ_ONLY;
  CHECK_OK(call(cute_argument_struct(fields, 3)));
  CHECK_SLOTS(ADDRESS(data), ADDRESS(data + 8), 8, 0x3f800000);

  CHECK_FAILS(call(cute_argument_struct(fields, 2)), "it has 2 fields, not 3");
  inner[0].flags = CUTE_ARGUMENT_READ_ONLY;
  CHECK_FAILS(call(cute_argument_struct(fields, 3)), "'a.inner.to' was compiled as");
  CHECK_CONTAINS(cute_error_message(), "read-only");
  fields[0].as.integer = 64;
  CHECK_FAILS(call(cute_argument_struct(fields, 3)), "a.threads is 64, not 128");
  fields[0].name = "from";
  CHECK_FAILS(call(cute_argument_struct(fields, 3)), "'from' stands where 'threads' belongs");
}

static void fail(const uint64_t *packed) {
  cute_host_fail("lib.mlir:1:2\nmain.mlir:3:4", "{} is not {}", (int64_t)packed[0], -2, 0, 0);
  CHECK(!"a failed check returns");
}

static void test_failed_check(void) {
  declare("i64", NULL);
  entry = fail;
  CHECK_INT(call(cute_argument_int(7)), CUTE_ERROR_RUN);
  CHECK_TEXT(cute_error_message(),
             "lib.mlir:1:2: error: 7 is not -2\nmain.mlir:3:4: note: called from here");
  entry = record;
}

static void test_format(void) {
  const struct {
    int32_t small;
    int64_t large;
    int32_t width;
    double real;
    const char *text;
  } row = {-1, 1ll << 40, 6, 1.5, "end"};
  char text[128] = "";
  FILE *stream = fmemopen(text, sizeof text, "w");
  CHECK_INT(cute_format_print(stream, "%hhu %lld%% [%*.2f] %n %s %", &row), 5);
  fclose(stream);
  CHECK_TEXT(text, "255 1099511627776% [  1.50] %n end %");
  cute_format_check(text, 6, "a {} b", NUMBERS(123456, 0, 0, 0));
  CHECK_TEXT(text, "a 123");
}

static void test_archive(void *data) {
  Artifact *copy = data;
  declare("i64", "f32");
  artifact.image.cubin = (Bytes){"a\0b", 3};
  Bytes bytes = cute_archive_write(&copy->arena, &artifact);
  CHECK(cute_archive_read(bytes, LIBRARY_FORMAT, copy));
  CHECK_TEXT(copy->parameters[1].type, "f32");
  CHECK(copy->image.cubin.size == 3 && copy->image.cubin.data[2] == 'b');
  for (size_t size = 0; size < bytes.size; size++)
    CHECK(!cute_archive_read((Bytes){bytes.data, size}, LIBRARY_FORMAT, copy));
}

int main(void) {
  test_tensors_are_packed_from_the_signature();
  test_static_tensor();
  test_strides_that_reach_no_element_are_free();
  test_symbols();
  test_scalars();
  test_literals();
  test_structs_and_read_only_fields();
  test_failed_check();
  test_format();
  Artifact copy = {0};
  CHECK(cute_arena_guard(&copy.arena, test_archive, &copy));
  cute_arena_release(&copy.arena);
  return check_status();
}
