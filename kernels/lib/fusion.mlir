// What happens to a GEMM's sums on their way out:
//
//   d = activation(alpha * scale_a * scale_b * sums + beta * c + bias [, aux])
//
// An epilogue is a struct of those names, each possibly none, and of the `type` to compute in.
// Its tensors are (M,N,L), with a static stride of 0 along M or N if they do not vary there.
cute.import "matmul.mlir"

// A thread's share of the tile at `origin` (row, column, batch) of any (M,N,L) tensor. It is what
// `partition(how, tile, thread)` gives.
cute.func @make_share(%partition, %how, %thread, %tile, %origin) {
  cute.return make_struct(partition = %partition, how = %how, thread = %thread, tile = %tile,
                          origin = %origin)
}

cute.func @by_mma(%mma, %tile, %thread) {
  cute.return partition_c(%mma, %tile, %thread)
}

cute.func @by_copy(%copy, %tile, %thread) {
  cute.return partition(%copy, %tile, %thread)
}

// A new fragment, which has zeros for what lies past an edge.
cute.func @read_share(%share, %t) {
  %part, %places, %left = cute.call @locate(%share, %t)
  %values = cute.make_fragment(get_shape(%part), element_type(%t))
  cute.if eq(%left, %share[tile]) {
    cute.copy(%part, %values)
  } else {
    cute.fill(%values, 0)
    cute.copy(@singly(%t), %part, %values) if in_bounds(%places, %left)
  }
  cute.return %values
}

// `vector` is the shape of the values in a first mode, if they are neighbours. An edge that cuts no
// vector then leaves them whole: to write a part of a 32-byte sector, L2 must first read it.
cute.func @write_share(%share, %values, %t, %vector = none) {
  %part, %places, %left = cute.call @locate(%share, %t)
  %converted = cute.call @shaped_like(convert(%values, element_type(%t)), %part)
  cute.if eq(%left, %share[tile]) {
    cute.copy(%converted, %part)
  } else if @cuts_no_vector(%left, %vector) {
    cute.copy(%converted, %part) if in_bounds(%places[0, _, _], %left)
  } else {
    cute.copy(@singly(%t), %converted, %part) if in_bounds(%places, %left)
  }
}

// Applies the epilogue to a thread's share of the sums. In place of a tensor it may hold a struct
// whose function `read` takes that struct and the share.
cute.func @fuse(%e, %sums, %share) {
  %x = cute.convert(%sums, %e[type])
  %factor = cute.call @times(@times(%e[alpha], @operand(%e[scale_a], %share, %x)),
                             @operand(%e[scale_b], %share, %x))
  %added = cute.call @plus(@times(%e[beta], @operand(%e[c], %share, %x)),
                           @operand(%e[bias], %share, %x))
  %sum = cute.if or(is_none(%factor), is_none(%added)) {
    cute.yield @plus(@times(%factor, %x), %added)
  } else {
    cute.yield fma(%x, %factor, %added)
  }
  %activation = cute.let(%e[activation])
  %result = cute.if is_none(%activation) {
    cute.yield %sum
  } else if is_none(%e[aux]) {
    cute.yield %activation(%sum)
  } else {
    cute.yield %activation(%sum, broadcast(1, %x) * @operand(%e[aux], %share, %x))
  }
  cute.return %result
}

// Whether the type of an epilogue's tensor leaves room for it to vary along a mode.
cute.func @varies(%t, %mode) {
  %stride = cute.let(get_stride(%t)[%mode])
  cute.return where(is_static(%stride), ne(%stride, 0), true)
}

// The same numbers in the same order.
cute.func private @shaped_like(%values, %like) {
  %flat = cute.make_fragment(size(%like), element_type(%values))
  cute.copy(%values, %flat)
  cute.return make_tensor(get_iterator(%flat), get_shape(%like))
}

// None, a scalar, or a fragment like `x`.
cute.func private @operand(%t, %share, %x) {
  %values = cute.if is_none(%t) {
    cute.yield none
  } else if eq(kind(%t), "struct") {
    %read = cute.let(%t[read])
    cute.yield @adapt(%read(%t, %share), %x)
  } else if or(@varies(%t, 0), @varies(%t, 1)) {
    cute.yield @adapt(@read_share(%share, %t), %x)
  } else {
    cute.yield @adapt(%t[0, 0, %share[origin][2]], %x)
  }
  cute.return %values
}

cute.func private @adapt(%values, %x) {
  %converted = cute.convert(%values, element_type(%x))
  %result = cute.if eq(kind(%values), "tensor") {
    cute.yield @shaped_like(%converted, %x)
  } else {
    cute.yield %converted
  }
  cute.return %result
}

// The thread's part, its coordinates in the tile, and how much of the tile lies inside.
cute.func private @locate(%share, %t) {
  %partition = cute.let(%share[partition])
  %origin = cute.let(%share[origin])
  %rest = cute.domain_offset(%t[_, _, %origin[2]], (%origin[0], %origin[1]))
  %tile = cute.make_tensor(get_iterator(%rest), (%share[tile]:get_stride(%rest)))
  %left = cute.let((@narrow(min(max(0, size<[0]>(%t) - %origin[0]), %share[tile][0])),
                    @narrow(min(max(0, size<[1]>(%t) - %origin[1]), %share[tile][1]))))
  cute.return %partition(%share[how], %tile, %share[thread]),
              %partition(%share[how], make_identity_tensor(%share[tile]), %share[thread]), %left
}

cute.func private @cuts_no_vector(%left, %vector) {
  %whole = cute.if is_none(%vector) {
    cute.yield false
  } else {
    cute.yield eq(rem(%left[0], %vector[0]) + rem(%left[1], %vector[1]), 0)
  }
  cute.return %whole
}

cute.func private @singly(%t) {
  cute.return make_copy_atom(universal, element_type(%t), bit_width(%t))
}

cute.func private @times(%x, %y) {
  %product = cute.if or(is_none(%x), is_none(%y)) {
    cute.yield where(is_none(%x), %y, %x)
  } else {
    cute.yield %x * %y
  }
  cute.return %product
}

cute.func private @plus(%x, %y) {
  %sum = cute.if or(is_none(%x), is_none(%y)) {
    cute.yield where(is_none(%x), %y, %x)
  } else {
    cute.yield %x + %y
  }
  cute.return %sum
}
