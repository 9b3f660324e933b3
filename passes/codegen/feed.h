// A pipe that gives a child process all its input at once, some time after it has started.
#ifndef CUTE_PASSES_CODEGEN_FEED_H
#define CUTE_PASSES_CODEGEN_FEED_H

#include "runtime/artifact.h"

// A zeroed feed is closed.
typedef struct Feed {
  bool is_open;
  int ends[2];    // the child reads from a copy of the first
  unsigned forks; // of this process, that had ended when it was opened
} Feed;

bool cute_feed_open(Feed *feed);
// Writes the input without blocking, and closes the feed. Returns whether the child is sure to read
// all of it, and then its end.
bool cute_feed_finish(Feed *feed, Bytes input);
void cute_feed_close(Feed *feed);

#endif
