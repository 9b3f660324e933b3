// The values of --arg. Each has a type that the compiler can read, and a small tensor can be
// filled without touching its surroundings.
#include "layout/value.h"
#include "runtime/spec.h"
#include "test/fuzz/fuzz.h"

#include <cute/input.h>

static bool is_small(const CuteTensor *tensor) {
  double elements = 1, reach = (double)tensor->alignment;
  for (int i = 0; i < tensor->data.ndim; i++) {
    double extent = (double)tensor->extents[i], stride = (double)tensor->strides[i];
    elements *= extent;
    reach += (extent - 1) * (stride < 0 ? -stride : stride) * (extent > 0);
  }
  return elements < 1024 && reach < 65536;
}

static void parse(void *data) {
  Input *input = data;
  const char *text = fuzz_text(input), *name;
  if (strchr(text, '/')) // no file but those of the scratch folder
    return;
  const char *type = cute_spec_type(&input->arena, text, &name);
  if (!type)
    return;
  Algebra g = {.arena = &input->arena};
  REQUIRE(cute_type_parse(&g, type, strlen(type)), "its type %s is none: %s", type, g.error);

  Spec spec;
  if (!cute_spec_parse(&input->arena, text, SPACE_GENERIC, &spec) ||
      spec.argument.kind != CUTE_ARGUMENT_TENSOR || !is_small(&spec.tensor) ||
      spec.offset_bytes > 65536)
    return;
  CuteInput *tensor = cute_input_parse(text, CUTE_SPACE_GENERIC);
  size_t size;
  if (tensor && cute_input_allocate(tensor, (DLDevice){kDLCPU, 0}, 0) == CUTE_OK)
    REQUIRE(cute_input_to_npy(tensor, &size), "%s", cute_error_message());
  cute_input_destroy(tensor);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) { return fuzz_run(parse, data, size); }
