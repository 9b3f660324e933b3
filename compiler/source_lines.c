// Reads lines of source.
#include "compiler/source_lines.h"

#include "passes/walk.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

const char *cute_source_name(const CompileRequest *request) {
  return request->path ? request->path : "<source>";
}

// Null unless the file can be read without waiting.
static FILE *open_source(const CompileRequest *request, const char *path) {
  struct stat about;
  if (request->source.size && strcmp(path, cute_source_name(request)) == 0)
    return fmemopen((void *)request->source.data, request->source.size, "r");
  return stat(path, &about) == 0 && S_ISREG(about.st_mode) ? fopen(path, "re") : NULL;
}

const char *cute_source_line(Arena *arena, const CompileRequest *request, const char *path,
                             long number) {
  enum { LONGEST_LINE = 4096 };
  char *line = CUTE_NEW(arena, char, LONGEST_LINE + 1);
  FILE *file = number > 0 ? open_source(request, path) : NULL;
  if (!file)
    return NULL;
  size_t length = 0;
  long current = 1;
  bool is_text = true;
  for (int c; is_text && current <= number && (c = getc_unlocked(file)) != EOF;) {
    if (c == '\n') {
      current++;
    } else if (current == number && c != '\r') {
      is_text = length < LONGEST_LINE && (c >= ' ' || c == '\t');
      line[length] = (char)c;
      length++;
    }
  }
  fclose(file);
  static const char BYTE_ORDER_MARK[] = "\xEF\xBB\xBF";
  if (number == 1 && strncmp(line, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) == 0)
    line += strlen(BYTE_ORDER_MARK);
  return is_text && current >= number ? line : NULL;
}

static void name_argument(Arena *arena, const CompileRequest *request, MlirValue argument) {
  MlirLocation place = mlirValueGetLocation(argument);
  if (!mlirLocationIsAFileLineColRange(place))
    return;
  MlirStringRef file = mlirIdentifierStr(mlirLocationFileLineColRangeGetFilename(place));
  const char *line =
      cute_source_line(arena, request, cute_arena_string(arena, file.data, file.length),
                       mlirLocationFileLineColRangeGetStartLine(place));
  int column = mlirLocationFileLineColRangeGetStartColumn(place);
  if (!line || column < 1 || (size_t)column > strlen(line) || line[column - 1] != '%')
    return;
  const char *name = line + column;
  size_t length = 0;
  while (isalnum((unsigned char)name[length]) || name[length] == '_')
    length++;
  if (length == 0 || isdigit((unsigned char)*name) || !strchr(": \t", name[length]))
    return;
  mlirBlockArgumentSetLocation(
      argument,
      mlirLocationNameGet(mlirValueGetContext(argument), mlirStringRefCreate(name, length), place));
}

void cute_source_name_arguments(Arena *arena, const CompileRequest *request, MlirOperation module) {
  EACH_OP (op, cute_op_body(module, 0)) {
    MlirBlock body = cute_op_is(op, "func.func") ? cute_op_body(op, 0) : (MlirBlock){0};
    if (!body.ptr || cute_op_attribute(op, "sym_visibility").ptr)
      continue;
    for (intptr_t i = 0; i < mlirBlockGetNumArguments(body); i++)
      name_argument(arena, request, mlirBlockGetArgument(body, i));
  }
}
