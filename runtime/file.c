// Reads whole files, and replaces files so that a failure or a kill leaves the old one.
#include "runtime/file.h"

#include "runtime/error.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static bool fail(const char *action, const char *path) {
  return CUTE_FAIL(CUTE_ERROR_FILE, "cannot %s '%s': %s", action, path, strerror(errno));
}

static bool read_all(int descriptor, Bytes *contents) {
  enum { FIRST_CAPACITY = 1 << 16, LARGEST_FILE = 1 << 30 };
  char *data = NULL;
  size_t size = 0, capacity = 0;
  for (;;) {
    if (size + 1 >= capacity) {
      capacity = capacity ? 2 * capacity : FIRST_CAPACITY;
      errno = EFBIG;
      char *larger = capacity <= LARGEST_FILE ? realloc(data, capacity) : NULL;
      if (!larger)
        break;
      data = larger;
    }
    ssize_t count = read(descriptor, data + size, capacity - size - 1);
    if (count == 0) {
      data[size] = '\0';
      *contents = (Bytes){data, size};
      return true;
    }
    if (count > 0)
      size += (size_t)count;
    else if (errno != EINTR)
      break;
  }
  free(data);
  return false;
}

bool cute_file_read(const char *path, Bytes *contents) {
  if (strcmp(path, "-") == 0)
    return read_all(STDIN_FILENO, contents) || fail("read", "<stdin>");
  int descriptor = open(path, O_RDONLY | O_CLOEXEC);
  if (descriptor < 0)
    return fail("read", path);
  bool ok = read_all(descriptor, contents) || fail("read", path);
  close(descriptor);
  return ok;
}

bool cute_file_check_spares(const char *output, const char *input) {
  struct stat written, read;
  if (!input || strcmp(output, "-") == 0 || stat(output, &written) != 0 ||
      !S_ISREG(written.st_mode))
    return true;
  bool is_stdin = strcmp(input, "-") == 0;
  if ((is_stdin ? fstat(STDIN_FILENO, &read) : stat(input, &read)) != 0 ||
      read.st_dev != written.st_dev || read.st_ino != written.st_ino)
    return true;
  return CUTE_FAIL(CUTE_ERROR_FILE,
                   "the output '%s' would overwrite the input '%s'; name another file", output,
                   is_stdin ? "<stdin>" : input);
}

static bool write_and_close(int descriptor, const char *path, Bytes contents) {
  if (descriptor < 0)
    return fail("write", path);
  bool ok = true;
  for (size_t done = 0; ok && done < contents.size;) {
    ssize_t count = write(descriptor, contents.data + done, contents.size - done);
    if (count >= 0)
      done += (size_t)count;
    else
      ok = errno == EINTR || fail("write", path);
  }
  return (close(descriptor) == 0 || fail("write", path)) && ok;
}

static int create_temporary(StagedFile *file, unsigned mode) {
  static _Atomic unsigned serial;
  const char *slash = strrchr(file->path, '/');
  int folder_length = slash ? (int)(slash + 1 - file->path) : 0;
  char path[PATH_MAX + 64];
  int descriptor;
  do {
    snprintf(path, sizeof path, "%.*s.cute-%d-%u.tmp", folder_length, file->path, getpid(),
             serial++);
    descriptor = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
  } while (descriptor < 0 && errno == EEXIST);
  if (descriptor < 0)
    return -1;
  file->temporary = strdup(path);
  if (file->temporary)
    return descriptor;
  close(descriptor);
  unlink(path);
  errno = ENOMEM;
  return -1;
}

bool cute_file_stage(StagedFile *file, const char *path, Bytes contents, unsigned mode) {
  *file = (StagedFile){0};
  if (strcmp(path, "-") == 0)
    return write_and_close(dup(STDOUT_FILENO), "<stdout>", contents);
  struct stat old;
  bool exists = stat(path, &old) == 0;
  if (exists && !S_ISREG(old.st_mode))
    return write_and_close(open(path, O_WRONLY | O_CLOEXEC), path, contents);
  if (exists ? access(path, W_OK) != 0 : errno != ENOENT || !*path)
    return fail("write", path);

  file->path = exists ? realpath(path, NULL) : strdup(path);
  if (!file->path)
    return fail("write", path);
  int descriptor = create_temporary(file, mode);
  if (descriptor >= 0 && exists)
    fchmod(descriptor, old.st_mode & ACCESSPERMS);
  return write_and_close(descriptor, path, contents) || cute_file_finish(file, 1, false);
}

bool cute_file_finish(StagedFile *files, int count, bool keep) {
  for (StagedFile *file = files; file < files + count; file++) {
    if (file->temporary && keep)
      keep = rename(file->temporary, file->path) == 0 || fail("write", file->path);
    if (file->temporary && !keep)
      unlink(file->temporary);
    free(file->path);
    free(file->temporary);
    *file = (StagedFile){0};
  }
  return keep;
}

bool cute_file_write(const char *path, Bytes contents, unsigned mode) {
  StagedFile file;
  return cute_file_stage(&file, path, contents, mode) && cute_file_finish(&file, 1, true);
}
