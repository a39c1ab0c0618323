// An LLVM context serves one thread, so each helper reads the module from bitcode into a context of its own. The caller
// takes the largest piece, which also holds all the data, and then any that no helper has begun.
#include "native/pieces.hpp"

#include "native/helper_thread.hpp"
#include "runtime/pool.hpp"

#include <llvm/Bitcode/BitcodeReader.h>
#include <llvm/Bitcode/BitcodeWriter.h>
#include <llvm/IR/Module.h>

#include <llvm/ADT/StringSet.h>
#include <atomic>

namespace weft::ir::native {
namespace {

// Costs are in instructions.
constexpr unsigned cost_of_helper = 40;  // to start a thread, read the module and write an object
constexpr int max_pieces = 16;

struct Piece {
  llvm::StringSet<> functions;
  unsigned cost = 0;
  std::string object;
  std::exception_ptr failure;
};

unsigned cost_of(const llvm::Function& function) {
  return function.getInstructionCount() / (function.hasOptNone() ? 3 : 1);
}

/// Gives each function, from the largest down, to the piece that has least.
std::vector<Piece> divide(const llvm::Module& module) {
  std::vector<std::pair<unsigned, const llvm::Function*>> functions;
  unsigned total = 0;
  for (const llvm::Function& function : module) {
    if (!function.isDeclaration()) total += functions.emplace_back(cost_of(function), &function).first;
  }
  llvm::sort(functions, [](const auto& a, const auto& b) {
    return a.first != b.first ? a.first > b.first : a.second->getName() < b.second->getName();
  });
  const unsigned useful = std::min<unsigned>(1 + (total - functions.front().first) / cost_of_helper, max_pieces);
  std::vector<Piece> pieces(useful > 1 ? std::min<unsigned>(useful, weft_rt_threads()) : 1);
  for (Piece& helped : llvm::drop_begin(pieces)) helped.cost = cost_of_helper;
  for (const auto& [cost, function] : functions) {
    Piece& least = *std::ranges::min_element(pieces, {}, &Piece::cost);
    least.functions.insert(function->getName());
    least.cost += cost;
  }
  std::erase_if(pieces, [](const Piece& piece) { return piece.functions.empty(); });
  return pieces;
}

/// Leaves only declarations of what other pieces define. Constants keep their values, so loads from them still fold.
void keep_only(llvm::Module& module, const Piece& piece, bool with_data) {
  for (llvm::Function& function : module) {
    if (!function.isDeclaration() && !piece.functions.contains(function.getName())) {
      function.deleteBody();
      function.setDSOLocal(false);
    }
  }
  for (llvm::GlobalVariable& data : module.globals()) {
    if (with_data || data.isDeclaration()) continue;
    data.setLinkage(llvm::GlobalValue::AvailableExternallyLinkage);
    data.setDSOLocal(false);
  }
}

std::string compile(llvm::Module& module, const CodeGenerator& generator) {
  generator.optimize(module);
  return generator.emit(module, Product::object);
}

struct Copy {
  llvm::LLVMContext context;
  std::string complaint;
  std::unique_ptr<llvm::Module> module;
};

std::string compile_copy(llvm::StringRef bitcode, const Piece& piece, const CodeGenerator& generator) {
  const Fragile<Copy> copy(new Copy);
  note_errors_in(copy->complaint, copy->context);
  copy->module = value_of(llvm::getLazyBitcodeModule({bitcode, "pipeline"}, copy->context));
  keep_only(*copy->module, piece, false);
  if (llvm::Error error = copy->module->materializeAll()) throw std::runtime_error(llvm::toString(std::move(error)));
  std::string object = compile(*copy->module, generator);
  if (!copy->complaint.empty()) throw std::runtime_error(copy->complaint);
  return object;
}

class Helpers {
 public:
  Helpers(llvm::StringRef bitcode, std::span<Piece> pieces, const Architecture& architecture)
      : bitcode_(bitcode), pieces_(pieces) {
    while (threads_.size() < pieces.size()) {
      threads_.push_back(start_helper([this, &architecture] { take_pieces(CodeGenerator(architecture)); }));
    }
  }

  void take_pieces(const CodeGenerator& generator) {
    for (size_t i = next_++; i < pieces_.size() && !met_fatal_error(); i = next_++) {
      try {
        pieces_[i].object = compile_copy(bitcode_, pieces_[i], generator);
      } catch (...) {
        pieces_[i].failure = std::current_exception();
      }
    }
  }

 private:
  llvm::StringRef bitcode_;
  std::span<Piece> pieces_;
  std::atomic<size_t> next_ = 0;
  std::vector<std::jthread> threads_;
};

}  // namespace

std::vector<std::string> compile_in_pieces(llvm::Module& module, const CodeGenerator& generator,
                                           const Architecture& architecture) {
  std::vector<Piece> pieces = divide(module);
  if (pieces.size() == 1) return {compile(module, generator)};

  for (llvm::GlobalValue& global : module.global_values()) {
    if (global.hasLocalLinkage()) global.setLinkage(llvm::GlobalValue::ExternalLinkage);
  }
  llvm::SmallString<0> bitcode;
  llvm::raw_svector_ostream stream(bitcode);
  llvm::WriteBitcodeToFile(module, stream);
  {
    Helpers helpers(bitcode, std::span(pieces).subspan(1), architecture);
    keep_only(module, pieces[0], true);
    pieces[0].object = compile(module, generator);
    helpers.take_pieces(generator);
  }
  std::vector<std::string> objects;
  for (Piece& piece : pieces) {
    if (piece.failure) std::rethrow_exception(piece.failure);
    objects.push_back(std::move(piece.object));
  }
  return objects;
}

}  // namespace weft::ir::native
