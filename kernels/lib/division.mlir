// Division by a run-time number that many divisions share, as a product and a shift.

// What `divmod` needs of a divisor from 1 to 2^31 - 1. Make it once, best in host code.
cute.func @make_divisor(%number) {
  cute.assert(and(gt(%number, 0), le(%number, 2147483647)), "{} is no divisor of 31 bits", %number)
  %divisor = cute.convert(%number, ui32)
  %shift = cute.let(32 - leading_zeros(%divisor - 1))
  %power = cute.shl(convert(1, ui64), convert(31 + %shift, ui64))
  %multiplier = cute.let((%power - 1) / convert(%divisor, ui64) + 1)
  cute.return make_struct(divisor = convert(%divisor, i32), shift = %shift,
                          multiplier = convert(%multiplier, ui32))
}

// The quotient and the remainder, as i32, of a number from 0 to 2^31 - 1.
cute.func @divmod(%number, %by) {
  cute.assert(and(ge(%number, 0), le(%number, 2147483647)), "{} is no dividend of 31 bits", %number)
  %product = cute.let(convert(2 * convert(%number, ui32), ui64) * convert(%by[multiplier], ui64))
  %quotient = cute.convert(shr(convert(shr(%product, 32), ui32), %by[shift]), i32)
  cute.return %quotient, convert(%number, i32) - %quotient * %by[divisor]
}
