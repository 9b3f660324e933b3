// RUN: not cute-opt %s --cute-to-sim 2>&1 | FileCheck %s

// CHECK: error: cute-to-nvvm must run before cute-to-sim
func.func @main() { return }
