// Reductions and broadcasts over the modes of a fragment.
//
// A profile is written like a coordinate that slices the shape: a `_` keeps its mode, and any
// integer stands for a mode that is reduced or repeated.
include "base.td"

def : Op<"reduce", [Operand<"tensor", Tensor>, Operand<"op", String>, Optional<"profile", Coord>]> {
  let effect = OnFragments;
  let summary = "Combines the elements of a fragment, or those along some modes.";
  let description = [{
    `op` is `add`, `mul`, `min`, `max`, `and`, `or` or `xor`. Elements are combined pairwise, in
    their own type, and always in the same order.
  }];
  let precondition = [{ The shape is static, and the profile fits it. }];
  let result = [{ A scalar; or, if the profile has a `_`, a fragment of the kept modes. }];
  let example = [{
    %t = cute.make_fragment((2, 3), i32)
    cute.static_for %i = 0 to 6 {
      cute.store(%t, %i, %i)
    }
    %rows = cute.reduce(%t, add, (_, 0))
    cute.printf("{} {} {}\n", reduce(%t, max), %rows[0], %rows[1])
  }];
  let output = [{ 5 6 9 }];
}

def : Op<"broadcast", [Operand<"value", Number>,
                       Operand<"like", AnyOf<[Tensor, Shape]>>,
                       Optional<"profile", Coord>]> {
  let effect = Reads;
  let summary = "Repeats a number or a fragment to fill a shape.";
  let description = [{ It undoes the shape of a `reduce` with the same profile. }];
  let precondition = [{
    The shape is static. A fragment has the extents of the modes that the profile keeps.
  }];
  let result = [{
    A new fragment of that shape and of the value's type. A constant takes the type of `like`.
  }];
  let example = [{
    %t = cute.make_fragment((2, 3), i32)
    cute.static_for %i = 0 to 6 {
      cute.store(%t, %i, %i)
    }
    %centred = cute.sub(%t, broadcast(reduce(%t, min, (_, 0)), %t, (_, 0)))
    cute.printf("{}\n", %centred[1, 2])
  }];
  let output = [{ 4 }];
}
