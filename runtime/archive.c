// One walk over an artifact both writes and reads it, so the two cannot disagree.
//
// Libraries hold archives: a change here is a new LIBRARY_FORMAT, and the old ones stay readable.
#include "runtime/archive.h"

#include <string.h>

enum { BYTES_ALIGNMENT = 16 };

typedef struct Archive {
  Arena *arena;
  uint32_t format;
  bool reading, damaged;
  char *bytes; // NULL to measure
  size_t size, at;
} Archive;

// Where the next `size` bytes lie; NULL if they are only measured, or missing.
static char *advance(Archive *archive, size_t size) {
  archive->damaged |= archive->reading && size > archive->size - archive->at;
  if (archive->damaged)
    return NULL;
  archive->at += size;
  return archive->bytes ? archive->bytes + archive->at - size : NULL;
}

static void pass_plain(Archive *archive, void *field, size_t size) {
  char *place = advance(archive, size);
  if (place)
    memcpy(archive->reading ? field : place, archive->reading ? place : field, size);
}
#define PASS(archive, field) pass_plain(archive, &(field), sizeof(field))

// A NUL follows the bytes.
static void pass_run(Archive *archive, Bytes *run, size_t alignment) {
  PASS(archive, run->size);
  advance(archive, -archive->at % alignment);
  char *place = advance(archive, run->size);
  const char *end = advance(archive, 1);
  if (archive->reading) {
    archive->damaged |= !end || *end;
    run->data = place;
  } else if (place && run->size) {
    memcpy(place, run->data, run->size);
  }
}

static void pass_string(Archive *archive, const char **string) {
  Bytes run = {*string, *string ? strlen(*string) : 0};
  pass_run(archive, &run, 1);
  *string = run.data;
}

// Gives a copy of the array that the walk may change.
static void *pass_array(Archive *archive, int *count, const void *items, size_t size) {
  PASS(archive, *count);
  archive->damaged |= archive->reading && (size_t)*count > archive->size - archive->at;
  if (archive->damaged)
    *count = 0;
  void *copy = cute_arena_alloc(archive->arena, (size_t)*count, size);
  return !archive->reading && *count ? memcpy(copy, items, (size_t)*count * size) : copy;
}

static void pass_parameters(Archive *archive, Artifact *artifact) {
  ArtifactParameter *parameters =
      pass_array(archive, &artifact->parameter_count, artifact->parameters, sizeof *parameters);
  artifact->parameters = parameters;
  for (ArtifactParameter *p = parameters; p < parameters + artifact->parameter_count; p++) {
    pass_string(archive, &p->name);
    pass_string(archive, &p->type);
    PASS(archive, p->constant);
    PASS(archive, p->written);
    bool *written = pass_array(archive, &p->slot_count, p->slot_written, sizeof *written);
    pass_plain(archive, written, (size_t)p->slot_count * sizeof *written);
    p->slot_written = written;
  }
  SymbolUse *uses =
      pass_array(archive, &artifact->symbol_use_count, artifact->symbol_uses, sizeof *uses);
  artifact->symbol_uses = uses;
  for (int i = 0; i < artifact->symbol_use_count; i++) {
    pass_string(archive, &uses[i].leaf);
    PASS(archive, uses[i].symbol);
  }
}

static void pass_kernels(Archive *archive, Artifact *artifact) {
  ArtifactKernel *kernels =
      pass_array(archive, &artifact->kernel_count, artifact->kernels, sizeof *kernels);
  artifact->kernels = kernels;
  for (ArtifactKernel *k = kernels; k < kernels + artifact->kernel_count; k++) {
    pass_string(archive, &k->symbol);
    KernelParameter *parameters =
        pass_array(archive, &k->parameter_count, k->parameters, sizeof *parameters);
    pass_plain(archive, parameters, (size_t)k->parameter_count * sizeof *parameters);
    k->parameters = parameters;
    PASS(archive, k->grid);
    PASS(archive, k->block);
    PASS(archive, k->cluster);
    PASS(archive, k->shared_bytes);
    PASS(archive, k->resources);
    uint8_t manner = (uint8_t)(k->starts_early | k->is_cooperative << 1 | k->is_independent << 2);
    if (archive->format >= 2)
      PASS(archive, manner);
    if (archive->reading) {
      k->starts_early = manner & 1;
      k->is_cooperative = manner & 2;
      k->is_independent = manner & 4;
    }
  }
  Site *sites = pass_array(archive, &artifact->site_count, artifact->sites, sizeof *sites);
  artifact->sites = sites;
  for (int i = 0; i < artifact->site_count; i++) {
    pass_string(archive, &sites[i].location);
    pass_string(archive, &sites[i].ptx);
  }
}

// Imports are left out: they are paths of the machine that compiled.
static void pass_artifact(Archive *archive, Artifact *artifact) {
  pass_string(archive, &artifact->entry);
  pass_string(archive, &artifact->target);
  PASS(archive, artifact->simulated);
  PASS(archive, artifact->checked);
  pass_parameters(archive, artifact);
  pass_kernels(archive, artifact);
  pass_run(archive, &artifact->host_object, BYTES_ALIGNMENT);
  pass_string(archive, &artifact->image.target);
  pass_run(archive, &artifact->image.ptx, 1);
  pass_run(archive, &artifact->image.cubin, BYTES_ALIGNMENT);
}

Bytes cute_archive_write(Arena *arena, const Artifact *artifact) {
  Artifact copy = *artifact;
  Archive measured = {.arena = arena, .format = LIBRARY_FORMAT};
  pass_artifact(&measured, &copy);
  Archive written = {
      .arena = arena, .format = LIBRARY_FORMAT, .bytes = CUTE_NEW(arena, char, measured.at)};
  pass_artifact(&written, &copy);
  return (Bytes){written.bytes, written.at};
}

bool cute_archive_read(Bytes bytes, uint32_t format, Artifact *artifact) {
  Archive archive = {.arena = &artifact->arena,
                     .format = format,
                     .reading = true,
                     .bytes = (char *)bytes.data,
                     .size = bytes.size};
  pass_artifact(&archive, artifact);
  return !archive.damaged && archive.at == bytes.size;
}
