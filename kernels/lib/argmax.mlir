// Finds the greatest value and its index. A NaN counts as greatest, and of equals the first wins.
//
// A key is an i64 that holds both, so that the greatest key is the answer. Keys can therefore go
// through any reduction or atomic with `max`.
cute.import "reduce.mlir"

// The key of the best of a fragment of f32, f16 or bf16. `indices` has as many numbers from 0 to
// 2^31 - 1, and may be a tensor of coordinates.
cute.func @argmax_key(%values, %indices) {
  cute.assert(and(eq(number_kind(%values), "float"), le(bit_width(%values), 32)),
              "argmax needs floats of at most 32 bits, not {}", element_type(%values))
  %best = cute.static_for %i = 0 to size(%values) carry(%so_far = @no_argmax_key()) {
    // Adding 0 turns -0 into 0.
    %value = cute.add(convert(%values[%i], f32), 0.0)
    %bits = cute.where(eq(%value, %value), bitcast(%value, i32), 0x7FFFFFFF)
    %lateness = cute.convert(0x7FFFFFFF - convert(%indices[%i], i32), i64)
    cute.yield max(%so_far, or(shl(convert(@flip(%bits), i64), 32), %lateness))
  }
  cute.return %best
}

// Less than any key.
cute.func @no_argmax_key() {
  cute.return shl(convert(1, i64), 63)
}

// The f32 value and the i32 index of a key.
cute.func @split_argmax_key(%key) {
  cute.return bitcast(@flip(convert(shr(%key, 32), i32)), f32), 0x7FFFFFFF - convert(%key, i32)
}

// The value and the index over a block, as for `@block_reduce`.
cute.func @block_argmax(%values, %indices, %once = false) {
  %key = cute.call @block_reduce(@argmax_key(%values, %indices), max, @no_argmax_key(), %once)
  %value, %index = cute.call @split_argmax_key(%key)
  cute.return %value, %index
}

// Between the bits of floats and integers that are in the same order.
cute.func private @flip(%bits) {
  cute.return xor(%bits, and(shr(%bits, 31), 0x7FFFFFFF))
}
