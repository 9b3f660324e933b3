// Collects findings, folds their repeats, and writes them out.
#include "sim/report.h"

#include "sim/module/run.h"

#include <stdlib.h>

enum { MAX_SHOWN = 20, MAX_LINE = 1024 };

typedef struct Line {
  struct Line *next;
  int site;
  char text[];
} Line;

typedef struct Finding {
  struct Finding *next;
  const char *kind;
  int place, other_place;
  uint64_t repeats;
  Line *error, *last; // the notes follow the error
} Finding;

typedef struct Findings {
  Finding *first, *last;
} Findings;

Phrase cute_phrase(const char *format, ...) {
  Phrase phrase;
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(phrase.text, sizeof phrase.text, format, arguments);
  va_end(arguments);
  return phrase;
}

Phrase cute_name_thread_of(const Machine *machine, uint64_t block_serial, uint32_t index) {
  const uint32_t *shape = machine->block_shape;
  uint32_t id[3];
  cute_block_id(machine, block_serial, id);
  return cute_phrase("thread (%u,%u,%u) of block (%u,%u,%u)", index % shape[0],
                     index / shape[0] % shape[1], index / shape[0] / shape[1], id[0], id[1], id[2]);
}

Phrase cute_name_thread(const Thread *thread) {
  return cute_name_thread_of(thread->machine, thread->block->serial, thread->index);
}

static int place_of(const Machine *machine, int site) {
  return site == NO_SITE ? NO_SITE : machine->launch->program->sites[site].place;
}

static Finding *add_finding(Machine *machine) {
  Finding *finding = TAKE(machine, Finding, 1);
  if (!machine->findings)
    machine->findings = TAKE(machine, Findings, 1);
  Findings *all = machine->findings;
  *(all->first ? &all->last->next : &all->first) = finding;
  all->last = finding;
  return finding;
}

bool cute_report_is_new(Machine *machine, const char *kind, int site, int other_site) {
  int a = place_of(machine, site), b = place_of(machine, other_site);
  int low = a < b ? a : b, high = a < b ? b : a;
  for (Finding *old = machine->findings ? machine->findings->first : NULL; old; old = old->next)
    if (old->kind && old->place == low && old->other_place == high && !strcmp(old->kind, kind)) {
      old->repeats++;
      return false;
    }
  *add_finding(machine) = (Finding){.kind = kind, .place = low, .other_place = high};
  return true;
}

CUTE_PRINTF(4, 0)
static void add_line(Machine *machine, bool is_error, int site, const char *format, va_list list) {
  char text[MAX_LINE];
  vsnprintf(text, sizeof text, format, list);
  size_t size = strlen(text) + 1;
  Line *line = cute_pool_take(&machine->pool, sizeof *line + size);
  line->site = site;
  memcpy(line->text, text, size);
  Finding *finding = machine->findings ? machine->findings->last : NULL;
  if (!finding || (is_error && finding->error))
    finding = add_finding(machine);
  *(finding->error ? &finding->last->next : &finding->error) = line;
  finding->last = line;
}

// In a module, the calls that led the running thread to its site follow an error there.
CUTE_PRINTF(3, 0)
static void add_error(Machine *machine, int site, const char *format, va_list list) {
  enum { MAX_CALLERS = 8 };
  const Thread *thread = machine->thread;
  const PtxActivation *call = thread && thread->site == site ? thread->activation : NULL;
  // nvcc -G gives no lines to some functions of its own, such as the one behind assert.
  for (; call && call->caller && !machine->launch->module->positions[site].source &&
         machine->launch->module->positions[call->call].source;
       call = call->caller)
    site = call->call;
  add_line(machine, true, site, format, list);
  for (int i = 0; call && call->caller && i < MAX_CALLERS; i++, call = call->caller)
    cute_report_note(machine, call->call, "called from here");
}

void cute_report_error(Machine *machine, int site, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  add_error(machine, site, format, arguments);
  va_end(arguments);
}

void cute_report_note(Machine *machine, int site, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  add_line(machine, false, site, format, arguments);
  va_end(arguments);
}

void cute_thread_fail(Thread *thread, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  add_error(thread->machine, thread->site, format, arguments);
  va_end(arguments);
  cute_report_note(thread->machine, NO_SITE, "in %s of this launch", cute_name_thread(thread).text);
  cute_machine_stop(thread->machine);
}

static const char *location_of(const Machine *machine, int site) {
  const SimLaunch *launch = machine->launch;
  return site == NO_SITE ? launch->location : launch->program->sites[site].location;
}

void cute_report_located(const Machine *machine, FILE *stream, int site, const char *label,
                         const char *text) {
  const char *location = location_of(machine, site);
  int length = (int)strcspn(location, "\n");
  fprintf(stream, "%.*s: %s%s\n", length, location, label, text);
  while (location[length] && location[length + 1]) {
    location += length + 1;
    if (strcmp(location, machine->launch->location) == 0)
      break;
    length = (int)strcspn(location, "\n");
    fprintf(stream, "%.*s: note: called from here\n", length, location);
  }
}

static void write_finding(const Machine *machine, const Finding *finding, FILE *stream) {
  for (const Line *line = finding->error; line; line = line->next)
    cute_report_located(machine, stream, line->site,
                        line == finding->error ? "error: " : "note: ", line->text);
  if (finding->repeats) {
    const char *location = location_of(machine, finding->error->site);
    fprintf(stream, "%.*s: note: found %llu more time%s\n", (int)strcspn(location, "\n"), location,
            (unsigned long long)finding->repeats, finding->repeats == 1 ? "" : "s");
  }
}

char *cute_report_text(const Machine *machine) {
  char *text = NULL;
  size_t size = 0;
  FILE *stream = open_memstream(&text, &size);
  if (!stream)
    return NULL;
  int count = 0, hidden = 0;
  // The last finding is always shown, since it may be the one that ended the launch.
  for (const Finding *finding = machine->findings->first; finding; finding = finding->next)
    if (finding->error && (++count < MAX_SHOWN || !finding->next))
      write_finding(machine, finding, stream);
    else
      hidden++;
  if (hidden)
    cute_report_located(machine, stream, NO_SITE,
                        "note: ", cute_phrase("%d more findings are not shown", hidden).text);
  else if (machine->findings->last->last && machine->findings->last->last->site != NO_SITE)
    cute_report_located(machine, stream, NO_SITE, "note: ", "in this launch");
  bool failed = ferror(stream);
  if (fclose(stream) != 0 || failed || !size) {
    free(text);
    return NULL;
  }
  text[size - 1] = '\0';
  return text;
}
