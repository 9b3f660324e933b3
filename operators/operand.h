// Reads the operands of any family. Each function records a failure if it returns false.
#ifndef CUTE_OPERATORS_OPERAND_H
#define CUTE_OPERATORS_OPERAND_H

#include <cute/argument.h>

typedef struct OperandText {
  char text[96];
} OperandText;

// Such as "(2,3)".
OperandText cute_operand_shape_text(const DLTensor *tensor);
// Writes the extents and the strides, which are 0 where an extent is 1. Every offset and size that
// is derived from them is far from overflow.
bool cute_operand_read(const DLTensor *tensor, const char *name, int64_t *shape, int64_t *stride);
// Its own, or what CUTE_DEVICE_AUTO stands for.
DLDevice cute_operand_device(const DLTensor *tensor);
bool cute_operands_share_device(const DLTensor *x, const char *x_name, const DLTensor *y,
                                const char *y_name);

#endif
