// Sizes, coordinates and ranks. Coordinates count with their first mode fastest.
include "base.td"

def : NvidiaOp<"size", [Operand<"input", AnyOf<[IntTuple, Shape, AnyLayout, Tensor]>>]> {
  let parameters = OptionalModes;
  let summary = "The number of coordinates, in all or in the mode at a path.";
  let precondition = [{ The path is valid for `get`. The product fits its width. }];
  let result = [{
    An int_tuple leaf: the product of the extents. It has 64 bits if a dynamic extent has, or if the
    static extents alone need them.
  }];
  let example = [{
    cute.print(size("(4,(2,3)):(1,(4,8))"))
    cute.print(size<[1]>("(4,(2,3)):(1,(4,8))"))
  }];
  let output = [{
    24
    6
  }];
}

def : NvidiaOp<"crd2idx", [Operand<"coord", Coord>, Operand<"shape", Shape>]> {
  let summary = "The index of a coordinate in a shape.";
  let precondition = [{
    `coord` has no underscore. It has the structure of `shape`, but an integer may stand for a whole
    mode.
  }];
  let result = [{ An int_tuple leaf. }];
  let example = [{
    cute.print(crd2idx((1, 2), (4, 8)))
  }];
  let output = [{
    9
  }];
}

def : NvidiaOp<"idx2crd", [Operand<"index", IntTuple>, Operand<"shape", Shape>]> {
  let summary = "The coordinate of an index in a shape.";
  let precondition = [{
    `index` has the structure of `shape`, but an integer may stand for a whole mode. An integer that
    is divided is not negative, and a static extent that divides it is positive.
  }];
  let result = [{ A coord with the structure of `shape`. The last mode does not wrap. }];
  let example = [{
    cute.print(idx2crd(9, (4, 8)))
    cute.print(idx2crd((1, 5), (4, (2, 3))))
  }];
  let output = [{
    (1,2)
    (1,(1,2))
  }];
}

def : NvidiaOp<"increment_coord", [Operand<"coord", Coord>, Operand<"shape", Shape>]> {
  let summary = "The next coordinate in a shape.";
  let precondition = [{ `coord` has the structure of `shape`, and no underscore. }];
  let result = [{ A coord. The last mode does not wrap. }];
  let example = [{
    cute.print(increment_coord((3, 2), (4, 8)))
  }];
  let output = [{
    (0,3)
  }];
}

def : NvidiaOp<"append_to_rank", [Operand<"input", AnyOf<[AnyTuple, AnyLayout]>>,
                                  Operand<"element", AnyOf<[AnyTuple, Layout]>>]> {
  let syntax = OperandTypes;
  let parameters = Integers<["rank"]>;
  let summary = "Adds modes at the end, up to a rank.";
  let precondition = [{
    The rank is positive. `element` is of the kind of `input`, or a layout if that is a composed
    layout.
  }];
  let result = [{
    `input` with copies of `element` as new modes; `input` itself if its rank is high enough.
  }];
  let example = [{
    cute.print(append_to_rank<3>("4:1", "1:0"))
  }];
  let output = [{
    (4,1,1):(1,0,0)
  }];
}

def : NvidiaOp<"prepend_to_rank", [Operand<"input", AnyOf<[AnyTuple, AnyLayout]>>,
                                   Operand<"element", AnyOf<[AnyTuple, Layout]>>]> {
  let syntax = OperandTypes;
  let parameters = Integers<["rank"]>;
  let summary = "Adds modes at the front, up to a rank.";
  let precondition = [{
    The rank is positive. `element` is of the kind of `input`, or a layout if that is a composed
    layout.
  }];
  let result = [{
    `input` with copies of `element` as new modes; `input` itself if its rank is high enough.
  }];
  let example = [{
    cute.print(prepend_to_rank<3>("4:1", "1:0"))
  }];
  let output = [{
    (1,1,4):(0,0,1)
  }];
}
