// Runs ptxas, and reads its log.
#include "passes/codegen/ptxas.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

// The descriptors under which ptxas finds its files.
enum { PTX_DESCRIPTOR = 3, CUBIN_DESCRIPTOR = 4 };

// A file in memory, whose descriptor is none of those that the child's get copied to.
static FILE *create_file(void) {
  int low = memfd_create("ptxas", MFD_CLOEXEC);
  if (low < 0)
    return NULL;
  int high = fcntl(low, F_DUPFD_CLOEXEC, CUBIN_DESCRIPTOR + 1);
  close(low);
  FILE *file = high < 0 ? NULL : fdopen(high, "w+");
  if (high >= 0 && !file)
    close(high);
  return file;
}

static void close_file(FILE **file) {
  if (*file)
    fclose(*file);
  *file = NULL;
}

// Ours, and a hint to take the heap in a few huge pages, which spares ptxas thousands of page
// faults, unless the user has tuned glibc. NULL if there is no memory.
static char **create_environment(void) {
  static char hint[] = "GLIBC_TUNABLES=glibc.malloc.hugetlb=1:glibc.malloc.top_pad=0x2000000:"
                       "glibc.malloc.mmap_threshold=0x2000000";
  size_t count = 0;
  while (environ && environ[count])
    count++;
  char **variables = (char **)calloc(count + 2, sizeof *variables);
  for (size_t i = 0; variables && i < count; i++)
    variables[i] = environ[i];
  if (variables && !getenv("GLIBC_TUNABLES"))
    variables[count] = hint;
  return variables;
}

// Starts the process on the PTX behind the descriptor `input`. Returns an errno.
static int spawn(PtxasRun *run, int input, bool line_info) {
  close_file(&run->log);
  close_file(&run->cubin);
  run->log = create_file();
  run->cubin = create_file();
  if (!run->log || !run->cubin)
    return errno;
  posix_spawn_file_actions_t actions;
  int error = posix_spawn_file_actions_init(&actions);
  if (error)
    return error;
  // The input goes first, since its descriptor may be one of the others' targets.
  const int copies[][2] = {{input, PTX_DESCRIPTOR},
                           {fileno(run->log), STDOUT_FILENO},
                           {fileno(run->log), STDERR_FILENO},
                           {fileno(run->cubin), CUBIN_DESCRIPTOR}};
  for (size_t i = 0; !error && i < sizeof copies / sizeof *copies; i++)
    error = posix_spawn_file_actions_adddup2(&actions, copies[i][0], copies[i][1]);
  const char *arguments[] = {
      run->program, "--verbose", "--gpu-name", run->target,
      "/dev/fd/3",  "-o",        "/dev/fd/4",  line_info ? "-lineinfo" : NULL,
      NULL};
  pid_t process = 0;
  char **variables = create_environment();
  if (!error)
    error = posix_spawnp(&process, run->program, &actions, NULL, (char *const *)arguments,
                         variables ? variables : environ);
  free((void *)variables);
  run->process = error ? 0 : process;
  posix_spawn_file_actions_destroy(&actions);
  return error;
}

void cute_ptxas_start_early(PtxasRun *run, const char *program, const char *target) {
  *run = (PtxasRun){.program = program, .target = target, .is_early = true};
  if (!cute_feed_open(&run->feed) || spawn(run, run->feed.ends[0], false) != 0)
    cute_ptxas_close(run);
}

void cute_ptxas_start(Algebra *g, PtxasRun *run, const char *program, const DeviceImage *image,
                      bool line_info) {
  if (g->error)
    return;
  // For line information ptxas reads its input twice.
  if (!run->is_early || line_info || strcmp(run->target, image->target) != 0 ||
      !cute_feed_finish(&run->feed, image->ptx))
    cute_ptxas_close(run);
  run->program = program;
  run->target = image->target;
  run->ptx = create_file();
  bool ready = run->ptx &&
               fwrite(image->ptx.data, 1, image->ptx.size, run->ptx) == image->ptx.size &&
               fflush(run->ptx) == 0;
  int error = ready ? 0 : errno;
  if (ready && !run->is_early)
    error = spawn(run, fileno(run->ptx), line_info);
  if (error)
    cute_fail(g, "cannot run '%s': %s", program, strerror(error));
}

// The status as waitpid gives it. A program that ignores SIGCHLD learns none, and gets 0.
static int wait_for(PtxasRun *run) {
  int status = 0;
  while (waitpid(run->process, &status, 0) < 0 && errno == EINTR)
    continue;
  run->process = 0;
  return status;
}

static Bytes read_file(Arena *arena, FILE *file) {
  struct stat about;
  size_t size = file && fstat(fileno(file), &about) == 0 ? (size_t)about.st_size : 0;
  char *data = CUTE_NEW(arena, char, size + 1);
  return (Bytes){data, size && pread(fileno(file), data, size, 0) == (ssize_t)size ? size : 0};
}

static const char *next_line(const char *text) {
  text += strcspn(text, "\n");
  return text + (*text == '\n');
}

static const char *find_in_line(const char *line, const char *word) {
  return memmem(line, strcspn(line, "\n"), word, strlen(word));
}

static const char PLACE[] = "ptxas /dev/fd/3, line ";

// The log's complaints, each with the line of PTX that it names.
static const char *explain(Arena *arena, const char *log, const char *ptx) {
  enum { MOST_LINES = 8 };
  const char *text = "it says:";
  for (int shown = 0; *log && shown < MOST_LINES; log = next_line(log)) {
    if (find_in_line(log, "ptxas info") || find_in_line(log, "bytes stack frame") ||
        find_in_line(log, "assembly aborted"))
      continue;
    shown++;
    if (strncmp(log, PLACE, strlen(PLACE)) != 0) {
      text = cute_arena_format(arena, "%s\n  %.*s", text, (int)strcspn(log, "\n"), log);
      continue;
    }
    char *reason = NULL;
    const char *line = ptx;
    for (long number = strtol(log + strlen(PLACE), &reason, 10); number > 1 && *line; number--)
      line = next_line(line);
    line += strspn(line, " \t");
    reason += strspn(reason, "; ");
    text = cute_arena_format(arena, "%s\n  %.*s\n    in: %.*s", text, (int)strcspn(reason, "\n"),
                             reason, (int)strcspn(line, "\n"), line);
  }
  return text;
}

static void read_complaints(Arena *arena, const PtxasRun *run, PtxasResult *result) {
  const char *line = result->log;
  result->complaints = explain(arena, line, read_file(arena, run->ptx).data);
  result->is_too_old =
      strstr(line, "Unsupported .version") || strstr(line, "is not defined for option 'gpu-name'");
  while (*line && (!find_in_line(line, PLACE) || find_in_line(line, "; warning")))
    line = next_line(line);
  result->line = *line ? (int)strtol(find_in_line(line, PLACE) + strlen(PLACE), NULL, 10) : 0;
}

PtxasResult cute_ptxas_finish(Arena *arena, PtxasRun *run) {
  int status = wait_for(run);
  // The pipe may be to blame, as with a script that looks at the input before ptxas does.
  if (run->is_early && (status != 0 || !read_file(arena, run->cubin).size) &&
      spawn(run, fileno(run->ptx), false) == 0)
    status = wait_for(run);
  PtxasResult result = {.log = read_file(arena, run->log).data};
  Bytes cubin = read_file(arena, run->cubin);
  if (status == 0 && cubin.size) {
    result.cubin = cubin;
    return result;
  }
  if (*result.log)
    read_complaints(arena, run, &result);
  if (WIFSIGNALED(status))
    result.failure =
        cute_arena_format(arena, "'%s' was ended by signal %d", run->program, WTERMSIG(status));
  else
    result.failure =
        cute_arena_format(arena, "'%s' %s", run->program,
                          result.is_too_old ? "is too old for this PTX" : "refuses the PTX");
  return result;
}

void cute_ptxas_close(PtxasRun *run) {
  if (run->process) {
    kill(run->process, SIGKILL);
    wait_for(run);
  }
  cute_feed_close(&run->feed);
  close_file(&run->ptx);
  close_file(&run->log);
  close_file(&run->cubin);
  *run = (PtxasRun){0};
}

// The number before the first `unit` in a stretch of the log, or 0.
static int32_t number_before(const char *start, const char *end, const char *unit) {
  const char *digits = memmem(start, (size_t)(end - start), unit, strlen(unit));
  if (!digits)
    return 0;
  while (digits > start && digits[-1] >= '0' && digits[-1] <= '9')
    digits--;
  return (int32_t)strtol(digits, NULL, 10);
}

// Whether the line holds the symbol in quotes.
static bool names(const char *line, const char *symbol) {
  size_t length = strlen(symbol);
  for (const char *quote = find_in_line(line, "'"); quote; quote = find_in_line(quote + 1, "'"))
    if (strncmp(quote + 1, symbol, length) == 0 && quote[1 + length] == '\'')
      return true;
  return false;
}

KernelResources cute_ptxas_read_resources(const char *log, const char *symbol) {
  static const char HEADING[] = "Compiling entry function";
  while (*log && !(find_in_line(log, HEADING) && names(log, symbol)))
    log = next_line(log);
  log = next_line(log);
  const char *end = strstr(log, HEADING);
  end = end ? end : log + strlen(log);
  return (KernelResources){.registers = number_before(log, end, " registers"),
                           .stack_bytes = number_before(log, end, " bytes stack frame"),
                           .spill_store_bytes = number_before(log, end, " bytes spill stores"),
                           .spill_load_bytes = number_before(log, end, " bytes spill loads"),
                           .static_shared_bytes = number_before(log, end, " bytes smem")};
}

const char *cute_ptxas_next_note(Arena *arena, const char **log, const char *symbol) {
  while (**log) {
    const char *line = *log;
    *log = next_line(line);
    const char *note = find_in_line(line, "(C75");
    if (note && (symbol ? names(line, symbol) : !find_in_line(line, "function '")))
      return cute_arena_string(arena, note, strcspn(note, "\n"));
  }
  return NULL;
}
