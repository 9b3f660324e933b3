// What simulated code links against. LLVM calls helpers for f16 and bf16 where the CPU has no
// instruction, and older versions of libgcc lack some, so all are defined here.
//
// A 16-bit float travels in the low bits of the register that a float would take.
#include "sim/abi.h"
#include "sim/number.h"
#include "sim/sim.h"

#define HELPER(Result, name, Argument)                                                             \
  __attribute__((weak)) Result cute_helper_##name(Argument value) __asm__("__" #name);             \
  Result cute_helper_##name(Argument value)

static float narrow(PtxTypeName type, double value) {
  uint64_t bits = cute_number_encode(&cute_ptx_types[type], value, PTX_NEAREST, false);
  return float_from_bits((uint32_t)bits);
}

HELPER(float, extendhfsf2, float) { return float_from_half(float_to_bits(value)); }
HELPER(double, extendhfdf2, float) { return float_from_half(float_to_bits(value)); }
HELPER(float, extendbfsf2, float) { return float_from_bits(float_to_bits(value) << 16); }
HELPER(float, truncsfhf2, float) { return narrow(PTX_F16, value); }
HELPER(float, truncdfhf2, double) { return narrow(PTX_F16, value); }
HELPER(float, truncsfbf2, float) { return narrow(PTX_BF16, value); }
HELPER(float, truncdfbf2, double) { return narrow(PTX_BF16, value); }

#define ABI(name) {#name, (void (*)(void))(name)}
#define LLVM(name) {"__" #name, (void (*)(void))cute_helper_##name}

const SimSymbol cute_sim_symbols[] = {
    ABI(cute_sim_execute),     ABI(cute_sim_shared_base),
    ABI(cute_sim_access),      ABI(cute_sim_store),
    ABI(cute_sim_origin),      ABI(cute_sim_parameter),
    ABI(cute_sim_unwritten),   ABI(cute_sim_shuffle_begin),
    ABI(cute_sim_shuffle_end), ABI(cute_sim_accumulator),
    ABI(cute_sim_yield),       ABI(cute_sim_loop),
    ABI(cute_sim_work),        ABI(cute_sim_limit_registers),
    ABI(cute_sim_fail),        ABI(cute_sim_print),
    LLVM(extendhfsf2),         LLVM(extendhfdf2),
    LLVM(extendbfsf2),         LLVM(truncsfhf2),
    LLVM(truncdfhf2),          LLVM(truncsfbf2),
    LLVM(truncdfbf2),          {NULL, NULL},
};
