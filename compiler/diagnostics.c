// Formats diagnostics.
#include "compiler/diagnostics.h"

#include "compiler/source_lines.h"
#include "passes/rewrite.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct DiagnosticText {
  const CompileRequest *request;
  MlirDiagnostic diagnostic;
  Arena arena;
  FILE *text;
} DiagnosticText;

// `place` is "file:line:column", and is cut up.
static void write_source_line(DiagnosticText *report, char *place) {
  long numbers[2];
  for (int i = 1; i >= 0; i--) {
    char *colon = strrchr(place, ':');
    if (!colon)
      return;
    numbers[i] = strtol(colon + 1, NULL, 10);
    *colon = 0;
  }
  enum { LONGEST_SHOWN = 400 };
  const char *line = cute_source_line(&report->arena, report->request, place, numbers[0]);
  if (!line || strlen(line) > LONGEST_SHOWN || numbers[1] < 1 ||
      (size_t)numbers[1] > strlen(line) + 1)
    return;
  fprintf(report->text, "\n%s\n", line);
  for (long i = 0; i + 1 < numbers[1]; i++)
    if ((line[i] & 0xC0) != 0x80) // the later bytes of a UTF-8 character take no room
      fputc(line[i] == '\t' ? '\t' : ' ', report->text);
  fputc('^', report->text);
}

static void write_part(MlirStringRef part, void *text) { fwrite(part.data, 1, part.length, text); }

static const char *location_of(DiagnosticText *report, MlirDiagnostic diagnostic) {
  return cute_location_text(&report->arena, mlirDiagnosticGetLocation(diagnostic));
}

static char *first_line(DiagnosticText *report, const char *lines) {
  return cute_arena_string(&report->arena, lines, strcspn(lines, "\n"));
}

static void write_message(DiagnosticText *report, MlirDiagnostic diagnostic, bool with_source) {
  static const char *const SEVERITIES[] = {[MlirDiagnosticError] = "error",
                                           [MlirDiagnosticWarning] = "warning",
                                           [MlirDiagnosticNote] = "note",
                                           [MlirDiagnosticRemark] = "remark"};
  char *place = first_line(report, location_of(report, diagnostic));
  // MLIR places a whole file at line 0.
  size_t length = strlen(place), tail = strlen(":0:0");
  if (length > tail && strcmp(place + length - tail, ":0:0") == 0)
    place[length - tail] = 0;
  fprintf(report->text,
          "%s: %s: ", strcmp(place, "<unknown>") == 0 ? cute_source_name(report->request) : place,
          SEVERITIES[mlirDiagnosticGetSeverity(diagnostic)]);
  mlirDiagnosticPrint(diagnostic, write_part, report->text);
  if (with_source)
    write_source_line(report, place);
}

static bool has_note_at(DiagnosticText *report, const char *place) {
  for (intptr_t i = 0; i < mlirDiagnosticGetNumNotes(report->diagnostic); i++) {
    const char *lines = location_of(report, mlirDiagnosticGetNote(report->diagnostic, i));
    if (strcmp(first_line(report, lines), place) == 0)
      return true;
  }
  return false;
}

static void write_report(void *data) {
  DiagnosticText *report = data;
  write_message(report, report->diagnostic, true);
  const char *lines = location_of(report, report->diagnostic);
  const char *previous = first_line(report, lines);
  for (intptr_t i = 0; i < mlirDiagnosticGetNumNotes(report->diagnostic); i++) {
    MlirDiagnostic note = mlirDiagnosticGetNote(report->diagnostic, i);
    const char *place = first_line(report, location_of(report, note));
    fputc('\n', report->text);
    write_message(report, note, strcmp(place, previous) != 0);
    previous = place;
  }
  // Our own passes add a note for each call. Upstream's only have them in their location.
  const char *call = strchr(lines, '\n');
  if (call && has_note_at(report, first_line(report, call + 1)))
    return;
  for (; call; call = strchr(call + 1, '\n')) {
    char *place = first_line(report, call + 1);
    fprintf(report->text, "\n%s: note: called from here", place);
    write_source_line(report, place);
  }
}

static MlirLogicalResult handle(MlirDiagnostic diagnostic, void *data) {
  const CompileRequest *request = data;
  if (!request->on_diagnostic)
    return mlirLogicalResultSuccess();
  char *text = NULL;
  size_t size = 0;
  DiagnosticText report = {request, diagnostic, .text = open_memstream(&text, &size)};
  bool written = report.text && cute_arena_guard(&report.arena, write_report, &report);
  if (report.text && fclose(report.text) != 0)
    written = false;
  cute_arena_release(&report.arena);
  request->on_diagnostic(request->data,
                         mlirDiagnosticGetSeverity(diagnostic) == MlirDiagnosticError,
                         written ? text : "error: out of memory");
  free(text);
  return mlirLogicalResultSuccess();
}

MlirDiagnosticHandlerID cute_diagnostics_attach(MlirContext context,
                                                const CompileRequest *request) {
  return mlirContextAttachDiagnosticHandler(context, handle, (void *)request, NULL);
}
