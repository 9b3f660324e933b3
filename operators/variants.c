// The table of the library's variants of GEMM.
#include "operators/variants.h"

// The variants that a tiling comes in.
enum {
  STATIC = 1 << 0,
  ATOMIC = 1 << 1,
  CLC = 1 << 2,
  SPLIT = 1 << 3,
  FP8_FAST = 1 << 4,
  FP8_PROMOTED = 1 << 5,
  FP8_SPLIT = 1 << 6,
  INT8 = 1 << 7,
  INT8_SPLIT = 1 << 8,
  TF32 = 1 << 9,
  TF32_SPLIT = 1 << 10,
  F32 = 1 << 11,
  F32_SPLIT = 1 << 12,
  F64 = 1 << 13,
  F64_SPLIT = 1 << 14,
  INT4 = 1 << 15,
  INT4_SPLIT = 1 << 16,
  SCALED = 1 << 17,
  SCALED_SPLIT = 1 << 18,
  SCALED_ATOMIC = 1 << 19,
  TF32_ALONG_N = 1 << 20,
  STREAM = 1 << 21,
  HALF = 1 << 22, // with so few stages that the next kernel's block fits beside it
  FP8_ATOMIC = 1 << 23,
  PING_PONG = 1 << 24,
  FP8 = FP8_FAST | FP8_PROMOTED,
  ALONG_K = INT8 | TF32,
  ALONG_K_SPLIT = INT8_SPLIT | TF32_SPLIT,
  ANY_SPLIT = SPLIT | FP8_SPLIT | ALONG_K_SPLIT | F32_SPLIT | F64_SPLIT | INT4_SPLIT | SCALED_SPLIT,
};

static const struct {
  unsigned kinds;
  int bits;
  const char *suffix, *input_types, *output_types;
  const char *kernel; // if they have a file of their own
} input_kinds[] = {
    [INPUTS_16_BITS] = {0, 16, "", "f16 bf16", FLOAT_OUTPUTS, NULL},
    [INPUTS_FP8] = {FP8 | FP8_SPLIT | FP8_ATOMIC, 8, "_fp8", FP8_TYPES, FLOAT_OUTPUTS, NULL},
    [INPUTS_INT8] = {INT8 | INT8_SPLIT, 8, "_i8", "i8 ui8", "i8 ui8 i32 ui32 i64 " FLOAT_OUTPUTS,
                     NULL},
    [INPUTS_TF32] = {TF32 | TF32_SPLIT, 32, "_tf32", "f32", FLOAT_OUTPUTS, NULL},
    [INPUTS_F32] = {F32 | F32_SPLIT, 32, "_f32", "f32", FLOAT_OUTPUTS, NULL},
    [INPUTS_F64] = {F64 | F64_SPLIT, 64, "_f64", "f64", "f32 f64", NULL},
    [INPUTS_INT4] = {INT4 | INT4_SPLIT, 16, "", "f16 bf16", FLOAT_OUTPUTS, "int4_sm90"},
    [INPUTS_SCALED_FP8] = {SCALED | SCALED_SPLIT | SCALED_ATOMIC, 8, "", FP8_TYPES, FLOAT_OUTPUTS,
                           "scaled_sm90"},
    [INPUTS_TF32_ALONG_N] = {TF32_ALONG_N, 32, "_tf32_along_n", "f32", FLOAT_OUTPUTS, NULL},
};

// K counts 16-bit elements: other types take as many bytes. A cluster's third extent is the number
// of parts that it divides K into.
static const struct Tiling {
  Engine engine;
  int tile[3], cluster[3], stages;
  unsigned kinds;
} tilings[] = {
    {ENGINE_WGMMA, {128, 256, 64}, {2, 1}, 4, STATIC | ATOMIC | STREAM | SPLIT | FP8 | ALONG_K},
    {ENGINE_WGMMA, {128, 256, 64}, {1, 1}, 4, STATIC | STREAM | SPLIT | FP8 | ALONG_K},
    {ENGINE_WGMMA, {128, 256, 64}, {1, 2}, 4, STATIC},
    {ENGINE_WGMMA, {256, 160, 64}, {2, 1}, 4, STATIC},
    {ENGINE_WGMMA, {256, 160, 64}, {1, 2}, 4, STATIC},
    {ENGINE_WGMMA, {256, 128, 64}, {1, 4}, 4, STATIC},
    {ENGINE_WGMMA, {192, 192, 64}, {2, 1}, 4, STATIC},
    {ENGINE_WGMMA, {192, 176, 64}, {2, 1}, 4, STATIC},
    {ENGINE_WGMMA, {192, 160, 64}, {2, 1}, 4, STATIC},
    {ENGINE_WGMMA, {192, 144, 64}, {2, 1}, 5, STATIC},
    {ENGINE_WGMMA, {192, 112, 64}, {2, 1}, 5, STATIC},
    {ENGINE_WGMMA, {192, 192, 64}, {1, 2}, 4, STATIC},
    {ENGINE_WGMMA, {192, 176, 64}, {1, 1}, 4, STATIC},
    {ENGINE_WGMMA, {192, 128, 64}, {1, 4}, 5, STATIC},
    {ENGINE_WGMMA, {128, 256, 64}, {4, 1}, 4, STATIC},
    {ENGINE_WGMMA, {256, 160, 64}, {1, 1}, 4, STATIC},
    {ENGINE_WGMMA, {256, 128, 64}, {1, 2}, 4, STATIC | FP8 | ALONG_K},
    {ENGINE_WGMMA, {192, 192, 64}, {1, 1}, 4, STATIC},
    {ENGINE_WGMMA, {192, 160, 64}, {1, 2}, 4, STATIC},
    {ENGINE_WGMMA, {192, 160, 64}, {1, 1}, 4, STATIC},
    {ENGINE_WGMMA, {192, 128, 64}, {1, 2}, 4, STATIC},
    {ENGINE_WGMMA, {192, 128, 64}, {2, 1}, 5, STATIC},
    {ENGINE_WGMMA, {192, 112, 64}, {1, 1}, 5, STATIC},
    {ENGINE_WGMMA, {192, 96, 64}, {1, 2}, 6, STATIC},
    {ENGINE_WGMMA, {192, 96, 64}, {1, 1}, 5, STATIC},
    {ENGINE_WGMMA, {192, 96, 64}, {2, 1}, 6, STATIC},
    {ENGINE_WGMMA, {192, 80, 64}, {2, 1}, 6, STATIC},
    {ENGINE_WGMMA, {192, 64, 64}, {1, 1}, 6, STATIC},
    {ENGINE_WGMMA, {128, 240, 64}, {2, 1}, 4, STATIC},
    {ENGINE_WGMMA, {128, 224, 64}, {1, 1}, 4, STATIC},
    {ENGINE_WGMMA, {128, 224, 64}, {2, 1}, 4, STATIC},
    {ENGINE_WGMMA, {128, 224, 64}, {1, 2}, 4, STATIC},
    {ENGINE_WGMMA, {128, 208, 64}, {1, 1}, 4, STATIC},
    {ENGINE_WGMMA, {128, 192, 64}, {2, 1}, 4, STATIC | FP8 | ALONG_K},
    {ENGINE_WGMMA, {128, 192, 64}, {1, 1}, 4, STATIC},
    {ENGINE_WGMMA, {128, 192, 64}, {1, 2}, 5, STATIC},
    {ENGINE_WGMMA, {128, 192, 64}, {2, 2}, 5, STATIC},
    {ENGINE_WGMMA, {128, 176, 64}, {2, 1}, 5, STATIC},
    {ENGINE_WGMMA, {128, 176, 64}, {1, 1}, 5, STATIC},
    {ENGINE_WGMMA, {128, 160, 64}, {2, 1}, 6, STATIC},
    {ENGINE_WGMMA, {128, 160, 64}, {4, 1}, 5, STATIC},
    {ENGINE_WGMMA, {128, 160, 64}, {2, 2}, 5, STATIC},
    {ENGINE_WGMMA, {128, 160, 64}, {1, 1}, 5, STATIC | FP8_PROMOTED},
    {ENGINE_WGMMA, {128, 144, 64}, {1, 2}, 6, STATIC},
    {ENGINE_WGMMA, {128, 112, 64}, {2, 1}, 7, STATIC},
    {ENGINE_WGMMA, {128, 144, 64}, {1, 1}, 6, STATIC},
    {ENGINE_WGMMA, {128, 128, 64}, {4, 1}, 6, STATIC},
    {ENGINE_WGMMA, {128, 128, 64}, {2, 2}, 6, STATIC | SPLIT},
    {ENGINE_WGMMA, {128, 128, 64}, {1, 4}, 6, STATIC},
    {ENGINE_WGMMA, {128, 128, 64}, {2, 1}, 6, STATIC | STREAM | SPLIT | FP8 | ALONG_K | PING_PONG},
    {ENGINE_WGMMA, {128, 128, 64}, {1, 2}, 6, STATIC | PING_PONG},
    {ENGINE_WGMMA,
     {128, 128, 64},
     {1, 1},
     6,
     STATIC | ATOMIC | SPLIT | FP8 | FP8_SPLIT | ALONG_K | ALONG_K_SPLIT},
    {ENGINE_WGMMA, {128, 96, 64}, {2, 2}, 6, STATIC},
    {ENGINE_WGMMA, {128, 96, 64}, {2, 1}, 7, STATIC},
    {ENGINE_WGMMA, {128, 96, 64}, {1, 2}, 6, STATIC},
    {ENGINE_WGMMA, {128, 96, 64}, {1, 1}, 6, STATIC | FP8_PROMOTED},
    {ENGINE_WGMMA, {128, 80, 64}, {2, 1}, 8, STATIC},
    {ENGINE_WGMMA, {128, 64, 64}, {2, 2}, 8, STATIC},
    {ENGINE_WGMMA, {128, 64, 64}, {1, 4}, 8, STATIC | FP8_PROMOTED},
    {ENGINE_WGMMA, {128, 64, 64}, {1, 2}, 8, STATIC},
    {ENGINE_WGMMA, {128, 64, 64}, {1, 1}, 8, STATIC | SPLIT | FP8 | ALONG_K},
    {ENGINE_WGMMA, {128, 16, 64}, {1, 1}, 11, STATIC},
    {ENGINE_WGMMA, {64, 256, 64}, {2, 1}, 5, STATIC},
    {ENGINE_WGMMA, {64, 256, 64}, {1, 1}, 5, STATIC},
    {ENGINE_WGMMA, {64, 192, 64}, {1, 1}, 6, STATIC | PING_PONG},
    {ENGINE_WGMMA, {64, 160, 64}, {1, 1}, 7, STATIC},
    {ENGINE_WGMMA, {64, 128, 64}, {2, 1}, 8, STATIC},
    {ENGINE_WGMMA, {64, 128, 64}, {1, 1}, 8, STATIC | SPLIT | FP8 | ALONG_K | PING_PONG},
    {ENGINE_WGMMA, {64, 128, 128}, {1, 1}, 4, STATIC},
    {ENGINE_WGMMA, {64, 96, 64}, {1, 1}, 10, STATIC},
    {ENGINE_WGMMA, {64, 96, 64}, {2, 2}, 10, STATIC},
    {ENGINE_WGMMA, {64, 80, 128}, {2, 1}, 6, STATIC},
    {ENGINE_WGMMA, {64, 80, 128}, {1, 1}, 6, STATIC},
    {ENGINE_WGMMA, {64, 64, 64}, {2, 2}, 13, STATIC},
    {ENGINE_WGMMA, {64, 64, 64}, {1, 4}, 13, STATIC},
    {ENGINE_WGMMA, {64, 64, 64}, {2, 1}, 13, STATIC},
    {ENGINE_WGMMA, {64, 64, 64}, {1, 2}, 13, STATIC},
    {ENGINE_WGMMA,
     {64, 64, 64},
     {1, 1},
     12,
     STATIC | ATOMIC | SPLIT | FP8 | FP8_SPLIT | ALONG_K | ALONG_K_SPLIT},
    {ENGINE_WGMMA, {64, 64, 128}, {1, 1}, 6, STATIC | SPLIT | FP8_PROMOTED},
    {ENGINE_WGMMA, {64, 64, 128}, {1, 4}, 6, STATIC},
    {ENGINE_WGMMA, {64, 56, 128}, {1, 1}, 7, STATIC},
    {ENGINE_WGMMA, {64, 48, 128}, {1, 1}, 7, STATIC},
    {ENGINE_WGMMA, {64, 48, 128}, {1, 2}, 7, STATIC},
    {ENGINE_WGMMA, {64, 40, 128}, {1, 1}, 8, STATIC},
    {ENGINE_WGMMA, {64, 32, 64}, {1, 1}, 16, STATIC | FP8},
    {ENGINE_WGMMA, {64, 32, 128}, {1, 1}, 8, STATIC | SPLIT},
    {ENGINE_WGMMA, {64, 16, 128}, {1, 1}, 10, STATIC},
    // These leave rows of their MMAs empty.
    {ENGINE_WGMMA, {48, 48, 128}, {1, 1}, 7, STATIC},
    {ENGINE_WGMMA, {32, 48, 128}, {1, 1}, 7, STATIC},
    {ENGINE_WGMMA, {32, 40, 128}, {1, 1}, 8, STATIC},
    {ENGINE_WGMMA, {16, 48, 128}, {1, 1}, 7, STATIC},
    {ENGINE_WGMMA, {16, 40, 128}, {1, 1}, 8, STATIC},
    // These compute the transpose.
    {ENGINE_WGMMA, {224, 128, 64}, {1, 1}, 4, STATIC},
    {ENGINE_WGMMA, {216, 128, 64}, {1, 2}, 4, STATIC},
    {ENGINE_WGMMA, {200, 128, 64}, {1, 2}, 5, STATIC},
    {ENGINE_WGMMA, {176, 256, 64}, {1, 2}, 4, STATIC},
    {ENGINE_WGMMA, {168, 256, 64}, {1, 2}, 4, STATIC},
    {ENGINE_WGMMA, {168, 256, 64}, {2, 1}, 4, STATIC},
    {ENGINE_WGMMA, {160, 256, 64}, {2, 1}, 4, STATIC},
    {ENGINE_WGMMA, {152, 256, 64}, {1, 2}, 4, STATIC},
    {ENGINE_WGMMA, {208, 128, 64}, {1, 1}, 5, STATIC},
    {ENGINE_WGMMA, {176, 128, 64}, {1, 1}, 5, STATIC},
    {ENGINE_WGMMA, {176, 128, 64}, {1, 2}, 5, STREAM},
    {ENGINE_WGMMA, {176, 128, 64}, {2, 2}, 5, STATIC},
    {ENGINE_WGMMA, {168, 128, 64}, {1, 1}, 6, STATIC},
    {ENGINE_WGMMA, {160, 192, 64}, {1, 1}, 4, STATIC},
    {ENGINE_WGMMA, {160, 128, 64}, {1, 4}, 5, STATIC},
    {ENGINE_WGMMA, {160, 128, 64}, {1, 1}, 5, STATIC | SPLIT},
    {ENGINE_WGMMA, {160, 128, 64}, {2, 1}, 5, STREAM},
    {ENGINE_WGMMA, {160, 128, 64}, {2, 2}, 6, STATIC},
    {ENGINE_WGMMA, {152, 128, 64}, {1, 1}, 6, STATIC},
    {ENGINE_WGMMA, {144, 256, 64}, {2, 1}, 4, STATIC},
    {ENGINE_WGMMA, {144, 256, 64}, {1, 1}, 4, STATIC},
    {ENGINE_WGMMA, {144, 192, 64}, {1, 1}, 5, STATIC},
    {ENGINE_WGMMA, {144, 128, 64}, {2, 1}, 6, STATIC | FP8_PROMOTED},
    {ENGINE_WGMMA, {144, 128, 64}, {1, 1}, 6, STATIC},
    {ENGINE_WGMMA, {144, 128, 64}, {2, 2}, 6, STATIC},
    {ENGINE_WGMMA, {112, 128, 64}, {2, 1}, 7, STATIC},
    {ENGINE_WGMMA, {112, 64, 128}, {2, 1}, 5, STATIC},
    {ENGINE_WGMMA, {104, 64, 128}, {2, 1}, 5, STATIC},
    {ENGINE_WGMMA, {104, 192, 64}, {2, 1}, 6, STATIC},
    {ENGINE_WGMMA, {96, 192, 64}, {2, 1}, 6, STATIC},
    {ENGINE_WGMMA, {104, 128, 64}, {1, 1}, 7, STATIC},
    {ENGINE_WGMMA, {104, 128, 64}, {2, 1}, 7, STATIC | STREAM},
    {ENGINE_WGMMA, {96, 128, 64}, {2, 2}, 7, STATIC},
    {ENGINE_WGMMA, {96, 128, 64}, {1, 4}, 7, STATIC},
    {ENGINE_WGMMA, {96, 128, 64}, {2, 1}, 7, STATIC | SPLIT},
    {ENGINE_WGMMA, {96, 128, 64}, {4, 1}, 7, STATIC},
    {ENGINE_WGMMA, {96, 64, 64}, {1, 4}, 10, STATIC},
    {ENGINE_WGMMA, {96, 64, 64}, {2, 1}, 10, STATIC},
    {ENGINE_WGMMA, {80, 128, 64}, {2, 1}, 8, STATIC | FP8_PROMOTED},
    {ENGINE_WGMMA, {80, 128, 64}, {4, 1}, 8, STATIC},
    {ENGINE_WGMMA, {80, 128, 64}, {2, 2}, 8, STATIC},
    {ENGINE_WGMMA, {80, 64, 64}, {2, 2}, 12, STATIC},
    {ENGINE_WGMMA, {80, 64, 64}, {2, 1}, 12, FP8_PROMOTED},
    {ENGINE_WGMMA, {80, 64, 64}, {1, 1}, 12, STATIC},
    {ENGINE_WGMMA, {72, 128, 64}, {4, 1}, 8, STATIC},
    {ENGINE_WGMMA, {48, 192, 64}, {2, 2}, 7, STATIC},
    {ENGINE_WGMMA, {48, 64, 128}, {1, 1}, 7, STATIC | SPLIT | FP8_PROMOTED},
    {ENGINE_WGMMA, {48, 64, 128}, {2, 1}, 7, STATIC},
    {ENGINE_WGMMA, {32, 128, 64}, {1, 4}, 10, STATIC},
    {ENGINE_WGMMA, {32, 64, 128}, {1, 1}, 9, STATIC | FP8_PROMOTED | ALONG_K},
    {ENGINE_WGMMA, {32, 64, 128}, {2, 1}, 9, STATIC},
    {ENGINE_WGMMA, {16, 192, 64}, {2, 1}, 8, STATIC},
    {ENGINE_WGMMA, {16, 128, 128}, {1, 1}, 6, STATIC},
    {ENGINE_WGMMA, {32, 64, 128}, {1, 2}, 9, STATIC},
    {ENGINE_WGMMA,
     {16, 64, 128},
     {1, 1},
     11,
     STATIC | SPLIT | FP8_PROMOTED | FP8_SPLIT | ALONG_K | ALONG_K_SPLIT},
    {ENGINE_WGMMA, {16, 64, 256}, {1, 1}, 5, STATIC},
    {ENGINE_WGMMA, {16, 64, 128}, {1, 1}, 5, HALF},
    {ENGINE_WGMMA, {8, 64, 64}, {1, 1}, 16, STATIC},
    {ENGINE_WGMMA, {8, 64, 128}, {1, 1}, 12, STATIC},
    {ENGINE_WGMMA, {8, 64, 256}, {1, 1}, 6, STATIC},
    {ENGINE_WGMMA, {8, 64, 128}, {1, 1}, 6, HALF},
    // These divide K within a cluster.
    {ENGINE_WGMMA, {128, 128, 64}, {1, 1, 4}, 4, STATIC},
    {ENGINE_WGMMA, {128, 128, 64}, {1, 1, 3}, 5, STATIC},
    {ENGINE_WGMMA, {112, 64, 64}, {1, 2, 2}, 9, STATIC},
    {ENGINE_WGMMA, {104, 128, 64}, {2, 1, 2}, 6, STATIC},
    {ENGINE_WGMMA, {96, 128, 64}, {1, 1, 4}, 6, STATIC},
    {ENGINE_WGMMA, {72, 128, 64}, {2, 1, 2}, 8, STATIC},
    {ENGINE_WGMMA, {64, 192, 64}, {1, 1, 2}, 6, STATIC},
    {ENGINE_WGMMA, {64, 64, 128}, {1, 1, 2}, 6, STATIC},
    {ENGINE_WGMMA, {64, 64, 128}, {1, 1, 3}, 6, STATIC},
    {ENGINE_WGMMA, {64, 64, 128}, {1, 1, 6}, 6, STATIC},
    {ENGINE_WGMMA, {64, 64, 64}, {2, 1, 2}, 12, STATIC},
    {ENGINE_WGMMA, {64, 32, 128}, {1, 1, 4}, 8, STATIC},
    {ENGINE_WGMMA, {48, 128, 64}, {2, 1, 2}, 9, STATIC},
    {ENGINE_WGMMA, {48, 64, 128}, {1, 1, 2}, 7, STATIC},
    {ENGINE_WGMMA, {48, 64, 128}, {1, 1, 4}, 7, STATIC},
    {ENGINE_WGMMA, {48, 64, 64}, {1, 1, 6}, 12, STATIC},
    {ENGINE_WGMMA, {40, 128, 64}, {1, 1, 3}, 9, STATIC},
    {ENGINE_WGMMA, {40, 64, 64}, {1, 1, 4}, 12, STATIC},
    {ENGINE_WGMMA, {32, 128, 64}, {1, 1, 3}, 10, STATIC},
    {ENGINE_WGMMA, {32, 64, 128}, {1, 1, 3}, 8, STATIC},
    {ENGINE_WGMMA, {32, 64, 128}, {1, 1, 6}, 8, STATIC},
    {ENGINE_WGMMA, {32, 64, 128}, {2, 1, 2}, 8, STATIC},
    {ENGINE_WGMMA, {16, 64, 128}, {1, 1, 2}, 10, STATIC},
    {ENGINE_WGMMA, {16, 64, 128}, {1, 1, 3}, 10, STATIC},
    {ENGINE_WGMMA, {16, 64, 128}, {1, 1, 4}, 10, STATIC},
    {ENGINE_WGMMA, {16, 64, 128}, {1, 1, 8}, 10, STATIC},
    {ENGINE_WGMMA, {8, 64, 128}, {1, 1, 3}, 12, STATIC},
    {ENGINE_WGMMA, {16, 64, 128}, {1, 1, 2}, 3, HALF},
    // These are for other inputs, and then for other targets.
    {ENGINE_WGMMA, {8, 64, 128}, {1, 1}, 8, INT4 | INT4_SPLIT},
    {ENGINE_WGMMA, {8, 128, 128}, {1, 1}, 8, INT4 | INT4_SPLIT},
    {ENGINE_WGMMA, {16, 64, 128}, {1, 1}, 6, INT4 | INT4_SPLIT},
    {ENGINE_WGMMA, {16, 128, 128}, {1, 1}, 8, INT4 | INT4_SPLIT},
    {ENGINE_WGMMA, {8, 256, 128}, {1, 1}, 9, INT4 | INT4_SPLIT},
    {ENGINE_WGMMA, {16, 256, 128}, {1, 1}, 9, INT4 | INT4_SPLIT},
    {ENGINE_WGMMA, {32, 128, 128}, {1, 1}, 6, INT4 | INT4_SPLIT},
    {ENGINE_WGMMA, {64, 128, 128}, {1, 1}, 4, INT4 | INT4_SPLIT},
    {ENGINE_WGMMA, {128, 128, 128}, {1, 1}, 5, INT4 | INT4_SPLIT},
    {ENGINE_WGMMA, {192, 128, 128}, {1, 1}, 3, INT4 | INT4_SPLIT},
    {ENGINE_WGMMA, {256, 128, 128}, {1, 1}, 3, INT4 | INT4_SPLIT},
    {ENGINE_WGMMA, {128, 256, 64}, {1, 1}, 4, SCALED},
    {ENGINE_WGMMA, {128, 128, 64}, {1, 1}, 5, SCALED | SCALED_SPLIT},
    {ENGINE_WGMMA, {128, 128, 64}, {2, 1}, 5, SCALED},
    {ENGINE_WGMMA, {128, 64, 64}, {1, 1}, 7, SCALED | SCALED_SPLIT},
    {ENGINE_WGMMA, {128, 64, 64}, {1, 4}, 7, SCALED},
    {ENGINE_WGMMA, {64, 128, 64}, {1, 1}, 8, SCALED},
    {ENGINE_WGMMA, {64, 64, 64}, {1, 1}, 12, SCALED | SCALED_SPLIT},
    {ENGINE_WGMMA, {256, 128, 64}, {1, 2}, 4, TF32_ALONG_N},
    {ENGINE_WGMMA, {128, 128, 64}, {1, 1}, 6, TF32_ALONG_N},
    {ENGINE_WGMMA, {32, 128, 64}, {1, 1}, 9, TF32_ALONG_N},
    {ENGINE_MMA_SYNC, {128, 128, 32}, {1, 1}, 5, STATIC | ATOMIC | CLC | SPLIT},
    {ENGINE_MMA_SYNC, {64, 64, 64}, {1, 1}, 4, STATIC | ATOMIC | CLC | SPLIT},
    {ENGINE_MMA_SYNC, {128, 128, 32}, {1, 1}, 4, TF32 | F32},
    {ENGINE_MMA_SYNC, {128, 128, 64}, {1, 1}, 3, F64},
    {ENGINE_MMA_SYNC, {128, 64, 64}, {1, 1}, 3, INT8 | F64},
    {ENGINE_MMA_SYNC, {64, 64, 64}, {1, 1}, 3, ALONG_K | F64 | F64_SPLIT},
    {ENGINE_MMA_SYNC, {128, 64, 32}, {1, 1}, 4, F32 | F32_SPLIT},
    {ENGINE_FMA, {64, 64, 16}, {1, 1}, 1, STATIC | ATOMIC | CLC},
};

static const struct Tiling grouped_tilings[] = {
    {ENGINE_WGMMA, {128, 256, 64}, {1, 2}, 4, STATIC | ATOMIC | FP8 | FP8_ATOMIC},
    {ENGINE_WGMMA, {128, 256, 64}, {2, 1}, 4, STATIC | FP8},
    {ENGINE_WGMMA, {128, 256, 64}, {1, 1}, 4, STATIC | ATOMIC | SCALED | SCALED_ATOMIC},
    {ENGINE_WGMMA, {128, 128, 64}, {1, 2}, 6, STATIC | ATOMIC | FP8_PROMOTED},
    {ENGINE_WGMMA, {128, 128, 64}, {1, 2}, 5, SCALED},
    {ENGINE_WGMMA, {64, 128, 128}, {1, 1}, 4, STATIC | ATOMIC},
    {ENGINE_WGMMA, {64, 128, 64}, {1, 1}, 8, FP8_PROMOTED | SCALED},
};

static const struct {
  const char *name, *target;
} engines[] = {
    [ENGINE_WGMMA] = {"sm90", "sm_90a"},
    [ENGINE_MMA_SYNC] = {"sm80", "sm_80"},
    [ENGINE_FMA] = {"fma", "sm_80"},
};

static const char *parameters_of(Arena *arena, const VariantEntry *entry) {
  const CuteVariant *v = &entry->variant;
  const char *text =
      cute_arena_format(arena, "tile=(%d,%d,%d)", v->tile[0], v->tile[1], v->tile[2]);
  if (entry->inputs == INPUTS_INT4)
    return cute_arena_format(arena, "%s;stages=%d;blocks=%d", text, v->stages,
                             cute_variant_int4_blocks(v));
  if (entry->parts)
    return cute_arena_format(arena, "%s;stages=%d;parts=%d;cluster=(%d,%d)", text, v->stages,
                             entry->parts, v->cluster[0], v->cluster[1]);
  text = entry->streams_k
             ? cute_arena_format(arena, "%s;stream_k=true", text)
             : cute_arena_format(arena, "%s;scheduler=@%s_scheduler", text, v->tile_scheduler);
  if (entry->engine == ENGINE_FMA)
    return text;
  if (entry->ping_pongs)
    text = cute_arena_format(arena, "%s;ping_pong=true", text);
  text = cute_arena_format(arena, "%s;stages=%d", text, v->stages);
  if (entry->inputs == INPUTS_SCALED_FP8)
    return cute_arena_format(arena, "%s;cluster=(%d,%d)", text, v->cluster[0], v->cluster[1]);
  bool promotes = entry->inputs == INPUTS_FP8 && !v->fast_accumulation;
  if (entry->engine == ENGINE_WGMMA)
    return cute_arena_format(arena, "%s;cluster=(%d,%d);promote=%s", text, v->cluster[0],
                             v->cluster[1], promotes ? "true" : "false");
  // A thread keeps at most 128 registers of sums.
  if (entry->inputs == INPUTS_F64 && v->tile[0] * v->tile[1] > 128 * 64)
    return cute_arena_format(arena, "%s;warps=(2,4)", text);
  return entry->inputs == INPUTS_TF32 ? cute_arena_format(arena, "%s;tf32=true", text) : text;
}

static Inputs inputs_of(unsigned kind) {
  Inputs inputs = INPUTS_TF32_ALONG_N;
  while (inputs != INPUTS_16_BITS && !(input_kinds[inputs].kinds & kind))
    inputs--;
  return inputs;
}

static const char *kind_suffix(unsigned kind) {
  if (kind == STREAM)
    return "_stream_k";
  if (kind == PING_PONG)
    return "_ping_pong";
  return kind & ANY_SPLIT ? "_split" : (kind == HALF ? "_half" : "");
}

static VariantEntry *make_entry(Arena *arena, const char *folder, const struct Tiling *t,
                                unsigned kind, bool needs_groups) {
  Inputs inputs = inputs_of(kind);
  int parts = t->cluster[2];
  bool takes_any = t->engine == ENGINE_FMA;
  bool widens_fp8 = (t->engine == ENGINE_MMA_SYNC || needs_groups) && inputs == INPUTS_16_BITS;
  const char *own = input_kinds[inputs].kernel;
  const char *file = own ? own : (needs_groups ? "grouped_sm90" : engines[t->engine].name);
  const char *family = own && needs_groups ? cute_arena_format(arena, "grouped_%s", own) : file;
  const char *types = widens_fp8 ? "f16 bf16 " FP8_TYPES : input_kinds[inputs].input_types;
  CuteVariant v = {
      .size = sizeof v,
      .path =
          cute_arena_format(arena, "%s/operator_%s.mlir", folder, parts ? "cluster_sm90" : file),
      .target = kind == CLC ? "sm_100" : engines[t->engine].target,
      .input_types = takes_any ? NULL : types,
      .output_types = takes_any ? NULL : input_kinds[inputs].output_types,
      .fuses = true,
      .tile = {t->tile[0], t->tile[1], t->tile[2] * 16 / input_kinds[inputs].bits},
      .cluster = {t->cluster[0], t->cluster[1]},
      .stages = t->stages,
      .tile_scheduler = kind == CLC
                            ? "clc"
                            : (kind & (ATOMIC | FP8_ATOMIC | SCALED_ATOMIC) ? "atomic" : "static"),
      .split_k = kind & ANY_SPLIT,
      .fast_accumulation = kind == FP8_FAST,
  };
  v.name = cute_arena_format(
      arena, "%s_%dx%dx%d_%dx%d%s_%s%s%s%s", family, v.tile[0], v.tile[1], v.tile[2], v.cluster[0],
      v.cluster[1], parts ? cute_arena_format(arena, "x%d", parts) : "", v.tile_scheduler,
      kind_suffix(kind), input_kinds[inputs].suffix, v.fast_accumulation ? "_fast" : "");
  VariantEntry *entry = CUTE_NEW(arena, VariantEntry, 1);
  *entry = (VariantEntry){v,
                          t->engine,
                          true,
                          cute_target_find(v.target),
                          {true, takes_any, takes_any, {0}},
                          inputs,
                          needs_groups,
                          kind == STREAM,
                          kind == PING_PONG,
                          parts};
  entry->variant.parameters = parameters_of(arena, entry);
  return entry;
}

void cute_variants_list(Arena *arena, const char *folder, VariantEntry ***entries, int *count) {
  size_t dense = sizeof tilings / sizeof *tilings;
  for (size_t i = 0; i < dense + sizeof grouped_tilings / sizeof *grouped_tilings; i++) {
    const struct Tiling *t = i < dense ? &tilings[i] : &grouped_tilings[i - dense];
    for (unsigned kind = 1; kind <= t->kinds; kind *= 2)
      if (t->kinds & kind) {
        VariantEntry *entry = make_entry(arena, folder, t, kind, i >= dense);
        CUTE_PUSH(arena, *entries, *count, entry);
      }
  }
  cute_variants_list_sm100(arena, folder, entries, count);
}
