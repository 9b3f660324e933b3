// Checks of a kernel's arguments. Each is made at compile time where the types allow, and
// otherwise before the launch.

cute.func @require_tensor(%t, %name) {
  cute.assert(eq(kind(%t), tensor), "'{}' must be a tensor, but is of kind {}", %name, kind(%t))
}

// Nested modes count leaf by leaf.
cute.func @require_same_extents(%a, %a_name, %b, %b_name) {
  %x = cute.flatten(get_shape(%a))
  %y = cute.flatten(get_shape(%b))
  cute.assert(eq(rank(%x), rank(%y)), "'{}' has rank {}, but '{}' has {}",
              %a_name, rank(%x), %b_name, rank(%y))
  cute.static_for %mode = 0 to rank(%x) {
    cute.assert(eq(%x[%mode], %y[%mode]), "'{}' has extent {} in mode {}, but '{}' has {}",
                %a_name, %x[%mode], %mode, %b_name, %y[%mode])
  }
}

cute.func @require_same_type(%a, %a_name, %b, %b_name) {
  cute.call @require_tensor(%a, %a_name)
  cute.call @require_tensor(%b, %b_name)
  cute.assert(eq(element_type(%a), element_type(%b)), "'{}' holds {}, but '{}' holds {}",
              %a_name, element_type(%a), %b_name, element_type(%b))
}

// Threads would race to write a broadcast.
cute.func @require_output(%t, %name) {
  %flat = cute.flatten(get_layout(%t))
  cute.static_for %mode = 0 to rank(%flat) {
    %once = cute.or(ne(get_stride(%flat)[%mode], 0), eq(get_shape(%flat)[%mode], 1),
                    eq(size(%t), 0))
    cute.assert(%once, "the output '{}' has stride 0 in mode {}", %name, %mode)
  }
}

// Whether a parameter is `count` constant integers: a tuple of them, or for 1 a single one.
cute.func @is_integers(%value, %count = 1) {
  %is = cute.if eq(kind(%value), "int_tuple") {
    cute.yield and(is_static(%value), eq(rank(%value), %count),
                   eq(depth(%value), min(%count - 1, 1)))
  } else {
    cute.yield false
  }
  cute.return %is
}

// Whether a parameter is a constant integer or float.
cute.func @is_number(%value) {
  cute.return or(eq(kind(%value), "float"), @is_integers(%value))
}
