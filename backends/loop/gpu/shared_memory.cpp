#include "loop/gpu/shared_memory.hpp"

#include <weft/ir/format.hpp>

#include "loop/arith/linear.hpp"

#include <set>

namespace weft::ir::loop {
namespace {

class HostBounder {
 public:
  HostBounder(const ExprSet& own, StructuralFacts& facts) : own_(own), facts_(facts) {}

  /// A min, a max or a select is taken apart inside its sum, so that what its sides share with the other terms cancels.
  Expr most_of(const Linear& sum) {
    if (--budget_ < 0 || sum.overflowed()) return {};
    for (const auto& [atom, factor] : sum.terms()) {
      if (is_on_host(atom) || (!is_extreme(atom->op) && atom->op != Op::select)) continue;
      const auto with = [&, &atom = atom, &factor = factor](const Expr& side) {
        return most_of(sum + Linear((side - atom) * factor));
      };
      const Expr a = with(atom->operands.end()[-2]), b = with(atom->operands.back());
      if (atom->op == Op::select || (atom->op == Op::max) == (factor > 0)) return a && b ? max(a, b) : Expr();
      return a && b ? min(a, b) : a ? a : b;
    }
    Expr total = index(sum.constant());
    for (const auto& [atom, factor] : sum.terms()) {
      const Wide end = factor > 0 ? facts_.range(atom).high : facts_.range(atom).low;
      if (!is_on_host(atom) && (end > longest || end < -longest)) return {};
      total = total + (is_on_host(atom) ? atom : index(static_cast<int64_t>(end))) * factor;
    }
    return total;
  }

 private:
  static constexpr Wide longest = 1 << 16;

  bool is_on_host(const Expr& e) const {
    bool is_known = is_pure(e);
    for_each_node(e, [&](const Expr& node) {
      is_known &= node->op != Op::block_id && node->op != Op::thread_id && !own_.contains(node);
    });
    return is_known;
  }

  const ExprSet& own_;
  StructuralFacts& facts_;
  int budget_ = 256;
};

}  // namespace

Expr bound_on_host(const Expr& e, const ExprSet& own, StructuralFacts& facts) {
  return HostBounder(own, facts).most_of(Linear(e));
}

Block divide_shared_memory(const KernelName& kernel, std::vector<KernelArray>& arrays,
                           const std::vector<LateSize>& late, const DeviceTraits& device) {
  std::set<size_t> sized_late;
  for (const LateSize& each : late) sized_late.insert(each.array);
  int64_t bytes = 0;
  std::string parts;
  for (const KernelArray& array : arrays) {
    if (array.scope != KernelArray::Scope::block) continue;
    bytes += shared_bytes_of(array.flat->type, array.count);
    parts += (parts.empty() ? "" : ", ") + array.source->name + ": " +
             std::to_string(array.count * size_of(array.flat->type));
  }
  if (bytes > device.max_shared_bytes) {
    kernel.refuse({},
                  "it needs " + std::to_string(bytes) + " bytes of shared memory (" + parts + "), and the limit is " +
                      std::to_string(device.max_shared_bytes) + ". Use smaller tiles",
                  Errc::limit);
  }
  for (const size_t number : sized_late) {
    const int64_t share = std::max<int64_t>(device.sure_shared_bytes - bytes, 0) / std::ssize(sized_late) / 16 * 16;
    arrays[number].count += share / size_of(arrays[number].flat->type);
  }
  Block checks;
  for (const auto& [number, count] : late) {
    const KernelArray& array = arrays[number];
    const std::string text = escape_braces(kernel.title() + ": " + array.source->name) +
                             " needs {} elements of shared memory, and has room for " + std::to_string(array.count) +
                             ". Use smaller tiles, or give its size a constant bound";
    const Assert check{le(count, index(array.count)), {Errc::limit, text}, {count}};
    checks.push_back({check, kernel.where});
  }
  return checks;
}

}  // namespace weft::ir::loop
