// Cache entries, and the archives in them and in libraries. The input damages a good one: each
// three bytes are an offset and a mask, and two left over are the length to keep.
#include "cache/entry.h"
#include "runtime/archive.h"
#include "runtime/file.h"
#include "test/fuzz/fuzz.h"

static const Artifact sample = {
    .entry = "main",
    .target = "sm_90a",
    .parameter_count = 1,
    .parameters = &(ArtifactParameter){"a", "ptr<f32, gmem>", false, true, 1, &(bool){true}},
    .kernel_count = 1,
    .kernels = &(ArtifactKernel){"k", 1, &(KernelParameter){0, 8}, .shared_bytes = -1},
    .host_object = {"object", 6},
    .image = {"sm_90a", {"ptx", 3}, {"cubin", 5}},
    .site_count = 1,
    .sites = &(Site){"k.mlir:1:1", "trap;"},
    .symbol_use_count = 1,
    .symbol_uses = &(SymbolUse){"a.shape[0]", 0}};

static Bytes damage(Input *input, Bytes good) {
  const uint8_t *edit = (const uint8_t *)input->bytes, *end = edit + input->size;
  size_t size = input->size % 3 == 2 ? (size_t)(end[-2] | end[-1] << 8) % good.size : good.size;
  char *bytes = memcpy(CUTE_NEW(&input->arena, char, size), good.data, size);
  for (; size && end - edit >= 3; edit += 3)
    ((uint8_t *)bytes)[(size_t)(edit[0] | edit[1] << 8) % size] ^= edit[2];
  return (Bytes){bytes, size};
}

static bool same(Bytes a, Bytes b) { return a.size == b.size && !memcmp(a.data, b.data, a.size); }

typedef struct Reading {
  Artifact artifact;
  Bytes bytes;
  const CacheSlot *slot;
  bool read;
} Reading;

// Writing the artifact again visits all that was read.
static void read_artifact(void *data) {
  Reading *r = data;
  Bytes warnings;
  r->read = r->slot ? cute_cache_read(r->slot, &r->artifact, &warnings)
                    : cute_archive_read(r->bytes, LIBRARY_FORMAT, &r->artifact);
  if (r->read)
    cute_archive_write(&r->artifact.arena, &r->artifact);
}

static bool is_accepted(Reading reading) {
  REQUIRE(cute_arena_guard(&reading.artifact.arena, read_artifact, &reading), "out of memory");
  cute_arena_release(&reading.artifact.arena);
  return reading.read;
}

static void read_damaged(void *data) {
  Input *input = data;
  Bytes archive = cute_archive_write(&input->arena, &sample), damaged = damage(input, archive);
  REQUIRE(is_accepted((Reading){.bytes = damaged}) || !same(archive, damaged),
          "a good archive was refused");

  static Bytes entry;
  CacheSlot slot = {.directory = "", .path = fuzz_file("", 0)};
  if (!entry.data) {
    cute_cache_write(&input->arena, &slot, &sample, (Bytes){"warning", sizeof "warning"});
    REQUIRE(cute_file_read(slot.path, &entry) && entry.size, "no entry was written");
  }
  damaged = damage(input, entry);
  fuzz_file(damaged.data, damaged.size);
  REQUIRE(is_accepted((Reading){.slot = &slot}) == same(entry, damaged),
          "an entry must be a hit if, and only if, it is whole");
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  return fuzz_run(read_damaged, data, size);
}
