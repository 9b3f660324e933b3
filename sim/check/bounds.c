// Which tensor or shared allocation an address belongs to, and which element of it.
#include "sim/check/check.h"
#include "sim/module/module.h"

#include <stdlib.h>

enum { MAX_MODES = 32, MAX_STATIC_SHARED = 48 * 1024 };

typedef struct TensorMode {
  int index;
  int64_t extent, step; // the stride's magnitude
  bool reversed;
} TensorMode;

typedef struct Region {
  const SimTensor *tensor;
  uintptr_t begin, end;
  int64_t first_bit;           // of the lowest element, within the byte at `begin`
  TensorMode modes[MAX_MODES]; // those that move, by falling stride
  int mode_count;
  bool nested;   // each stride passes all smaller modes, so an offset has one coordinate
  bool dense;    // no gaps
  bool constant; // read only, also through every tensor that overlaps it
} Region;

static int compare_modes(const void *left, const void *right) {
  const TensorMode *a = left, *b = right;
  return (a->step < b->step) - (a->step > b->step);
}

static Region measure(const SimTensor *tensor) {
  uintptr_t data = (uintptr_t)tensor->data;
  Region region = {.tensor = tensor, .begin = data, .end = data, .nested = true, .dense = true};
  int64_t low = 0, high = 0;
  for (int i = 0; i < tensor->rank; i++) {
    int64_t extent = tensor->extents[i], stride = tensor->strides[i];
    if (extent <= 0)
      return region;
    *(stride < 0 ? &low : &high) += (extent - 1) * stride;
    if (extent > 1 && stride && region.mode_count == MAX_MODES)
      region.nested = false;
    else if (extent > 1 && stride)
      region.modes[region.mode_count++] = (TensorMode){i, extent, llabs(stride), stride < 0};
  }
  qsort(region.modes, (size_t)region.mode_count, sizeof(TensorMode), compare_modes);
  int64_t reach = 1;
  for (const TensorMode *mode = region.modes + region.mode_count; mode-- > region.modes;) {
    region.nested &= mode->step >= reach;
    region.dense &= mode->step <= reach;
    reach += (mode->extent - 1) * mode->step;
  }
  region.first_bit = low * tensor->element_bits & 7;
  region.begin += (uintptr_t)((low * tensor->element_bits - region.first_bit) / 8);
  region.end += (uintptr_t)(((high + 1) * tensor->element_bits + 7) / 8);
  return region;
}

void cute_bounds_start(Machine *machine) {
  int count = machine->checker->region_count = machine->launch->tensor_count;
  Region *regions = machine->checker->regions = TAKE(machine, Region, count);
  for (int i = 0; i < count; i++)
    regions[i] = measure(&machine->launch->tensors[i]);
  for (int i = 0; i < count; i++) {
    regions[i].constant = true;
    for (int j = 0; j < count; j++)
      if (regions[j].begin < regions[i].end && regions[i].begin < regions[j].end)
        regions[i].constant &= regions[j].tensor->read_only;
  }
}

static bool spans(const Region *region, uintptr_t address) {
  return address >= region->begin && address < region->end;
}

bool cute_bounds_is_constant(const Machine *machine, HostByte place) {
  const Checker *checker = machine->checker;
  for (int i = 0; i < checker->region_count; i++)
    if (spans(&checker->regions[i], (uintptr_t)place.host))
      return checker->regions[i].constant;
  return false;
}

// Counted from the lowest element.
static int64_t element_at(const Region *region, uintptr_t address) {
  int64_t bit = (int64_t)(address - region->begin) * 8;
  return (bit ? bit - region->first_bit : 0) / region->tensor->element_bits;
}

// How many elements lie in a row from this one on; 0 in a gap.
static int64_t run_at(const Region *region, int64_t element, int64_t *coordinates) {
  int64_t run = 1;
  for (const TensorMode *mode = region->modes; mode < region->modes + region->mode_count; mode++) {
    int64_t step = element / mode->step;
    if (step >= mode->extent)
      return 0;
    if (coordinates)
      coordinates[mode->index] = mode->reversed ? mode->extent - 1 - step : step;
    element %= mode->step;
    run = mode->step == 1 ? mode->extent - step : 1;
  }
  return element ? 0 : run;
}

// The first of the bytes that is no part of an element, or 0.
static uintptr_t first_outside(const Region *region, uintptr_t address, uint32_t bytes) {
  if (!spans(region, address))
    return address ? address : 1;
  uintptr_t end = address + bytes;
  int bits = region->tensor->element_bits;
  while (region->nested && !region->dense && bits >= 8 && address < end && address < region->end) {
    int64_t element = element_at(region, address), run = run_at(region, element, NULL);
    if (!run)
      return address;
    address = region->begin + (uintptr_t)((element + run) * bits / 8);
  }
  return end > region->end ? region->end : 0;
}

static Phrase list_numbers(const int64_t *numbers, int count) {
  Phrase list = {""};
  for (int i = 0; i < count; i++)
    list = cute_phrase("%s%s%lld", list.text, i ? "," : "", (long long)numbers[i]);
  return cute_phrase("(%s)", list.text);
}

static Phrase name_element(const Region *region, uintptr_t address) {
  const SimTensor *tensor = region->tensor;
  int64_t coordinates[MAX_MODES] = {0};
  if (spans(region, address) && region->nested && tensor->rank <= MAX_MODES &&
      run_at(region, element_at(region, address), coordinates))
    return cute_phrase("element %s of '%s'", list_numbers(coordinates, tensor->rank).text,
                       tensor->name);
  long long bytes = (long long)(address - (uintptr_t)tensor->data), bits = tensor->element_bits;
  return cute_phrase("the element at offset %lld of '%s'",
                     bytes / bits * 8 + bytes % bits * 8 / bits, tensor->name);
}

// Tensors that start at the origin are better candidates than those that only span it.
static bool is_candidate(const Region *region, uintptr_t origin, bool exact) {
  return exact ? (uintptr_t)region->tensor->data == origin : spans(region, origin);
}

// The candidate that holds the bytes, or else any candidate; NULL if there is none.
static const Region *find_region(const Checker *checker, uintptr_t origin, uintptr_t address,
                                 uint32_t bytes) {
  const Region *found = NULL;
  for (int exact = origin != 0; exact >= 0 && !found; exact--)
    for (const Region *region = checker->regions; region < checker->regions + checker->region_count;
         region++) {
      if (!is_candidate(region, origin ? origin : address, exact))
        continue;
      if (!first_outside(region, address, bytes))
        return region;
      found = found ? found : region;
    }
  return found;
}

void cute_bounds_follow(Thread *thread, const PtxValue *term) {
  ThreadOrder *order = thread->order;
  order->global_origin = order->shared_origin = NULL;
  for (const Origin *origin = order->given; origin < order->given + order->origin_count; origin++)
    if (term->kind == VALUE_OPERAND && term->value == (uint64_t)origin->slot)
      *(origin->bytes ? &order->shared_origin : &order->global_origin) = origin;
}

// The tensor that the compiler names, or else the one that the pointer started in.
static const Region *region_of_access(const Thread *thread, uintptr_t address, uint32_t bytes) {
  const Checker *checker = thread->machine->checker;
  const Origin *origin = thread->order->global_origin;
  for (int i = 0; origin && i < checker->region_count; i++)
    if (checker->regions[i].tensor->memory + 1 == origin->element_bits)
      return &checker->regions[i];
  return find_region(checker, origin ? origin->base : 0, address, bytes);
}

// An origin is an address in the thread's own block, and holds for the same one in any other.
static const Origin *shared_origin(const Thread *thread, HostByte place, int64_t *offset) {
  const Origin *origin = thread->order ? thread->order->shared_origin : NULL;
  if (!origin)
    return NULL;
  *offset = (int64_t)shared_address(place) - (int64_t)origin->base;
  return origin;
}

Phrase cute_bounds_name(const Thread *thread, HostByte place) {
  if (place.block) {
    int64_t offset = 0;
    const Origin *origin = shared_origin(thread, place, &offset);
    const uint32_t *id = place.block->id;
    Phrase owner = place.block == thread->block
                       ? (Phrase){""}
                       : cute_phrase(" in block (%u,%u,%u)", id[0], id[1], id[2]);
    if (!origin)
      return cute_phrase("shared address %u%s", shared_address(place), owner.text);
    return cute_phrase(
        "%s %lld of a shared allocation%s", origin->element_bits ? "element" : "byte",
        (long long)(origin->element_bits ? offset * 8 / origin->element_bits : offset), owner.text);
  }
  uintptr_t address = (uintptr_t)place.host;
  const Region *region = thread->order ? region_of_access(thread, address, 1) : NULL;
  return region ? name_element(region, address) : cute_phrase("address %p", (void *)place.host);
}

void cute_bounds_note(const Thread *thread, HostByte place) {
  int64_t offset = 0;
  const Origin *origin = place.block ? shared_origin(thread, place, &offset) : NULL;
  if (origin)
    cute_report_note(thread->machine, origin->site, "the allocation, of %u bytes", origin->bytes);
}

static void check_shared(Thread *thread, HostByte place, uint32_t bytes) {
  int64_t offset = 0, dynamic = thread->machine->launch->size.shared_bytes;
  const Origin *origin = shared_origin(thread, place, &offset);
  if (origin && (offset < 0 || offset + bytes > origin->bytes)) {
    HostByte outside = place_after(
        place, offset < 0 || offset > origin->bytes ? 0 : (size_t)(origin->bytes - offset));
    cute_report_error(thread->machine, thread->site, "out-of-bounds: %s accesses %s",
                      cute_name_thread(thread).text, cute_bounds_name(thread, outside).text);
    cute_bounds_note(thread, place);
    cute_machine_stop(thread->machine);
  }
  // Static variables, whose size only a module tells, take what the target leaves.
  int64_t start = shared_address(place), end = start + bytes;
  int64_t statics = thread->machine->launch->device.max_shared_bytes - dynamic;
  statics = statics < MAX_STATIC_SHARED ? statics : MAX_STATIC_SHARED;
  const PtxModule *module = thread->machine->launch->module;
  if (module)
    statics = module->reserved_shared ? SIM_SHARED_END - module->reserved_shared
                                      : module->static_shared_bytes;
  if ((start < SIM_DYNAMIC_SHARED || end > SIM_DYNAMIC_SHARED + dynamic) &&
      (start < SIM_SHARED_END - statics || end > SIM_SHARED_END))
    cute_thread_fail(thread,
                     "out-of-bounds: %s accesses bytes %lld to %lld of shared memory, of which "
                     "the launch has %lld",
                     cute_name_thread(thread).text, (long long)start - SIM_DYNAMIC_SHARED,
                     (long long)end - SIM_DYNAMIC_SHARED - 1, (long long)dynamic);
}

// Memory that no tensor argument describes cannot be checked.
static void check_global(Thread *thread, const Region *region, HostByte place, uint32_t bytes) {
  uintptr_t address = (uintptr_t)place.host;
  uintptr_t outside = region ? first_outside(region, address, bytes) : 0;
  if (!outside)
    return;
  const SimTensor *tensor = region->tensor;
  cute_report_error(thread->machine, thread->site,
                    "out-of-bounds: %s accesses %s, whose layout is %s:%s",
                    cute_name_thread(thread).text, name_element(region, outside).text,
                    list_numbers(tensor->extents, tensor->rank).text,
                    list_numbers(tensor->strides, tensor->rank).text);
  cute_machine_stop(thread->machine);
}

void cute_bounds_check(Thread *thread, HostByte place, uint32_t bytes) {
  if (place.block)
    check_shared(thread, place, bytes);
  else
    check_global(thread, region_of_access(thread, (uintptr_t)place.host, bytes), place, bytes);
}

void cute_bounds_check_box(Thread *thread, const char *tensor, HostByte place, uint32_t bytes) {
  const Checker *checker = thread->machine->checker;
  check_global(thread, find_region(checker, (uintptr_t)tensor, (uintptr_t)place.host, bytes), place,
               bytes);
}
