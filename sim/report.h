// What a launch found wrong, as located messages with notes.
#ifndef CUTE_SIM_REPORT_H
#define CUTE_SIM_REPORT_H

#include "sim/machine.h"

enum { NO_SITE = -1 }; // stands for the launch itself

// A short text, by value.
typedef struct Phrase {
  char text[240];
} Phrase;

Phrase cute_phrase(const char *format, ...) CUTE_PRINTF(1, 2);
// "thread (3,0,0) of block (1,0,0)"
Phrase cute_name_thread(const Thread *thread);
Phrase cute_name_thread_of(const Machine *machine, uint64_t block_serial, uint32_t index);

// Whether this kind of finding is new for this pair of sites. If so the caller describes it, with
// one error and any notes; a repeat is only counted.
bool cute_report_is_new(Machine *machine, const char *kind, int site, int other_site);
void cute_report_error(Machine *machine, int site, const char *format, ...) CUTE_PRINTF(3, 4);
void cute_report_note(Machine *machine, int site, const char *format, ...) CUTE_PRINTF(3, 4);

// Reports an error at the thread's site, with a note that names the thread, and ends the launch.
_Noreturn void cute_thread_fail(Thread *thread, const char *format, ...) CUTE_PRINTF(2, 3);

// Writes "location: label", the text and a newline, then a note for each call that led there from
// the launch.
void cute_report_located(const Machine *machine, FILE *stream, int site, const char *label,
                         const char *text);

// All findings, for the caller to free; NULL if memory runs out.
char *cute_report_text(const Machine *machine);

#endif
