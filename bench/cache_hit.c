// cache_hit FILE VALUE...
// Source to callable in a new process: a hit in the disk cache against a cold compile.
#include "bench/measure.h"

#include <dirent.h>
#include <sys/wait.h>
#include <unistd.h>

enum { ROUNDS = 9 };

// This process never compiles, so each child starts with nothing set up.
static double time_in_child(const Workload *workload, const char *cache, bool expect_hit) {
  int ends[2];
  if (pipe(ends) != 0)
    exit(1);
  if (fork() == 0) {
    double start = now();
    CuteFunction *function = load_workload(workload, cache);
    double seconds = now() - start;
    if (cute_program_was_cached(cute_function_program(function)) == expect_hit)
      _exit(write(ends[1], &seconds, sizeof seconds) < 0);
    fprintf(stderr, "the cache %s\n", expect_hit ? "missed" : "hit");
    _exit(1);
  }
  double seconds;
  close(ends[1]);
  if (read(ends[0], &seconds, sizeof seconds) != sizeof seconds)
    exit(1);
  close(ends[0]);
  wait(NULL);
  return seconds;
}

static void remove_cache(const char *path) {
  DIR *folder = opendir(path);
  if (!folder)
    return;
  for (const struct dirent *file; (file = readdir(folder));)
    unlinkat(dirfd(folder), file->d_name, 0);
  closedir(folder);
  rmdir(path);
}

int main(int argc, char **argv) {
  Workload workload = read_workload(argc, argv);
  char cache[] = "/tmp/cute-bench-XXXXXX";
  if (!mkdtemp(cache))
    return 1;
  time_in_child(&workload, cache, false);
  double cold[ROUNDS], hit[ROUNDS];
  for (int i = 0; i < ROUNDS; i++) {
    cold[i] = time_in_child(&workload, NULL, false);
    hit[i] = time_in_child(&workload, cache, true);
  }
  remove_cache(cache);
  double cold_time = median(cold, ROUNDS), hit_time = median(hit, ROUNDS);
  printf("cold %.1f ms, hit %.1f ms, ratio %.3f (goal: at most 0.25)\n", 1e3 * cold_time,
         1e3 * hit_time, hit_time / cold_time);
  return 0;
}
