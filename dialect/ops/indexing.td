// Sizes, coordinates and the regrouping of modes.
include "base.td"

def : NvidiaOp<"size", [Operand<"input", AnyOf<[IntTuple, Shape, AnyLayout]>>]> {
  let parameters = OptionalModes;
}

def : NvidiaOp<"crd2idx", [Operand<"coord", Coord>, Operand<"shape", Shape>]> {
}

def : NvidiaOp<"idx2crd", [Operand<"index", IntTuple>, Operand<"shape", Shape>]> {
}

def : NvidiaOp<"increment_coord", [Operand<"coord", Coord>, Operand<"shape", Shape>]> {
}

def : NvidiaOp<"append_to_rank", [Operand<"input", AnyOf<[AnyTuple, AnyLayout]>>,
                                  Operand<"element", AnyOf<[AnyTuple, Layout]>>]> {
  let syntax = OperandTypes;
  let parameters = Integers<["rank"]>;
}

def : NvidiaOp<"prepend_to_rank", [Operand<"input", AnyOf<[AnyTuple, AnyLayout]>>,
                                   Operand<"element", AnyOf<[AnyTuple, Layout]>>]> {
  let syntax = OperandTypes;
  let parameters = Integers<["rank"]>;
}
