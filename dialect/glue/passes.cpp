// Registers passes and pipelines that are written in C, with their options as strings.
#include "dialect/glue/bridge.hpp"

#include <mlir/CAPI/Pass.h>
#include <mlir/IR/BuiltinOps.h>
#include <mlir/Pass/Pass.h>
#include <mlir/Pass/PassRegistry.h>

#include <deque>

namespace {

// The options of a row, added to a pass or a pipeline.
template <typename Option> struct Options {
  template <typename Owner> Options(Owner &owner, const PassRow *row) {
    for (const PassOption &option : llvm::ArrayRef(row->options, row->option_count))
      options.emplace_back(owner, option.name, llvm::cl::desc(option.description));
  }

  std::vector<const char *> values() const {
    std::vector<const char *> result;
    result.reserve(options.size());
    for (const Option &option : options)
      result.push_back(option.hasValue() ? option.getValue().c_str() : nullptr);
    return result;
  }

  std::deque<Option> options;
};

struct RowPass : mlir::OperationPass<mlir::ModuleOp> {
  explicit RowPass(const PassRow *row)
      : OperationPass(mlir::TypeID::getFromOpaquePointer(row)), row(row), options(*this, row) {}

  llvm::StringRef getName() const final { return row->name; }
  llvm::StringRef getArgument() const final { return row->name; }
  llvm::StringRef getDescription() const final { return row->description; }
  std::unique_ptr<Pass> clonePass() const final { return std::make_unique<RowPass>(row); }
  void getDependentDialects(mlir::DialectRegistry &registry) const final {
    cute::insertDialects(registry);
  }
  void runOnOperation() final {
    if (!row->run(row, wrap(getOperation().getOperation()), options.values().data()))
      signalPassFailure();
  }

  const PassRow *row;
  Options<Option<std::string>> options;
};

struct PipelineOptions : mlir::detail::PassOptions {
  explicit PipelineOptions(const PassRow *row) : given(*this, row) {}
  Options<Option<std::string>> given;
};

} // namespace

bool cute_pass_is_registered(const char *name) {
  return mlir::PassInfo::lookup(name) || mlir::PassPipelineInfo::lookup(name);
}

void cute_pass_register(const PassRow *row) {
  if (row->run) {
    mlir::registerPass([row] { return std::make_unique<RowPass>(row); });
    return;
  }
  auto build = [row](mlir::OpPassManager &manager, llvm::StringRef text,
                     llvm::function_ref<mlir::LogicalResult(const llvm::Twine &)> fail) {
    PipelineOptions options(row);
    if (mlir::failed(options.parseFromString(text)))
      return mlir::failure();
    const char *error = row->build(row, wrap(&manager), options.given.values().data());
    return error ? fail(error) : mlir::success();
  };
  auto describe = [row](llvm::function_ref<void(const mlir::detail::PassOptions &)> visit) {
    visit(PipelineOptions(row));
  };
  mlir::registerPassPipeline(row->name, row->description, build, describe);
}
