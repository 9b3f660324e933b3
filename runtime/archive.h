// An artifact as bytes, for the disk cache and for libraries compiled ahead of time.
#ifndef CUTE_RUNTIME_ARCHIVE_H
#define CUTE_RUNTIME_ARCHIVE_H

#include "runtime/artifact.h"

// Covers the archive, the records of runtime/embedded.h and CuteArgument. Version 2 added
// how a kernel is launched, and LibraryFunctions.set_interrupt_check.
enum { LIBRARY_FORMAT = 2 };

// The caller guards the arena, which holds the result.
Bytes cute_archive_write(Arena *arena, const Artifact *artifact);

// The caller guards the artifact's arena. The artifact points into the bytes, which must be aligned
// to 16 and outlive it. False if they are no archive.
bool cute_archive_read(Bytes bytes, uint32_t format, Artifact *artifact);

#endif
