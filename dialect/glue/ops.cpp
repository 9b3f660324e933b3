// One model serves every op: it is registered once for each row, and forwards to C.
#include "dialect/glue/bridge.hpp"

#include <mlir/Bytecode/BytecodeOpInterface.h>
#include <mlir/IR/OpImplementation.h>
#include <mlir/Interfaces/SideEffectInterfaces.h>

namespace {

using mlir::Attribute;
using mlir::LogicalResult;
using mlir::OpaqueProperties;
using mlir::Operation;
using mlir::OperationName;
using ErrorFn = llvm::function_ref<mlir::InFlightDiagnostic()>;

// The properties of an op are its parameters, by name; null if it has none.
using Properties = mlir::DictionaryAttr;

Properties &stored(OpaqueProperties storage) { return *storage.as<Properties *>(); }
Properties &stored(Operation *op) { return stored(op->getPropertiesStorage()); }

// A trait's TypeID comes from its name as the compiler spells it, and MLIR's compiler need not be
// ours. So both spellings count.
struct Trait : mlir::detail::FallbackTypeIDResolver {
  Trait(const char *clangName, const char *gccName)
      : clang(registerImplicitTypeID(clangName)), gcc(registerImplicitTypeID(gccName)) {}
  bool is(mlir::TypeID id) const { return id == clang || id == gcc; }

  mlir::TypeID clang, gcc;
};
#define TRAIT(name) Trait(#name "<Empty>", #name "<mlir::TypeID::get<" #name ">()::Empty>")

// MLIR frees interface models without destroying them, so they are empty.
struct Effects : mlir::MemoryEffectOpInterface::FallbackModel<Effects> {
  void getEffects(Operation *op,
                  llvm::SmallVectorImpl<mlir::MemoryEffects::EffectInstance> &effects) const {
    OpEffects found = cute_op_effects(wrap(op));
    if (!found.reads)
      return;
    effects.emplace_back(mlir::MemoryEffects::Read::get());
    if (found.writes)
      effects.emplace_back(mlir::MemoryEffects::Write::get());
    for (mlir::OpResult result : op->getResults())
      if (cute_glue_type_contents(wrap(result.getType())))
        effects.emplace_back(mlir::MemoryEffects::Allocate::get(), result);
  }
};

struct Bytecode : mlir::BytecodeOpInterface::FallbackModel<Bytecode> {
  static LogicalResult readProperties(mlir::DialectBytecodeReader &reader,
                                      mlir::OperationState &state) {
    return reader.readOptionalAttribute(state.getOrAddProperties<Properties>());
  }
  void writeProperties(Operation *op, mlir::DialectBytecodeWriter &writer) const {
    writer.writeOptionalAttribute(stored(op));
  }
};

struct ParameterNames : mlir::OpAsmOpInterface::FallbackModel<ParameterNames> {
  static llvm::StringRef getDefaultDialect() { return ""; }
  void getAsmResultNames(Operation *, mlir::OpAsmSetValueNameFn) const {}
  void getAsmBlockNames(Operation *, mlir::OpAsmSetBlockNameFn) const {}
  void getAsmBlockArgumentNames(Operation *op, mlir::Region &body,
                                mlir::OpAsmSetValueNameFn setName) const {
    for (auto [index, argument] : llvm::enumerate(body.getArguments()))
      setName(argument, unwrap(cute_function_parameter_name(wrap(op), static_cast<int>(index))));
  }
};

mlir::ParseResult parse(const OpRow *row, mlir::OpAsmParser &parser, mlir::OperationState &result) {
  MlirOperationState state =
      mlirOperationStateGet(wrap(result.name.getStringRef()), wrap(result.location));
  bool parsed = cute_op_parse(reinterpret_cast<AsmReader *>(&parser), row,
                              parser.getNameLoc().getPointer(), &state);
  for (MlirValue operand : llvm::ArrayRef(state.operands, state.nOperands))
    result.addOperands(unwrap(operand));
  for (MlirType type : llvm::ArrayRef(state.results, state.nResults))
    result.addTypes(unwrap(type));
  for (MlirNamedAttribute named : llvm::ArrayRef(state.attributes, state.nAttributes))
    result.addAttribute(unwrap(named.name), unwrap(named.attribute));
  for (MlirRegion region : llvm::ArrayRef(state.regions, state.nRegions))
    result.addRegion(std::unique_ptr<mlir::Region>(unwrap(region)));
  free(state.operands);
  free(state.results);
  free(state.attributes);
  free(state.regions);
  return mlir::success(parsed);
}

struct RowModel final : OperationName::Impl {
  RowModel(mlir::Dialect &dialect, const OpTraits &traits)
      : Impl(std::string("cute.") + traits.name, &dialect,
             mlir::TypeID::getFromOpaquePointer(traits.row), {}),
        traits(traits) {
    interfaceMap.insertModels<Effects>();
    if (traits.parameter_count)
      interfaceMap.insertModels<Bytecode>();
    if (traits.is_function)
      interfaceMap.insertModels<ParameterNames>();
  }

  bool hasTrait(mlir::TypeID trait) final {
    static const Trait constant = TRAIT(mlir::OpTrait::ConstantLike);
    static const Trait terminator = TRAIT(mlir::OpTrait::IsTerminator);
    static const Trait isolated = TRAIT(mlir::OpTrait::IsIsolatedFromAbove);
    static const Trait scope = TRAIT(mlir::OpTrait::AutomaticAllocationScope);
    return (traits.is_constant && constant.is(trait)) ||
           (traits.is_terminator && terminator.is(trait)) ||
           (traits.is_function && (isolated.is(trait) || scope.is(trait)));
  }

  OperationName::ParseAssemblyFn getParseAssemblyFn() final {
    return [this](mlir::OpAsmParser &parser, mlir::OperationState &result) {
      return parse(traits.row, parser, result);
    };
  }
  void printAssembly(Operation *op, mlir::OpAsmPrinter &printer, llvm::StringRef) final {
    printer << name.getValue();
    cute_op_print(reinterpret_cast<AsmWriter *>(&printer), wrap(op));
  }

  LogicalResult verifyInvariants(Operation *op) final {
    return mlir::success(cute_op_verify(wrap(op)));
  }
  LogicalResult verifyRegionInvariants(Operation *op) final {
    return traits.is_function ? mlir::OpTrait::impl::verifyIsIsolatedFromAbove(op)
                              : mlir::success();
  }

  LogicalResult foldHook(Operation *op, llvm::ArrayRef<Attribute>,
                         llvm::SmallVectorImpl<mlir::OpFoldResult> &results) final {
    if (!traits.is_constant && !cute_op_folds(wrap(op)))
      return mlir::failure();
    for (mlir::Type type : op->getResultTypes())
      results.push_back(mlir::TypeAttr::get(type));
    return mlir::success();
  }
  void getCanonicalizationPatterns(mlir::RewritePatternSet &, mlir::MLIRContext *) final {}

  // ---- Properties

  bool isParameter(llvm::StringRef key) const {
    return llvm::is_contained(llvm::ArrayRef(traits.parameter_names, traits.parameter_count), key);
  }
  void set(Properties &properties, mlir::StringAttr key, Attribute value) const {
    mlir::NamedAttrList list(properties);
    value ? list.set(key, value) : list.erase(key);
    properties = list.empty() ? nullptr : list.getDictionary(key.getContext());
  }

  std::optional<Attribute> getInherentAttr(Operation *op, llvm::StringRef key) final {
    if (!traits.parameter_count)
      return op->getDiscardableAttr(key);
    if (!isParameter(key))
      return std::nullopt;
    return stored(op) ? stored(op).get(key) : nullptr;
  }
  void setInherentAttr(Operation *op, mlir::StringAttr key, Attribute value) final {
    isParameter(key) ? set(stored(op), key, value) : op->setDiscardableAttr(key, value);
  }
  void populateInherentAttrs(Operation *op, mlir::NamedAttrList &attributes) final {
    if (Attribute properties = getPropertiesAsAttr(op))
      attributes.append(llvm::cast<Properties>(properties).getValue());
  }
  LogicalResult setPropertiesFromAttr(OperationName, OpaqueProperties storage, Attribute attribute,
                                      ErrorFn emitError) final {
    auto given = llvm::dyn_cast<Properties>(attribute);
    if (!given)
      return emitError() << "expected a dictionary";
    for (mlir::NamedAttribute named : given) {
      if (!isParameter(named.getName()))
        return emitError() << "there is no property " << named.getName();
      set(stored(storage), named.getName(), named.getValue());
    }
    return mlir::success();
  }
  Attribute getPropertiesAsAttr(Operation *op) final {
    return traits.parameter_count ? stored(op) : nullptr;
  }
  int getOpPropertyByteSize() final { return traits.parameter_count ? sizeof(Properties) : 0; }
  void initProperties(OperationName, OpaqueProperties storage, OpaqueProperties init) final {
    if (storage)
      new (storage.as<void *>()) Properties(init ? stored(init) : nullptr);
  }
  void copyProperties(OpaqueProperties to, OpaqueProperties from) final {
    if (to)
      stored(to) = stored(from);
  }
  bool compareProperties(OpaqueProperties a, OpaqueProperties b) final {
    return !a || stored(a) == stored(b);
  }
  llvm::hash_code hashProperties(OpaqueProperties storage) final {
    return mlir::hash_value(storage ? stored(storage) : nullptr);
  }
  void deleteProperties(OpaqueProperties) final {}
  void populateDefaultProperties(OperationName, OpaqueProperties) final {}
  void populateDefaultAttrs(const OperationName &, mlir::NamedAttrList &) final {}
  LogicalResult verifyInherentAttrs(OperationName, mlir::NamedAttrList &, ErrorFn) final {
    return mlir::success();
  }

  OpTraits traits;
};

} // namespace

void cute::registerOps(mlir::Dialect &dialect) {
  OpTraits traits;
  for (int i = 0; cute_op_traits(i, &traits); i++)
    mlir::RegisteredOperationName::insert(std::make_unique<RowModel>(dialect, traits), {});
}
