// Moves diagnostics to places that an open document has.
#include "lsp/report.h"

#include "dialect/glue/hooks.h"

#include <string.h>

// A diagnostic, as its message and then its notes.
typedef struct Held {
  bool is_error;
  int count;
  Note *parts;
} Held;

// ---- Holding

typedef struct Arrival {
  Report *report;
  MlirDiagnostic diagnostic;
  const char *text; // so far
  MlirStringRef piece;
} Arrival;

static void append_piece(void *data) {
  Arrival *a = data;
  a->text =
      cute_arena_format(&a->report->arena, "%s%.*s", a->text, (int)a->piece.length, a->piece.data);
}

// A guard of its own, which does not unwind through MLIR.
static void on_piece(MlirStringRef piece, void *data) {
  Arrival *a = data;
  a->piece = piece;
  cute_arena_guard(&a->report->arena, append_piece, a);
}

static void hold(void *data) {
  Arrival *a = data;
  Report *report = a->report;
  Held held = {.is_error = mlirDiagnosticGetSeverity(a->diagnostic) == MlirDiagnosticError};
  for (intptr_t i = -1; i < mlirDiagnosticGetNumNotes(a->diagnostic); i++) {
    MlirDiagnostic part = i < 0 ? a->diagnostic : mlirDiagnosticGetNote(a->diagnostic, i);
    a->text = "";
    mlirDiagnosticPrint(part, on_piece, a);
    Note note = {mlirDiagnosticGetLocation(part), a->text};
    CUTE_PUSH(&report->arena, held.parts, held.count, note);
  }
  CUTE_PUSH(&report->arena, report->held, report->count, held);
}

static MlirLogicalResult on_diagnostic(MlirDiagnostic diagnostic, void *report) {
  Arrival arrival = {.report = report, .diagnostic = diagnostic};
  cute_arena_guard(&arrival.report->arena, hold, &arrival);
  return mlirLogicalResultSuccess();
}

// ---- Places

static MlirStringRef file_of(MlirLocation place) {
  return mlirIdentifierStr(mlirLocationFileLineColRangeGetFilename(place));
}

static bool document_has(const Document *document, MlirLocation place) {
  int line = mlirLocationFileLineColRangeGetStartLine(place);
  int column = mlirLocationFileLineColRangeGetStartColumn(place);
  if (!mlirStringRefEqual(file_of(place), document->path) || line < 1 || column < 1)
    return false;
  const char *start = document->text;
  for (; line > 1; line--) {
    start = memchr(start, '\n', document->size - (size_t)(start - document->text));
    if (!start++)
      return false;
  }
  return (size_t)column - 1 <= strcspn(start, "\r\n");
}

// The first file, line and column in `location`: any, or else one that `document` has. Or null.
static MlirLocation find_place(Arena *arena, MlirLocation location, const Document *document) {
  MlirLocation found = {0};
  if (mlirLocationIsAFileLineColRange(location))
    return !document || document_has(document, location) ? location : found;
  if (mlirLocationIsAName(location))
    return find_place(arena, mlirLocationNameGetChildLoc(location), document);
  if (mlirLocationIsACallSite(location)) {
    found = find_place(arena, mlirLocationCallSiteGetCallee(location), document);
    return found.ptr ? found : find_place(arena, mlirLocationCallSiteGetCaller(location), document);
  }
  if (!mlirLocationIsAFused(location))
    return found;
  unsigned count = mlirLocationFusedGetNumLocations(location);
  MlirLocation *parts = CUTE_NEW(arena, MlirLocation, count);
  mlirLocationFusedGetLocations(location, parts);
  for (unsigned i = 0; i < count && !found.ptr; i++)
    found = find_place(arena, parts[i], document);
  return found;
}

typedef struct Flush {
  Report *report;
  MlirLocation fallback;
} Flush;

static void hand_on(Report *report, Held held, MlirLocation shown) {
  Arena *arena = &report->arena;
  for (int i = held.count - 1; i >= 0; i--) {
    Note *part = &held.parts[i];
    MlirLocation inside = find_place(arena, part->location, report->document);
    MlirLocation place = find_place(arena, part->location, NULL);
    if (inside.ptr)
      shown = inside;
    else if (place.ptr)
      part->text =
          cute_arena_format(arena, "%.*s:%d: %s", (int)file_of(place).length, file_of(place).data,
                            mlirLocationFileLineColRangeGetStartLine(place), part->text);
    part->location = shown;
  }
  cute_glue_diagnose(shown, held.is_error, held.parts[0].text, held.count - 1, held.parts + 1);
}

static void hand_on_all(void *data) {
  const Flush *flush = data;
  Report *report = flush->report;
  MlirLocation fallback = find_place(&report->arena, flush->fallback, report->document);
  if (!fallback.ptr)
    fallback = mlirLocationFileLineColGet(report->document->context, report->document->path, 1, 1);
  for (int i = 0; i < report->count; i++)
    hand_on(report, report->held[i], fallback);
}

// ---- The report

void cute_report_begin(Report *report, const Document *document) {
  *report = (Report){.document = document};
  report->handler =
      mlirContextAttachDiagnosticHandler(document->context, on_diagnostic, report, NULL);
}

void cute_report_keep_first(Report *report) { report->count = report->count > 0; }

void cute_report_flush(Report *report, MlirLocation fallback) {
  mlirContextDetachDiagnosticHandler(report->document->context, report->handler);
  cute_arena_guard(&report->arena, hand_on_all, &(Flush){report, fallback});
  cute_arena_release(&report->arena);
  cute_report_begin(report, report->document);
}

void cute_report_end(Report *report) {
  cute_report_flush(report, mlirLocationUnknownGet(report->document->context));
  mlirContextDetachDiagnosticHandler(report->document->context, report->handler);
}
