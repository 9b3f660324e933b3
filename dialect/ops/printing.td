// Formatted output, with the same text in host code, on a GPU and on the simulator. In a kernel,
// every thread that reaches one of these ops prints.
include "base.td"

def : Op<"printf", [Operand<"format", String>, Variadic<"values", Anything>]> {
  let effect = Writes;
  let summary = "Prints values under a format.";
  let description = [{
    `{}` prints the next value, whatever it is. `{{`, `}}` and `%%` print one character each.

    | C conversion | Takes |
    |---|---|
    | `%d` `%i` `%u` `%o` `%x` `%X` `%c` | an integer or a truth value |
    | `%f` `%e` `%E` `%g` `%G` `%a` `%A` | a float |
    | `%s` | a string or a type |
    | `%p` | a pointer |

    Flags, width and precision are C's, and a `*` takes a static integer. The value's type gives
    its length, so `l`, `h` and their kin are accepted and change nothing.
  }];
  let precondition = [{
    There is one value for each `{}`, `*` and conversion, of a kind that it takes.
  }];
  let result = [{ None. No newline is added. }];
  let example = [{
    cute.printf("{} {} {} {}\n", (4, 8):(1, 4), convert(240, ui8), lt(1, 2), bf16)
    cute.printf("%5.2f|%-4d|%#x|%s\n", 3.14159, 7, 255, "done")
  }];
  let output = [{
    (4,8):(1,4) 240 true bf16
     3.14|7   |0xff|done
  }];
}

def : Op<"print_tensor", [Operand<"tensor", Tensor>]> {
  let effect = Writes;
  let summary = "Prints every element of a tensor.";
  let description = [{
    A line with the element type and the layout is followed by the elements, in one pair of
    brackets for each mode. The last mode runs along a line.
  }];
  let precondition = [{ Host code cannot read `gmem`. }];
  let result = [{ None. }];
  let example = [{
    %t = cute.make_fragment((2, 3), f32)
    cute.fill(%t, 0)
    cute.store(%t, (1, 2), 2.5)
    cute.print_tensor(%t)
  }];
  let output = [{
    f32 (2,3):(1,2)
    [[0, 0, 0],
     [0, 0, 2.5]]
  }];
}
