// Checks the operands of a row kernel against its input `x`. An operand that is `none` passes.
cute.import "checks.mlir"
cute.import "rows.mlir"

// Floats with the extents of `x`.
cute.func @require_like_rows(%t, %name, %x, %x_name = "x") {
  cute.if not(is_none(%t)) {
    cute.call @require_tensor(%t, %name)
    cute.call @require_float(%t, %name)
    cute.call @require_same_extents(%x, %x_name, %t, %name)
  }
}

// A float for each column.
cute.func @require_per_column(%t, %name, %x) {
  cute.if not(is_none(%t)) {
    cute.call @require_vector(%t, %name, size<[0]>(@as_rows(%x)), "columns")
    cute.call @require_float(%t, %name)
  }
}

// An element of `type` for each row, or of any type if that is `none`.
cute.func @require_per_row(%t, %name, %x, %type = f32) {
  cute.if not(is_none(%t)) {
    cute.call @require_vector(%t, %name, size<[1]>(@as_rows(%x)), "rows")
    cute.if not(is_none(%type)) {
      cute.assert(eq(element_type(%t), %type), "'{}' must hold {}, but holds {}", %name, %type,
                  element_type(%t))
    }
  }
}

// An output overlaps neither itself nor any of `others`, which is a list from `@named`. It may be
// the very same view as one that was named `in_place`.
cute.func @require_row_output(%t, %name, %others) {
  cute.if not(is_none(%t)) {
    cute.call @require_output(%t, %name)
    cute.call @require_apart_from_all(%t, %name, %others)
  }
}

// The list `rest`, which may be `none`, with one more tensor.
cute.func @named(%t, %name, %rest = none, %in_place = false) {
  cute.return make_struct(tensor = %t, name = %name, in_place = %in_place, rest = %rest)
}

cute.func private @require_apart_from_all(%t, %name, %others) {
  cute.if not(is_none(%others)) {
    cute.call @require_apart(%t, %name, %others[tensor], %others[name], %others[in_place])
    cute.call @require_apart_from_all(%t, %name, %others[rest])
  }
}

cute.func private @require_vector(%t, %name, %count, %what) {
  cute.call @require_tensor(%t, %name)
  cute.assert(eq(rank(%t), 1), "'{}' must have one mode, but has {}", %name, rank(%t))
  cute.assert(eq(size(%t), %count), "'{}' has {} elements, but 'x' has {} {}", %name, size(%t),
              %count, %what)
}
