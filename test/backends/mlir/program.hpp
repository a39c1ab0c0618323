// Modules of the loop IR with data to run them on, compiled without any pass and compared with the evaluator.
#pragma once

#include <weft/loop/stmt.hpp>

#include <weft/backend.hpp>

#include <functional>
#include <random>

namespace weft::test {

using namespace ir::loop;
using ir::LoopKind;
using ir::Op;
using ir::Type;

/// The targets whose code can run here, natively or emulated.
const std::vector<std::string>& targets();

class Program {
 public:
  struct Dimension {
    int32_t min = 0, extent = 0;
  };
  using Shape = std::vector<Dimension>;

  Program();
  Program(const Program&) = delete;
  Program& operator=(const Program&) = delete;
  ~Program();

  /// Random values, with the extremes of the type among them. Pages that fault lie on both sides.
  StoragePtr input(Type type, const Shape& shape, ir::Layout layout = {});
  /// Values as Op::constant holds them.
  StoragePtr input_of(Type type, const std::vector<uint64_t>& values);
  StoragePtr constant(Type type, const Shape& shape);
  StoragePtr output(Type type, const Shape& shape, ir::Layout layout = {});
  /// An index that the compiler cannot see.
  Expr parameter(int32_t value);

  Block& body() { return module_.body; }

  /// Expects every target to leave in the outputs what the evaluator does.
  void expect_right(Options options = {.float_mode = FloatMode::strict});
  Status run(const Options& options);
  /// Of the last run.
  uint64_t result(const StoragePtr& output, int64_t element) const;
  std::string assembly(const std::string& target) const;
  std::string mlir() const;

 private:
  struct Data;
  Data& add_buffer(Storage::Kind kind, Type type, const Shape& shape, ir::Layout layout);
  Status run(const Executable& executable, bool against_the_end);
  void run_emulated(const Options& options);
  void compare(const std::vector<std::vector<std::byte>>& expected) const;

  Module module_;
  std::vector<std::unique_ptr<Data>> arguments_;
  std::mt19937_64 random_{1};
};

/// Values that arithmetic on a type tends to get wrong.
std::vector<uint64_t> awkward_values(Type type);

using LoopBody = std::function<Block(const Expr& counter)>;
Stmt loop(const Expr& begin, const Expr& end, const LoopBody& body, LoopKind kind = LoopKind::serial);
/// A vectorized loop of at most `lanes` lanes.
Stmt lanes_of(const Expr& begin, const Expr& end, int lanes, const LoopBody& body);
/// Covers [begin, end) with whole vectors, or with scalars if `lanes` is 1. The extent is a multiple of `lanes`.
Stmt whole_vectors(const Expr& begin, int extent, int lanes, const LoopBody& body);
/// Covers [begin, end) with vectors, of which the last may be shorter.
Stmt guarded_vectors(const Expr& begin, const Expr& end, int lanes, const LoopBody& body);

inline Stmt store(StoragePtr storage, std::vector<Expr> indices, Expr value) {
  return {Store{std::move(storage), std::move(indices), std::move(value)}};
}
inline Expr first_of(const StoragePtr& buffer, int d = 0) { return buffer_field(Op::buffer_min, buffer, d); }
inline Expr end_of(const StoragePtr& buffer, int d = 0) {
  return first_of(buffer, d) + buffer_field(Op::buffer_extent, buffer, d);
}
inline Expr clamped(const Expr& x, const StoragePtr& buffer) {
  return min(max(x, first_of(buffer)), end_of(buffer) - 1);
}

/// `usual`, or as many as WEFT_TEST_CASES asks for.
uint64_t random_cases(uint64_t usual);

int occurrences(const std::string& text, std::string_view word);

}  // namespace weft::test
