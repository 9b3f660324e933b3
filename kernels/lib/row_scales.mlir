// Scales a warpgroup's products row by row.

// Adds `product` to `sums`, times the two `factors` of a thread's two rows. Its values come in
// pairs, which alternate between those.
cute.func @add_scaled_rows(%sums, %product, %factors) {
  cute.static_for %i = 0 to size(%sums) {
    cute.store(%sums, %i, fma(%product[%i], %factors[rem(%i / 2, 2)], %sums[%i]))
  }
}
