// Every op's rule, on operands of every kind, through all the stages.
//
// The input is lines of an op's name, a space, and a character for each operand. The digits 0 to 3
// are the results of the first lines, and the characters from 4 on index OPERANDS.
#include "dialect/op.h"
#include "test/fuzz/stages.h"

// A corpus names these by position, so new ones go at the end.
// clang-format off
static const char *const OPERANDS[] = {
    "0", "1", "-1", "3", "8", "128", "9223372036854775807", "%n", "%n * 8", "0.5", "-inf", "true",
    "lt(%n, 2)", "none", "@kernel", "f32", "f16", "bf16", "i8", "ui64", "i1", "f8e4m3", "i4",
    "convert(%n, i32)", "convert(%n, ui8)", "convert(%n, f16)", "convert(%n, f32)",
    "convert(%n, f4e2m1)", "make_fragment((4, 2), f32)", "make_fragment(8, f16)",
    "make_fragment(3, i8)", "make_fragment(8, i1)", "make_fragment((4, 2):(0, 1), ui4)", "()",
    "(4, 2)", "(%n, 2)", "(_, 1)", "((2, 2), (_, %n))", "(1, 0)", "(4, 2):(2, 1)",
    "(%n, 8):(1, %n)", "(2, (2, 2)):(-4, (0, 1))", "\"(4,2):(1@0,1@1)\"", "\"():()\"",
    "\"[2:1;_]\"", "\"S<2,3,3>\"", "\"S<3,3,3> o 0 o (8,64):(64,1)\"", "%x", "%x[_, 0]",
    "local_tile(%x, (4, 2), 0)", "get_iterator(%x)", "make_identity_tensor((4, 2))",
    "make_identity_tensor(%x)", "alloc_smem_tensor(f16, (64, 64):(64, 1), swizzle = \"S<3,3,3>\")",
    "alloc_smem_tensor(f32, (4, 2))", "alloc_smem_array(i64, 2)", "make_struct(a = %n, b = f32)",
    "struct_of(a = i32, b = array_of(f16, 3))", "make_copy_atom(cp_async, f32)",
    "make_copy_atom(ldmatrix, f16)", "make_tiled_copy((2, 2), (2, 1))",
    "make_mma_atom(mma_sync, f16)", "make_tiled_mma(make_mma_atom(mma_sync, f16), (2, 1))",
    "make_tiled_mma(make_mma_atom(wgmma, f16, n = 64))", "add", "max", "xor", "rz", "gmem", "smem",
    "a", "universal", "wgmma", "acquire", "cluster", "\"{} %d\"", "\"mov.b32 $0, $1;\"",
    "int_to_ptr(%n, i32, gmem)", "make_tensor(get_iterator(%x), 1:0)", "4096", "-2147483648",
};
// clang-format on

enum { OPERAND_COUNT = sizeof OPERANDS / sizeof *OPERANDS, MOST_LINES = 4, MOST_OPERANDS = 7 };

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
    int choice = (uint8_t)(operands[i] - '0') % (MOST_LINES + OPERAND_COUNT) - MOST_LINES;
    fputs(i ? ", " : "", text);
    if (choice < 0)
      fprintf(text, "%%r%d", choice + MOST_LINES);
    else
      fputs(OPERANDS[choice], text);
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
