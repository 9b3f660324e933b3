// MLIR's parser and printer recurse for each level of a text, and have no limit of their own.
#include "dialect/dialect.h"
#include "dialect/glue/hooks.h"
#include "dialect/map.h"
#include "layout/scanner.h"

#include <mlir-c/Diagnostics.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { LIMIT_BRACKETS = 2048 };

typedef struct DepthScan {
  Arena arena;
  const char *at, *end;
  int depth;
  char open[LIMIT_BRACKETS]; // the bracket of each level
  Map aliases;               // by a hash of the name, to the depth of the value
  int *defining;             // that of the alias whose value is being read, or NULL
} DepthScan;

static void skip_string(DepthScan *n) {
  while (n->at < n->end && *n->at != '"' && *n->at != '\n')
    n->at += *n->at == '\\' && n->at + 1 < n->end ? 2 : 1;
  n->at += n->at < n->end;
}

// Reads the name after a # or a !. Returns the levels that it stands for, if it is a use.
static int read_alias(DepthScan *n) {
  uintptr_t hash = (uintptr_t)n->at[-1];
  while (n->at < n->end && (cute_is_word_character(*n->at) || *n->at == '.'))
    hash = hash * 1000003 + (uintptr_t)*n->at++;
  Key key = KEY(n, (const void *)hash); // NOLINT(performance-no-int-to-ptr)
  while (n->at < n->end && *n->at == ' ')
    n->at++;
  if (n->depth == 0 && n->at < n->end && *n->at == '=') {
    n->defining = CUTE_NEW(&n->arena, int, 1);
    cute_map_set(&n->arena, &n->aliases, key, n->defining);
  }
  const int *depth = cute_map_get(&n->aliases, key);
  return depth ? *depth : 0;
}

// A `<` may be a comparison, which nothing closes.
static void close_bracket(DepthScan *n, char bracket) {
  while (bracket != '>' && n->depth > 0 && n->open[n->depth - 1] == '<')
    n->depth--;
  if (n->depth > 0 && (bracket != '>' || n->open[n->depth - 1] == '<'))
    n->depth--;
}

// Stops before the token that is too deep.
static void scan(void *data) {
  DepthScan *n = data;
  int signs = 0; // in a row, each of which is a level too
  while (n->at < n->end) {
    const char *token = n->at++;
    signs = *token == '-' ? signs + 1 : *token == ' ' ? signs : 0;
    bool opens = false;
    int reached = n->depth;
    switch (*token) {
    case '"': skip_string(n); break;
    case '/':
      while (n->at < n->end && token[1] == '/' && *n->at != '\n')
        n->at++;
      break;
    case '\n': n->defining = n->depth ? n->defining : NULL; break;
    case '#':
    case '!': reached += read_alias(n); break;
    case '-':
      reached += signs;
      n->at += n->at < n->end && *n->at == '>';
      break;
    case '(':
    case '[':
    case '{':
    case '<': opens = true; break;
    case ')':
    case ']':
    case '}':
    case '>': close_bracket(n, *token); break;
    default: break;
    }
    reached += opens;
    if (reached > LIMIT_BRACKETS) {
      n->at = token;
      return;
    }
    if (opens)
      n->open[n->depth++] = *token;
    if (n->defining && reached > *n->defining)
      *n->defining = reached;
  }
}

static void find_nesting(MlirStringRef part, void *found) {
  *(bool *)found |= memmem(part.data, part.length, "nest", strlen("nest")) != NULL;
}

// Passes on an error about nesting, and drops all others.
static MlirLogicalResult on_diagnostic(MlirDiagnostic diagnostic, void *reported) {
  bool is_about_nesting = false;
  mlirDiagnosticPrint(diagnostic, find_nesting, &is_about_nesting);
  *(bool *)reported |= is_about_nesting;
  return is_about_nesting ? mlirLogicalResultFailure() : mlirLogicalResultSuccess();
}

// Expressions and our regions have lower limits, which say more. Parses the text up to where it is
// too deep, and returns whether one of those was reported.
static bool report_lower_limit(MlirContext context, MlirStringRef start, MlirStringRef name) {
  char *text = strndup(start.data, start.length);
  if (!text)
    return false;
  bool reported = false;
  MlirDiagnosticHandlerID handler =
      mlirContextAttachDiagnosticHandler(context, on_diagnostic, &reported, NULL);
  MlirOperation op = mlirOperationCreateParse(context, mlirStringRefCreateFromCString(text), name);
  mlirContextDetachDiagnosticHandler(context, handler);
  if (op.ptr)
    mlirOperationDestroy(op);
  free(text);
  return reported;
}

bool cute_source_check_nesting(MlirContext context, MlirStringRef source, MlirStringRef name) {
  static const char BYTECODE[] = "ML\xefR";
  if (source.length >= strlen(BYTECODE) && memcmp(source.data, BYTECODE, strlen(BYTECODE)) == 0)
    return true;
  DepthScan n = {.at = source.data, .end = source.data + source.length};
  bool scanned = cute_arena_guard(&n.arena, scan, &n);
  cute_arena_release(&n.arena);
  if (scanned && n.at == n.end)
    return true;
  MlirStringRef start = mlirStringRefCreate(source.data, (size_t)(n.at - source.data));
  if (report_lower_limit(context, start, name))
    return false;
  unsigned line = 1, column = 1;
  for (const char *c = source.data; c < n.at; c++) {
    line += *c == '\n';
    column = *c == '\n' ? 1 : column + 1;
  }
  char message[80] = "out of memory";
  if (scanned)
    snprintf(message, sizeof message, "the text nests deeper than the limit, %d levels",
             LIMIT_BRACKETS);
  cute_diagnose(mlirLocationFileLineColGet(context, name, line, column), SEVERITY_ERROR, message,
                NULL);
  return false;
}
