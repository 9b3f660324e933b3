// Packs 4-bit weights on the host, in the order in which a warpgroup's threads multiply them.
#include "operators/int4.h"

#include "operators/operand.h"
#include "operators/problem.h"
#include "runtime/driver.h"
#include "runtime/error.h"
#include "runtime/tensor.h"

#include <inttypes.h>
#include <string.h>

enum { PANEL = 64, CODE_LINES = 16, SLICE = 16, MOST_CODE = 15, LEAST_ZERO = -64 };

CuteStatus cute_int4_shape(int64_t k, int64_t n, int64_t group, int64_t shape[3]) {
  if (k < 0 || n < 0 || k > INT32_MAX || n > INT32_MAX)
    return cute_status(CUTE_REFUSE("4-bit weights cannot be %" PRId64 " by %" PRId64, k, n));
  if (group <= 0 || k % group)
    return cute_status(
        CUTE_REFUSE("'group' is %" PRId64 ", which does not divide the K of %" PRId64, group, k));
  if (group % SLICE)
    return cute_status(CUTE_REFUSE("'group' must be a multiple of %d, not %" PRId64, SLICE, group));
  int64_t lines = CODE_LINES + INT4_STEP / cute_int4_stored_group(group);
  shape[BATCH] = (n + PANEL - 1) / PANEL;
  shape[ROWS] = (k + INT4_STEP - 1) / INT4_STEP * lines;
  shape[COLUMNS] = PANEL;
  return CUTE_OK;
}

bool cute_int4_check(const Matrix *packed, const char *name, int64_t k, int64_t n, int64_t group) {
  int64_t shape[MODES];
  if (cute_int4_shape(k, n, group, shape) != CUTE_OK)
    return false;
  if (memcmp(shape, packed->shape, sizeof shape) != 0)
    return CUTE_REFUSE("'%s' must have the shape (%" PRId64 ",%" PRId64
                       ",%d), to hold 4-bit weights "
                       "of (%" PRId64 ",%" PRId64 ") in groups of %" PRId64,
                       name, shape[BATCH], shape[ROWS], PANEL, k, n, group);
  return cute_matrix_fits(packed, (Form){{kDLInt, 32, 1}, COLUMNS, true, {0}}) ||
         CUTE_REFUSE("'%s' must hold i32, in contiguous lines that start on 16 bytes", name);
}

// ---- Packing

typedef struct Quantised {
  Matrix codes, scales, zeros;
  int64_t k, n, group;
} Quantised;

static bool read_matrix(Matrix *m, const DLTensor *tensor, const char *name, int modes,
                        DLDataType dtype) {
  if (!tensor || tensor->ndim != modes || !cute_dtype_equal(tensor->dtype, dtype))
    return CUTE_REFUSE("'%s' must be a tensor of %s with %d modes", name, cute_dtype_name(dtype),
                       modes);
  *m = (Matrix){(char *)cute_dltensor_address(tensor), dtype, {1, 1, 1}, {0}};
  if (!cute_operand_read(tensor, name, m->shape + MODES - modes, m->stride + MODES - modes))
    return false;
  return (!cute_device_is_gpu(tensor->device) && (m->data || cute_matrix_is_empty(m))) ||
         CUTE_REFUSE("'%s' must be in the CPU's memory", name);
}

static bool read_groups(Matrix *m, const DLTensor *tensor, const char *name, DLDataType dtype,
                        const Quantised *q) {
  return read_matrix(m, tensor, name, 2, dtype) &&
         ((m->shape[ROWS] == q->k / q->group && m->shape[COLUMNS] == q->n) ||
          CUTE_REFUSE("'%s' must be (K/group,N), which is (%" PRId64 ",%" PRId64 "), but is %s",
                      name, q->k / q->group, q->n, cute_operand_shape_text(tensor).text));
}

static const char *element(const Matrix *m, int64_t row, int64_t column) {
  return m->data + (row * m->stride[ROWS] + column * m->stride[COLUMNS]) * (m->dtype.bits / 8);
}

// The 8 codes of a thread of the warpgroup, for the MMA that starts at `k`.
static bool pack_codes(const Quantised *q, int64_t k, int64_t n, int thread, uint32_t *word) {
  *word = 0;
  for (int nibble = 0; nibble < 8 && k < q->k; nibble++) {
    int down = thread % 4 * 2 + nibble / 4 + nibble / 2 % 2 * 8;
    int across = thread / 32 * 16 + thread / 4 % 8 + nibble % 2 * 8;
    unsigned code = n + across < q->n ? (uint8_t)*element(&q->codes, k + down, n + across) : 0;
    if (code > MOST_CODE)
      return CUTE_REFUSE("'codes' go up to %d, but that at (%" PRId64 ",%" PRId64 ") is %u",
                         MOST_CODE, k + down, n + across, code);
    *word |= code << 4 * nibble;
  }
  return true;
}

// A scale's first 24 bits, and then its zero.
static bool pack_scale(const Quantised *q, int64_t k, int64_t n, uint32_t *word) {
  int32_t zero = 0;
  *word = 0;
  if (k >= q->k || n >= q->n)
    return true;
  memcpy(word, element(&q->scales, k / q->group, n), sizeof *word);
  memcpy(&zero, element(&q->zeros, k / q->group, n), sizeof zero);
  // The last bit that is kept also stands for those that are not, so a kernel rounds as if once.
  *word = (*word & ~0xffU) | (*word & 0xff ? 0x100 : 0) | (uint8_t)zero;
  return (zero >= LEAST_ZERO && zero <= INT8_MAX) ||
         CUTE_REFUSE("'zeros' go from %d to %d, but that at (%" PRId64 ",%" PRId64 ") is %d",
                     LEAST_ZERO, INT8_MAX, k / q->group, n, zero);
}

static bool pack_line(const Quantised *q, int64_t panel, int64_t line, uint32_t *words) {
  int stored = cute_int4_stored_group(q->group), lines = CODE_LINES + INT4_STEP / stored;
  int within = (int)(line % lines);
  int64_t k = line / lines * INT4_STEP, n = panel * PANEL;
  bool ok = true;
  for (int i = 0; ok && i < PANEL; i++) {
    int word = within * PANEL + i, slice = word / 512 * 4 + word % 4;
    int column = i / 16 * 16 + i / 2 % 8 + i % 2 * 8;
    ok = within < CODE_LINES
             ? pack_codes(q, k + (int64_t)slice * SLICE, n, word / 4 % 128, &words[i])
             : pack_scale(q, k + (int64_t)(within - CODE_LINES) * stored, n + column, &words[i]);
  }
  return ok;
}

CuteStatus cute_int4_pack(const DLTensor *codes, const DLTensor *scales, const DLTensor *zeros,
                          int64_t group, const DLTensor *packed) {
  const DLDataType i32 = {kDLInt, 32, 1};
  Quantised q = {.group = group};
  Matrix to;
  if (!read_matrix(&q.codes, codes, "codes", 2, (DLDataType){kDLUInt, 8, 1}) ||
      !read_matrix(&to, packed, "packed", MODES, i32))
    return cute_error_status();
  q.k = q.codes.shape[ROWS];
  q.n = q.codes.shape[COLUMNS];
  bool ok = cute_int4_check(&to, "packed", q.k, q.n, group) &&
            read_groups(&q.scales, scales, "scales", (DLDataType){kDLFloat, 32, 1}, &q) &&
            read_groups(&q.zeros, zeros, "zeros", i32, &q);
  for (int64_t panel = 0; ok && panel < to.shape[BATCH]; panel++)
    for (int64_t line = 0; ok && line < to.shape[ROWS]; line++)
      ok = pack_line(&q, panel, line,
                     (uint32_t *)to.data + panel * to.stride[BATCH] + line * to.stride[ROWS]);
  return cute_status(ok);
}
