// Finds the kernel library, in the build tree or in an installed one wherever it was moved.
#ifndef CUTE_COMPILER_KERNEL_LIBRARY_H
#define CUTE_COMPILER_KERNEL_LIBRARY_H

// The absolute path of the folder that holds add.mlir and lib/, or NULL if there is none. The
// string lives as long as the process. Thread-safe.
const char *cute_library_directory(void);

// The folder that holds bin/, lib/ and share/, or "" if it is unknown; otherwise as above.
const char *cute_install_prefix(void);

#endif
