// The names that C and C++ leave free, in a file that includes a library's header.
#include "capi/aot/c_names.h"

#include <ctype.h>
#include <dlfcn.h>
#include <fnmatch.h>
#include <stdio.h>
#include <string.h>

#define WORD "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789"

// Each list holds patterns for fnmatch, each followed by a space.
static const char KEYWORDS[] =
    "alignas alignof and and_eq asm auto bitand bitor bool break case catch char class co_await "
    "co_return co_yield compl concept const const_cast consteval constexpr constinit continue "
    "contract_assert decltype default delete do double dynamic_cast else enum explicit export "
    "extern false float for friend goto if inline int long main mutable namespace new noexcept not "
    "not_eq nullptr operator or or_eq private protected public register reinterpret_cast requires "
    "restrict return short signed sizeof static static_assert static_cast struct switch template "
    "this thread_local throw true try typedef typeid typename typeof typeof_unqual union unsigned "
    "using virtual void volatile while xor xor_eq "
    "_Align[ao][sf] _Atomic _BitInt _Bool _Complex _Decimal* _Float* _Generic _Imaginary _Noreturn "
    "_Pragma _Static_assert _Thread_local __*__ __asm __attribute __builtin_* __const __inline "
    "__int128 __restrict __thread __typeof __cplusplus __linux __unix __x86_64 __amd64 _LP64 ";
// What compilers define, and the headers that a library's header includes.
static const char PREDEFINED[] =
    "linux unix i386 std NULL offsetof unreachable char[0-9]*_t wchar_t size_t ptrdiff_t nullptr_t "
    "max_align_t int[0-9mp]*_t uint[0-9mp]*_t int_[fl]*_t uint_[fl]*_t INT[0-9MP_]*_[CMW]* "
    "UINT[0-9MP_]*_[CMW]* PTRDIFF_* SIZE_MAX SIZE_WIDTH SIG_ATOMIC_* WCHAR_* WINT_* "
    "DLPACK_* DLPack* DLDevice* DLDataType* DLTensor DLManagedTensor* kDL* CUTE_LIBRARY_* ";
// What the library's own source and runtime define.
static const char INTERNAL[] =
    "FlatValue Library LibraryVariant cute_library cute_variants cute_device cute_archive* "
    "cute_code_* cute_embedded_* ";
// Macros of other standard headers, which callers may well include first.
static const char COMMON_MACROS[] =
    "I complex imaginary noreturn errno math_errhandling stdin stdout stderr "
    "s[ait]_* sched_priority h_addr h_errno d_fileno ";

static bool is_listed(const char *list, const char *name) {
  for (size_t length; (length = strcspn(list, " ")); list += length + 1) {
    char pattern[32];
    snprintf(pattern, sizeof pattern, "%.*s", (int)length, list);
    if (fnmatch(pattern, name, 0) == 0)
      return true;
  }
  return false;
}

// A function of the C library's name would take its place in every program that links this one.
static bool is_in_c_library(const char *name) {
  void *library = dlopen("libm.so.6", RTLD_LAZY | RTLD_NOLOAD); // which brings libc
  bool found = library && dlsym(library, name);
  if (library)
    dlclose(library);
  return found;
}

bool cute_aot_function_may_be_named(const char *name) {
  return *name && !isdigit((unsigned char)*name) && !name[strspn(name, WORD)] &&
         !is_listed(KEYWORDS, name) && !is_listed(PREDEFINED, name) && !is_listed(INTERNAL, name) &&
         !is_in_c_library(name);
}

const char *cute_aot_parameter_name(Arena *arena, const char *path) {
  char *name = cute_arena_format(arena, "%s%s", isalpha((unsigned char)*path) ? "" : "p", path);
  char *end = name;
  for (const char *at = name; *at; at++)
    if (*at != ']')
      *end++ = strchr(WORD, *at) ? *at : '_';
  *end = '\0';
  bool is_taken = (isupper((unsigned char)*name) && name[1]) || is_listed(KEYWORDS, name) ||
                  is_listed(PREDEFINED, name) || is_listed(COMMON_MACROS, name);
  return is_taken ? cute_arena_format(arena, "%s_", name) : name;
}
