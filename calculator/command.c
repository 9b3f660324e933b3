// The command line of cute-layout, which evaluates and draws layouts.
#include "calculator/atoms.h"
#include "calculator/calculator.h"
#include "calculator/extras.h"
#include "calculator/picture.h"

#include <cute/tools.h>
#include <errno.h>
#include <getopt.h>
#include <string.h>

enum { STATUS_FAILED = 1, STATUS_USAGE = 2 };
enum { LONGEST_INPUT = 1 << 20 };

typedef enum OutputFormat { FORMAT_LITERAL, FORMAT_TABLE, FORMAT_SVG } OutputFormat;

typedef struct LayoutJob {
  Algebra *g;
  MlirContext context;
  OutputFormat format;
  const char *tile; // of a thread-value layout, or NULL
  const char *atom; // to draw after the expressions, or NULL
  int count;
  char **expressions;
} LayoutJob;

static const char usage[] =
    "usage: cute-layout [--table | --svg] [--tv SHAPE] [--atom ATOM] EXPRESSION...\n";

static bool is_listed(const OpRow *row) {
  // These give several values, or one that is known only at run time.
  static const char *const unlisted[] = {"elem_less", "equal", "get_layouts_from_tile",
                                         "get_leaves", "get_scalars"};
  for (size_t i = 0; i < sizeof unlisted / sizeof *unlisted; i++)
    if (strcmp(row->name, unlisted[i]) == 0)
      return false;
  return row->nvidia && row->operand_count && cute_row_is_calculable(row);
}

static void print_signature(const OpRow *row) {
  printf("  %s(", row->name);
  for (int i = 0; i < row->operand_count; i++) {
    const OperandRow *operand = &row->operands[i];
    bool is_optional = operand->arity == ARITY_OPTIONAL;
    printf("%s%s%s%s", is_optional ? "[" : "", i ? ", " : "", operand->name,
           is_optional                        ? "]"
           : operand->arity == ARITY_VARIADIC ? "..."
                                              : "");
  }
  printf(")");
  if (row->parameters == PARAMETERS_INTEGERS)
    for (int i = 0; i < row->parameter_name_count; i++)
      printf("%s%s%s", i ? ", " : " with <", row->parameter_names[i],
             i + 1 == row->parameter_name_count ? ">" : "");
  else if (row->parameters == PARAMETERS_MODES || row->parameters == PARAMETERS_OPTIONAL_MODES)
    printf(" with <[mode, ...]>");
  printf("\n");
}

static void print_help(void) {
  printf("%s\n"
         "Prints the value of each expression; - reads one from standard input.\n\n"
         "  --table     draw each layout as a text table\n"
         "  --svg       draw the layouts side by side as SVG\n"
         "  --tv SHAPE  draw who holds each element of a tile of SHAPE; the layout maps\n"
         "              (thread, value) to an index or a coordinate in that tile\n"
         "  --atom NAME,TYPE[,NUMBER]\n"
         "              draw the operands of an MMA or copy atom; NUMBER is its N or its bits\n"
         "  --help, --version\n\n"
         "Examples:\n"
         "  cute-layout 'logical_divide((8,8):(1,8), 4:2)'\n"
         "  cute-layout --table 'S<2,0,2> o 0 o (4,4):(4,1)'\n"
         "  cute-layout --svg --tv '(8,8)' '((4,8),2):((16,1),8)' > tile.svg\n"
         "  cute-layout --atom mma_sync,f16\n\n"
         "An expression is one of the language, over any op that only computes a value. Its\n"
         "literals may be as the dialect, CuTe C++ or Python prints them. A tiler is a layout, a\n"
         "shape, or a tile such as [4:1;_]. Parameters follow the name: get<[1, 0]>(layout).\n"
         "These are the ops of the layout algebra:\n\n"
         "  concatenate(layouts...)\n",
         usage);
  for (const OpRow *row = cute_op_rows; row < cute_op_rows + cute_op_row_count; row++)
    if (is_listed(row))
      print_signature(row);
}

static const Value *evaluate(const LayoutJob *job, const char *name, const char *text,
                             size_t length) {
  Algebra *g = job->g;
  size_t fault = 0, line = 1, line_start = 0;
  const Value *value = cute_calculate(g, job->context, text, length, &fault);
  if (value && (cute_kind_is_literal(value->kind) || value->kind == KIND_BOOL))
    return value;
  if (value)
    cute_fail(g, "%s is no tuple, layout or constant truth value", cute_type_text(g, value));
  for (size_t i = 0; i < fault; i++) {
    if (text[i] == '\n') {
      line++;
      line_start = i + 1;
    }
  }
  g->error =
      cute_arena_format(g->arena, "%s:%zu:%zu: %s", name, line, fault - line_start + 1, g->error);
  return NULL;
}

static const Value *evaluate_input(const LayoutJob *job) {
  Algebra *g = job->g;
  char *text = CUTE_NEW(g->arena, char, LONGEST_INPUT + 1);
  size_t length = fread(text, 1, LONGEST_INPUT + 1, stdin);
  if (ferror(stdin))
    cute_fail(g, "cannot read standard input: %s", strerror(errno));
  if (length > LONGEST_INPUT)
    cute_fail(g, "the expression is longer than the limit, %d bytes", LONGEST_INPUT);
  size_t mark = strncmp(text, "\xEF\xBB\xBF", 3) == 0 ? 3 : 0;
  return g->error ? NULL : evaluate(job, "<stdin>", text + mark, length - mark);
}

static const Value *evaluate_argument(const LayoutJob *job, int index) {
  const char *text = job->expressions[index];
  if (strcmp(text, "-") == 0)
    return evaluate_input(job);
  const char *name =
      job->count == 1 ? "expression" : cute_arena_format(job->g->arena, "expression %d", index + 1);
  return evaluate(job, name, text, strlen(text));
}

static const char *text_of(Algebra *g, const Value *value) {
  if (value->kind == KIND_BOOL)
    return value->truth ? "true" : "false";
  return cute_literal_text(g, value);
}

// Prints nothing unless every expression has a value.
static void run(void *data) {
  const LayoutJob *job = data;
  Algebra *g = job->g;
  const Value *tile = job->tile ? evaluate(job, "--tv", job->tile, strlen(job->tile)) : NULL;
  if (tile && tile->kind != KIND_INT_TUPLE && tile->kind != KIND_SHAPE)
    cute_fail(g, "--tv takes a shape such as (16,8), not %s", text_of(g, tile));
  Picture *pictures = CUTE_NEW(g->arena, Picture, job->count + ATOM_MOST_PICTURES);
  for (int i = 0; i < job->count && !g->error; i++) {
    const Value *value = evaluate_argument(job, i);
    if (value && job->format == FORMAT_LITERAL)
      pictures[i].title = text_of(g, value);
    else if (value && value->kind == KIND_BOOL)
      cute_fail(g, "cannot draw %s, which is no layout", text_of(g, value));
    else if (value)
      pictures[i] =
          tile ? cute_picture_of_threads(g, value, tile->tuple) : cute_picture_of_layout(g, value);
  }
  int count = job->count;
  if (job->atom && !g->error)
    count += cute_pictures_of_atom(g, job->atom, pictures + count);
  if (g->error)
    return;
  if (job->format == FORMAT_SVG)
    cute_picture_write_svg(stdout, count, pictures);
  for (int i = 0; i < count; i++) {
    if (job->format == FORMAT_TABLE)
      cute_picture_write_table(stdout, pictures[i]);
    else if (job->format == FORMAT_LITERAL)
      puts(pictures[i].title);
  }
}

static int usage_error(const char *problem) {
  if (problem)
    fprintf(stderr, "cute-layout: error: %s\n", problem);
  fprintf(stderr, "%sSee cute-layout --help.\n", usage);
  return STATUS_USAGE;
}

int cute_main_layout(int argc, char **argv) {
  static const struct option options[] = {
      {"table", no_argument, NULL, FORMAT_TABLE},
      {"svg", no_argument, NULL, FORMAT_SVG},
      {"tv", required_argument, NULL, 't'},
      {"help", no_argument, NULL, 'h'},
      {"version", no_argument, NULL, 'v'},
      {"atom", required_argument, NULL, 'a'},
      {0},
  };
  Arena arena = {0};
  Algebra g = {.arena = &arena};
  LayoutJob job = {.g = &g};
  for (int option; (option = getopt_long(argc, argv, "h", options, NULL)) != -1;) {
    switch (option) {
    case FORMAT_TABLE:
    case FORMAT_SVG:
      if (job.format != FORMAT_LITERAL && job.format != (OutputFormat)option)
        return usage_error("choose one of --table and --svg");
      job.format = (OutputFormat)option;
      break;
    case 't': job.tile = optarg; break;
    case 'a': job.atom = optarg; break;
    case 'h': print_help(); return 0;
    case 'v': puts("cute-layout " CUTE_VERSION); return 0;
    default: return usage_error(NULL);
    }
  }
  job.count = argc - optind;
  job.expressions = argv + optind;
  if (job.count == 0 && !job.atom)
    return usage_error("no expression is given");
  if ((job.tile || job.atom) && job.format == FORMAT_LITERAL)
    job.format = FORMAT_TABLE;

  job.context = mlirContextCreateWithThreading(false);
  if (!cute_arena_guard(&arena, run, &job))
    g.error = "out of memory";
  else if (!g.error && (fflush(stdout) != 0 || ferror(stdout)))
    g.error = "cannot write to standard output";
  int status = g.error ? STATUS_FAILED : 0;
  if (g.error)
    fprintf(stderr, "cute-layout: error: %s\n", g.error);
  cute_arena_release(&arena);
  mlirContextDestroy(job.context);
  return status;
}
