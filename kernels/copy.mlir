// dst = src, for tensors of any rank, extents, strides and element type.
//
// Each thread moves a few vectors of a block's tile: see lib/elementwise.mlir.
cute.import "lib/checks.mlir"
cute.import "lib/elementwise.mlir"

cute.func @copy(%src, %dst, %threads = 128, %thread_bytes = 16) {
  cute.call @require_same_type(%src, "src", %dst, "dst")
  cute.call @require_same_extents(%src, "src", %dst, "dst")
  cute.call @require_output(%dst, "dst")
  cute.call @launch_elementwise(@copy_kernel, %dst, %src, none, %threads, %thread_bytes)
}

cute.kernel @copy_kernel(%tiling, %src, %dst) {
  %from = cute.call @thread_part(%src, %tiling)
  %to = cute.call @thread_part(%dst, %tiling)
  %inside = cute.call @thread_predicate(%dst, %tiling)

  %registers = cute.make_fragment_like(%from)
  cute.copy(%from, %registers) if %inside
  cute.copy(%registers, %to) if %inside
}
