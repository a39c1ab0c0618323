#include "loop/gpu/wide_accesses.hpp"

#include <set>

#include <algorithm>

namespace weft::ir::emit {
namespace {

using namespace loop;

constexpr int64_t widest_access = 16;  // bytes
constexpr uint32_t max_depth = 24;     // the search does not remember nodes

class AlignedCopy {
 public:
  explicit AlignedCopy(GpuKernel& kernel) : kernel_(kernel) {
    for (const GpuKernel::Word& word : kernel.words) multiples_[word.variable] = 1;
  }

  void run() {
    for (const KernelArray* buffer : kernel_.buffers()) find_vectors(*buffer);
    Expr misalignment;
    ExprMap<Expr> aligned;
    for (const GpuKernel::Word& word : kernel_.words) {
      const int64_t multiple = multiples_[word.variable];
      if (multiple == 1) continue;
      const Expr rest = word.variable % multiple;
      misalignment = misalignment ? make(Op::bit_or, Type::u32, {misalignment, rest}) : rest;
      aligned[word.variable] = make(Op::bit_and, Type::u32, {word.variable, integer(Type::u32, -multiple)});
    }
    if (!misalignment) return;
    Block copy = kernel_.body;
    rewrite_exprs(copy, [&](const Expr& e) { return aligned.contains(e) ? aligned.at(e) : e; });
    kernel_.body = {{If{eq(misalignment, integer(Type::u32, 0)), std::move(copy), std::move(kernel_.body)}}};
  }

 private:
  void find_vectors(const KernelArray& buffer) {
    ExprMap<std::set<int64_t>> offsets;  // from each base
    const auto note = [&](const Expr& position) {
      const std::optional<int64_t> offset = position->op == Op::add ? constant_of(position[1]) : std::nullopt;
      offsets[offset ? position[0] : position].insert(offset.value_or(0));
    };
    for_each_stmt(kernel_.body, [&](const Stmt& stmt) {
      const auto* let = stmt.as<Let>();
      if (let != nullptr && let->value->storage == buffer.flat) note(let->value[0]);
      if (const auto* store = stmt.as<Store>(); store != nullptr && store->storage == buffer.flat)
        note(store->indices[0]);
    });
    for (const auto& [base, all] : offsets) {
      for (int64_t lanes = widest_access / size_of(buffer.flat->type); lanes > 1; lanes /= 2) {
        std::vector<Expr> words;
        if (!has_whole_vector(all, lanes) || !is_multiple(base, lanes, words)) continue;
        for (const Expr& word : words) multiples_[word] = std::max(multiples_[word], lanes);
        break;
      }
    }
  }

  static bool has_whole_vector(const std::set<int64_t>& offsets, int64_t lanes) {
    return std::ranges::any_of(offsets, [&](int64_t first) {
      return first % lanes == 0 && std::distance(offsets.find(first), offsets.lower_bound(first + lanes)) == lanes;
    });
  }

  bool is_word(const Expr& e) const { return e->op == Op::cast && multiples_.contains(e[0]); }

  /// Whether `e` is a multiple of `lanes` provided that the words are, which it adds to.
  bool is_multiple(const Expr& e, int64_t lanes, std::vector<Expr>& words) const {
    if (kernel_.facts.constant(e % lanes) == 0) return true;
    if (is_word(e)) {
      words.push_back(e[0]);
      return true;
    }
    if (e->depth > max_depth) return false;
    switch (e->op) {
      case Op::add:
      case Op::sub:
      case Op::min:
      case Op::max: return is_multiple(e[0], lanes, words) && is_multiple(e[1], lanes, words);
      case Op::mul: return is_multiple(e[is_word(e[1]) ? 1 : 0], lanes, words);  // a stride comes last
      default: return false;
    }
  }

  GpuKernel& kernel_;
  ExprMap<int64_t> multiples_;  // of each word
};

}  // namespace

void add_aligned_copy(GpuKernel& kernel) { AlignedCopy(kernel).run(); }

}  // namespace weft::ir::emit
