// Turns what compiled code prints, and the checks that it fails, into text.
#ifndef CUTE_RUNTIME_FORMAT_H
#define CUTE_RUNTIME_FORMAT_H

#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

// As CUDA's vprintf: the arguments lie in a row, each promoted as in C and aligned to its size.
// A conversion that CUDA lacks, such as %n, is copied as it stands. Other threads' output does not
// interleave. Returns how many arguments were read.
int cute_format_print(FILE *stream, const char *format, const void *arguments);

// Writes `message`, cut to `size` bytes with the NUL, with each {} replaced by the next number.
void cute_format_check(char *text, size_t size, const char *message, const int64_t numbers[4]);

#endif
