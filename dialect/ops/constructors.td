// Constructors: values from their parts, facts about them, and printing.
include "base.td"

def : NvidiaOp<"static"> {
  let syntax = ResultType;
  let summary = "A value that its type defines.";
  let precondition = [{ The type has no dynamic leaf. }];
  let result = [{ The one value of the written type. It costs nothing at run time. }];
  let example = [{
    %a = cute.static : !cute.layout<"(4,8):(8,1)">
    cute.print(%a)
  }];
  let output = [{
    (4,8):(8,1)
  }];
}

def : NvidiaOp<"make_int_tuple", [Variadic<"parts", AnyOf<[AnyTuple, Scalar]>>]> {
  let summary = "Builds an int_tuple.";
  let description = [{
    In the short form the operands are the modes, and a single operand is not nested again. With a
    written type they may instead fill its dynamic leaves, in the order of the text.
  }];
  let precondition = [{
    Each scalar is an `i32` or an `i64`. An operand that fills a leaf is a scalar or an int_tuple
    leaf of that leaf's width, and is a multiple of the leaf's divisor.
  }];
  let result = [{ An int_tuple. }];
  let example = [{
    %n = arith.constant 6 : i32
    %t = cute.make_int_tuple(%n) : (i32) -> !cute.int_tuple<"(2,(?,3))">
    cute.print(%t)
    cute.print(make_int_tuple(%t, %n))
  }];
  let output = [{
    (2,(6,3))
    ((2,(6,3)),6)
  }];
}

def : NvidiaOp<"make_shape", [Variadic<"parts", AnyOf<[AnyTuple, Scalar]>>]> {
  let summary = "Builds a shape, as `make_int_tuple` does.";
  let precondition = [{ Those of `make_int_tuple`. }];
  let result = [{ A shape. }];
  let example = [{
    %n = arith.constant 6 : i32
    cute.print(make_shape(%n, (2, 4)))
  }];
  let output = [{
    (6,(2,4))
  }];
}

def : NvidiaOp<"make_stride", [Variadic<"parts", AnyOf<[AnyTuple, Scalar]>>]> {
  let summary = "Builds a stride, as `make_int_tuple` does.";
  let precondition = [{ Those of `make_int_tuple`. Integers other than 0 do not mix with bases. }];
  let result = [{ A stride. }];
  let example = [{
    %n = arith.constant 6 : i32
    %d = cute.make_stride(%n) : (i32) -> !cute.stride<"(1@0,?@1)">
    cute.print(%d)
  }];
  let output = [{
    (1@0,6@1)
  }];
}

def : NvidiaOp<"make_coord", [Variadic<"parts", AnyOf<[AnyTuple, Scalar]>>]> {
  let summary = "Builds a coordinate, as `make_int_tuple` does.";
  let precondition = [{ Those of `make_int_tuple`. }];
  let result = [{ A coord, which may hold underscores. }];
  let example = [{
    %n = arith.constant 6 : i32
    cute.print(make_coord(_, %n))
  }];
  let output = [{
    (_,6)
  }];
}

def : NvidiaOp<"make_tile", [Variadic<"parts", AnyOf<[AnyTuple, Scalar, Layout, Tile]>>]> {
  let summary = "Builds a tile.";
  let description = [{
    In the short form each operand is a layout, a tile, an underscore, or a shape whose leaves `n`
    stand for `n:1`. With a written type the operands may instead fill its dynamic leaves.
  }];
  let precondition = [{ Those of `make_int_tuple`. }];
  let result = [{
    A tile. In the short form it has one mode for each operand, even for one alone.
  }];
  let example = [{
    cute.print(make_tile("4:2", _, 8))
  }];
  let output = [{
    [4:2;_;8:1]
  }];
}

def : NvidiaOp<"make_layout", [Operand<"shape", Shape>, Optional<"stride", Stride>]> {
  let summary = "Pairs a shape with a stride.";
  let precondition = [{
    The two have the same structure. A static extent is positive, and a dynamic one is not negative.
  }];
  let result = [{ The layout. Without a stride it is compact, with its first mode fastest. }];
  let example = [{
    %n = arith.constant 6 : i32
    cute.print(make_layout((%n, 4), (4, 1)))
    cute.print(make_layout((%n, 4)))
  }];
  let output = [{
    (6,4):(4,1)
    (6,4):(1,6)
  }];
}

def : NvidiaOp<"make_composed_layout", [Operand<"inner", AnyOf<[Layout, Swizzle]>>,
                                        Operand<"offset", IntTuple>,
                                        Operand<"outer", Layout>]> {
  let summary = "Builds the function `c -> inner(offset + outer(c))`.";
  let precondition = [{
    `offset` can be added to a value of `outer`. The sum is an integer, or a coordinate of `inner`
    if that is a layout.
  }];
  let result = [{ A composed layout with the shape of `outer`. }];
  let example = [{
    cute.print(make_composed_layout("S<3,4,3>", 0, "(8,64):(64,1)"))
  }];
  let output = [{
    S<3,4,3> o 0 o (8,64):(64,1)
  }];
}

def : Op<"assume_divisible", [Operand<"value", AnyOf<[AnyTuple, Scalar]>>,
                              Operand<"divisor", IntTuple>]> {
  let summary = "States that each leaf is a multiple of a number.";
  let description = [{
    Later ops use the fact to drop checks and to widen copies. `divisor` has the structure of
    `value`, but an integer may stand for a whole mode.
  }];
  let precondition = [{
    `divisor` is static and positive, and each leaf of `value` is a multiple of its divisor. Kernels
    check a dynamic leaf only on the simulator and under `--check`.
  }];
  let result = [{
    `value`, with the divisors in its type. An `i32` or `i64` becomes an int_tuple leaf.
  }];
  let example = [{
    %n = arith.constant 6 : i32
    %even = cute.assume_divisible(%n, 2) // !cute.int_tuple<"?{div=2}">
    cute.print(idx2crd(%even, (2, 8)))
  }];
  let output = [{
    (0,3)
  }];
}

def : NvidiaOp<"print", [Operand<"value", AnyOf<[AnyLiteral, Scalar, None, Bool, Float, String, Type, Function,
                                                 Struct, Pointer, Tensor]>>]> {
  let syntax = OperandTypes;
  let effect = Writes;
  let summary = "Prints a value and a newline.";
  let description = [{ In a kernel, every thread that reaches it prints. }];
  let precondition = [{ A struct holds only cute values and scalars. }];
  let result = [{
    None. Dynamic leaves show their numbers, a truth value is 1 or 0, and a float has six digits.
  }];
  let example = [{
    %n = arith.constant 6 : i32
    cute.print((%n, 4):(1, %n))
    cute.print("done")
  }];
  let output = [{
    (6,4):(1,6)
    done
  }];
}
