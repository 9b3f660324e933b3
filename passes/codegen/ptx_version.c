// Finds the oldest PTX version that a module needs.
//
// Its instructions come from our table, from users' inline PTX and from LLVM, and only the finished
// text has them all.
#include "passes/codegen/ptx_version.h"

#include <ctype.h>
#include <fnmatch.h>
#include <string.h>

// Something that came after PTX 8.0, according to the manual's release notes.
typedef struct PtxFeature {
  int version;
  const char *mark;    // a rare part of its word, by which it is found
  const char *pattern; // of the whole word, as for fnmatch
} PtxFeature;

static const PtxFeature FEATURES[] = {
    {91, "multimem.cp", "*"},
    {91, ".s2f6x2", "*"},
    {91, ".volatile.local", "*"},
    {91, "f16x2", "cvt.*.e[23]m[1-3]x2.*f16x2"},
    {91, ".bf16x2", "cvt.*.e[45]m[23]x2.bf16x2"},
    {90, ".blocksareclusters", "*"},
    {90, ".abi_preserve", "*"},
    {90, "enable_smem_spilling", "*"},
    {91, ".scale_vec::4X", "mma.*.ue8m0"},
    {88, "tcgen05.ld.red", "*"},
    {88, ".block16", "*"},
    {88, ".block32", "*"},
    {88, ".v8.", "[ls][dt].*.v8.[bsuf]32"},
    {88, ".v4.", "[ls][dt].*.v4.[bsuf]64"},
    {87, ".kind::mxf4nvf4", "*"},
    {87, ".scale_vec::4X", "*"},
    {87, "cvt.rs.", "*"},
    {87, ".m16n8k16", "mma.*.e[45]m[23].*"},
    {87, ".f16.e", "mma.*"},
    {87, ".async.", "st.async.*release*"},
    {87, ".async.", "red.async.*release*"},
    {86, ".shared::cta.global", "cp.async.bulk.*"},
    {86, "fence.acquire", "*"},
    {86, "fence.release", "*"},
    {86, ".sync_restrict", "*"},
    {86, ".relaxed", "mbarrier.arrive*"},
    {86, ".relaxed", "mbarrier.t*_wait*"},
    {85, "::ordered_metadata", "*"},
    {84, ".b128", "*.sys.*"},
    {84, ".u8.s8", "wgmma.*"},
    {84, ".s8.u8", "wgmma.*"},
    {84, ".e4m3", "mma.*"},
    {84, ".e5m2", "mma.*"},
    {83, ".b128", "*"},
    {83, "used_bytes_mask", "*"},
    {83, ".param::", "*"},
    {83, "tensormap.replace", "*"},
    {83, ".tensormap::generic", "*"},
    {82, ".mmio", "*"},
    {82, "lop3.and", "*"},
    {82, "lop3.or", "*"},
    {82, ".acc::f32", "*"},
    {82, "wgmma.mma_async.sp", "*"},
    {81, "st.async", "*"},
    {81, "red.async", "*"},
    {81, "multimem.", "*"},
    {81, ".oob", "*"},
    {81, "%aggr_smem_size", "*"},
    {81, "sured.", "*.m[ai][nx].*.[bsu]64*"},
    {81, ".satfinite", "cvt.*[.b]f16*.f32"},
    {81, ".satfinite", "cvt.*.tf32.*"},
    {81, "atom.", "atom.*.v[248].*"},
    {81, "red.", "red.*.v[248].*"},
};

// sm_90 had these conversions earlier.
static const PtxFeature FP8_ON_SM_89 = {81, "x2", "cvt.*e[45]m[23]x2*"};

int cute_ptx_version_allowed(const Target *target) {
  // Beyond a target's own version: FP8's instructions, and the rest of Blackwell's.
  int wanted = target->sm >= 100 ? 87 : target->sm >= 89 ? 84 : 0;
  return target->ptx > wanted ? target->ptx : wanted;
}

static bool is_in_word(char c) { return isalnum((unsigned char)c) || (c && strchr("._:%$", c)); }

// Whether the text at `at` is code, rather than a comment or a file's name.
static bool is_code(const char *ptx, const char *at) {
  const char *line = memrchr(ptx, '\n', (size_t)(at - ptx));
  line = line ? line : ptx;
  size_t length = (size_t)(at - line);
  return !memmem(line, length, "//", 2) && !memmem(line, length, ".file", strlen(".file"));
}

static bool word_matches(const char *ptx, const char *at, const char *pattern) {
  char word[256];
  size_t length = 0;
  while (at > ptx && is_in_word(at[-1]))
    at--;
  while (length < sizeof word - 1 && is_in_word(*at))
    word[length++] = *at++;
  word[length] = '\0';
  return fnmatch(pattern, word, 0) == 0;
}

static bool uses(const char *ptx, const PtxFeature *feature) {
  for (const char *at = ptx; (at = strstr(at, feature->mark)); at++)
    if (word_matches(ptx, at, feature->pattern) && is_code(ptx, at))
      return true;
  return false;
}

static bool has_large_parameters(const ArtifactKernel *kernel) {
  enum { MOST_BYTES_BEFORE_8_1 = 4096 };
  if (kernel->parameter_count == 0)
    return false;
  KernelParameter last = kernel->parameters[kernel->parameter_count - 1];
  return last.offset + last.size > MOST_BYTES_BEFORE_8_1;
}

Bytes cute_ptx_state_version(Arena *arena, Bytes ptx, const Target *target,
                             const ArtifactKernel *kernels, int count) {
  static const char directive[] = "\n.version ";
  const char *stated = ptx.data ? strstr(ptx.data, directive) : NULL;
  if (!stated)
    return ptx;
  int version = target->ptx;
  for (const PtxFeature *f = FEATURES; f < FEATURES + sizeof FEATURES / sizeof *FEATURES; f++)
    if (f->version > version && uses(ptx.data, f))
      version = f->version;
  if (target->sm == 89 && version < FP8_ON_SM_89.version && uses(ptx.data, &FP8_ON_SM_89))
    version = FP8_ON_SM_89.version;
  for (int i = 0; i < count; i++)
    if (version < 81 && has_large_parameters(&kernels[i]))
      version = 81;
  stated += strlen(directive);
  const char *text = cute_arena_format(arena, "%.*s%d.%d%s", (int)(stated - ptx.data), ptx.data,
                                       version / 10, version % 10, stated + strcspn(stated, "\n"));
  return (Bytes){text, strlen(text)};
}
