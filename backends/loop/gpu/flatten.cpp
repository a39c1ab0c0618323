#include <weft/loop/conventions.hpp>
#include "loop/gpu/kernel.hpp"

#include "loop/gpu/layout.hpp"
#include "loop/gpu/load_ahead.hpp"
#include "loop/gpu/passes.hpp"
#include "loop/gpu/shared_memory.hpp"
#include "loop/vector/indices.hpp"

#include <algorithm>
#include <map>
#include <set>

namespace weft::ir::loop {
namespace {

using Scope = KernelArray::Scope;

constexpr int64_t max_lanes = 64;
constexpr int64_t max_thread_bytes = 64 << 10;
constexpr uint32_t max_inlined_depth = 1000;

bool has_check(const Stmt& stmt) { return is_a<Assert>(stmt) || has_effects(stmt); }

class Flattener {
 public:
  /// `layouts` has each storage that the kernel does not allocate.
  Flattener(Stmt& stmt, FlatLayouts& layouts, const DeviceTraits& device, bool checked)
      : kernel_(stmt),
        device_(device),
        launch_(*stmt.as<Launch>()),
        layouts_(layouts),
        checked_(checked),
        clamps_(checked || any_stmt(launch_.body, has_check)) {}

  /// Returns what the host must check before the launch.
  Block run() {
    for (const auto& [variable, value] : std::exchange(launch_.words, {})) bind(variable, value);
    for (const auto& [flat, source] : std::exchange(launch_.views, {})) {
      layouts_[flat.get()] = layouts_.at(source.get()).flat();
      holders_[flat] = source;
    }
    Block body = flattened(launch_.body);
    for (const Spread& spread : spreads_) check_owners(spread);
    Block checks = divide_shared_memory(kernel_, arrays_, late_sizes_, device_);
    if (!clamps_) load_tiles_ahead(body, arrays_);
    launch_.body.clear();
    for (const KernelArray& array : arrays_) declare(array);
    append(launch_.body, std::move(body));
    return checks;
  }

 private:
  /// Storage of the block whose elements are spread over the threads' registers. Element `owned + offsets[i]` of each
  /// thread is its i-th.
  struct Spread {
    size_t array = 0;
    Origin where;
    std::optional<Linear> owned = {};
    std::vector<int64_t> offsets = {};
  };

  Block flattened(const Block& block) {
    Block out;
    for (const Stmt& stmt : block) {
      if (stmt.where.known()) where_ = stmt.where;
      if (lanes_of(stmt) > 1) kernel_.refuse(where_, "lane_id cannot be used on a GPU. Use a vectorize loop");
      if (!of_statement_.empty()) of_statement_ = {};
      std::visit([&](const auto& node) { add(node, out); }, stmt.node);
    }
    return out;
  }

  // Expressions.

  void bind(const Expr& variable, const Expr& value) {
    if (!bound_.insert_or_assign(variable, value).second) pure_ = {};
  }

  Expr named(const Expr& value, Block& out) {
    Expr variable = facts_.stand_in(value);
    own_variables_.insert(variable);
    out.push_back({Let{variable, value}, where_});
    return variable;
  }

  /// Its loads and checks go to `out`.
  Expr value_of(const Expr& e, Block& out) {
    if (e->operands.empty() && e->op != Op::load) {
      const auto found = bound_.find(e);
      return found == bound_.end() ? e : found->second;
    }
    ExprMap<Expr>& known = is_pure(e) ? pure_ : of_statement_;
    if (const auto found = known.find(e); found != known.end()) return found->second;
    Expr result = derive(e, values_of(e->operands, out), out);
    return known.emplace(e, std::move(result)).first->second;
  }

  std::vector<Expr> values_of(std::span<const Expr> expressions, Block& out) {
    std::vector<Expr> values;
    for (const Expr& e : expressions) values.push_back(value_of(e, out));
    return values;
  }

  Expr derive(const Expr& e, std::vector<Expr> operands, Block& out) {
    switch (e->op) {
      case Op::load: {
        const Expr position = flat_index(e->storage, operands, "read", out);
        return cast(e->type, named(load(array_of(e->storage).flat, {position}), out));
      }
      case Op::require:
        check(operands[0], *e->message, {operands.begin() + 2, operands.end()}, out);
        return operands[1];
      case Op::print:
        kernel_.refuse(where_, (e->message->traced ? "tracing " + e->message->traced->label : "print") +
                                   " cannot run on a GPU. Compute that Func on the host");
      case Op::call_extern: refuse_extern(*e->foreign);
      default: return with_operands(e, std::move(operands));
    }
  }

  [[noreturn]] void refuse_extern(const ForeignFunction& function) const {
    kernel_.refuse(where_, "the C function " + function.symbol +
                               " cannot run on a GPU. Compute the Func that calls it on the host, with compute_root()");
  }

  void check(const Expr& condition, const Message& message, std::vector<Expr> details, Block& out) {
    if (facts_.constant(condition) != 1) out.push_back({Assert{condition, message, std::move(details)}, where_});
  }

  // Arrays.

  KernelArray& array_of(const StoragePtr& named) {
    const StoragePtr& storage = holders_.contains(named) ? holders_.at(named) : named;
    const auto [found, is_new] = array_numbers_.try_emplace(storage.get(), arrays_.size());
    if (is_new) arrays_.push_back({make_storage(storage->name, storage->kind, flat_type(storage->type), 1), storage});
    return arrays_[found->second];
  }

  void declare(const KernelArray& array) {
    if (array.scope == Scope::device) return launch_.views.push_back({array.flat, array.source});
    launch_.body.push_back({Allocate{.storage = array.flat,
                                     .dimensions = {{index(0), index(array.count)}},
                                     .memory = array.scope == Scope::block ? Memory::gpu_shared : Memory::stack}});
  }

  Expr flat_index(const StoragePtr& storage, const std::vector<Expr>& indices, const char* verb, Block& out) {
    const FlatLayout& layout = layouts_.at(storage.get());
    if (checked_) check_bounds(*storage, layout, indices, verb, out);
    const auto spread = spread_numbers_.find(storage.get());
    const bool is_spread = spread != spread_numbers_.end();
    Linear flat = indices_.linear(layout.offset);
    for (size_t d = 0; d < indices.size(); ++d) {
      Expr step = indices_.linear(indices[d] - layout.mins[d]).to_expr();
      const Expr last = layout.extents[d] - 1;
      if (clamps_ && !is_spread && !facts_.range(step).within({0, facts_.range(last).low})) {
        step = max(min(step, last), index(0));
      }
      flat = flat + indices_.linear(step * layout.strides[d]);
    }
    return is_spread ? register_for(spreads_[spread->second], flat) : flat.to_expr();
  }

  void check_bounds(const Storage& storage, const FlatLayout& layout, std::vector<Expr> details, const char* verb,
                    Block& out) {
    Expr inside = boolean(true);
    for (size_t d = 0; d < layout.mins.size(); ++d) {
      const Expr step = indices_.linear(details[d] - layout.mins[d]).to_expr();
      inside = both(inside, both(le(index(0), step), lt(step, layout.extents[d])));
      details.insert(details.end(), {layout.mins[d], layout.mins[d] + layout.extents[d] - 1});
    }
    check(inside, bounds_message(storage, verb, where_), std::move(details), out);
  }

  Expr register_for(Spread& spread, const Linear& flat) {
    const int64_t offset = flat.constant();
    if (!spread.owned) spread.owned = flat.without_constant();
    if (*spread.owned != flat.without_constant()) refuse_spread(spread);
    if (std::ranges::count(spread.offsets, offset) == 0) spread.offsets.push_back(offset);
    arrays_[spread.array].count = std::max(arrays_[spread.array].count, std::ssize(spread.offsets));
    return index(std::ranges::find(spread.offsets, offset) - spread.offsets.begin());
  }

  void check_owners(const Spread& spread) {
    std::set<int64_t> elements;
    for (int thread = 0; spread.owned && thread < launch_.threads; ++thread) {
      const auto first =
          facts_.constant(substitute(spread.owned->to_expr(), {{thread_id(launch_.threads), index(thread)}}));
      for (const int64_t offset : spread.offsets) {
        if (!first || !elements.insert(*first + offset).second) refuse_spread(spread);
      }
    }
  }

  [[noreturn]] void refuse_spread(const Spread& spread) const {
    kernel_.refuse(spread.where,
                   arrays_[spread.array].source->name +
                       " cannot be kept in registers, since each of its elements is not proved to belong to one "
                       "thread. Give its stages and its readers the same tiles, with Tail::guard, and unroll the loops "
                       "inside their thread loops; or leave it in shared memory");
  }

  /// Gives it extents that the host knows, if it has no constant ones that suit shared memory. Returns their product.
  Expr size_late(Allocate& allocation) {
    Wide bytes = size_of(allocation.storage->type);
    for (const auto& dimension : allocation.dimensions)
      bytes = std::min<Wide>(bytes * std::max<Wide>(facts_.range(dimension.extent).high, 1), INT32_MAX);
    if (allocation.memory != Memory::gpu_shared || bytes <= device_.max_shared_bytes || device_.sure_shared_bytes == 0)
      return {};
    Allocate sized = allocation;
    Expr count = index(1);
    for (Allocate::Dimension& dimension : sized.dimensions) {
      const Expr most = bound_on_host(dimension.extent, own_variables_, facts_);
      if (!most) return {};
      dimension.extent = clamp(most, 0, INT32_MAX);
      count = min(count * dimension.extent, index(INT32_MAX));
    }
    if (facts_.constant(count)) return {};
    allocation = sized;
    return count;
  }

  /// Gives it constant extents, and returns their product.
  int64_t size_now(Allocate& allocation) {
    Wide count = 1;
    for (Allocate::Dimension& dimension : allocation.dimensions) {
      const Wide most = facts_.range(dimension.extent).high;
      count *= std::max<Wide>(most, 1);
      if (count >= INT32_MAX) {
        kernel_.refuse(where_, allocation.storage->name +
                                   " is stored inside a GPU loop, but has no small constant size. Split the loops "
                                   "around it by constants, bound() it, or store it outside the kernel");
      }
      dimension.extent = index(static_cast<int64_t>(std::max<Wide>(most, 0)));
    }
    return static_cast<int64_t>(count);
  }

  /// Each lane of a vector has its own.
  void choose_private_array(const StoragePtr& storage) {
    const auto is_alike = [&](size_t each) {
      return arrays_[each].source->name == storage->name && arrays_[each].source->type == storage->type;
    };
    const auto spare = std::ranges::find_if(spare_arrays_, is_alike);
    array_numbers_.erase(storage.get());
    if (spare != spare_arrays_.end()) {
      const size_t taken = array_numbers_[storage.get()] = *spare;
      std::erase(spare_arrays_, taken);
    }
    array_of(storage);
    private_arrays_.push_back(array_numbers_.at(storage.get()));
  }

  void add(const Allocate& node, Block& out) {
    const std::string& name = node.storage->name;
    if (node.memory == Memory::heap) kernel_.refuse(where_, name + " cannot be on the heap inside a GPU loop");
    Allocate allocation = node;
    for (Allocate::Dimension& dimension : allocation.dimensions)
      dimension = {value_of(dimension.min, out), value_of(dimension.extent, out)};
    const Expr late_count = size_late(allocation);
    const int64_t count = late_count ? 1 : size_now(allocation);
    layouts_[node.storage.get()] = dense_layout(allocation);
    const bool is_shared = node.memory == Memory::gpu_shared;
    if (is_shared && node.slot != 0) {
      holders_[node.storage] = slots_.try_emplace({node.slot, node.storage->type}, node.storage).first->second;
    }
    if (!is_shared) choose_private_array(node.storage);
    spread_numbers_.erase(node.storage.get());
    KernelArray& array = array_of(node.storage);
    const auto number = static_cast<size_t>(&array - arrays_.data());
    array.scope = is_shared ? Scope::block : Scope::thread;
    array.count = std::max(array.count, node.memory == Memory::registers ? 1 : count);
    if (late_count) late_sizes_.push_back({number, late_count});
    if (node.memory == Memory::registers) {
      spread_numbers_[node.storage.get()] = spreads_.size();
      spreads_.push_back({number, where_});
    }
    if (const int64_t bytes = array.count * size_of(node.storage->type);
        array.scope == Scope::thread && bytes > max_thread_bytes) {
      kernel_.refuse(where_,
                     name + " needs " + std::to_string(bytes) + " bytes in each thread, and the limit is " +
                         std::to_string(max_thread_bytes) + ". Compute it further in",
                     Errc::limit);
    }
  }

  // Statements.

  template <class Node>
  void add(const Node& /*node*/, Block& /*out*/) {
    kernel_.refuse(where_, "tasks and entry checks cannot run on a GPU");
  }

  void add(const Free& /*node*/, Block& /*out*/) {}
  static void add(const Barrier& node, Block& out) { out.push_back({node}); }
  void add(const CallStage& node, Block& /*out*/) { refuse_extern(*node.function); }
  void add(const Produce& node, Block& out) { append(out, flattened(node.body)); }

  void add(const Prefetch& node, Block& /*out*/) {
    kernel_.refuse(where_, "a GPU cannot prefetch " + node.storage->name + ". Stage it in shared memory with in()");
  }

  void add(const Let& let, Block& out) {
    const Expr value = value_of(let.value, out);
    bind(let.variable, value->depth > max_inlined_depth ? named(value, out) : value);
  }

  void add(const Assert& node, Block& out) {
    const Expr condition = value_of(node.condition, out);
    check(condition, node.message, values_of(node.details, out), out);
  }

  template <class Write>
  Store store_for(const Write& node, Block& out) {
    const Expr value = value_of(node.value, out);
    const Expr position = flat_index(node.storage, values_of(node.indices, out), "written", out);
    const StoragePtr& flat = array_of(node.storage).flat;
    return {flat, {position}, cast(flat->type, value)};
  }

  void add(const Store& node, Block& out) {
    Store store = store_for(node, out);
    out.push_back({std::move(store), where_});
  }

  void add(const Accumulate& node, Block& out) {
    Store store = store_for(node, out);
    if (node.atomic && array_of(node.storage).scope != Scope::thread) {
      out.push_back({Accumulate{store.storage, store.indices, node.op, store.value, true}, where_});
      return;
    }
    store.value = make(node.op, store.value->type, {named(load(store.storage, store.indices), out), store.value});
    out.push_back({std::move(store), where_});
  }

  void add(const If& node, Block& out) {
    Expr condition = value_of(node.condition, out);
    if (const auto decided = facts_.constant(condition)) {
      append(out, flattened(*decided != 0 ? node.then_body : node.else_body));
      return;
    }
    // Only one arm runs, so the second takes over the first's arrays.
    const size_t first = private_arrays_.size();
    const std::vector<size_t> spare = spare_arrays_;
    Block then_body = flattened(node.then_body);
    spare_arrays_ = spare;
    spare_arrays_.insert(spare_arrays_.end(), private_arrays_.begin() + static_cast<ptrdiff_t>(first),
                         private_arrays_.end());
    Block else_body = flattened(node.else_body);
    spare_arrays_ = spare;
    out.push_back({If{std::move(condition), std::move(then_body), std::move(else_body)}});
  }

  /// The condition is kept in a cell, since finding it may take statements.
  void add(const While& node, Block& out) {
    const StoragePtr cell = make_storage("again", Storage::Kind::scratch, Type::boolean, 0);
    const Stmt test{Store{cell, {}, node.condition}};
    append(out, flattened({{Allocate{.storage = cell, .memory = Memory::stack}}, test}));
    Block body = flattened(node.body);
    append(body, flattened({test}));
    out.push_back({While{load(array_of(cell).flat, {index(0)}), std::move(body)}, where_});
  }

  void add(const For& loop, Block& out) {
    const Origin where = where_;
    const Expr begin = indices_.linear(value_of(loop.begin, out)).to_expr();
    const Expr end = indices_.linear(value_of(loop.end, out)).to_expr();
    if (loop.kind == LoopKind::vectorized) {
      add_lanes(loop, begin, indices_.linear(end - begin).to_expr(), out);
      return;
    }
    const Expr counter = fresh_variable(loop.variable->variable->name);
    facts_.bind_loop(counter, begin, end);
    own_variables_.insert(counter);
    bind(loop.variable, counter);
    out.push_back({For{counter, begin, end, LoopKind::serial, flattened(loop.body)}, where});
  }

  void add_lanes(const For& loop, const Expr& begin, const Expr& extent, Block& out) {
    const auto lanes = static_cast<int64_t>(std::clamp<Wide>(facts_.range(extent).high, 0, loop.max_extent));
    if (lanes > max_lanes) {
      kernel_.refuse(where_,
                     "a vector has " + std::to_string(lanes) + " lanes, and the limit on a GPU is " +
                         std::to_string(max_lanes) + ". Use gpu_threads",
                     Errc::limit);
    }
    std::vector<Block> copies;
    for (int64_t lane = 0; lane < lanes; ++lane) {
      bind(loop.variable, begin + lane);
      copies.push_back(flattened(loop.body));
    }
    // The lanes of an Accumulate may name one element, so they must take turns.
    const bool may_merge = std::ranges::all_of(copies, is_straight) &&
                           !any_stmt(loop.body, [](const Stmt& stmt) { return stmt.as<Accumulate>() != nullptr; });
    const auto fewest = facts_.range(extent).low;
    if (may_merge && fewest >= lanes) return append(out, interleaved(std::move(copies)));
    Block ragged;
    for (int64_t lane = 0; lane < lanes - (may_merge ? 1 : 0); ++lane) {
      append(ragged, lane < fewest ? copies[lane] : Block{{If{lt(index(lane), extent), copies[lane]}}});
    }
    if (!may_merge) return append(out, std::move(ragged));
    out.push_back({If{le(index(lanes), extent), interleaved(std::move(copies)), std::move(ragged)}});
  }

  static bool is_straight(const Block& block) {
    return std::ranges::all_of(block, [](const Stmt& stmt) { return stmt.as<Let>() || stmt.as<Store>(); });
  }

  /// Lanes are independent, so the stores that end each can wait for all the others' loads.
  static Block interleaved(std::vector<Block> lanes) {
    Block block;
    Block stores;
    for (Block& lane : lanes) {
      auto last = lane.end();
      while (last != lane.begin() && std::prev(last)->as<Store>() != nullptr) --last;
      std::move(lane.begin(), last, std::back_inserter(block));
      std::move(last, lane.end(), std::back_inserter(stores));
    }
    append(block, std::move(stores));
    return block;
  }

  KernelName kernel_;
  const DeviceTraits& device_;
  Launch& launch_;
  StructuralFacts facts_;
  Indices indices_{facts_};
  FlatLayouts& layouts_;
  bool checked_, clamps_;
  Origin where_;
  ExprMap<Expr> bound_;
  ExprMap<Expr> pure_;  // valid until a name is bound again
  ExprMap<Expr> of_statement_;
  std::unordered_map<const Storage*, size_t> array_numbers_, spread_numbers_;
  std::vector<Spread> spreads_;
  std::vector<KernelArray> arrays_;
  std::vector<size_t> private_arrays_,
      spare_arrays_;  // in the order of their allocations; those that hold nothing here
  std::vector<LateSize> late_sizes_;
  ExprSet own_variables_;
  std::unordered_map<StoragePtr, StoragePtr> holders_;  // of each storage that lies in another's memory
  std::map<std::pair<int, Type>, StoragePtr> slots_;
};

void flatten_launches(Block& block, FlatLayouts& layouts, const DeviceTraits& device, bool checked) {
  for (Stmt& stmt : std::exchange(block, {})) {
    if (const auto* allocation = stmt.as<Allocate>()) layouts[allocation->storage.get()] = dense_layout(*allocation);
    if (is_a<Launch>(stmt)) {
      append(block, Flattener(stmt, layouts, device, checked).run());
    } else {
      for_each_block(stmt, [&](Block& inner) { flatten_launches(inner, layouts, device, checked); });
    }
    block.push_back(std::move(stmt));
  }
}

}  // namespace

void flatten_kernels(Module& module, const LowerOptions& options) {
  if (!options.device) return;
  FlatLayouts layouts = given_layouts(module);
  flatten_launches(module.body, layouts, *options.device, options.checked);
}

}  // namespace weft::ir::loop
