// .npy files, from the header to a filled tensor, which must then compare equal to its file.
#include "runtime/npy.h"
#include "test/fuzz/fuzz.h"

#include <cute/input.h>

static void read_file(void *data) {
  Input *input = data;
  const char *path = fuzz_file(input->bytes, input->size);
  Npy npy;
  const char *type = cute_npy_open(path, &npy) && npy.kind == 'V' ? ":type=bf16" : "";
  CuteInput *tensor =
      cute_input_parse(cute_arena_format(&input->arena, "@%s%s", path, type), CUTE_SPACE_GENERIC);
  if (tensor && cute_input_allocate(tensor, (DLDevice){kDLCPU, 0}, 0) == CUTE_OK) {
    REQUIRE(cute_input_expect(tensor, path, 0, 0) == CUTE_OK, "%s", cute_error_message());
    size_t size = 0;
    const void *written = cute_input_to_npy(tensor, &size);
    REQUIRE(written && cute_input_expect(tensor, fuzz_file(written, size), 0, 0) == CUTE_OK, "%s",
            cute_error_message());
  }
  cute_input_destroy(tensor);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  return fuzz_run(read_file, data, size);
}
