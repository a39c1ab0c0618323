// The shape of each kernel, and how one warp in the middle of its grid reaches the device's memory.
#include "explain/describe.hpp"
#include "explain/words.hpp"
#include "loop/gpu/launch.hpp"

namespace weft::ir::explain {

using namespace loop;

namespace {

constexpr int warp = 32;
constexpr int64_t sector_bytes = 32;  // the least that memory moves

/// Follows each thread through the first iteration of every loop.
class WarpWatcher {
 public:
  WarpWatcher(const Launch& launch, Values values) : launch_(launch), values_(std::move(values)) {
    for (size_t axis = 0; axis < launch.grid.size(); ++axis)
      values_.set(block_id(axis), values_.bits((launch.grid[axis] - 1) / 2));
    for (int thread = 0; thread < std::min(warp, launch.threads); ++thread) {
      values_.set(thread_id(launch.threads), thread);
      follow(launch.body);
    }
  }

  Fact fact() const {
    std::vector<std::string> parts;
    bool wastes = false;
    for (const auto& [name, touch] : touches_) {
      std::set<int64_t> sectors;
      for (const int64_t element : touch.elements) sectors.insert(element * touch.size / sector_bytes);
      const auto used = static_cast<double>(std::ssize(touch.elements) * touch.size);
      const auto moved = static_cast<double>(std::ssize(sectors) * sector_bytes);
      const bool coalesces = moved <= 2 * (used + sector_bytes);
      wastes |= !coalesces && !touch.is_unknown;
      parts.push_back(name + (touch.is_unknown ? " go by data or a Param"
                              : coalesces      ? " coalesce"
                                               : " do not coalesce: a warp uses " + percent(used / moved) +
                                                     " of the bytes that it moves"));
    }
    return {"accesses", parts.empty() ? "none are made" : joined(parts, "; "), wastes};
  }

 private:
  struct Touch {
    std::set<int64_t> elements;
    int64_t size = 1;
    bool is_unknown = false;
  };

  void note(const char* verb, const StoragePtr& flat, const loop::Expr& position) {
    if (std::ranges::count(launch_.views, flat, &Launch::View::flat) == 0) return;
    Touch& touch = touches_[verb + flat->name];
    const std::optional<int64_t> element = values_.number(position);
    touch.size = size_of(flat->type);
    touch.is_unknown |= !element;
    if (element) touch.elements.insert(*element);
  }

  void follow(const Block& block) {
    for (const Stmt& stmt : block) {
      if (const auto* let = stmt.as<Let>()) {
        if (let->value->op == Op::load) note("reads of ", let->value->storage, let->value[0]);
        values_.set(let->variable, values_.bits(let->value));
      }
      if (const auto* store = stmt.as<Store>()) note("writes of ", store->storage, store->indices[0]);
      if (const auto* update = stmt.as<Accumulate>()) note("atomics on ", update->storage, update->indices[0]);
      if (const auto* loop = stmt.as<For>()) values_.set(loop->variable, values_.bits(loop->begin));
      const auto* branch = stmt.as<If>();
      if (const auto holds = branch != nullptr ? values_.bits(branch->condition) : std::nullopt) {
        follow(*holds != 0 ? branch->then_body : branch->else_body);
      } else {
        for_each_block(stmt, [&](const Block& inner) { follow(inner); });
      }
    }
  }

  const Launch& launch_;
  Values values_;
  std::map<std::string, Touch> touches_;
};

Fact shape_of(const Launch& launch, Values& values) {
  std::vector<std::string> sides;
  for (const loop::Expr& side : launch.grid) {
    const std::optional<int64_t> blocks = values.number(side);
    sides.push_back(blocks ? figure(static_cast<double>(std::max<int64_t>(*blocks, 0))) : "?");
  }
  int64_t bytes = 0;
  for (const Stmt& stmt : launch.body) {
    const auto* array = stmt.as<Allocate>();
    if (array != nullptr && array->memory == Memory::gpu_shared)
      bytes += shared_bytes_of(array->storage->type, constant_of(array->dimensions[0].extent).value_or(0));
  }
  return {"kernel", joined(sides, " x ") + " blocks of " + counted(launch.threads, "thread") + ", with " +
                        (bytes == 0 ? "no" : byte_size(static_cast<double>(bytes)) + " of") + " shared memory"};
}

void find_kernels(const Study& study, const Block& block, const Function* produced, Values& values,
                  KernelFacts& facts) {
  for (const Stmt& stmt : block) {
    if (const auto* let = stmt.as<Let>()) values.set(let->variable, values.bits(let->value));
    if (const auto* loop = stmt.as<For>()) values.set(loop->variable, values.bits(loop->begin));
    const auto* branch = stmt.as<If>();
    if (const auto* launch = stmt.as<Launch>()) {
      facts[produced].push_back(shape_of(*launch, values));
      facts[produced].push_back(WarpWatcher(*launch, values).fact());
    } else if (const auto holds = branch != nullptr ? values.bits(branch->condition) : std::nullopt) {
      find_kernels(study, *holds != 0 ? branch->then_body : branch->else_body, produced, values, facts);
    } else {
      const Function* own = is_a<Produce>(stmt) ? study.function_of(stmt) : nullptr;
      for_each_block(stmt, [&](const Block& inner) {
        find_kernels(study, inner, own != nullptr ? own : produced, values, facts);
      });
    }
  }
}

}  // namespace

KernelFacts describe_kernels(const Study& study, const Arguments& arguments) {
  KernelFacts facts;
  if (!study.uses_gpu) return facts;
  Values values = arguments.values;
  for (const Argument& argument : study.flat_module.arguments) {
    const auto buffer = arguments.buffers.find(argument.storage.get());
    if (buffer == arguments.buffers.end()) continue;
    values.set(buffer_field(Op::device_offset, argument.storage, 0), 0);
    for (int d = 0; const weft_dim& dim : buffer->second.dims)
      values.set(buffer_field(Op::device_stride, argument.storage, d++), std::abs(dim.stride));
  }
  find_kernels(study, study.flat_module.body, nullptr, values, facts);
  return facts;
}

}  // namespace weft::ir::explain
