// Finds keys in a paged cache, whose `k` and `v` are (page size, D, H, pages).
cute.import "attention_problem.mlir"
cute.import "tma_ring.mlir"

// In host code: the `count` of pages, and the `bits` of a position within one.
cute.func @page_geometry(%t) {
  cute.return make_struct(count = @narrow(size<[3]>(%t)),
                          bits = convert(63 - leading_zeros(convert(size<[0]>(%t), ui64)), i32))
}

// What the table says of the page of a sequence's key.
cute.func @read_page(%problem, %pages, %sequence, %key) {
  %slot = cute.shr(convert(%key, i32), %pages[bits])
  cute.return @narrow(%problem[options][page_table][%sequence[index], %slot])
}

// From that, the key's (position, page). A page that does not exist is clamped.
cute.func @place_in_page(%pages, %sequence, %key, %page) {
  %slot = cute.shr(convert(%key, i32), %pages[bits])
  cute.assert(and(ge(%page, 0), lt(%page, %pages[count])),
              "'page_table' has {} at ({},{}), but there are {} pages", %page, %sequence[index],
              %slot, %pages[count])
  cute.return (%key - shl(%slot, %pages[bits]), max(0, min(%page, %pages[count] - 1)))
}

// In host code: as @make_ring_load, for bands of 8 keys. TMA sees the pages as one list of rows, so
// they must lie a whole number of rows apart.
cute.func @make_page_load(%t, %keys, %width, %stages) {
  %stride = cute.get_stride(%t)
  %pitch = cute.let(%stride[3] / max(1, %stride[0]))
  %rows = cute.let((size<[3]>(%t) - 1) * %pitch + size<[0]>(%t))
  cute.assert(and(gt(size(%t), 0), eq(%pitch * %stride[0], %stride[3]), le(%rows, 1073741824)),
              "pages must lie a whole number of rows apart, within 2^30 rows")
  %list = cute.make_tensor(get_iterator(%t), ((%rows, size<[1]>(%t), size<[2]>(%t), 1):%stride))
  %load = cute.call @make_ring_load(@ragged_view(%list), %keys, %width, %stages, %keys / 8)
  cute.return make_struct(atom = %load[atom], layout = %load[layout], box = %load[box], blocks = 1,
                          pages = @page_geometry(%t), pitch = @narrow(%pitch))
}

// As @load_stage, for the keys from `first` on, a multiple of 8. A lane takes each band. Slots past
// the sequence's end may hold NaN, and become zeros.
cute.func @load_pages(%problem, %load, %ring, %at, %sequence, %head, %first) {
  %stage = cute.let(%ring[stages][_, _, %at[stage]])
  %key = cute.let(%first + 8 * lane_idx())
  %count = cute.max(0, min(8, %sequence[keys] - %key))
  %start = cute.if gt(%count, 0) {
    %place = cute.call @place_in_page(%load[pages], %sequence, %key,
                                      @read_page(%problem, %load[pages], %sequence, %key))
    cute.yield @narrow(%place[1] * %load[pitch] + %place[0])
  } else {
    cute.yield 0
  }
  %full = cute.let(%ring[pipe][full] + %at[stage])
  cute.mbarrier_wait(%ring[pipe][empty] + %at[stage], xor(%at[phase], 1))
  cute.if eq(lane_idx(), 0) {
    cute.mbarrier_arrive(%full, size(%stage) * bit_width(%stage) / 8)
  }
  cute.static_for %i = 0 to size<[1]>(%stage) / %ring[box][1] {
    cute.tma_load(%ring[atom], tuple_add(@ragged_origin(%start, %count, 0, %head), (0, %i * %ring[box][1])),
                  local_tile(%stage, %ring[box], (lane_idx(), %i)), %full)
  }
  cute.return @advance(%ring[pipe], %at)
}
