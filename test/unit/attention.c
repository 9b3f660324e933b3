// The attention operator from C, on the simulator.
#include "test/unit/entry.h"

#include <cute/attention.h>

enum { ROWS = 3, WIDTH = 8 };

typedef struct Rows {
  _Alignas(16) uint16_t bits[ROWS * WIDTH];
} Rows;

// Each row repeats one number, which bf16 must hold.
static Rows make_rows(float first, float second, float third) {
  float numbers[] = {first, second, third};
  uint32_t words[ROWS];
  memcpy(words, numbers, sizeof words);
  Rows rows;
  for (int i = 0; i < ROWS * WIDTH; i++)
    rows.bits[i] = (uint16_t)(words[i / WIDTH] >> 16);
  return rows;
}

static DLTensor view(Rows *rows) {
  static int64_t shape[] = {1, 1, ROWS, WIDTH};
  return (DLTensor){rows->bits, CPU, 4, {kDLBfloat, 16, 1}, shape, NULL, 0};
}

int main(void) {
  // With equal scores, a query gets the mean of the values that it sees.
  Rows zeros = make_rows(0, 0, 0), values = make_rows(1, 3, 8), output = make_rows(NAN, NAN, NAN);
  float logs[ROWS] = {NAN, NAN, NAN};
  DLTensor q = view(&zeros), v = view(&values), o = view(&output);
  DLTensor lse = tensor_of(logs, 3, NUMBERS(1, 1, ROWS), NULL);
  CuteAttention attention = cute_attention_make(&q, &q, &v, &o);
  attention.lse = &lse;
  attention.causal = true;
  CuteCatalogue *catalogue = cute_catalogue_create();
  CuteOperator *best = cute_attention_best(catalogue, &attention, "sm_80");
  CHECK_OK(cute_attention_run(best, &attention, NULL, 0, NULL));
  CHECK(memcmp(output.bits, make_rows(1, 2, 4).bits, sizeof output.bits) == 0);
  for (int i = 0; i < ROWS; i++)
    CHECK(fabs(logs[i] - log(i + 1)) < 1e-6);

  attention.o = &v;
  CHECK_FAILS(cute_attention_run(best, &attention, NULL, 0, NULL), "'o' overlaps 'v'");
  attention.o = NULL;
  CHECK_FAILS(cute_attention_check(&attention), "needs 'o'");
  attention.size = 0;
  CHECK_FAILS(cute_attention_check(&attention), "cute_attention_make");
  CHECK_FAILS(cute_attention_check(NULL), "cute_attention_make");
  cute_catalogue_destroy(catalogue);
  return check_status();
}
