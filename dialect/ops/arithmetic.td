// Arithmetic on tuples.
include "base.td"

def : NvidiaOp<"tuple_add", [Operand<"lhs", AnyOf<[IntTuple, Shape]>>,
                             Operand<"rhs", AnyOf<[IntTuple, Shape]>>]> {
}

def : NvidiaOp<"tuple_sub", [Operand<"lhs", AnyOf<[IntTuple, Shape]>>,
                             Operand<"rhs", AnyOf<[IntTuple, Shape]>>]> {
}

def : NvidiaOp<"ceil_div", [Operand<"input", AnyOf<[IntTuple, Shape]>>,
                            Operand<"tiler", AnyOf<[IntTuple, Shape, Tile]>>]> {
}

def : NvidiaOp<"shape_div", [Operand<"lhs", Shape>, Operand<"rhs", Shape>]> {
}

def : NvidiaOp<"elem_less", [Operand<"lhs", AnyOf<[IntTuple, Shape, Coord]>>,
                             Operand<"rhs", AnyOf<[IntTuple, Shape, Coord]>>]> {
}

def : NvidiaOp<"equal", [Operand<"lhs", AnyOf<[AnyTuple, Layout]>>,
                         Operand<"rhs", AnyOf<[AnyTuple, Layout]>>]> {
}

def : NvidiaOp<"tuple_product", [Operand<"input", AnyOf<[IntTuple, Shape]>>]> {
}

def : NvidiaOp<"tuple_product_each", [Operand<"input", AnyOf<[IntTuple, Shape]>>]> {
}
