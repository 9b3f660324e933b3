// Arithmetic on tuples. Overflow is an error: a result has the width of its widest operand.
include "base.td"

def : NvidiaOp<"tuple_add", [Operand<"lhs", AnyOf<[IntTuple, Shape]>>,
                             Operand<"rhs", AnyOf<[IntTuple, Shape]>>]> {
  let summary = "Adds leaf by leaf.";
  let precondition = [{
    The operands are of one kind. An integer meets a list only if it is a static 0.
  }];
  let result = [{ The sum. Modes that only one operand has are kept. }];
  let example = [{
    cute.print(tuple_add((1, (2, 3), 4), (10, (20, 30))))
  }];
  let output = [{
    (11,(22,33),4)
  }];
}

def : NvidiaOp<"tuple_sub", [Operand<"lhs", AnyOf<[IntTuple, Shape]>>,
                             Operand<"rhs", AnyOf<[IntTuple, Shape]>>]> {
  let summary = "Subtracts leaf by leaf.";
  let precondition = [{
    The operands are of one kind. An integer meets a list only if it is a static 0 in `rhs`.
  }];
  let result = [{
    The difference. Modes that only one operand has are kept as they are: those of `rhs` are not
    negated.
  }];
  let example = [{
    cute.print(tuple_sub((5, 8, 3), (1, 2)))
  }];
  let output = [{
    (4,6,3)
  }];
}

def : NvidiaOp<"ceil_div", [Operand<"input", AnyOf<[IntTuple, Shape]>>,
                            Operand<"tiler", AnyOf<[IntTuple, Shape, Tile]>>]> {
  let summary = "How many tiles cover a shape.";
  let description = [{
    Lists divide mode by mode, rounding up, and further modes of `input` are kept. An integer is
    divided by the product of a list. A list is divided by an integer from its first mode on, each
    mode using up as much of the integer as it can. A layout in a tile gives the shape of its
    complement in that mode.
  }];
  let precondition = [{
    Every divisor is positive, and no list of `tiler` is longer than its list in `input`. The
    layouts of a tile have complements.
  }];
  let result = [{ A value of the kind of `input`. }];
  let example = [{
    cute.print(ceil_div((100, 70, 3), (32, 32)))
    cute.print(ceil_div((4, 8), 8))
  }];
  let output = [{
    (4,3,3)
    (1,4)
  }];
}

def : NvidiaOp<"shape_div", [Operand<"lhs", Shape>, Operand<"rhs", Shape>]> {
  let summary = "Divides shapes exactly.";
  let precondition = [{
    Two lists have the same rank. In each step the dividend is not negative, the divisor is
    positive, and one divides the other.
  }];
  let result = [{ What `ceil_div` gives. }];
  let example = [{
    cute.print(shape_div((4, 5, 6), 40))
  }];
  let output = [{
    (1,1,3)
  }];
}

def : NvidiaOp<"elem_less", [Operand<"lhs", AnyOf<[IntTuple, Shape, Coord]>>,
                             Operand<"rhs", AnyOf<[IntTuple, Shape, Coord]>>]> {
  let summary = "Whether every leaf is less than its partner.";
  let precondition = [{ The operands have the same structure, and no underscore. }];
  let result = [{ An `i1`. }];
  let example = [{
    cute.print(elem_less((3, 4), (5, 6)))
    cute.print(elem_less((3, 6), (5, 6)))
  }];
  let output = [{
    1
    0
  }];
}

def : NvidiaOp<"equal", [Operand<"lhs", AnyOf<[AnyTuple, Layout]>>,
                         Operand<"rhs", AnyOf<[AnyTuple, Layout]>>]> {
  let summary = "Whether two values have the same structure and leaves.";
  let precondition = [{ The operands are of one kind. }];
  let result = [{
    An `i1`. Layouts that are written differently are unequal, even if they are the same function.
  }];
  let example = [{
    cute.print(equal("8:1", "8:1"))
    cute.print(equal("8:1", "(2,4):(1,2)"))
  }];
  let output = [{
    1
    0
  }];
}

def : NvidiaOp<"tuple_product", [Operand<"input", AnyOf<[IntTuple, Shape]>>]> {
  let summary = "The product of all leaves.";
  let precondition = [{ The product fits its width. }];
  let result = [{ One leaf, of the kind of `input`; 1 for an empty list. }];
  let example = [{
    cute.print(tuple_product((2, (3, 4))))
  }];
  let output = [{
    24
  }];
}

def : NvidiaOp<"tuple_product_each", [Operand<"input", AnyOf<[IntTuple, Shape]>>]> {
  let summary = "The product of each top-level mode.";
  let precondition = [{ Each product fits its width. }];
  let result = [{ A flat list of the kind and rank of `input`. }];
  let example = [{
    cute.print(tuple_product_each((2, (3, 4))))
  }];
  let output = [{
    (2,12)
  }];
}
