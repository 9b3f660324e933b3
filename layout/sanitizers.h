// Which sanitizer this build has. Each must be told of arenas, or of a switch of stacks.
#ifndef CUTE_LAYOUT_SANITIZERS_H
#define CUTE_LAYOUT_SANITIZERS_H

#ifdef __has_feature
#define CUTE_ASAN __has_feature(address_sanitizer)
#define CUTE_TSAN __has_feature(thread_sanitizer)
#elif defined(__SANITIZE_ADDRESS__)
#define CUTE_ASAN 1
#define CUTE_TSAN 0
#elif defined(__SANITIZE_THREAD__)
#define CUTE_ASAN 0
#define CUTE_TSAN 1
#else
#define CUTE_ASAN 0
#define CUTE_TSAN 0
#endif

#endif
