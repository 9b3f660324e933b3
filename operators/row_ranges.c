// A list with an entry for each question but for its rows. That has a few dozen ranges.
#include "operators/row_ranges.h"

#include <stdlib.h>
#include <string.h>

typedef struct RowRange {
  int64_t last;
  CuteOperator *answer;
} RowRange;

struct RowRanges {
  Question kind;
  uint64_t generation;
  int64_t first;
  RowRange *ranges; // each starts after the one before it
  size_t count;
  RowRanges *next;
};

static Question without_rows(const Question *question) {
  Question kind = *question;
  kind.facts[ROWS_FACT] = 0;
  return kind;
}

static RowRanges *find_kind(const RowRanges *list, const Question *question) {
  Question kind = without_rows(question);
  while (list && memcmp(&list->kind, &kind, sizeof kind) != 0)
    list = list->next;
  return (RowRanges *)list;
}

CuteOperator *cute_row_ranges_find(const RowRanges *list, const Question *question,
                                   uint64_t generation) {
  const RowRanges *known = find_kind(list, question);
  int64_t rows = question->facts[ROWS_FACT];
  if (!known || known->generation != generation || rows < known->first)
    return NULL;
  for (size_t i = 0; i < known->count; i++)
    if (rows <= known->ranges[i].last)
      return known->ranges[i].answer;
  return NULL;
}

void cute_row_ranges_note(RowRanges **list, const Question *question, uint64_t generation,
                          CuteOperator *answer) {
  RowRanges *known = find_kind(*list, question);
  if (!known) {
    known = calloc(1, sizeof *known);
    if (!known)
      return;
    *known = (RowRanges){.kind = without_rows(question), .next = *list};
    *list = known;
  }
  int64_t rows = question->facts[ROWS_FACT];
  if (known->generation != generation || !known->count ||
      rows > known->ranges[known->count - 1].last + 1) {
    known->generation = generation;
    known->first = rows;
    known->count = 0;
  }
  RowRange *last = known->count ? &known->ranges[known->count - 1] : NULL;
  if (last && rows <= last->last)
    return;
  if (last && last->answer == answer) {
    last->last = rows;
    return;
  }
  RowRange *ranges = reallocarray(known->ranges, known->count + 1, sizeof *ranges);
  if (ranges) {
    ranges[known->count++] = (RowRange){rows, answer};
    known->ranges = ranges;
  }
}

void cute_row_ranges_destroy(RowRanges *list) {
  for (RowRanges *next; list; list = next) {
    next = list->next;
    free(list->ranges);
    free(list);
  }
}
