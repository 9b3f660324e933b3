// Links programs and the runtime into a shared library, with the system's C compiler.
#include "capi/aot/c_names.h"
#include "capi/aot/c_text.h"
#include "compiler/kernel_library.h"
#include "runtime/archive.h"
#include "runtime/error.h"
#include "runtime/file.h"

#include <cute/library.h>

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

typedef struct LibraryBuild {
  Arena arena;
  const char *path;
  LibraryPlan plan;
  char *folder; // a temporary one, where the C compiler works
  const char *header_path, *header, *log_path, *result_path;
  int word_count;
  const char **words; // of the command
} LibraryBuild;

// ---- What may go into one library

static bool same_signature(const Artifact *a, const Artifact *b) {
  bool same = strcmp(a->entry, b->entry) == 0 && a->parameter_count == b->parameter_count &&
              a->symbol_use_count == b->symbol_use_count;
  for (int i = 0; same && i < a->parameter_count; i++)
    same = strcmp(a->parameters[i].name, b->parameters[i].name) == 0 &&
           a->parameters[i].constant == b->parameters[i].constant &&
           (a->parameters[i].constant || strcmp(a->parameters[i].type, b->parameters[i].type) == 0);
  for (int i = 0; same && i < a->symbol_use_count; i++)
    same = strcmp(a->symbol_uses[i].leaf, b->symbol_uses[i].leaf) == 0 &&
           a->symbol_uses[i].symbol == b->symbol_uses[i].symbol;
  return same;
}

static bool check_program(const LibraryPlan *plan, int index) {
  const CuteProgram *program = plan->programs[index];
  const Artifact *artifact = &program->artifact, *first = &plan->programs[0]->artifact;
  if (!program->code_symbol)
    return CUTE_REFUSE("'%s' was not compiled as CUTE_PRODUCT_LIBRARY", artifact->entry);
  if (artifact->simulated && plan->count > 1)
    return CUTE_REFUSE("a library for the simulator has one target, not %d", plan->count);
  if (!same_signature(artifact, first))
    return CUTE_REFUSE("the programs for %s and %s differ in their entry or its parameters",
                       first->target, artifact->target);
  for (int i = 0; i < index; i++)
    if (strcmp(artifact->target, plan->programs[i]->artifact.target) == 0 ||
        strcmp(program->code_symbol, plan->programs[i]->code_symbol) == 0)
      return CUTE_REFUSE("the target %s is given twice", artifact->target);
  return true;
}

static bool check_plan(const LibraryPlan *plan) {
  if (plan->count < 1)
    return CUTE_REFUSE("a library needs at least one program");
  for (int i = 0; i < plan->count; i++)
    if (!check_program(plan, i))
      return false;
  return true;
}

// An entry's name that C cannot take, such as main, gets a suffix; a chosen one is refused.
static bool name_function(LibraryBuild *build) {
  LibraryPlan *plan = &build->plan;
  bool chosen = plan->name;
  plan->tvm_ffi_name = plan->name = chosen ? plan->name : plan->programs[0]->artifact.entry;
  if (!chosen && !cute_aot_function_may_be_named(plan->name))
    plan->name = cute_arena_format(&build->arena, "%s_entry", plan->name);
  if (cute_aot_function_may_be_named(plan->name))
    return true;
  return CUTE_REFUSE("'%s' cannot name a function in C, or the C library has it; choose another",
                     plan->tvm_ffi_name);
}

static bool is_our_header(const char *path) {
  struct stat status;
  Bytes text = {0};
  bool is_ours = stat(path, &status) == 0 && S_ISREG(status.st_mode) &&
                 cute_file_read(path, &text) &&
                 strncmp(text.data, HEADER_OPENING, strlen(HEADER_OPENING)) == 0;
  free((void *)text.data);
  return is_ours;
}

// The caller has not named this file, so it may be somebody's work.
static bool name_header(LibraryBuild *build) {
  size_t length = strlen(build->path);
  if (length > 3 && strcmp(build->path + length - 3, ".so") == 0)
    length -= 3;
  build->header_path = cute_arena_format(&build->arena, "%.*s.h", (int)length, build->path);
  struct stat status;
  return lstat(build->header_path, &status) != 0 || is_our_header(build->header_path) ||
         CUTE_FAIL(CUTE_ERROR_FILE,
                   "the library's header would overwrite '%s', which cute-compile did not write; "
                   "move it, or give the library another name",
                   build->header_path);
}

// ---- The C compiler's inputs

static const char *in_folder(LibraryBuild *build, const char *name) {
  return cute_arena_format(&build->arena, "%s/%s", build->folder, name);
}

static Bytes text_bytes(const char *text) { return (Bytes){text, strlen(text)}; }

static bool put(LibraryBuild *build, const char *name, Bytes contents) {
  return cute_file_write(in_folder(build, name), contents, S_IRUSR | S_IWUSR);
}

static void add_word(LibraryBuild *build, const char *word) {
  CUTE_PUSH(&build->arena, build->words, build->word_count, word);
}

// Calls are checked against the first program, so it must know of the writes of them all.
static void merge_writes(LibraryBuild *build, Artifact *merged) {
  ArtifactParameter *parameters =
      CUTE_NEW(&build->arena, ArtifactParameter, (size_t)merged->parameter_count);
  for (int i = 0; i < merged->parameter_count; i++) {
    ArtifactParameter *parameter = &parameters[i];
    *parameter = merged->parameters[i];
    bool *slots = CUTE_NEW(&build->arena, bool, (size_t)parameter->slot_count);
    for (int p = 0; p < build->plan.count; p++) {
      const ArtifactParameter *other = &build->plan.programs[p]->artifact.parameters[i];
      parameter->written |= other->written;
      for (int slot = 0; slot < parameter->slot_count; slot++)
        slots[slot] |= slot < other->slot_count ? other->slot_written[slot] : other->written;
    }
    parameter->slot_written = slots;
  }
  merged->parameters = parameters;
}

static bool put_programs(LibraryBuild *build) {
  for (int i = 0; i < build->plan.count; i++) {
    Artifact artifact = build->plan.programs[i]->artifact;
    const char *object = cute_arena_format(&build->arena, "code%d.o", i);
    add_word(build, object);
    if (!put(build, object, artifact.host_object))
      return false;
    artifact.host_object = (Bytes){0};
    merge_writes(build, &artifact);
    if ((i == 0 && !cute_signature_prepare(&build->arena, &artifact, &build->plan.signature)) ||
        !put(build, cute_arena_format(&build->arena, "archive%d", i),
             cute_archive_write(&build->arena, &artifact)))
      return false;
  }
  return true;
}

static bool add_archives(LibraryBuild *build) {
  static const char *const parts[] = {"sim", "runtime", "layout"};
  bool simulated = build->plan.programs[0]->artifact.simulated;
  for (size_t i = simulated ? 0 : 1; i < sizeof parts / sizeof *parts; i++) {
    const char *path =
        cute_arena_format(&build->arena, "%s/lib/libcute_%s.a", cute_install_prefix(), parts[i]);
    if (access(path, R_OK) != 0)
      return CUTE_FAIL(CUTE_ERROR_FILE, "a library embeds '%s', which this installation lacks",
                       path);
    add_word(build, path);
  }
  return true;
}

static bool prepare(void *data) {
  // The shell splits $CC, which may hold options.
  static const char *const command[] = {"sh",  "-c",         "exec ${CC:-cc} \"$@\"",
                                        "cc",  "-shared",    "-fPIC",
                                        "-O1", "-w",         "-s",
                                        "-o",  "library.so", "library.c"};
  static const char *const linking[] = {
      "-Wl,--gc-sections,-Bsymbolic,--as-needed,-z,noexecstack,--version-script=exports", "-lm",
      "-ldl", "-pthread", NULL};
  LibraryBuild *build = data;
  if (!name_function(build) || !name_header(build))
    return false;
  const char *temporary = secure_getenv("TMPDIR");
  char *folder = cute_arena_format(&build->arena, "%s/cute-XXXXXX",
                                   temporary && *temporary ? temporary : "/tmp");
  build->folder = mkdtemp(folder);
  if (!build->folder)
    return CUTE_FAIL(CUTE_ERROR_FILE, "cannot create '%s': %s", folder, strerror(errno));

  for (size_t i = 0; i < sizeof command / sizeof *command; i++)
    add_word(build, command[i]);
  if (!put_programs(build) || !add_archives(build))
    return false;
  for (size_t i = 0; i < sizeof linking / sizeof *linking; i++)
    add_word(build, linking[i]);

  build->header = cute_aot_header(&build->arena, &build->plan);
  build->log_path = in_folder(build, "log");
  build->result_path = in_folder(build, "library.so");
  return put(build, "library.c", text_bytes(cute_aot_source(&build->arena, &build->plan))) &&
         put(build, "exports", text_bytes(cute_aot_exports(&build->arena, &build->plan)));
}

// ---- Running it

static bool report_compiler(const LibraryBuild *build, int status) {
  enum { COMMAND_NOT_FOUND = 127 };
  if (WIFEXITED(status) && WEXITSTATUS(status) == COMMAND_NOT_FOUND)
    return CUTE_FAIL(CUTE_ERROR_COMPILE,
                     "making a library needs a C compiler; install cc, or name one in CC");
  Bytes log = {0};
  cute_file_read(build->log_path, &log);
  cute_error_set(CUTE_ERROR_COMPILE, "the C compiler could not link the library:\n%.*s",
                 log.size ? (int)log.size - 1 : 0, log.data ? log.data : "");
  free((void *)log.data);
  return false;
}

static bool run_compiler(const LibraryBuild *build) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, build->log_path, O_WRONLY | O_CREAT,
                                   S_IRUSR | S_IWUSR);
  posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
  posix_spawn_file_actions_addchdir_np(&actions, build->folder);
  pid_t child;
  int error = posix_spawn(&child, "/bin/sh", &actions, NULL, (char *const *)build->words, environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error)
    return CUTE_FAIL(CUTE_ERROR_COMPILE, "cannot run the C compiler: %s", strerror(error));
  int status = 0;
  while (waitpid(child, &status, 0) < 0 && errno == EINTR)
    continue;
  return status == 0 || report_compiler(build, status);
}

// GNU ld succeeds even if its last write, that of the table of sections, finds the disk full.
static bool check_whole(const LibraryBuild *build, Bytes library) {
  const ElfW(Ehdr) *header = (const void *)library.data;
  return (library.size >= sizeof *header &&
          header->e_shoff + (uint64_t)header->e_shnum * header->e_shentsize <= library.size) ||
         CUTE_FAIL(CUTE_ERROR_FILE, "the linker left '%s' cut short; its disk may be full",
                   build->result_path);
}

static bool install(const LibraryBuild *build) {
  Bytes library;
  if (!cute_file_read(build->result_path, &library))
    return false;
  StagedFile files[2] = {{0}};
  bool ok = check_whole(build, library) &&
            cute_file_stage(&files[0], build->path, library, ACCESSPERMS) &&
            cute_file_stage(&files[1], build->header_path, text_bytes(build->header), DEFFILEMODE);
  free((void *)library.data);
  return cute_file_finish(files, 2, ok);
}

static void remove_folder(const char *path) {
  DIR *folder = opendir(path);
  if (!folder)
    return;
  for (const struct dirent *file; (file = readdir(folder));)
    unlinkat(dirfd(folder), file->d_name, 0);
  closedir(folder);
  rmdir(path);
}

CuteStatus cute_library_write(const char *path, CuteProgram *const *programs, int count,
                              const char *name, unsigned flags) {
  LibraryBuild build = {.path = path,
                        .plan = {.name = name,
                                 .tvm_ffi = flags & CUTE_LIBRARY_TVM_FFI,
                                 .count = count,
                                 .programs = programs}};
  bool ok = check_plan(&build.plan) && cute_guard(&build.arena, prepare, &build) &&
            run_compiler(&build) && install(&build);
  if (build.folder)
    remove_folder(build.folder);
  cute_arena_release(&build.arena);
  return cute_status(ok);
}
