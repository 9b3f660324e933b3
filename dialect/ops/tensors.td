// Pointers and tensors. A tensor is an iterator, which is a pointer or a coordinate, and a layout.
//
// `get_shape`, `get_stride`, `size`, `slice`, `coalesce`, `flatten`, `group_modes`, `composition`
// and the divides take tensors too. Offsets into global memory have 64 bits, whatever the width of
// the coordinate.
include "base.td"

def : Op<"add_offset", [Operand<"iterator", AnyOf<[Pointer, IntTuple]>>,
                        Operand<"offset", IntTuple>]> {
  let summary = "Moves a pointer by elements, or a coordinate by a coordinate.";
  let precondition = [{ A pointer to 4-bit elements moves by whole bytes. }];
  let result = [{ An iterator, with the alignment that the offset provably keeps. }];
  let example = [{
    %t = cute.make_fragment((4, 2), f32)
    cute.print(alignment(add_offset(get_iterator(%t), 2)))
  }];
  let output = [{ 8 }];
}

def : Op<"ptr_to_int", [Operand<"pointer", Pointer>]> {
  let summary = "The address of a pointer.";
  let result = [{
    A leaf whose divisor is the alignment. It has 32 bits for shared memory, else 64.
  }];
  let example = [{ cute.print(ptr_to_int(int_to_ptr(4096, f32) + 2)) }];
  let output = [{ 4104 }];
}

def : Op<"int_to_ptr", [Operand<"address", Integer>,
                        Operand<"type", Type>,
                        Optional<"space", String>,
                        Optional<"align", IntTuple>]> {
  let summary = "A pointer to an address.";
  let description = [{
    An address in `tmem` is `65536 * lane + column`. Its top two bits choose a byte of the column.
  }];
  let precondition = [{ The address is aligned. }];
  let result = [{ A pointer; by default generic, and aligned to the element's size. }];
  let example = [{ cute.print(alignment(int_to_ptr(4096, f32, gmem, align = 16))) }];
  let output = [{ 16 }];
}

def : Op<"assume_aligned", [Operand<"input", AnyOf<[Pointer, Tensor]>>,
                            Operand<"bytes", IntTuple>]> {
  let summary = "States a greater alignment.";
  let precondition = [{ The address is a multiple of `bytes`, a static power of two. }];
  let result = [{ The same pointer or tensor. }];
  let example = [{ cute.print(alignment(assume_aligned(int_to_ptr(4096, f32), 64))) }];
  let output = [{ 64 }];
}

def : Op<"make_tensor", [Operand<"iterator", AnyOf<[Pointer, IntTuple]>>,
                         Operand<"layout", AnyOf<[Layout, Shape, ComposedLayout]>>,
                         Optional<"relative", Bool>]> {
  let summary = "A tensor from an iterator and a layout.";
  let description = [{
    With `relative = true`, a swizzle counts from the pointer, wherever that is. `get_iterator` and
    `get_layout` then give a plain pointer and a composed layout, also of any part of the tensor.
    TMA and wgmma do not take such a tensor.
  }];
  let precondition = [{
    For a swizzled layout, the pointer has no swizzle. Unless `relative` is true, it is aligned to
    the swizzle's period.
  }];
  let result = [{
    A tensor. A shape stands for its compact layout. The swizzle of a composed layout moves to the
    pointer, where it acts on byte addresses.
  }];
  let example = [{
    %t = cute.make_tensor(100, "(4,2):(2,1)")
    cute.print(%t[3, 1])
    %data = cute.get_iterator(make_fragment(64, f32))
    %swizzled = cute.make_tensor(%data, "S<3,0,3> o 0 o (8,8):(8,1)", relative = true)
    cute.print(get_layout(%swizzled[2, _]))
  }];
  let output = [{
    107
    S<3,0,3> o 16 o (8):(1)
  }];
}

def : Op<"with_swizzle", [Operand<"pointer", Pointer>, Optional<"swizzle", Swizzle>]> {
  let summary = "A pointer with another swizzle of its byte addresses, or with none.";
  let precondition = [{ The swizzle moves whole elements. }];
  let result = [{ A pointer to the same address, as that is before any swizzle. }];
  let example = [{
    %pointer = cute.with_swizzle(int_to_ptr(128, f16), "S<3,4,3>")
    cute.print((ptr_to_int(%pointer), ptr_to_int(with_swizzle(%pointer))))
  }];
  let output = [{ (144,128) }];
}

def : Op<"get_iterator", [Operand<"tensor", Tensor>]> {
  let summary = "A tensor's iterator.";
  let result = [{ A pointer or an int_tuple. }];
  let example = [{
    %ids = cute.make_identity_tensor((8, 6))
    cute.print(get_iterator(%ids[2, _]))
  }];
  let output = [{ (2,0) }];
}

def : Op<"get_layout", [Operand<"tensor", Tensor>]> {
  let summary = "A tensor's layout.";
  let result = [{ A layout. }];
  let example = [{
    %t = cute.make_fragment((4, 2), f32)
    cute.print(get_layout(%t))
  }];
  let output = [{ (4,2):(1,4) }];
}

def : Op<"make_identity_tensor", [Operand<"shape", AnyOf<[Shape, Tensor]>>]> {
  let summary = "A tensor whose elements are their own coordinates.";
  let result = [{
    A tensor of coordinates. Tiled like a tensor of data, it tells where each element came from.
  }];
  let example = [{
    %ids = cute.make_identity_tensor((8, 6))
    cute.print(%ids[11])
  }];
  let output = [{ (3,1) }];
}

def : Op<"make_fragment", [Operand<"layout", AnyOf<[Shape, Layout]>>,
                           Operand<"type", Type>,
                           Optional<"align", IntTuple>]> {
  let effect = Reads;
  let summary = "A new tensor in registers.";
  let precondition = [{
    The layout is static, with no negative stride and at most 4096 elements.
  }];
  let result = [{ An `rmem` tensor with undefined elements, aligned to at least 16 bytes. }];
  let example = [{
    %t = cute.make_fragment((4, 2), f32)
    cute.print(get_layout(%t))
  }];
  let output = [{ (4,2):(1,4) }];
}

def : Op<"make_fragment_like", [Operand<"tensor", Tensor>, Optional<"type", Type>]> {
  let effect = Reads;
  let summary = "A new tensor in registers, of the same shape.";
  let precondition = [{ The shape is static, with at most 4096 elements. }];
  let result = [{
    A compact `rmem` tensor with undefined elements, by default of the tensor's type.
  }];
  let example = [{
    %ids = cute.make_identity_tensor((8, 6))
    cute.print(get_layout(make_fragment_like(%ids, f16)))
  }];
  let output = [{ (8,6):(1,8) }];
}

def : Op<"load", [Operand<"memory", AnyOf<[Tensor, Pointer]>>, Optional<"coord", Coord>]> {
  let effect = Reads;
  let summary = "Reads one element; also written `memory[coord]`.";
  let precondition = [{ The coordinate is inside the shape. Host code cannot read `gmem`. }];
  let result = [{ A scalar, or from a tensor of coordinates an int_tuple. }];
  let example = [{
    %t = cute.make_fragment((4, 2), f32)
    cute.fill(%t, 1.5)
    cute.printf("{}\n", load(%t, (3, 1)))
  }];
  let output = [{ 1.5 }];
}

def : Op<"store", [Operand<"memory", AnyOf<[Tensor, Pointer]>>,
                   Operand<"coord", Coord>,
                   Operand<"value", AnyOf<[IntTuple, Scalar, Float, Bool]>>]> {
  let effect = Writes;
  let summary = "Writes one element.";
  let precondition = [{
    The coordinate is inside the shape, and the value is a constant or of the element type.
  }];
  let result = [{ None. }];
  let example = [{
    %t = cute.make_fragment((4, 2), f32)
    cute.store(%t, (1, 1), 7)
    cute.printf("{}\n", %t[5])
  }];
  let output = [{ 7 }];
}

def : Op<"domain_offset", [Operand<"tensor", Tensor>, Operand<"coord", Coord>]> {
  let summary = "The tensor, starting at a coordinate.";
  let result = [{ A tensor of the same layout. }];
  let example = [{
    %ids = cute.make_identity_tensor((8, 6))
    cute.print(domain_offset(%ids, (2, 1))[1, 1])
  }];
  let output = [{ (3,2) }];
}

def : Op<"decay", [Operand<"tensor", Tensor>]> {
  let summary = "A part of a tensor with a relative swizzle, as one with plain strides.";
  let description = [{
    That takes a static layout which moves, of each two bits that the swizzle combines, at most one.
    The signs of its strides then depend on where the part starts. Any other tensor stays as it is,
    and so does one that starts at 0.
  }];
  let precondition = [{
    The start has none of the bits that the layout moves, as holds for slices and partitions.
  }];
  let result = [{ A tensor of the same elements. }];
  let example = [{
    %data = cute.get_iterator(make_fragment(64, f32))
    %swizzled = cute.make_tensor(%data, "S<3,0,3> o 0 o (8,8):(8,1)", relative = true)
    cute.print(get_layout(decay(%swizzled[2, _])))
  }];
  let output = [{ ((2,2,2)):((1,-2,4)) }];
}

def : Op<"local_tile", [Operand<"tensor", Tensor>,
                        Operand<"tile", AnyOf<[Shape, Tile, Layout]>>,
                        Operand<"coord", Coord>]> {
  let summary = "One tile of a tensor.";
  let precondition = [{ A tile of a fragment lies inside it. }];
  let result = [{
    A tensor of the tile's modes, then of each mode where `coord` has a `_` or has ended. An
    integer `coord` counts through all tiles. The last tile may reach past the tensor: see
    `in_bounds`.
  }];
  let example = [{
    %ids = cute.make_identity_tensor((8, 6))
    %tile = cute.local_tile(%ids, (4, 2), (1, _))
    cute.print(get_shape(%tile))
    cute.print(%tile[0, 0, 2])
  }];
  let output = [{
    (4,2,3)
    (4,4)
  }];
}

def : Op<"local_partition", [Operand<"tensor", Tensor>,
                             Operand<"threads", AnyOf<[Layout, Shape]>>,
                             Operand<"thread", IntTuple>]> {
  let summary = "One thread's element of each tile.";
  let precondition = [{
    `threads` is static and gives each number from 0 once, `thread` among them.
  }];
  let result = [{ A tensor with an element for each tile of the shape of `threads`. }];
  let example = [{
    %ids = cute.make_identity_tensor((8, 6))
    %mine = cute.local_partition(%ids, "(2,3):(3,1)", 4)
    cute.print(get_shape(%mine))
    cute.print(%mine[1, 0])
  }];
  let output = [{
    (4,2)
    (3,1)
  }];
}

def : Op<"in_bounds", [Operand<"coords", AnyOf<[Tensor, IntTuple]>>,
                       Operand<"bounds", AnyOf<[Tensor, Shape, Coord]>>]> {
  let effect = OnFragments;
  let summary = "Which coordinates lie inside a shape.";
  let description = [{ A `_` in `bounds` leaves that mode unchecked. }];
  let precondition = [{ A tensor of coordinates has a static shape. }];
  let result = [{
    A fragment of i1, or for one coordinate a truth value. Neighbours that divisibility proves to
    be inside or outside together share an entry, so copy the result before changing it.
  }];
  let example = [{
    %tile = cute.local_tile(make_identity_tensor(6), 4, 1)
    %inside = cute.in_bounds(%tile, 6)
    cute.printf("{} {}\n", %inside[1], %inside[2])
  }];
  let output = [{ true false }];
}

def : Op<"overlaps", [Operand<"a", Tensor>, Operand<"b", Tensor>, Optional<"in_place", Bool>]> {
  let place = Host;
  let summary = "Whether two tensors share memory.";
  let description = [{
    Views that interleave share none. With `in_place = true`, a tensor does not count as overlapping
    the very same view. Where a million tries do not decide it, the answer is true.
  }];
  let precondition = [{ Both are in memory, without a swizzle. }];
  let result = [{ A run-time truth value. }];
  let example = [{
    %pairs = cute.make_fragment((2, 8), f32)
    %even = cute.let(%pairs[0, _])
    cute.printf("{} {}\n", overlaps(%even, %pairs[1, _]), overlaps(%even, %pairs[_, 3]))
  }];
  let output = [{ false true }];
}

def : Op<"repeating_mode", [Operand<"tensor", Tensor>]> {
  let place = Host;
  let summary = "Whether a tensor overlaps itself, and along which mode.";
  let precondition = [{ It is in memory, without a swizzle. }];
  let result = [{
    A mode of the flattened layout in which two coordinates of one element differ, or -1 if every
    element has one coordinate. It is static if the layout is.
  }];
  let example = [{
    %data = cute.get_iterator(make_fragment(16, f32))
    cute.print((repeating_mode(make_tensor(%data, (4, 4):(4, 1))),
                repeating_mode(make_tensor(%data, (4, 4):(1, 0)))))
  }];
  let output = [{ (-1,1) }];
}

def : Op<"max_vector", [Operand<"tensor", Tensor>]> {
  let summary = "How many elements along the first mode one aligned access can take.";
  let result = [{
    A static power of two, for at most 128 bits. The last vector of a mode may be partial.
  }];
  let example = [{
    %t = cute.make_fragment((4, 2), f32)
    cute.print(max_vector(%t))
  }];
  let output = [{ 4 }];
}
