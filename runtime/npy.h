// NumPy's .npy files: versions 1 to 3, in either order and either byte order.
#ifndef CUTE_RUNTIME_NPY_H
#define CUTE_RUNTIME_NPY_H

#include "layout/element.h"

#include <cute/tensor.h>

typedef struct Npy {
  const char *path;
  char kind; // NumPy's: 'f', 'i', 'u', 'b' or 'V'
  int item_size;
  bool big_endian, fortran_order;
  int rank;
  int64_t shape[CUTE_MAX_RANK], count, data_offset;
} Npy;

// Reads the header, and checks that the file holds all the data. `path` must outlive `npy`.
bool cute_npy_open(const char *path, Npy *npy);

// What the items are when they are meant for a tensor of `wanted`, which may be ELEMENT_COUNT for
// unknown. NumPy has no bf16, FP8 or FP4, so void or unsigned items of their size are their bits.
bool cute_npy_element(const Npy *npy, Element wanted, Element *stored);

// The items in the file's order and this machine's byte order. The caller frees them.
char *cute_npy_read(const Npy *npy);
uint64_t cute_npy_item(const Npy *npy, Element stored, const char *items, int64_t index);

enum { NPY_HEADER_SIZE = 1024 };

// Writes the header of a row-major file whose items are whole bytes, and returns its size.
size_t cute_npy_header(Element element, int rank, const int64_t *shape,
                       char header[NPY_HEADER_SIZE]);

#endif
