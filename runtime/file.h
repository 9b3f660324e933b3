// Reads whole files, and replaces files so that a failure or a kill leaves the old one.
#ifndef CUTE_RUNTIME_FILE_H
#define CUTE_RUNTIME_FILE_H

#include "runtime/artifact.h"

// Each function records its failure for cute_error_message().

// The path "-" is the standard input. A NUL follows the data, which the caller frees.
bool cute_file_read(const char *path, Bytes *contents);

// Fails if writing to `output` would replace the file `input`, under any of its names. The input
// "-" is the standard input, and NULL is none.
bool cute_file_check_spares(const char *output, const char *input);

// A new file that waits beside its destination. A zeroed one is none.
typedef struct StagedFile {
  char *path, *temporary;
} StagedFile;

// A new file gets `mode` less the umask, and a replaced one keeps its own. A device, a pipe or "-"
// cannot be replaced, and is written at once.
bool cute_file_stage(StagedFile *file, const char *path, Bytes contents, unsigned mode);
// Moves the files into place if `keep`, and else removes them. Returns whether all were moved.
bool cute_file_finish(StagedFile *files, int count, bool keep);

bool cute_file_write(const char *path, Bytes contents, unsigned mode);

#endif
