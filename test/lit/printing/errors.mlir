// A format that does not fit its values is a compile error.
// RUN: cute-opt %s -split-input-file -verify-diagnostics --cute-pipeline='until=to-base'

cute.func @main() {
  // expected-error @+1 {{the format takes 2 values, but got 1}}
  cute.printf("{} %d", 1)
}

// -----

cute.func @main() {
  // expected-error @+1 {{the format takes 1 value, but got 2}}
  cute.printf("{}", 1, 2)
}

// -----

cute.func @main() {
  // expected-error @+1 {{'%d' takes an integer, but value 2 is f32}}
  cute.printf("{} %d", 1, convert(1, f32))
}

// -----

cute.func @main() {
  // expected-error @+1 {{'%5.2f' takes a float, but value 1 is i32}}
  cute.printf("%5.2f", convert(1, i32))
}

// -----

cute.func @main() {
  // expected-error @+1 {{'%d' takes an integer, but value 1 is int_tuple<"(1,2)">}}
  cute.printf("%d", (1, 2))
}

// -----

cute.func @main() {
  // expected-error @+1 {{'%s' takes a string, but value 1 is int_tuple}}
  cute.printf("%s", 1)
}

// -----

cute.func @main() {
  // expected-error @+1 {{'%p' takes a pointer}}
  cute.printf("%p", 1)
}

// -----

cute.func @main() {
  // expected-error @+1 {{'%n' is no conversion}}
  cute.printf("%n", 1)
}

// -----

cute.func @main() {
  // expected-error @+1 {{'%' is no conversion; '%%' prints a percent sign}}
  cute.printf("100%")
}

// -----

cute.func @main() {
  // expected-error @+1 {{a width or precision is at most 1024, but got 99999}}
  cute.printf("%99999d", 1)
}

// -----

cute.func @main() {
  // expected-error @+1 {{the value of a '*' must be known at compile time}}
  cute.printf("%*d", sm_count(), 1)
}

// -----

cute.func @main() {
  %t = cute.make_tensor(int_to_ptr(4096, f32, gmem), 4)
  // expected-error @+1 {{host code cannot}}
  cute.print_tensor(%t)
}

// -----

cute.func @main() {
  %t = cute.make_tensor(int_to_ptr(4096, f32, gmem), 4)
  // expected-error @+1 {{host code cannot}}
  cute.printf("{}", %t[0])
}
