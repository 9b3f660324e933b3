// Values in generic code: building and indexing them, asking about them at compile time, and
// asserting.
include "base.td"

def Typed : AnyOf<[Type, Pointer, Tensor, Scalar, IntTuple, Float, Bool]>;

def : Op<"let", [Operand<"value", Anything>]> {
  let summary = "Names the value of an expression.";
  let result = [{ The operand. }];
  let example = [{
    %n = cute.let(4 * 8 + 1)
    cute.print(%n)
  }];
  let output = [{ 33 }];
}

def : Op<"cast", [Operand<"value", Anything>]> {
  let syntax = Cast;
  let summary = "Gives a value a written type, as upstream's ops need.";
  let description = [{
    It never changes a number. It converts among the tuple kinds, leaves, `i32`, `i64` and `index`,
    and from those to any integer scalar; makes constants dynamic; and turns a pointer into an
    `!llvm.ptr` and back.

    A flat tensor and a strided `memref` convert to each other as views of the same memory. Shared
    memory is the memref's space 3 or `#gpu.address_space<workgroup>`. In a kernel, global memory is
    space 1, `#gpu.address_space<global>` or none; other memory has none. A tensor starts at the
    memref's first element, and one that comes from a memref has only its element's alignment.

    A fragment and a `vector` convert to each other by copying. The vector has one dimension, which
    holds the elements with the first mode fastest, or one dimension for each mode.
  }];
  let precondition = [{
    The value fits the type: the structure is the same, and whatever the type states of a leaf
    (its value, divisor or width) holds. So do the sizes and strides of a memref; one with no
    layout is row-major. A memref has no swizzle, no elements of 4 bits, and in host code no device
    memory.
  }];
  let result = [{ The same value, of the written type. }];
  let example = [{
    %n = cute.let(6)
    %i = cute.cast %n : i32
    %j = arith.muli %i, %i : i32
    cute.printf("{}\n", %j)
  }];
  let output = [{ 36 }];
}

def : Op<"tuple", [Variadic<"modes", AnyOf<[AnyTuple, Scalar, Layout, Tile]>>]> {
  let summary = "A tuple of its operands; also written `(a, b)` or `(a,)`.";
  let result = [{
    An int_tuple; a coord if it has a `_`; a tile if it has a layout. The short form converts it
    to the kind that an op wants.
  }];
  let example = [{ cute.print((2, (3, _))) }];
  let output = [{ (2,(3,_)) }];
}

def : Op<"at", [Operand<"whole", AnyOf<[AnyTuple, Layout, Tensor, Pointer, Struct, CopyAtom, TiledCopy, MmaAtom, TiledMma]>>,
                Operand<"index", AnyOf<[AnyTuple, Scalar, String]>>]> {
  let effect = OnFragments;
  let summary = "A part of a value; also written `whole[index]`.";
  let precondition = [{ A mode is static and exists. An element is inside its tensor. }];
  let result = [{
    Of a tuple or layout, a mode; a negative one counts from the end. Of a struct or atom, the
    field of that name. Of a tensor or pointer, an element, or a slice if the index has a `_`.
  }];
  let example = [{
    %shape = cute.let((2, (3, 4)))
    cute.print(%shape[-1])
    cute.print(%shape[1, 0])
  }];
  let output = [{
    (3,4)
    3
  }];
}

def : Op<"append", [Operand<"front", AnyOf<[AnyTuple, Layout, Tensor]>>,
                    Operand<"last", AnyOf<[AnyTuple, Layout]>>]> {
  let summary = "One more mode.";
  let precondition = [{ A tuple takes a tuple; a layout or tensor takes a layout. }];
  let result = [{ Of the first operand's kind. }];
  let example = [{ cute.print(append((2, 3), 4)) }];
  let output = [{ (2,3,4) }];
}

def : Op<"permute", [Operand<"input", AnyOf<[AnyTuple, Layout, Tensor]>>,
                     Operand<"order", IntTuple>]> {
  let summary = "Reorders, picks and groups modes.";
  let precondition = [{ `order` is static, and its modes exist. }];
  let result = [{ Nested like `order`, with each number replaced by that mode. }];
  let example = [{ cute.print(permute("(2,3,4):(1,2,6)", (2, (0, 1)))) }];
  let output = [{ (4,(2,3)):(6,(1,2)) }];
}

def : Op<"stride_order", [Operand<"input", AnyOf<[Layout, Tensor]>>]> {
  let summary = "The modes, fastest first, as far as the type tells.";
  let result = [{
    A static int_tuple for `permute`. Dynamic strides follow static ones; modes of extent 1 or
    stride 0 are last.
  }];
  let example = [{ cute.print(stride_order("(2,3,4):(4,8,1)")) }];
  let output = [{ (2,0,1) }];
}

def : Op<"make_swizzle", [Operand<"bits", IntTuple>,
                          Operand<"base", IntTuple>,
                          Operand<"shift", IntTuple>]> {
  let summary = "A swizzle from three numbers.";
  let precondition = [{ The numbers are static, and the two fields of bits do not overlap. }];
  let result = [{ A swizzle. }];
  let example = [{ cute.print(make_swizzle(3, 2 + 2, 3)) }];
  let output = [{ S<3,4,3> }];
}

def : Op<"make_struct", [Variadic<"fields", Anything>]> {
  let summary = "A struct of named values.";
  let precondition = [{ Each field has a name of its own. }];
  let result = [{ A struct. Its static fields cost nothing at run time. }];
  let example = [{
    %s = cute.make_struct(rows = 4, scale = 0.5)
    cute.print(%s[rows])
  }];
  let output = [{ 4 }];
}

def : Op<"update_struct", [Operand<"struct", Struct>, Variadic<"fields", Anything>]> {
  let summary = "A struct with some fields replaced.";
  let precondition = [{ The fields exist. }];
  let result = [{ A new struct. }];
  let example = [{
    %s = cute.make_struct(rows = 4, scale = 0.5)
    cute.print(update_struct(%s, rows = 8)[rows])
  }];
  let output = [{ 8 }];
}

def : Op<"assert", [Operand<"condition", AnyOf<[Bool, IntTuple, Scalar]>>,
                    Optional<"message", String>,
                    Variadic<"values", Anything>]> {
  let summary = "Fails the compile or the run unless the condition holds.";
  let description = [{
    Each `{}` in the message shows the next value, with up to four run-time integers in all; a
    run-time float or `ui64` shows as its type. A static condition is checked at compile time. A
    dynamic one is checked in host code, on the simulator, and on a GPU under `--check`.
  }];
  let precondition = [{ The condition. }];
  let result = [{ None. }];
  let example = [{
    %n = cute.let(8)
    cute.assert(eq(rem(%n, 4), 0), "{} is no multiple of 4", %n)
    cute.print(%n)
  }];
  let output = [{ 8 }];
}

def : Op<"rank", [Operand<"input", AnyOf<[AnyTuple, AnyLayout, Tensor]>>]> {
  let summary = "The number of modes.";
  let result = [{ A static integer; 1 for a leaf. }];
  let example = [{ cute.print(rank((2, (3, 4)))) }];
  let output = [{ 2 }];
}

def : Op<"depth", [Operand<"input", AnyOf<[AnyTuple, AnyLayout, Tensor]>>]> {
  let summary = "How deeply the modes nest.";
  let result = [{ A static integer; 0 for a leaf. }];
  let example = [{ cute.print(depth((2, (3, 4)))) }];
  let output = [{ 2 }];
}

def : Op<"element_type", [Operand<"input", Typed>]> {
  let summary = "The type of a number, or of what a pointer or tensor holds.";
  let result = [{ A type. }];
  let example = [{
    %t = cute.make_fragment((4, 2), f32)
    cute.printf("{}\n", element_type(%t))
  }];
  let output = [{ f32 }];
}

def : Op<"bit_width", [Operand<"input", Typed>]> {
  let summary = "The bits that an element takes in memory.";
  let result = [{ A static integer. }];
  let example = [{ cute.print(bit_width(bf16)) }];
  let output = [{ 16 }];
}

def : Op<"number_kind", [Operand<"input", Typed>]> {
  let summary = "What kind of number an element is.";
  let result = [{ The string `bool`, `signed`, `unsigned` or `float`. }];
  let example = [{ cute.printf("{}\n", number_kind(ui8)) }];
  let output = [{ unsigned }];
}

def : Op<"alignment", [Operand<"input", AnyOf<[Pointer, Tensor]>>]> {
  let summary = "The known alignment.";
  let result = [{ A static number of bytes. }];
  let example = [{
    %t = cute.make_fragment((4, 2), f32)
    cute.print(alignment(%t[_, 1]))
    cute.print(alignment(%t[1, _]))
  }];
  let output = [{
    16
    4
  }];
}

def : Op<"space", [Operand<"input", AnyOf<[Pointer, Tensor]>>]> {
  let summary = "The address space.";
  let result = [{ The string `generic`, `gmem`, `smem`, `rmem` or `tmem`. }];
  let example = [{
    %t = cute.make_fragment((4, 2), f32)
    cute.printf("{}\n", space(%t))
  }];
  let output = [{ rmem }];
}

def : Op<"kind", [Operand<"input", Anything>]> {
  let summary = "What sort of value it is.";
  let result = [{ A string, such as `tensor`, `layout` or `int_tuple`. }];
  let example = [{ cute.printf("{}\n", kind("4:1")) }];
  let output = [{ layout }];
}

def : Op<"is_static", [Operand<"input", Anything>]> {
  let summary = "Whether the value is known at compile time.";
  let result = [{ A constant truth value. }];
  let example = [{ cute.printf("{}\n", is_static((2, 3))) }];
  let output = [{ true }];
}

def : Op<"is_none", [Operand<"input", Anything>]> {
  let summary = "Whether the value is `none`.";
  let result = [{ A constant truth value. }];
  let example = [{ cute.printf("{}\n", is_none(none)) }];
  let output = [{ true }];
}

def : Op<"known_divisor", [Operand<"input", Integer>]> {
  let summary = "The largest number known to divide an integer.";
  let result = [{ A static integer; 0 for a static 0. }];
  let example = [{ cute.print(known_divisor((convert(5, i32),)[0] * 8)) }];
  let output = [{ 8 }];
}

def : Op<"target_sm"> {
  let summary = "The compute capability of the target.";
  let result = [{ A static integer, such as 90. }];
  let example = [{ cute.print(target_sm()) }];
  let output = [{ 90 }];
}

def : Op<"target_smem"> {
  let summary = "The most shared memory that a block can have on the target.";
  let result = [{ A static number of bytes. }];
  let example = [{ cute.print(target_smem()) }];
  let output = [{ 232448 }];
}

def : Op<"target_supports", [Operand<"target", String>]> {
  let summary = "Whether the target has another's features.";
  let precondition = [{ The target exists. }];
  let result = [{ A constant truth value. }];
  let example = [{ cute.printf("{}\n", target_supports("sm_100f")) }];
  let output = [{ false }];
}

def : Op<"placeholder"> {
  let syntax = ResultType;
  let summary = "A value of a written type, for a path on which nothing uses it.";
  let description = [{
    A branch must yield all that the other yields, also when a front end's function returns early.
  }];
  let precondition = [{ The type holds no registers. }];
  let result = [{ A value whose run-time numbers are 0, and whose pointers are null. }];
  let example = [{
    %a = cute.placeholder : !cute.layout<"(4,?):(1,4)">
    cute.print(%a)
  }];
  let output = [{ (4,0):(1,4) }];
}
