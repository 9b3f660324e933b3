// MLIR's parser and printer, token by token, for the syntax in dialect/syntax/.
#include "dialect/glue/bridge.hpp"

#include <mlir/IR/Builders.h>
#include <mlir/IR/OpImplementation.h>

#include <thread>

using mlir::OpAsmParser;
using mlir::succeeded;

static OpAsmParser &parser(AsmReader *reader) { return *reinterpret_cast<OpAsmParser *>(reader); }

static mlir::OpAsmPrinter &printer(AsmWriter *writer) {
  return *reinterpret_cast<mlir::OpAsmPrinter *>(writer);
}

static OpAsmParser::UnresolvedOperand unresolved(ValueName name) {
  return {llvm::SMLoc::getFromPointer(name.at), unwrap(name.name), name.number};
}

const char *cute_reader_here(AsmReader *reader) {
  return parser(reader).getCurrentLocation().getPointer();
}

MlirLocation cute_reader_location(AsmReader *reader, const char *at) {
  return wrap(parser(reader).getEncodedSourceLoc(llvm::SMLoc::getFromPointer(at)));
}

int cute_reader_result_count(AsmReader *reader) {
  return static_cast<int>(std::min<size_t>(parser(reader).getNumResults(), INT_MAX));
}

bool cute_reader_punctuation(AsmReader *reader, char first_character) {
  OpAsmParser &p = parser(reader);
  switch (first_character) {
  case '(': return succeeded(p.parseOptionalLParen());
  case ')': return succeeded(p.parseOptionalRParen());
  case '[': return succeeded(p.parseOptionalLSquare());
  case ']': return succeeded(p.parseOptionalRSquare());
  case '{': return succeeded(p.parseOptionalLBrace());
  case '}': return succeeded(p.parseOptionalRBrace());
  case '<': return succeeded(p.parseOptionalLess());
  case '>': return succeeded(p.parseOptionalGreater());
  case ',': return succeeded(p.parseOptionalComma());
  case ':': return succeeded(p.parseOptionalColon());
  case '=': return succeeded(p.parseOptionalEqual());
  case '+': return succeeded(p.parseOptionalPlus());
  case '-': return succeeded(p.parseOptionalMinus());
  case '*': return succeeded(p.parseOptionalStar());
  case '/': return succeeded(p.parseOptionalSlash());
  default: return false;
  }
}

bool cute_reader_arrow(AsmReader *reader) { return succeeded(parser(reader).parseOptionalArrow()); }

bool cute_reader_word(AsmReader *reader, MlirStringRef *word) {
  llvm::StringRef keyword;
  bool found = succeeded(parser(reader).parseOptionalKeyword(&keyword));
  *word = wrap(keyword);
  return found;
}

bool cute_reader_string(AsmReader *reader, MlirAttribute *string) {
  std::string text;
  bool found = succeeded(parser(reader).parseOptionalString(&text));
  *string = wrap(mlir::Attribute(parser(reader).getBuilder().getStringAttr(text)));
  return found;
}

bool cute_reader_symbol(AsmReader *reader, MlirAttribute *string) {
  mlir::StringAttr name;
  bool found = succeeded(parser(reader).parseOptionalSymbolName(name));
  *string = wrap(mlir::Attribute(name));
  return found;
}

bool cute_reader_integer(AsmReader *reader, uint64_t *value) {
  llvm::APInt wide;
  bool parsed = succeeded(parser(reader).parseInteger(wide));
  *value = wide.getLimitedValue();
  return parsed;
}

bool cute_reader_skip_float(AsmReader *reader) {
  double ignored = 0;
  return succeeded(parser(reader).parseFloat(ignored));
}

bool cute_reader_type(AsmReader *reader, MlirType *type) {
  mlir::Type result;
  bool parsed = succeeded(parser(reader).parseType(result));
  *type = wrap(result);
  return parsed;
}

bool cute_reader_attributes(AsmReader *reader, MlirOperationState *state) {
  mlir::NamedAttrList list;
  bool parsed = succeeded(parser(reader).parseOptionalAttrDict(list));
  for (mlir::NamedAttribute named : list) {
    MlirNamedAttribute attribute = {wrap(named.getName()), wrap(named.getValue())};
    mlirOperationStateAddAttributes(state, 1, &attribute);
  }
  return parsed;
}

bool cute_reader_value_name(AsmReader *reader, bool is_use, ValueName *name) {
  OpAsmParser::UnresolvedOperand operand = {};
  bool parsed = succeeded(parser(reader).parseOperand(operand, /*allowResultNumber=*/is_use));
  *name = {operand.location.getPointer(), wrap(operand.name), operand.number};
  return parsed;
}

bool cute_reader_resolve(AsmReader *reader, ValueName name, MlirType type, MlirValue *value) {
  llvm::SmallVector<mlir::Value, 1> values;
  bool resolved = succeeded(parser(reader).resolveOperand(unresolved(name), unwrap(type), values));
  *value = wrap(resolved ? values[0] : nullptr);
  return resolved;
}

bool cute_reader_region(AsmReader *reader, MlirRegion region, int count, const ValueName *names,
                        const MlirType *types) {
  llvm::SmallVector<OpAsmParser::Argument> arguments(count);
  for (int i = 0; i < count; i++) {
    arguments[i].ssaName = unresolved(names[i]);
    arguments[i].type = unwrap(types[i]);
  }
  return succeeded(parser(reader).parseRegion(*unwrap(region), arguments));
}

// OpAsmParser resolves a name only against a type. But when that is the wrong one, the last type
// in its diagnostic is the right one. test/lit/syntax/operand-types.mlir guards this.
MlirValue cute_reader_look_up(AsmReader *reader, ValueName name, MlirType likely_type) {
  mlir::Type actual;
  std::thread::id self = std::this_thread::get_id();
  auto catchType = [&](mlir::Diagnostic &diagnostic) {
    if (std::this_thread::get_id() != self)
      return mlir::failure();
    for (const mlir::DiagnosticArgument &argument : diagnostic.getArguments())
      if (argument.getKind() == mlir::DiagnosticArgument::DiagnosticArgumentKind::Type)
        actual = argument.getAsType();
    return mlir::success();
  };
  mlir::ScopedDiagnosticHandler handler(parser(reader).getContext(), catchType);
  MlirValue value;
  if (!cute_reader_resolve(reader, name, likely_type, &value) && actual)
    cute_reader_resolve(reader, name, wrap(actual), &value);
  // An unknown name resolves to a forward reference: the result of an op that is in no block.
  return value.ptr && unwrap(value).getParentBlock() ? value : MlirValue{};
}

void cute_writer_text(AsmWriter *writer, const char *text) { printer(writer) << text; }

void cute_writer_string(AsmWriter *writer, const char *text) { printer(writer).printString(text); }

void cute_writer_symbol(AsmWriter *writer, MlirStringRef name) {
  printer(writer).printSymbolName(unwrap(name));
}

void cute_writer_type(AsmWriter *writer, MlirType type) { printer(writer).printType(unwrap(type)); }

void cute_writer_value(AsmWriter *writer, MlirValue value) {
  printer(writer).printOperand(unwrap(value));
}

void cute_writer_region(AsmWriter *writer, MlirRegion region, bool with_terminator) {
  printer(writer).printRegion(*unwrap(region), /*printEntryBlockArgs=*/false, with_terminator);
}

void cute_writer_attributes(AsmWriter *writer, MlirOperation op, bool with_keyword) {
  llvm::SmallVector<mlir::NamedAttribute> rest;
  for (mlir::NamedAttribute named : unwrap(op)->getDiscardableAttrs())
    if (!cute_op_shows_attribute(op, wrap(named.getName().getValue())))
      rest.push_back(named);
  with_keyword ? printer(writer).printOptionalAttrDictWithKeyword(rest)
               : printer(writer).printOptionalAttrDict(rest);
}
