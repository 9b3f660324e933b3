// A fork by another thread would keep the pipe open, and the child waiting. So forks are counted.
#include "passes/codegen/feed.h"

#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

static atomic_uint forks_begun, forks_ended;

static void begin_fork(void) { forks_begun++; }
static void end_fork(void) { forks_ended++; }
static void end_forks_in_child(void) { forks_ended = forks_begun; }
static void count_forks(void) { pthread_atfork(begin_fork, end_fork, end_forks_in_child); }

bool cute_feed_open(Feed *feed) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, count_forks);
  feed->forks = forks_ended;
  feed->is_open = pipe2(feed->ends, O_CLOEXEC) == 0;
  return feed->is_open;
}

// The reading end is still open here too, so a child that has died raises no SIGPIPE.
bool cute_feed_finish(Feed *feed, Bytes input) {
  if (!feed->is_open || input.size > INT_MAX)
    return false;
  int end = feed->ends[1];
  if (fcntl(end, F_GETPIPE_SZ) < (int)input.size)
    fcntl(end, F_SETPIPE_SZ, (int)input.size);
  bool written = fcntl(end, F_SETFL, O_NONBLOCK) == 0 &&
                 write(end, input.data, input.size) == (ssize_t)input.size;
  cute_feed_close(feed);
  return written && forks_begun == feed->forks;
}

void cute_feed_close(Feed *feed) {
  if (feed->is_open) {
    close(feed->ends[0]);
    close(feed->ends[1]);
  }
  feed->is_open = false;
}
