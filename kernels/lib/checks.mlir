// Checks of a kernel's arguments. Each is made at compile time where the types allow, and
// otherwise before the launch.

cute.func @require_tensor(%t, %name) {
  cute.assert(eq(kind(%t), tensor), "'{}' must be a tensor, but is of kind {}", %name, kind(%t))
}

cute.func @require_same_extents(%a, %a_name, %b, %b_name) {
  cute.assert(eq(rank(%a), rank(%b)), "'{}' has {} modes, but '{}' has {}",
              %a_name, rank(%a), %b_name, rank(%b))
  cute.static_for %mode = 0 to rank(%a) {
    %x = cute.size(get_shape(%a)[%mode])
    %y = cute.size(get_shape(%b)[%mode])
    cute.assert(eq(%x, %y), "'{}' has extent {} in mode {}, but '{}' has {}",
                %a_name, %x, %mode, %b_name, %y)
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
    %once = cute.or(ne(get_stride(%flat)[%mode], 0), eq(get_shape(%flat)[%mode], 1), eq(size(%t), 0))
    cute.assert(%once, "the output '{}' has stride 0 in mode {}", %name, %mode)
  }
}
