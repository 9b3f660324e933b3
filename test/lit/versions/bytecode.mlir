// Bytecode carries the dialect's version, also where it holds only source.
// RUN: cute-opt %s --emit-bytecode -o %t.bc
// RUN: cute-run %t.bc --device cpu | FileCheck %s
// CHECK: 32

// The section of versions has the id 7 and the length 1, and the varint 0x03 is 1; 0x13 is 9.
// RUN: %python -c "import sys; d = open(sys.argv[1], 'rb').read(); assert d.count(b'\7\3\3') == 1; open(sys.argv[2], 'wb').write(d.replace(b'\7\3\3', b'\7\3\x13'))" %t.bc %t.newer
// RUN: not cute-run %t.newer 2>&1 | FileCheck %s --check-prefix=NEWER
// RUN: not cute-opt %t.newer 2>&1 | FileCheck %s --check-prefix=NEWER
// NEWER: error: this IR is of version 9, but cute-mlir {{.*}} reads only up to version 1

cute.func @main() {
  cute.print(size((4, 8):(1, 4)))
}
