#include "runtime/bounds.h"

#include "layout/overlap.h"
#include "runtime/error.h"

#include <inttypes.h>
#include <stdio.h>

// The answer for a tensor without gaps is its span, which a loop over elements can afford to ask.
bool cute_memory_holds(const Memory *memory, uintptr_t address, int64_t bytes) {
  if (memory->rank < 0)
    return true;
  int64_t bits = memory->pattern->dtype.bits, low = 0, high = 0, size = 1;
  for (int i = 0; i < memory->rank; i++) {
    if (memory->extents[i] == 0)
      return false;
    *(memory->strides[i] < 0 ? &low : &high) += (memory->extents[i] - 1) * memory->strides[i];
    size *= memory->strides[i] ? memory->extents[i] : 1;
  }
  int64_t offset = (int64_t)(address - (uintptr_t)memory->address);
  if (offset < low * bits >> 3 || offset > ((high + 1) * bits + 7) / 8 - bytes)
    return false;
  Footprint whole = {(uintptr_t)memory->address, bits, memory->rank, memory->extents,
                     memory->strides};
  for (int64_t i = 0; size <= high - low && i < bytes; i += (bits + 7) / 8)
    if (!cute_footprints_overlap(&whole, &(Footprint){address + (uint64_t)i, .element_bits = 8}))
      return false;
  return true;
}

enum { LIST_BYTES = 512 };

static const char *list_numbers(char text[LIST_BYTES], const int64_t *numbers, int count) {
  text[0] = 0;
  for (int i = 0, used = 0; i < count && used < LIST_BYTES; i++)
    used +=
        snprintf(text + used, LIST_BYTES - (size_t)used, "%s%" PRId64, i ? "," : "", numbers[i]);
  return text;
}

bool cute_memory_refuse(const char *location, const Memory *memory, uintptr_t address,
                        int64_t bytes) {
  for (; bytes > 1 && cute_memory_holds(memory, address, 1); bytes--)
    address++;
  int64_t offset = (int64_t)(address - (uintptr_t)memory->address);
  int64_t bits = memory->pattern->dtype.bits;
  char extents[LIST_BYTES], strides[LIST_BYTES];
  return CUTE_FAIL_AT(location,
                      "out-of-bounds: host code accesses the element at offset %" PRId64
                      " of '%s', whose layout is (%s):(%s)",
                      offset / bits * 8 + offset % bits * 8 / bits, memory->pattern->name,
                      list_numbers(extents, memory->extents, memory->rank),
                      list_numbers(strides, memory->strides, memory->rank));
}
