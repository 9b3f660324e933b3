// What simulated code links against.
#include "sim/abi.h"
#include "sim/sim.h"

#define ABI(name) {#name, (void (*)(void))(name)}

const SimSymbol cute_sim_symbols[] = {
    ABI(cute_sim_execute),
    ABI(cute_sim_shared_base),
    ABI(cute_sim_access),
    ABI(cute_sim_store),
    ABI(cute_sim_origin),
    ABI(cute_sim_parameter),
    ABI(cute_sim_unwritten),
    ABI(cute_sim_shuffle_begin),
    ABI(cute_sim_shuffle_end),
    ABI(cute_sim_accumulator),
    ABI(cute_sim_use_tensor_loads),
    ABI(cute_sim_yield),
    ABI(cute_sim_loop),
    ABI(cute_sim_work),
    ABI(cute_sim_limit_registers),
    ABI(cute_sim_fail),
    ABI(cute_sim_print),
    {NULL, NULL},
};
