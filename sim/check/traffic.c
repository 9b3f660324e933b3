// The memory report: what each line's accesses cost, counted as a GPU's profiler counts them.
//
// A request is one execution of an instruction by a warp. Lanes run one after another here, so the
// n-th access of each lane at a site, since the last barrier, is taken for the same request.
#include "sim/check/check.h"

#include <stdlib.h>

enum { BANKS = 32, BANK_BYTES = 4, SECTOR_BYTES = 32, MAX_BYTES = 32, STREAMS = 2 * 3 };

// The sums of one place in the source, for one space and kind of access.
typedef struct SiteTraffic {
  uint64_t requests, transactions, ideal; // wavefronts or sectors, and the fewest that could do
} SiteTraffic;

typedef struct Request {
  uint32_t lanes;
  uint64_t addresses[WARP_SIZE];
} Request;

// A warp's open requests at one site, in one space.
typedef struct Stream {
  struct Stream *next; // among the open ones
  SiteTraffic *sums;
  bool shared;
  uint32_t bytes, count, capacity;
  uint32_t made[WARP_SIZE]; // by each lane
  Request *requests;
} Stream;

typedef struct WarpTraffic {
  PoolTable streams;
  Stream *open;
} WarpTraffic;

void cute_traffic_count(Thread *thread, HostByte place, uint32_t bytes, AccessKind kind) {
  Machine *machine = thread->machine;
  const SimProgram *program = machine->launch->program;
  if (!machine->launch->on_memory_report)
    return;
  if (!machine->checker->traffic)
    machine->checker->traffic = TAKE(machine, SiteTraffic, program->site_count * STREAMS);
  if (!thread->warp->traffic)
    thread->warp->traffic = TAKE(machine, WarpTraffic, 1);
  WarpTraffic *warp = thread->warp->traffic;
  int which = (place.block ? 3 : 0) + (int)kind;
  Stream *stream = cute_pool_find(&machine->pool, &warp->streams, (uint64_t)thread->site,
                                  (uint64_t)which, sizeof(Stream));
  if (!stream->count) {
    stream->next = warp->open;
    warp->open = stream;
    stream->sums = &machine->checker->traffic[program->sites[thread->site].place * STREAMS + which];
    stream->shared = place.block != NULL;
    stream->bytes = bytes < MAX_BYTES ? bytes : MAX_BYTES;
  }
  uint32_t index = stream->made[lane_of(thread)]++;
  if (index == stream->capacity) {
    stream->capacity = index ? 2 * index : 1;
    stream->requests = cute_pool_resize(&machine->pool, stream->requests, index * sizeof(Request),
                                        stream->capacity * sizeof(Request));
  }
  if (index == stream->count)
    stream->requests[stream->count++].lanes = 0;
  stream->requests[index].lanes |= 1U << lane_of(thread);
  stream->requests[index].addresses[lane_of(thread)] = (uintptr_t)place.host;
}

enum { MAX_UNITS = WARP_SIZE * (MAX_BYTES / BANK_BYTES + 1) };

// The distinct units of `size` bytes that the lanes touch. Returns how many.
static uint32_t list_units(const Request *request, uint32_t lanes, uint32_t bytes, uint32_t size,
                           uint64_t units[MAX_UNITS]) {
  uint32_t count = 0;
  FOR_EACH_BIT (lane, lanes) {
    uint64_t address = request->addresses[lane];
    for (uint64_t unit = address / size; unit <= (address + bytes - 1) / size; unit++) {
      uint32_t seen = 0;
      while (seen < count && units[seen] != unit)
        seen++;
      if (seen == count)
        units[count++] = unit;
    }
  }
  return count;
}

// Wide accesses are served 128 bytes at a time: a half or a quarter of the warp. Within one such
// part, different words of a bank take turns.
static void count_wavefronts(const Stream *stream, const Request *request) {
  uint32_t part = stream->bytes > 8 ? 8 : stream->bytes > 4 ? 16 : WARP_SIZE;
  for (uint32_t first = 0; first < WARP_SIZE; first += part) {
    uint32_t lanes = request->lanes & (uint32_t)low_bits(UINT32_MAX, (int)part) << first;
    uint64_t words[MAX_UNITS];
    uint32_t count = list_units(request, lanes, stream->bytes, BANK_BYTES, words);
    uint32_t turns[BANKS] = {0}, most = 0;
    for (uint32_t i = 0; i < count; i++)
      if (++turns[words[i] % BANKS] > most)
        most++;
    stream->sums->transactions += most;
    stream->sums->ideal += (count + BANKS - 1) / BANKS;
  }
}

static void count_sectors(const Stream *stream, const Request *request) {
  uint64_t units[MAX_UNITS];
  stream->sums->transactions +=
      list_units(request, request->lanes, stream->bytes, SECTOR_BYTES, units);
  uint32_t distinct = list_units(request, request->lanes, 1, 1, units);
  stream->sums->ideal += (distinct * stream->bytes + SECTOR_BYTES - 1) / SECTOR_BYTES;
}

void cute_traffic_flush(Warp *warp) {
  for (Stream *stream = warp->traffic ? warp->traffic->open : NULL; stream; stream = stream->next) {
    for (uint32_t i = 0; i < stream->count; i++)
      (stream->shared ? count_wavefronts : count_sectors)(stream, &stream->requests[i]);
    stream->sums->requests += stream->count;
    stream->count = 0;
    memset(stream->made, 0, sizeof stream->made);
    warp->traffic->open = stream->next;
  }
}

static Phrase describe(const SiteTraffic *sums, int which) {
  static const char *const kinds[] = {"load", "store", "atomic"};
  unsigned long long requests = sums->requests, transactions = sums->transactions;
  if (which >= 3)
    return cute_phrase("shared %s: %llu requests, %llu wavefronts, %llu bank conflicts",
                       kinds[which - 3], requests, transactions, transactions - sums->ideal);
  unsigned long long tenths = (transactions * 10 + requests / 2) / requests;
  return cute_phrase("global %s: %llu requests, %llu sectors, %llu.%llu per request, %llu needed",
                     kinds[which], requests, transactions, tenths / 10, tenths % 10,
                     (unsigned long long)sums->ideal);
}

bool cute_traffic_report(const Machine *machine) {
  const SimLaunch *launch = machine->launch;
  const SiteTraffic *traffic = machine->checker->traffic;
  char *text = NULL;
  size_t size = 0;
  FILE *stream = open_memstream(&text, &size);
  if (!stream)
    return false;
  for (int i = 0; traffic && i < launch->program->site_count * STREAMS; i++)
    if (traffic[i].requests)
      cute_report_located(machine, stream, i / STREAMS,
                          "remark: ", describe(&traffic[i], i % STREAMS).text);
  bool failed = ferror(stream);
  failed |= fclose(stream) != 0 || !text;
  if (!failed)
    launch->on_memory_report(launch->data, text, size);
  free(text);
  return !failed;
}
