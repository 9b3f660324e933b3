// The limits hold for text, and for values that ops build.
// RUN: cute-opt %s -split-input-file -verify-diagnostics

func.func @rank(%a: !cute.shape<"4">, %b: !cute.shape<"1">) {
  // expected-error @+1 {{the rank must be from 1 to the limit, 4096, but is 2000000000}}
  %r = cute.append_to_rank<2000000000>(%a, %b)
  return
}

// -----

func.func @padding(%a: !cute.shape<"4">, %b: !cute.shape<"(1,1)">) {
  // expected-error @+1 {{a tuple has 8191 leaves, and the limit is 4096}}
  %r = cute.append_to_rank<4096>(%a, %b)
  return
}

// -----

// expected-error @+1 {{limit of 64 bits}}
func.func private @f(!cute.shape<"18446744073709551616">)

// -----

// expected-error @+1 {{an integer from 0 to 255}}
func.func private @f(!cute.stride<"1@2000000000">)

// -----

func.func @doubling(%a: !cute.shape<"2">) {
  %wide = cute.append_to_rank<2048>(%a, %a)
  %wider = cute.make_shape(%wide, %wide)
  // expected-error @+1 {{a tuple has 8192 leaves, and the limit is 4096}}
  %widest = cute.make_shape(%wider, %wider)
  return
}
