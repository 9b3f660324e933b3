// Accessors: the parts of a value, and conversions between the kinds of tuple.
include "base.td"

def : NvidiaOp<"get", [Operand<"input", AnyOf<[AnyTuple, Tile, AnyLayout, Tensor]>>]> {
  let syntax = Arrow;
  let parameters = OptionalModes;
  let summary = "The mode at a path.";
  let precondition = [{
    Each index is below the rank at its level, and the path does not go on from a leaf. A value that
    is a leaf itself is its own mode 0.
  }];
  let result = [{
    A value of the same kind; `input` itself if there is no path. A composed layout keeps its first
    part and its offset, and a tensor its iterator.
  }];
  let example = [{
    cute.print(get<[1, 0]>("(4,(2,3)):(1,(4,8))"))
  }];
  let output = [{
    2:4
  }];
}

def : NvidiaOp<"select", [Operand<"input", AnyOf<[AnyTuple, Tile, AnyLayout, Tensor]>>]> {
  let syntax = Arrow;
  let parameters = Modes;
  let summary = "The listed top-level modes, in that order.";
  let precondition = [{ Each index is below the rank. An index may come twice. }];
  let result = [{ A value of the same kind, with one mode for each index. }];
  let example = [{
    cute.print(select<[2, 0]>("(4,2,8):(1,4,8)"))
  }];
  let output = [{
    (8,4):(8,1)
  }];
}

def : NvidiaOp<"get_leaves", [Operand<"input", AnyOf<[AnyTuple, Tile]>>]> {
  let syntax = OperandTypes;
  let summary = "Every leaf, as a value of its own.";
  let precondition = [{ None. }];
  let result = [{
    For a tuple, one value of its kind for each leaf. For a tile, its layouts, and the tile `_` for
    each underscore.
  }];
  let example = [{
    %a, %b, %c = cute.get_leaves((4, (2, 3)))
    cute.print(%c)
  }];
  let output = [{
    3
  }];
}

def : NvidiaOp<"get_scalars", [Operand<"input", AnyLiteral>]> {
  let syntax = OperandTypes;
  let parameters = Flag<"only_dynamic">;
  let summary = "The numbers of a value, as plain integers.";
  let precondition = [{ None. }];
  let result = [{
    An `i32` or `i64` for each integer leaf, in the order of the text. A static leaf is an `i32` if
    it fits. The modes of a basis follow its scale, outermost first, and a swizzle has three
    numbers. With `<{only_dynamic}>`, just the dynamic leaves.
  }];
  let example = [{
    %extent, %stride = cute.get_scalars("4:2")
    cute.print(%extent * %stride)
  }];
  let output = [{
    8
  }];
}

def : NvidiaOp<"get_shape", [Operand<"input", AnyOf<[AnyLayout, Tile, Tensor]>>]> {
  let syntax = Arrow;
  let summary = "The shape of a layout, a tile or a tensor.";
  let precondition = [{ A tile has no underscore. }];
  let result = [{ A shape. That of a tile has the shapes of its layouts as modes. }];
  let example = [{
    cute.print(get_shape("(4,8):(8,1)"))
    cute.print(get_shape("[4:2;(2,3):(1,2)]"))
  }];
  let output = [{
    (4,8)
    (4,(2,3))
  }];
}

def : NvidiaOp<"get_stride", [Operand<"layout", AnyOf<[Layout, Tensor]>>]> {
  let syntax = BareArrow;
  let summary = "The stride of a layout or a tensor.";
  let precondition = [{ None. }];
  let result = [{ A stride. }];
  let example = [{
    cute.print(get_stride("(4,8):(8,1)"))
  }];
  let output = [{
    (8,1)
  }];
}

def : NvidiaOp<"get_layouts_from_tile", [Operand<"tile", Tile>]> {
  let syntax = BareOperand;
  let summary = "The layouts of a tile.";
  let precondition = [{ The tile holds at least one layout. }];
  let result = [{ Its layouts at every depth, from left to right. }];
  let example = [{
    %a, %b = cute.get_layouts_from_tile("[4:1;_;8:2]")
    cute.print(%b)
  }];
  let output = [{
    8:2
  }];
}

def : NvidiaOp<"composed_get_inner", [Operand<"layout", ComposedLayout>]> {
  let syntax = BareArrow;
  let summary = "The A of `A o offset o B`.";
  let precondition = [{ None. }];
  let result = [{ A layout or a swizzle. }];
  let example = [{
    cute.print(composed_get_inner("S<1,2,3> o 5 o (4,8):(8,1)"))
  }];
  let output = [{
    S<1,2,3>
  }];
}

def : NvidiaOp<"composed_get_offset", [Operand<"layout", ComposedLayout>]> {
  let syntax = BareArrow;
  let summary = "The offset of `A o offset o B`.";
  let precondition = [{ None. }];
  let result = [{ An int_tuple. }];
  let example = [{
    cute.print(composed_get_offset("S<1,2,3> o 5 o (4,8):(8,1)"))
  }];
  let output = [{
    5
  }];
}

def : NvidiaOp<"composed_get_outer", [Operand<"layout", ComposedLayout>]> {
  let syntax = BareBoth;
  let summary = "The B of `A o offset o B`.";
  let precondition = [{ None. }];
  let result = [{ A layout. }];
  let example = [{
    cute.print(composed_get_outer("S<1,2,3> o 5 o (4,8):(8,1)"))
  }];
  let output = [{
    (4,8):(8,1)
  }];
}

def : NvidiaOp<"to_int_tuple", [Operand<"input", AnyTuple>]> {
  let syntax = Arrow;
  let summary = "Reads any tuple as an int_tuple.";
  let precondition = [{ It has no underscore and no basis. }];
  let result = [{ An int_tuple with the same leaves. }];
  let example = [{
    cute.print(to_int_tuple(get_stride("(4,8):(8,1)")))
  }];
  let output = [{
    (8,1)
  }];
}

def : NvidiaOp<"to_shape", [Operand<"input", IntTuple>]> {
  let syntax = Arrow;
  let summary = "Reads an int_tuple as a shape.";
  let precondition = [{ None. }];
  let result = [{ A shape with the same leaves. }];
  let example = [{
    cute.print(to_shape((4, (2, 3))))
  }];
  let output = [{
    (4,(2,3))
  }];
}

def : NvidiaOp<"to_stride", [Operand<"input", IntTuple>]> {
  let syntax = Arrow;
  let summary = "Reads an int_tuple as a stride.";
  let precondition = [{ None. }];
  let result = [{ A stride with the same leaves. }];
  let example = [{
    cute.print(to_stride((4, (2, 3))))
  }];
  let output = [{
    (4,(2,3))
  }];
}

def : NvidiaOp<"to_coord", [Operand<"input", IntTuple>]> {
  let syntax = Arrow;
  let summary = "Reads an int_tuple as a coord.";
  let precondition = [{ None. }];
  let result = [{ A coord with the same leaves. }];
  let example = [{
    cute.print(to_coord((4, (2, 3))))
  }];
  let output = [{
    (4,(2,3))
  }];
}
