// compile_memory FILE VALUE...
// Resident memory and threads, from the 100th to the 1,000th compile and release in one process.
#include "bench/measure.h"

#include <string.h>

enum { SETTLED = 100, COMPILES = 1000 };

static long process_status(const char *field) {
  FILE *status = fopen("/proc/self/status", "r");
  long value = -1;
  for (char line[256]; status && fgets(line, sizeof line, status);)
    if (strncmp(line, field, strlen(field)) == 0)
      value = strtol(line + strlen(field), NULL, 10);
  if (status)
    fclose(status);
  return value;
}

int main(int argc, char **argv) {
  Workload workload = read_workload(argc, argv);
  long memory = 0, threads = 0;
  for (int i = 1; i <= COMPILES; i++) {
    cute_function_destroy(load_workload(&workload, NULL));
    if (i == SETTLED) {
      memory = process_status("VmRSS:");
      threads = process_status("Threads:");
    }
  }
  long last = process_status("VmRSS:");
  printf("resident %ld to %ld KiB, %+.2f%% (goal: below 5%%); threads %ld to %ld\n", memory, last,
         100.0 * (double)(last - memory) / (double)memory, threads, process_status("Threads:"));
  return 0;
}
