// A type is printed bare only where its literal tells its kind, so that it parses back.
// RUN: cute-opt %s | cute-opt | FileCheck %s

func.func @tiles(%list: !cute.tile<"[4:1;_]">, %one: !cute.tile<"4:1">) {
  // CHECK: cute.get_layouts_from_tile(%arg0) : <"[4:1;_]">
  %a = cute.get_layouts_from_tile(%list)
  // CHECK: cute.get_layouts_from_tile(%arg1) : !cute.tile<"4:1">
  %b = cute.get_layouts_from_tile(%one)
  return
}
