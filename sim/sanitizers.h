// Which sanitizer this build has, since each must be told of a switch of stacks.
#ifndef CUTE_SIM_SANITIZERS_H
#define CUTE_SIM_SANITIZERS_H

#ifdef __has_feature
#define SIM_ASAN __has_feature(address_sanitizer)
#define SIM_TSAN __has_feature(thread_sanitizer)
#elif defined(__SANITIZE_ADDRESS__)
#define SIM_ASAN 1
#define SIM_TSAN 0
#elif defined(__SANITIZE_THREAD__)
#define SIM_ASAN 0
#define SIM_TSAN 1
#else
#define SIM_ASAN 0
#define SIM_TSAN 0
#endif

#endif
