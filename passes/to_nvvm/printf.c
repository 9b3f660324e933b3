// Lowers gpu.printf, for host code and kernels alike.
//
// Upstream's lowering packs each argument as its own type, so an i8, or an index under %d, shifts
// all that follows. Here the format decides.
#include "passes/to_nvvm/steps.h"

#include <string.h>

// CUDA's printf ignores any further arguments.
enum { MOST_ARGUMENTS = 32 };

// One call's share of the format, and its promoted arguments.
typedef struct Batch {
  const char *format;
  int count;
  MlirValue values[MOST_ARGUMENTS];
  int sizes[MOST_ARGUMENTS];
} Batch;

static MlirValue promote_integer(Rewrite *r, MlirValue value, int width, bool as_signed) {
  Builder *b = r->b;
  MlirType type = mlirValueGetType(value);
  if (cute_address_space(value) >= 0)
    return cute_build_unary(b, "llvm.ptrtoint", value, cute_int_type(b, width));
  int own_width = mlirTypeIsAIndex(type) ? 64 : (int)mlirIntegerTypeGetWidth(type);
  if (mlirTypeIsAInteger(type) && !mlirIntegerTypeIsSignless(type))
    as_signed = mlirIntegerTypeIsSigned(type);
  MlirType signless = cute_int_type(b, own_width);
  if (!mlirTypeEqual(type, signless))
    value = cute_build_unary(b, "builtin.unrealized_conversion_cast", value, signless);
  if (own_width == width)
    return value;
  const char *extend = as_signed && own_width > 1 ? "llvm.sext" : "llvm.zext";
  return cute_build_unary(b, own_width > width ? "llvm.trunc" : extend, value,
                          cute_int_type(b, width));
}

// Adds `value` as the conversion `letter` reads it. False if they do not fit.
static bool add_argument(Rewrite *r, Batch *batch, MlirValue value, char letter, bool is_long) {
  Builder *b = r->b;
  MlirType type = mlirValueGetType(value);
  bool is_pointer = cute_address_space(value) >= 0;
  bool is_integer = mlirTypeIsAInteger(type) || mlirTypeIsAIndex(type);
  int size = 8;
  if (strchr("diuoxXc", letter) && (is_integer || is_pointer)) {
    size = is_long && letter != 'c' ? 8 : 4;
    value = promote_integer(r, value, size * 8, letter == 'd' || letter == 'i');
  } else if ((letter == 'p' && (is_integer || is_pointer)) ||
             (letter == 's' && mlirTypeEqual(type, cute_int_type(b, 64)))) {
    value = promote_integer(r, value, 64, false);
  } else if (letter == 's' && is_pointer) {
    if (cute_address_space(value) != GENERIC_SPACE)
      value = cute_build_unary(b, "llvm.addrspacecast", value, cute_pointer_type(b, SPACE_GENERIC));
  } else if (strchr("fFeEgGaA", letter) && mlirTypeIsAFloat(type) &&
             mlirFloatTypeGetWidth(type) >= 16 && mlirFloatTypeGetWidth(type) <= 64) {
    if (!mlirTypeIsAF64(type))
      value = cute_build_unary(b, "llvm.fpext", value, mlirF64TypeGet(b->context));
  } else {
    return false;
  }
  batch->values[batch->count] = value;
  batch->sizes[batch->count++] = size;
  return true;
}

// Prints the format up to `end`.
static void flush(Rewrite *r, Batch *batch, const char *end) {
  Builder *b = r->b;
  MlirType pointer = cute_pointer_type(b, SPACE_GENERIC);
  MlirValue row = batch->count ? cute_build_alloca(b, cute_int_type(b, 64), batch->count, 8)
                               : cute_build_value(b, (OpSpec){"llvm.mlir.zero", RESULTS(pointer)});
  int offset = 0;
  for (int i = 0; i < batch->count; i++) {
    int size = batch->sizes[i];
    offset = (offset + size - 1) / size * size;
    cute_build_store(b, cute_rewrite_offset(r, row, offset), batch->values[i], size);
    offset += size;
  }
  MlirValue format = cute_rewrite_string(r, batch->format, (size_t)(end - batch->format));
  if (b->in_kernel)
    cute_rewrite_call(r, (OpSpec){"vprintf", OPERANDS(format, row), RESULTS(cute_int_type(b, 32))});
  else
    cute_rewrite_call(r, (OpSpec){"cute_host_print", OPERANDS(format, row)});
  *batch = (Batch){.format = end};
}

void cute_lower_printf(Rewrite *r, MlirOperation op) {
  const char *format = cute_op_string(r->arena, op, "format");
  int count = (int)mlirOperationGetNumOperands(op), wanted = 0;
  Batch batch = {.format = format};
  for (const char *start = strchr(format, '%'); start && !r->g->error;) {
    const char *length = start + 1 + strspn(start + 1, "-+ #.*0123456789");
    const char *letter = length + strspn(length, "hlzjt");
    if (!*letter)
      break;
    // Each * takes an int before the conversion takes its own argument.
    int takes = *letter != '%';
    for (const char *c = start; takes && c < length; c++)
      takes += *c == '*';
    if (batch.count + takes > MOST_ARGUMENTS)
      flush(r, &batch, start);
    for (; takes > 0 && batch.count < MOST_ARGUMENTS; takes--, wanted++) {
      bool is_long = takes == 1 && letter > length && *length != 'h';
      if (wanted < count && !add_argument(r, &batch, mlirOperationGetOperand(op, wanted),
                                          *(takes == 1 ? letter : "d"), is_long)) {
        MlirType type = mlirValueGetType(mlirOperationGetOperand(op, wanted));
        cute_fail(r->g, "'%.*s' cannot print argument %d, which is %s", (int)(letter + 1 - start),
                  start, wanted + 1, cute_attribute_text(r->arena, mlirTypeAttrGet(type)));
      }
    }
    start = strchr(letter + 1, '%');
  }
  if (wanted != count)
    cute_fail(r->g, "the format takes %d arguments, but there are %d", wanted, count);
  flush(r, &batch, format + strlen(format));
  cute_rewrite_erase(r, op);
}
