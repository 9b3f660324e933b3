// The layout algebra: evaluation, composition, complement and inverses.
include "base.td"

def : NvidiaOp<"make_ordered_layout", [Operand<"shape", Shape>, Operand<"order", IntTuple>]> {
}

def : NvidiaOp<"make_layout_like", [Operand<"layout", AnyLayout>]> {
  let syntax = Arrow;
}

def : NvidiaOp<"make_identity_layout", [Operand<"shape", Shape>]> {
  let syntax = Arrow;
}

def : NvidiaOp<"cosize", [Operand<"layout", AnyLayout>]> {
  let parameters = OptionalModes;
}

def : NvidiaOp<"layout_eval", [Operand<"coord", Coord>, Operand<"layout", AnyLayout>]> {
}

def : NvidiaOp<"coalesce", [Operand<"layout", AnyLayout>, Optional<"profile", Coord>]> {
}

def : NvidiaOp<"composition", [Operand<"lhs", AnyLayout>, Operand<"rhs", Tiler>]> {
}

def : NvidiaOp<"complement", [Operand<"layout", Layout>,
                              Optional<"cotarget", AnyOf<[Shape, Layout]>>]> {
}

def : NvidiaOp<"left_inverse", [Operand<"layout", Layout>]> {
}

def : NvidiaOp<"right_inverse", [Operand<"layout", Layout>]> {
}

def : NvidiaOp<"recast_layout", [Operand<"layout", AnyLayout>]> {
  let syntax = Arrow;
  let parameters = Integers<["new_type_bits", "old_type_bits"]>;
}
