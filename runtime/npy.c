// NumPy's .npy files: a magic string, a version, a Python dictionary, and the items.
#include "runtime/npy.h"

#include "runtime/error.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define MAGIC "\x93NUMPY"
enum { MAGIC_SIZE = sizeof MAGIC - 1, LONGEST_DICTIONARY = 1 << 16 };

#define BAD_FILE(...) CUTE_FAIL(CUTE_ERROR_FILE, __VA_ARGS__)

static bool accept(const char **at, const char *word) {
  *at += strspn(*at, " \t\r\n");
  if (strncmp(*at, word, strlen(word)) != 0)
    return false;
  *at += strlen(word);
  return true;
}

enum { WORD_SIZE = 32 };

static bool read_string(const char **at, char word[WORD_SIZE]) {
  if (!accept(at, "'") && !accept(at, "\""))
    return false;
  const char *end = strchr(*at, (*at)[-1]);
  if (!end || end - *at >= WORD_SIZE)
    return false;
  snprintf(word, WORD_SIZE, "%.*s", (int)(end - *at), *at);
  *at = end + 1;
  return true;
}

static bool read_descr(const char **at, Npy *npy) {
  char descr[WORD_SIZE] = "";
  if (!read_string(at, descr))
    return BAD_FILE("its items are not plain numbers");
  const char *type = descr + (descr[0] && strchr("<>|=", descr[0]));
  if (strlen(type) != 2 || !strchr("fiubV", type[0]) || !strchr("1248", type[1]))
    return BAD_FILE("kernels cannot use its element type '%s'", descr);
  npy->big_endian = descr[0] == '>';
  npy->kind = type[0];
  npy->item_size = type[1] - '0';
  return true;
}

static bool read_order(const char **at, Npy *npy) {
  npy->fortran_order = accept(at, "True");
  return npy->fortran_order || accept(at, "False") ||
         BAD_FILE("its fortran_order is neither True nor False");
}

static bool read_shape(const char **at, Npy *npy) {
  npy->rank = 0;
  npy->count = 1;
  if (!accept(at, "("))
    return BAD_FILE("its shape is no tuple");
  for (bool more = true; !accept(at, ")"); more = accept(at, ",")) {
    if (!more || **at < '0' || **at > '9')
      return BAD_FILE("its shape is no tuple of extents");
    if (npy->rank == CUTE_MAX_RANK)
      return BAD_FILE("its rank exceeds %d", CUTE_MAX_RANK);
    char *end;
    errno = 0;
    int64_t extent = npy->shape[npy->rank++] = strtoll(*at, &end, 10);
    if (errno || __builtin_mul_overflow(npy->count, extent, &npy->count) ||
        npy->count > INT64_MAX / 8)
      return BAD_FILE("its size overflows 64 bits");
    *at = end + (*end == 'L'); // as Python 2 wrote it
  }
  return true;
}

static const struct {
  const char *name;
  bool (*read)(const char **at, Npy *npy);
} keys[] = {{"descr", read_descr}, {"fortran_order", read_order}, {"shape", read_shape}};

enum { KEY_COUNT = sizeof keys / sizeof *keys };

static bool read_dictionary(const char *at, Npy *npy) {
  bool seen[KEY_COUNT] = {false};
  for (bool more = accept(&at, "{"); !accept(&at, "}"); more = accept(&at, ",")) {
    char name[WORD_SIZE];
    if (!more || !read_string(&at, name) || !accept(&at, ":"))
      return BAD_FILE("its header is damaged");
    int key = 0;
    while (key < KEY_COUNT && strcmp(name, keys[key].name) != 0)
      key++;
    if (key == KEY_COUNT)
      return BAD_FILE("its header has the unknown key '%s'", name);
    if (!keys[key].read(&at, npy))
      return false;
    seen[key] = true;
  }
  for (int key = 0; key < KEY_COUNT; key++)
    if (!seen[key])
      return BAD_FILE("its header lacks '%s'", keys[key].name);
  return true;
}

static bool read_header(FILE *file, Npy *npy) {
  struct stat status;
  if (fstat(fileno(file), &status) != 0 || !S_ISREG(status.st_mode))
    return BAD_FILE("it is not a regular file");
  unsigned char start[MAGIC_SIZE + 2];
  if (fread(start, sizeof start, 1, file) != 1 || memcmp(start, MAGIC, MAGIC_SIZE) != 0)
    return BAD_FILE("it does not start as a .npy file does");
  int major = start[MAGIC_SIZE], minor = start[MAGIC_SIZE + 1];
  if (major < 1 || major > 3 || minor != 0)
    return BAD_FILE("it has version %d.%d, and only 1.0, 2.0 and 3.0 are known", major, minor);

  uint32_t length = 0;
  if (fread(&length, major == 1 ? 2 : 4, 1, file) != 1 || length >= LONGEST_DICTIONARY)
    return BAD_FILE("its header is damaged");
  char *dictionary = cute_allocate(length + 1, 1);
  bool ok = dictionary &&
            (fread(dictionary, 1, length, file) == length || BAD_FILE("it ends in its header")) &&
            read_dictionary(dictionary, npy);
  free(dictionary);
  if (!ok)
    return false;

  npy->data_offset = ftello(file);
  int64_t present = status.st_size - npy->data_offset, needed = npy->count * npy->item_size;
  return present >= needed ||
         BAD_FILE("it holds %" PRId64 " bytes of data, and its shape needs %" PRId64, present,
                  needed);
}

bool cute_npy_open(const char *path, Npy *npy) {
  *npy = (Npy){.path = path};
  FILE *file = fopen(path, "rbe");
  bool ok = file ? read_header(file, npy) : BAD_FILE("%s", strerror(errno));
  if (file)
    fclose(file);
  if (!ok)
    cute_error_prefix("cannot read '%s'", path);
  return ok;
}

static bool is_numpy_float(Element element) {
  return element == ELEMENT_F16 || element == ELEMENT_F32 || element == ELEMENT_F64;
}

static char numpy_kind(Element element) {
  switch (cute_elements[element].number) {
  case NUMBER_BOOL: return 'b';
  case NUMBER_SIGNED: return 'i';
  default: return is_numpy_float(element) ? 'f' : 'u';
  }
}

bool cute_npy_element(const Npy *npy, Element wanted, Element *stored) {
  // ml_dtypes saves one of its FP8 types as 'f1'.
  bool opaque = npy->kind == 'V' || (npy->kind == 'f' && npy->item_size == 1);
  if (wanted != ELEMENT_COUNT && cute_element_alignment(wanted) == npy->item_size &&
      (opaque || (npy->kind == 'u' && numpy_kind(wanted) == 'u'))) {
    *stored = wanted;
    return true;
  }
  for (*stored = 0; *stored < ELEMENT_COUNT; ++*stored)
    if (numpy_kind(*stored) == npy->kind && cute_elements[*stored].bits == 8 * npy->item_size)
      return true;
  if (wanted != ELEMENT_COUNT)
    return BAD_FILE("'%s' holds raw items of %d bytes, which cannot be %s", npy->path,
                    npy->item_size, cute_elements[wanted].name);
  return BAD_FILE("'%s' holds raw items of %d bytes; name their type, as in '@%s:type=%s'",
                  npy->path, npy->item_size, npy->path, npy->item_size == 1 ? "f8e4m3" : "bf16");
}

static void reverse_items(char *items, size_t size, size_t item_size) {
  for (char *item = items; item < items + size; item += item_size) {
    for (size_t i = 0; i < item_size / 2; i++) {
      char byte = item[i];
      item[i] = item[item_size - 1 - i];
      item[item_size - 1 - i] = byte;
    }
  }
}

char *cute_npy_read(const Npy *npy) {
  size_t size = (size_t)(npy->count * npy->item_size);
  char *items = cute_allocate(size, 1);
  if (!items)
    return NULL;
  FILE *file = fopen(npy->path, "rbe");
  bool ok =
      file && fseeko(file, npy->data_offset, SEEK_SET) == 0 && fread(items, 1, size, file) == size;
  if (file)
    fclose(file);
  if (!ok) {
    (void)BAD_FILE("cannot read the data of '%s'", npy->path);
    free(items);
    return NULL;
  }
  if (npy->big_endian)
    reverse_items(items, size, (size_t)npy->item_size);
  return items;
}

uint64_t cute_npy_item(const Npy *npy, Element stored, const char *items, int64_t index) {
  uint64_t bits = 0;
  memcpy(&bits, items + index * npy->item_size, (size_t)npy->item_size);
  return cute_elements[stored].bits == 4 ? bits & 0xf : bits;
}

size_t cute_npy_header(Element element, int rank, const int64_t *shape,
                       char header[NPY_HEADER_SIZE]) {
  enum { START = MAGIC_SIZE + 4, ALIGNMENT = 64 };
  int item_size = cute_element_alignment(element);
  int size = START;
  size += snprintf(header + size, (size_t)(NPY_HEADER_SIZE - size),
                   "{'descr': '%c%c%d', 'fortran_order': False, 'shape': (",
                   item_size == 1 ? '|' : '<', numpy_kind(element), item_size);
  for (int i = 0; i < rank; i++)
    size += snprintf(header + size, (size_t)(NPY_HEADER_SIZE - size), "%" PRId64 ", ", shape[i]);
  int padding = ALIGNMENT - 1 - (size + 2) % ALIGNMENT;
  size += snprintf(header + size, (size_t)(NPY_HEADER_SIZE - size), ")}%*s\n", padding, "");

  uint16_t length = (uint16_t)(size - START);
  memcpy(header, MAGIC "\1", MAGIC_SIZE + 2); // version 1.0
  memcpy(header + MAGIC_SIZE + 2, &length, sizeof length);
  return (size_t)size;
}
