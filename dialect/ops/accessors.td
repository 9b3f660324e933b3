// Accessors: the parts of a value, and conversions between the kinds of tuple.
include "base.td"

def : NvidiaOp<"get", [Operand<"input", AnyOf<[AnyTuple, Tile, AnyLayout]>>]> {
  let syntax = Arrow;
  let parameters = OptionalModes;
}

def : NvidiaOp<"select", [Operand<"input", AnyOf<[AnyTuple, Tile, AnyLayout]>>]> {
  let syntax = Arrow;
  let parameters = Modes;
}

def : NvidiaOp<"get_leaves", [Operand<"input", AnyOf<[AnyTuple, Tile]>>]> {
  let syntax = OperandTypes;
}

def : NvidiaOp<"get_scalars", [Operand<"input", AnyLiteral>]> {
  let syntax = OperandTypes;
  let parameters = Flag<"only_dynamic">;
}

def : NvidiaOp<"get_shape", [Operand<"input", AnyOf<[AnyLayout, Tile]>>]> {
  let syntax = Arrow;
}

def : NvidiaOp<"get_stride", [Operand<"layout", Layout>]> {
  let syntax = BareArrow;
}

def : NvidiaOp<"get_layouts_from_tile", [Operand<"tile", Tile>]> {
  let syntax = BareOperand;
}

def : NvidiaOp<"composed_get_inner", [Operand<"layout", ComposedLayout>]> {
  let syntax = BareArrow;
}

def : NvidiaOp<"composed_get_offset", [Operand<"layout", ComposedLayout>]> {
  let syntax = BareArrow;
}

def : NvidiaOp<"composed_get_outer", [Operand<"layout", ComposedLayout>]> {
  let syntax = BareBoth;
}

def : NvidiaOp<"to_int_tuple", [Operand<"input", AnyTuple>]> {
  let syntax = Arrow;
}

def : NvidiaOp<"to_shape", [Operand<"input", IntTuple>]> {
  let syntax = Arrow;
}

def : NvidiaOp<"to_stride", [Operand<"input", IntTuple>]> {
  let syntax = Arrow;
}

def : NvidiaOp<"to_coord", [Operand<"input", IntTuple>]> {
  let syntax = Arrow;
}
