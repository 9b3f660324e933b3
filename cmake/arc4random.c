// LLVM seeds the names of temporary files with arc4random, which glibc has only since 2.36.
#include <stdint.h>
#include <sys/random.h>
#include <unistd.h>

uint32_t arc4random(void) {
  uint32_t number;
  return getrandom(&number, sizeof number, 0) == sizeof number ? number : (uint32_t)getpid();
}
