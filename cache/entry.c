// The disk cache's entries: their keys, their format and when they are still valid.
#include "cache/entry.h"

#include "cache/folder.h"
#include "compiler/kernel_library.h"
#include "passes/codegen/toolkit.h"
#include "runtime/archive.h"
#include "runtime/file.h"

#include <llvm-c/Core.h>
#include <llvm-c/blake3.h>

#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

// ---- Keys

typedef llvm_blake3_hasher Hasher;

static void add_number(Hasher *hasher, int64_t number) {
  llvm_blake3_hasher_update(hasher, &number, sizeof number);
}

static void add_bytes(Hasher *hasher, const void *data, size_t size) {
  add_number(hasher, (int64_t)size);
  llvm_blake3_hasher_update(hasher, data, size);
}

static void add_string(Hasher *hasher, const char *text) {
  add_bytes(hasher, text ? text : "", text ? strlen(text) + 1 : 0);
}

static Digest finish(const Hasher *hasher) {
  Digest digest;
  llvm_blake3_hasher_finalize(hasher, digest.bytes, DIGEST_SIZE);
  return digest;
}

// Programs are too large to read at each compile, so they are known by their size and age.
static void add_program(Hasher *hasher, const char *path) {
  struct stat status = {0};
  if (path && stat(path, &status) != 0)
    status.st_size = -1;
  add_string(hasher, path);
  add_number(hasher, status.st_size);
  add_bytes(hasher, &status.st_mtim, sizeof status.st_mtim);
}

typedef struct BinarySearch {
  Hasher *hasher;
  uintptr_t address;
} BinarySearch;

// A binary's notes hold its build ID, which names the code that is running even after its file has
// been replaced.
static int add_notes(struct dl_phdr_info *binary, size_t size, void *data) {
  (void)size;
  const BinarySearch *search = data;
  const ElfW(Phdr) *first = binary->dlpi_phdr, *end = first + binary->dlpi_phnum;
  bool found = false;
  for (const ElfW(Phdr) *segment = first; segment < end; segment++)
    found |= segment->p_type == PT_LOAD &&
             search->address - binary->dlpi_addr - segment->p_vaddr < segment->p_memsz;
  for (const ElfW(Phdr) *segment = first; found && segment < end; segment++)
    if (segment->p_type == PT_NOTE)
      add_bytes(search->hasher, (const void *)(binary->dlpi_addr + segment->p_vaddr),
                segment->p_memsz);
  return found;
}

static void add_toolchain(Hasher *hasher, Arena *arena) {
  add_string(hasher, CUTE_VERSION);
  dl_iterate_phdr(add_notes, &(BinarySearch){hasher, (uintptr_t)add_notes});
  dl_iterate_phdr(add_notes, &(BinarySearch){hasher, (uintptr_t)LLVMGetVersion});
  add_program(hasher, cute_toolkit_find_ptxas(arena));
  add_program(hasher, cute_toolkit_find_libdevice(arena));
  add_string(hasher, getenv("CUTE_LLVM_PASSES"));
}

// A folder counts by where it really is too, since a relative path or a link can come to mean
// another one.
static void add_path(Hasher *hasher, const char *path) {
  char real[PATH_MAX];
  add_string(hasher, path);
  add_string(hasher, realpath(path ? path : ".", real) ? real : realpath(".", real));
}

static Digest make_key(Arena *arena, const CompileRequest *request) {
  Hasher hasher;
  llvm_blake3_hasher_init(&hasher);
  add_toolchain(&hasher, arena);
  add_path(&hasher, request->path);
  add_bytes(&hasher, request->source.data, request->source.size);
  const char *texts[] = {request->entry, request->target, request->default_target,
                         request->code_symbol, cute_library_directory()};
  for (size_t i = 0; i < sizeof texts / sizeof *texts; i++)
    add_string(&hasher, texts[i]);
  const int numbers[] = {request->product,   request->simulate,       request->check,
                         request->line_info, request->argument_count, request->directory_count};
  add_bytes(&hasher, numbers, sizeof numbers);
  for (int i = 0; i < request->argument_count; i++) {
    add_string(&hasher, request->arguments[i].name);
    add_string(&hasher, request->arguments[i].type);
  }
  for (int i = 0; i < request->directory_count; i++)
    add_path(&hasher, request->directories[i]);
  return finish(&hasher);
}

bool cute_cache_open(Arena *arena, const char *directory, const CompileRequest *request,
                     CacheSlot *slot) {
  // The coarse clock is the one that stamps files.
  clock_gettime(CLOCK_REALTIME_COARSE, &slot->opened);
  slot->directory = cute_cache_folder_open(arena, directory);
  if (!slot->directory)
    return false;
  slot->key = make_key(arena, request);
  char name[2 * DIGEST_SIZE + 1];
  for (size_t i = 0; i < DIGEST_SIZE; i++)
    snprintf(name + 2 * i, 3, "%02x", slot->key.bytes[i]);
  slot->path = cute_arena_format(arena, "%s/%s" CACHE_SUFFIX, slot->directory, name);
  return true;
}

// ---- Entries

// The archive, the imports' paths and the warnings follow; each of the texts ends with a NUL.
typedef struct EntryHeader {
  _Alignas(16) Digest checksum; // of the key and all that follows
  Digest imports;
  uint64_t archive_size, paths_size, warnings_size;
} EntryHeader;

static Digest checksum(const CacheSlot *slot, Bytes entry) {
  Hasher hasher;
  llvm_blake3_hasher_init_keyed(&hasher, slot->key.bytes);
  add_bytes(&hasher, entry.data + DIGEST_SIZE, entry.size - DIGEST_SIZE);
  return finish(&hasher);
}

// A file that is missing counts too: if it appeared, it would hide one that was found after it.
static Digest hash_imports(Bytes paths) {
  Hasher hasher;
  llvm_blake3_hasher_init(&hasher);
  for (const char *path = paths.data; path < paths.data + paths.size; path += strlen(path) + 1) {
    Bytes contents = {0};
    struct stat status;
    add_number(&hasher, stat(path, &status) == 0 && S_ISREG(status.st_mode) &&
                            cute_file_read(path, &contents));
    add_bytes(&hasher, contents.data ? contents.data : "", contents.size);
    free((void *)contents.data);
  }
  return finish(&hasher);
}

static bool same(Digest a, Digest b) { return memcmp(&a, &b, sizeof a) == 0; }

static bool read_entry(Arena *arena, const char *path, Bytes *entry) {
  struct stat status;
  if (stat(path, &status) != 0 || !S_ISREG(status.st_mode) || status.st_uid != geteuid() ||
      (size_t)status.st_size < sizeof(EntryHeader))
    return false;
  char *data = CUTE_NEW(arena, char, (size_t)status.st_size);
  *entry = (Bytes){data, (size_t)status.st_size};
  FILE *file = fopen(path, "rbe");
  if (!file)
    return false;
  bool ok = fread(data, entry->size, 1, file) == 1;
  fclose(file);
  return ok;
}

bool cute_cache_read(const CacheSlot *slot, Artifact *artifact, Bytes *warnings) {
  Bytes entry;
  if (!read_entry(&artifact->arena, slot->path, &entry))
    return false;
  const EntryHeader *header = (const EntryHeader *)entry.data;
  if (!same(header->checksum, checksum(slot, entry)))
    return false;
  Bytes archive = {entry.data + sizeof *header, header->archive_size};
  Bytes paths = {archive.data + archive.size, header->paths_size};
  if (!same(header->imports, hash_imports(paths)) ||
      !cute_archive_read(archive, LIBRARY_FORMAT, artifact)) {
    *artifact = (Artifact){.arena = artifact->arena};
    return false;
  }
  const char **imports = NULL;
  for (const char *path = paths.data; path < paths.data + paths.size; path += strlen(path) + 1)
    CUTE_PUSH(&artifact->arena, imports, artifact->import_count, path);
  artifact->imports = imports;
  *warnings = (Bytes){paths.data + paths.size, header->warnings_size};
  utimensat(AT_FDCWD, slot->path, NULL, 0); // entries are evicted by their last use
  return true;
}

// The compile may have read an older text of such a file than the one that was just hashed.
static bool changed_since(const char *path, struct timespec start) {
  struct stat status;
  return stat(path, &status) == 0 &&
         (status.st_ctim.tv_sec != start.tv_sec ? status.st_ctim.tv_sec > start.tv_sec
                                                : status.st_ctim.tv_nsec >= start.tv_nsec);
}

void cute_cache_write(Arena *arena, const CacheSlot *slot, const Artifact *artifact,
                      Bytes warnings) {
  Bytes archive = cute_archive_write(arena, artifact);
  size_t paths_size = 0;
  for (int i = 0; i < artifact->import_count; i++)
    paths_size += strlen(artifact->imports[i]) + 1;
  size_t size = sizeof(EntryHeader) + archive.size + paths_size + warnings.size;
  char *entry = CUTE_NEW(arena, char, size);

  char *paths = mempcpy(entry + sizeof(EntryHeader), archive.data, archive.size), *end = paths;
  for (int i = 0; i < artifact->import_count; i++)
    end = stpcpy(end, artifact->imports[i]) + 1;
  if (warnings.size)
    memcpy(end, warnings.data, warnings.size);
  EntryHeader *header = (EntryHeader *)entry;
  header->imports = hash_imports((Bytes){paths, paths_size});
  header->archive_size = archive.size;
  header->paths_size = paths_size;
  header->warnings_size = warnings.size;
  header->checksum = checksum(slot, (Bytes){entry, size});

  for (int i = 0; i < artifact->import_count; i++)
    if (changed_since(artifact->imports[i], slot->opened))
      return;
  if (cute_file_write(slot->path, (Bytes){entry, size}, S_IRUSR | S_IWUSR))
    cute_cache_folder_trim(slot->directory);
}
