// Source text, in the short and the typed form.
#include "test/fuzz/stages.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  // Bytecode is MLIR's to read, and an import could name any file.
  if (memmem(data, size, "ML\xEFR", 4) || memmem(data, size, "import", 6))
    return -1;
  run_stages((const char *)data, size, "sm_90a", STEP_TO_BASE);
  return 0;
}
