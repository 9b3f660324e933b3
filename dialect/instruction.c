// Instructions as inline PTX.
#include "dialect/instruction.h"

#include "dialect/rules/cast.h"
#include "dialect/target.h"

#include <inttypes.h>
#include <mlir-c/BuiltinTypes.h>
#include <mlir-c/Dialect/LLVM.h>
#include <string.h>

static const InstructionRow rows[] = {
#include "dialect/instructions.def"
};

void cute_require_target(Call *call, const char *needed, const char *what) {
  if (!call->target)
    return;
  Arena *arena = call->g->arena;
  const char *names = "";
  const Target *first = NULL;
  for (const char *rest = needed; *rest; rest += *rest == ' ') {
    int length = (int)strcspn(rest, " ");
    first = cute_target_find(rest[length] ? cute_arena_format(arena, "%.*s", length, rest) : rest);
    if (cute_target_includes(call->target, first))
      return;
    const char *before = rest == needed ? "" : rest[length] ? ", " : " or ";
    names = cute_arena_format(arena, "%s%s%s", names, before, first->name);
    rest += length;
  }
  const char *family =
      strchr(needed, ' ') ? ", or another target of such a family" : " or another of its family";
  const char *others = !first->suffix ? " or later" : first->suffix == 'f' ? family : "";
  cute_fail(call->g, "%s needs %s%s, but the target is %s", what, names, others,
            call->target->name);
}

const InstructionRow *cute_instruction_find(Call *call, const char *name) {
  for (size_t i = 0; i < sizeof rows / sizeof *rows; i++)
    if (strcmp(rows[i].name, name) == 0) {
      cute_require_target(call, rows[i].target, name);
      return &rows[i];
    }
  cute_fail(call->g, "there is no instruction %s", name);
  return rows;
}

// Text that grows in linear time.
typedef struct Text {
  char *characters;
  int count;
} Text;

static void append(Arena *arena, Text *text, const char *more) {
  for (; *more; more++)
    CUTE_PUSH(arena, text->characters, text->count, *more);
}

static const char *finish(Arena *arena, Text *text) {
  CUTE_PUSH(arena, text->characters, text->count, '\0');
  return text->characters;
}

const char *cute_ptx_operands(Algebra *g, int first, int count) {
  Text text = {0};
  for (int i = 0; i < count; i++)
    append(g->arena, &text, cute_arena_format(g->arena, "%s$%d", i ? ", " : "", first + i));
  return finish(g->arena, &text);
}

static const char *constraint(MlirType type) {
  enum { SHARED = 3 };
  if (mlirTypeIsALLVMPointerType(type))
    return mlirLLVMPointerTypeGetAddressSpace(type) == SHARED ? "r" : "l";
  if (mlirTypeIsAF32(type) || mlirTypeIsAF64(type))
    return mlirTypeIsAF32(type) ? "f" : "d";
  switch (mlirTypeIsAInteger(type) ? mlirIntegerTypeGetWidth(type) : 16) {
  case 1: return "b";
  case 32: return "r";
  case 64: return "l";
  default: return "h";
  }
}

static const char *constraints(Builder *b, Ptx ptx) {
  Arena *arena = b->g->arena;
  Text text = {0};
  for (int i = 0; i < ptx.result_count; i++) {
    append(arena, &text, ",=");
    append(arena, &text, constraint(ptx.results[i]));
  }
  for (int i = 0; i < ptx.operand_count; i++) {
    append(arena, &text, ",");
    append(arena, &text,
           i < ptx.tied_count ? cute_arena_format(arena, "%d", i)
                              : constraint(cute_build_type_of(b, ptx.operands[i])));
  }
  if (!ptx.pure && !ptx.keep_memory)
    append(arena, &text, ",~{memory}");
  return text.count ? finish(arena, &text) + 1 : "";
}

const MlirValue *cute_build_ptx(Builder *b, const char *text, Ptx ptx) {
  MlirValue *results = CUTE_NEW(b->g->arena, MlirValue, ptx.result_count + 1);
  MlirType type = ptx.result_count ? ptx.results[0] : (MlirType){0};
  if (ptx.result_count > 1)
    type = mlirLLVMStructTypeLiteralGet(b->context, ptx.result_count, ptx.results, false);
  MlirNamedAttribute attributes[] = {cute_named_string(b, "asm_string", text),
                                     cute_named_string(b, "constraints", constraints(b, ptx)),
                                     cute_named_unit(b, "has_side_effects")};
  MlirOperation op = cute_build_op(
      b, (OpSpec){"llvm.inline_asm", .operands = ptx.operands, .operand_count = ptx.operand_count,
                  .results = &type, .result_count = ptx.result_count > 0, .attributes = attributes,
                  .attribute_count = ptx.pure ? 2 : 3});
  for (int i = 0; i < ptx.result_count; i++) {
    results[i] = cute_build_result(op, 0);
    if (ptx.result_count > 1)
      results[i] = cute_build_member(b, results[i], i, ptx.results[i]);
  }
  return results;
}

const char *cute_instruction_text(Algebra *g, const InstructionRow *row,
                                  const char *const *pieces) {
  Text text = {0};
  for (const char *c = row->ptx; *c && !g->error; c++)
    append(g->arena, &text, *c == '#' ? *pieces++ : (char[]){*c, '\0'});
  return finish(g->arena, &text);
}

const MlirValue *cute_build_instruction(Builder *b, const InstructionRow *row, Ptx ptx) {
  return cute_build_ptx(b, cute_instruction_text(b->g, row, ptx.pieces), ptx);
}

void cute_instruction_plain(Call *call, const char *name) {
  const InstructionRow *row = cute_instruction_find(call, name);
  if (call->ir)
    cute_build_instruction(call->ir, row, (Ptx){0});
}

void cute_instruction_with_count(Call *call, const char *name, const Value *count) {
  const InstructionRow *row = cute_instruction_find(call, name);
  int64_t number = count ? cute_value_static_int(call->g, count, "the count") : 0;
  if (number < 0 || number > INT32_MAX)
    cute_fail(call->g, "the count must be a 32-bit number from 0 up, but is %" PRId64, number);
  if (call->ir)
    cute_build_instruction(
        call->ir, row, (Ptx){.pieces = {cute_arena_format(call->g->arena, "%" PRId64, number)}});
}
