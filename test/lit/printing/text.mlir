// RUN: cute-run %s --device %device | FileCheck %s --strict-whitespace
// Quoted text stays text, also where it starts like a literal.

cute.func private @log(%level) {
  cute.printf("%s\n", %level)
}

cute.func @main() {
  // CHECK: [debug] [1/3] -- 12 monkeys
  cute.printf("%s {} %s {}\n", "[debug]", "[1/3]", "--", "12 monkeys")
  // CHECK: 007 (4, 8) (4,8) 5
  cute.printf("%*s %s {} %d\n", 3, "007", "(4, 8)", "(4, 8)", "5")
  // CHECK: ? (?)
  cute.printf("{} {}\n", "?", "(?)")
  // CHECK: (warning)
  cute.call @log("(warning)")
}
