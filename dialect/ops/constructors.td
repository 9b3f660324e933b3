// Constructors: values from their parts, and printing.
include "base.td"

def : NvidiaOp<"static"> {
  let syntax = ResultType;
}

def : NvidiaOp<"make_int_tuple", [Variadic<"leaves", Integer>]> {
}

def : NvidiaOp<"make_shape", [Variadic<"leaves", Integer>]> {
}

def : NvidiaOp<"make_stride", [Variadic<"leaves", Integer>]> {
}

def : NvidiaOp<"make_coord", [Variadic<"leaves", Integer>]> {
}

def : NvidiaOp<"make_tile", [Variadic<"leaves", Integer>]> {
}

def : NvidiaOp<"make_layout", [Operand<"shape", Shape>, Operand<"stride", Stride>]> {
}

def : NvidiaOp<"make_composed_layout", [Operand<"inner", AnyOf<[Layout, Swizzle]>>,
                                        Operand<"offset", IntTuple>,
                                        Operand<"outer", Layout>]> {
}

def : NvidiaOp<"print", [Operand<"value", AnyLiteral>]> {
  let syntax = OperandTypes;
  let effect = Writes;
}
