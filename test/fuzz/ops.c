// Every op's rule, on operands of every kind, through all the stages.
//
// The input is lines of an op's name, a space, and a character for each operand. A digit is the
// result of an earlier line, and any other character picks from OPERANDS.
#include "dialect/op.h"
#include "test/fuzz/stages.h"

enum { MOST_LINES = 4, MOST_OPERANDS = 7, MOST_OF_A_KIND = 24 };

static const struct {
  Kinds kinds;
  const char *texts[MOST_OF_A_KIND];
} OPERANDS[] = {
    {KINDS(KIND_INT_TUPLE) | KINDS(KIND_SHAPE) | KINDS(KIND_STRIDE) | KINDS(KIND_COORD),
     {"0", "1", "2", "-1", "3", "8", "16", "128", "4096", "-2147483648", "9223372036854775807",
      "%n", "%n * 8", "()", "(4, 2)", "(%n, 2)", "(1, 0)", "((2, 2), (3, %n))", "(64, 64)"}},
    {KINDS(KIND_COORD), {"(_, 1)", "(_, _)", "((2, _), (_, %n))"}},
    {KINDS(KIND_FLOAT), {"0.5", "-inf", "1.0e300"}},
    {KINDS(KIND_BOOL), {"true", "false"}},
    {KINDS(KIND_SCALAR),
     {"lt(%n, 2)", "convert(%n, i32)", "convert(%n, ui8)", "convert(%n, i64)", "convert(%n, i4)",
      "convert(%n, f16)", "convert(%n, bf16)", "convert(%n, f32)", "convert(%n, f64)",
      "convert(%n, f4e2m1)", "convert(%n, f8e5m2)"}},
    {KINDS(KIND_TYPE),
     {"f32", "f16", "bf16", "f64", "i8", "i32", "ui64", "i1", "f8e4m3", "f4e2m1", "i4"}},
    {KINDS(KIND_LAYOUT),
     {"(4, 2):(2, 1)", "(%n, 8):(1, %n)", "(2, (2, 2)):(-4, (0, 1))", "\"(4,2):(1@0,1@1)\"",
      "\"():()\"", "1:0"}},
    {KINDS(KIND_TILE) | KINDS(KIND_SWIZZLE) | KINDS(KIND_COMPOSED_LAYOUT),
     {"make_tile(2:1, _)", "\"S<2,3,3>\"", "\"S<3,3,3> o 0 o (8,64):(64,1)\""}},
    {KINDS(KIND_TENSOR),
     {"make_fragment((4, 2), f32)", "make_fragment(8, f16)", "make_fragment(3, i8)",
      "make_fragment(8, i1)", "make_fragment((4, 2):(0, 1), ui4)", "make_fragment((), i64)", "%x",
      "%x[_, 0]", "local_tile(%x, (4, 2), 0)", "recast(%x, f4e2m1)", "make_identity_tensor((4, 2))",
      "make_identity_tensor(%x)", "alloc_smem_tensor(f32, (4, 2))",
      "alloc_smem_tensor(f16, \"S<3,3,3> o (64,64):(64,1)\")"}},
    {KINDS(KIND_POINTER),
     {"get_iterator(%x)", "alloc_smem_array(i64, 2)", "int_to_ptr(%n, i32, gmem)",
      "get_iterator(make_fragment(8, i4))"}},
    {KINDS(KIND_STRUCT),
     {"make_struct(a = %n, b = f32)", "struct_of(a = i32, b = array_of(f16, 3))", "make_struct()"}},
    {KINDS(KIND_COPY_ATOM) | KINDS(KIND_TILED_COPY),
     {"make_copy_atom(cp_async, f32)", "make_copy_atom(ldmatrix, f16)",
      "make_tiled_copy((2, 2), (2, 1))"}},
    {KINDS(KIND_MMA_ATOM) | KINDS(KIND_TILED_MMA),
     {"make_mma_atom(mma_sync, f16)", "make_tiled_mma(make_mma_atom(mma_sync, f16), (2, 1))",
      "make_tiled_mma(make_mma_atom(wgmma, f16, n = 64))"}},
    {KINDS(KIND_STRING),
     {"add", "max", "xor", "rz", "gmem", "smem", "rmem", "a", "universal", "ldmatrix_trans",
      "wgmma", "mma_sync", "acquire", "cluster", "\"{} %d\"", "\"mov.b32 $0, $1;\""}},
    {KINDS(KIND_NONE) | KINDS(KIND_FUNCTION), {"none", "@kernel"}},
};

// Counts round those that the op might take here.
static const char *choose_operand(const OperandRow *row, int choice) {
  const char *fitting[sizeof OPERANDS / sizeof *OPERANDS * MOST_OF_A_KIND] = {"none"};
  int count = 1;
  for (size_t i = 0; row && i < sizeof OPERANDS / sizeof *OPERANDS; i++)
    for (const char *const *text = OPERANDS[i].texts; *text && row->kinds & OPERANDS[i].kinds;
         text++)
      fitting[count++] = *text;
  return fitting[choice % count];
}

// False if the line names no op. A "!" before the name drops the result, and a "<" gives it modes.
static bool write_op(FILE *text, int number, const char *line) {
  size_t marks = strspn(line, "!<"), length = strcspn(line + marks, " \n");
  const OpRow *row = cute_op_row(line + marks, length);
  if (!row)
    return false;
  bool has_result = !memchr(line, '!', marks);
  if (has_result)
    fprintf(text, "%%r%d = ", number);
  const char *modes = row->parameters == PARAMETERS_INTEGERS ? "<0, 2>" : "<[1]>";
  fprintf(text, "cute.%s%s(", row->name, memchr(line, '<', marks) ? modes : "");
  const char *operands = line + marks + length + (line[marks + length] == ' ');
  for (int i = 0; i < MOST_OPERANDS && operands[i] && operands[i] != '\n'; i++) {
    int choice = (uint8_t)(operands[i] - '0');
    fputs(i ? ", " : "", text);
    if (choice < number)
      fprintf(text, "%%r%d", choice);
    else
      fputs(choose_operand(cute_op_operand_row(row, i), choice), text);
  }
  fputs(")\n", text);
  return true;
}

static void compile(void *input) {
  const char *line = fuzz_text(input);
  bool on_host = *line == '*', known = true;
  char *source = NULL;
  size_t size = 0;
  FILE *text = open_memstream(&source, &size);
  fprintf(text, "cute.%s @kernel(%%x, %%n) {\n", on_host ? "func private" : "kernel");
  line += on_host;
  for (int number = 0; known && line && number < MOST_LINES; number++) {
    known = write_op(text, number, line);
    line = strchr(line, '\n');
    line = line ? line + 1 : NULL;
  }
  fprintf(text,
          "}\ncute.func @main(%%n: !cute.int_tuple<\"?\">) {\n"
          "%%x = cute.make_tensor(int_to_ptr(4096, f32, %s, 16), (%%n, 8):(8, 1))\n%s\n}\n",
          on_host ? "generic" : "gmem",
          on_host ? "cute.call @kernel(%x, %n)" : "cute.launch @kernel(%x, %n) grid(1) block(128)");
  fclose(text);
  if (getenv("CUTE_FUZZ_SHOW"))
    fputs(source, stderr);
  if (known)
    run_stages(source, size, "sm_90a", STEP_TO_SIM);
  free(source);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  return fuzz_run(compile, data, size);
}
