// The dialect, its one type and its one attribute. Both hold a tree that is read from their text.
#include "dialect/glue/bridge.hpp"

#include <mlir/Bytecode/BytecodeImplementation.h>
#include <mlir/CAPI/Registration.h>
#include <mlir/IR/Builders.h>
#include <mlir/IR/DialectImplementation.h>
#include <mlir/Transforms/InliningUtils.h>

#include <mutex>

namespace cute {

using mlir::Attribute;
using mlir::Type;

class CuteDialect : public mlir::Dialect {
public:
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(CuteDialect)
  static llvm::StringRef getDialectNamespace() { return "cute"; }

  explicit CuteDialect(mlir::MLIRContext *context);
  ~CuteDialect() override { cute_arena_release(&trees); }

  Type parseType(mlir::DialectAsmParser &parser) const override;
  void printType(Type type, mlir::DialectAsmPrinter &printer) const override;
  Attribute parseAttribute(mlir::DialectAsmParser &parser, Type) const override;
  void printAttribute(Attribute attribute, mlir::DialectAsmPrinter &printer) const override;
  mlir::Operation *materializeConstant(mlir::OpBuilder &builder, Attribute value, Type type,
                                       mlir::Location location) override;
  mlir::LogicalResult verifyOperationAttribute(mlir::Operation *op,
                                               mlir::NamedAttribute named) override {
    return mlir::success(cute_op_verify_attribute(wrap(op), wrap(named.getName().getValue())));
  }

  InternedType intern(llvm::StringRef text) {
    std::lock_guard<std::mutex> lock(mutex);
    return cute_type_intern(&trees, wrap(text));
  }

private:
  std::mutex mutex;
  Arena trees = {};
};

struct TextStorage : mlir::TypeStorage {
  using KeyTy = std::pair<CuteDialect *, llvm::StringRef>;

  bool operator==(const KeyTy &key) const { return key.second == text; }

  static TextStorage *construct(mlir::TypeStorageAllocator &allocator, const KeyTy &key) {
    auto *storage = new (allocator.allocate<TextStorage>()) TextStorage;
    storage->text = allocator.copyInto(key.second);
    storage->contents = key.first->intern(storage->text);
    return storage;
  }

  llvm::StringRef text;
  InternedType contents;
};

struct CuteType : Type::TypeBase<CuteType, Type, TextStorage> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(CuteType)
  using Base::Base;
  using Base::getImpl;
  static constexpr llvm::StringLiteral name = "cute.type";
};

struct LiteralStorage : mlir::AttributeStorage {
  using KeyTy = Type;

  bool operator==(const KeyTy &key) const { return key == literal; }

  static LiteralStorage *construct(mlir::AttributeStorageAllocator &allocator, const KeyTy &key) {
    auto *storage = new (allocator.allocate<LiteralStorage>()) LiteralStorage;
    storage->literal = key;
    return storage;
  }

  Type literal;
};

struct CuteAttribute : Attribute::AttrBase<CuteAttribute, Attribute, LiteralStorage> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(CuteAttribute)
  using Base::Base;
  using Base::getImpl;
  static constexpr llvm::StringLiteral name = "cute.literal";
};

struct Inliner : mlir::DialectInlinerInterface {
  using DialectInlinerInterface::DialectInlinerInterface;
  bool isLegalToInline(mlir::Operation *, mlir::Region *, bool, mlir::IRMapping &) const final {
    return true;
  }
};

// Types and attributes are stored as their text, so bytecode needs only the version from here.
struct Versioning : mlir::BytecodeDialectInterface {
  explicit Versioning(mlir::Dialect *dialect) : BytecodeDialectInterface(dialect) {}
  void writeVersion(mlir::DialectBytecodeWriter &writer) const final {
    writer.writeVarInt(cute_ir_version);
  }
  std::unique_ptr<mlir::DialectVersion>
  readVersion(mlir::DialectBytecodeReader &reader) const final {
    uint64_t version = 0;
    if (mlir::failed(reader.readVarInt(version)))
      return nullptr;
    VersionRefusal refusal = cute_version_refusal(version);
    if (!*refusal.text)
      return std::make_unique<mlir::DialectVersion>();
    reader.emitError(refusal.text);
    return nullptr;
  }
};

CuteDialect::CuteDialect(mlir::MLIRContext *context)
    : Dialect(getDialectNamespace(), context, mlir::TypeID::get<CuteDialect>()) {
  addTypes<CuteType>();
  addAttributes<CuteAttribute>();
  addInterfaces<Inliner, Versioning>();
  registerOps(*this);
}

static Type read(mlir::DialectAsmParser &parser, bool asAttribute) {
  mlir::Location location = parser.getEncodedSourceLoc(parser.getNameLoc());
  return unwrap(cute_type_read(wrap(location), wrap(parser.getFullSymbolSpec()), asAttribute));
}

Type CuteDialect::parseType(mlir::DialectAsmParser &parser) const { return read(parser, false); }

void CuteDialect::printType(Type type, mlir::DialectAsmPrinter &printer) const {
  printer << llvm::cast<CuteType>(type).getImpl()->text;
}

Attribute CuteDialect::parseAttribute(mlir::DialectAsmParser &parser, Type) const {
  Type literal = read(parser, true);
  return literal ? CuteAttribute::get(getContext(), literal) : nullptr;
}

void CuteDialect::printAttribute(Attribute attribute, mlir::DialectAsmPrinter &printer) const {
  printType(llvm::cast<CuteAttribute>(attribute).getImpl()->literal, printer);
}

// A static value folds to its own type, as an attribute.
mlir::Operation *CuteDialect::materializeConstant(mlir::OpBuilder &builder, Attribute value,
                                                  Type type, mlir::Location location) {
  if (value != mlir::TypeAttr::get(type))
    return nullptr;
  return builder.create(location, builder.getStringAttr("cute.static"), {}, type);
}

} // namespace cute

using namespace cute;

MLIR_DEFINE_CAPI_DIALECT_REGISTRATION(Cute, cute, CuteDialect)

MlirType cute_glue_type_get(MlirContext context, MlirStringRef text) {
  auto *dialect = unwrap(context)->getOrLoadDialect<CuteDialect>();
  return wrap(CuteType::get(unwrap(context), dialect, unwrap(text)));
}

const InternedType *cute_glue_type_contents(MlirType type) {
  auto ours = llvm::dyn_cast<CuteType>(unwrap(type));
  return ours ? &ours.getImpl()->contents : nullptr;
}

void cute_glue_diagnose(MlirLocation location, bool is_error, const char *message, int note_count,
                        const Note *notes) {
  mlir::InFlightDiagnostic diagnostic =
      is_error ? mlir::emitError(unwrap(location)) : mlir::emitWarning(unwrap(location));
  diagnostic << llvm::Twine(message);
  for (const Note &note : llvm::ArrayRef(notes, note_count))
    diagnostic.attachNote(unwrap(note.location)) << llvm::Twine(note.text);
}
