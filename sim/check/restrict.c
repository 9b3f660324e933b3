// Holds a kernel to its `restrict` parameters: no byte that is written may be reached both through
// one of them and through another parameter. A GPU's code may reorder two such accesses.
#include "sim/check/check.h"

enum { PAGE_BYTES = 256 };

typedef struct ByteUse {
  // Of its first access. Parameters count from 1, so 0 means none.
  int site;
  uint16_t parameter;
  bool is_written, is_restricted, is_shared;
} ByteUse;

void cute_restrict_access(Thread *thread, char *address, uint32_t bytes, int parameter,
                          bool is_restricted, bool writes) {
  Machine *machine = thread->machine;
  ByteUse *page = NULL;
  for (char *at = address; at < address + bytes; at++) {
    if (!page || (uintptr_t)at % PAGE_BYTES == 0)
      page = cute_pool_find(&machine->pool, &machine->checker->byte_uses,
                            (uintptr_t)at / PAGE_BYTES, 0, PAGE_BYTES * sizeof *page);
    ByteUse *use = &page[(uintptr_t)at % PAGE_BYTES];
    if (!use->parameter)
      *use = (ByteUse){thread->site, .parameter = (uint16_t)(parameter + 1)};
    use->is_shared |= use->parameter != parameter + 1;
    use->is_restricted |= is_restricted;
    use->is_written |= writes;
    if (!use->is_shared || !use->is_restricted || !use->is_written)
      continue;
    if (cute_report_is_new(machine, "restrict", thread->site, use->site)) {
      cute_report_error(machine, thread->site,
                        "restrict: %s %s %s, but two parameters overlap there, one of them "
                        "restrict, and the kernel writes to it",
                        cute_name_thread(thread).text, writes ? "writes" : "reads",
                        cute_bounds_name(thread, (HostByte){.host = at}).text);
      cute_report_note(machine, use->site, "it is first accessed here");
    }
    return;
  }
}
