// Literals, types and cute-layout's expressions. Whatever is read must print as text that reads
// back as the same type.
#include "calculator/calculator.h"
#include "test/fuzz/fuzz.h"

static void round_trip(Algebra *g, const Value *value) {
  REQUIRE(!value == !!g->error, "a result and an error must exclude each other");
  if (value) {
    const char *text = cute_type_text(g, value);
    const Value *again = cute_type_parse(g, text, strlen(text));
    REQUIRE(again, "cannot read back %s: %s", text, g->error);
    REQUIRE(cute_type_equal(value, again) && strcmp(text, cute_type_text(g, again)) == 0,
            "%s reads back as %s", text, cute_type_text(g, again));
  }
  g->error = NULL;
}

static void parse(void *data) {
  Input *input = data;
  Algebra g = {.arena = &input->arena};
  round_trip(&g, cute_type_parse(&g, input->bytes, input->size));
  round_trip(&g, cute_literal_parse(&g, input->bytes, input->size));
  size_t fault = 0;
  MlirContext context = mlirContextCreateWithThreading(false);
  round_trip(&g, cute_calculate(&g, context, input->bytes, input->size, &fault));
  mlirContextDestroy(context);
  REQUIRE(fault <= input->size, "the fault at %zu is outside the text", fault);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) { return fuzz_run(parse, data, size); }
