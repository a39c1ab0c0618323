#include "loop/ir/verify.hpp"

#include <weft/ir/build.hpp>
#include <weft/loop/conventions.hpp>

#include "loop/ir/builders.hpp"
#include "loop/ir/print_expr.hpp"
#include "loop/ir/spelling.hpp"
#include "loop/ir/typing.hpp"
#include "loop/ir/verify_tokens.hpp"
#include "loop/support/plain_text.hpp"

#include <algorithm>
#include <numeric>

namespace weft::ir::loop {
namespace {

/// The number of "{}" in a message, unless it has a stray brace.
std::optional<size_t> count_placeholders(std::string_view text) {
  size_t count = 0;
  for (size_t at = text.find_first_of("{}"); at != std::string_view::npos; at = text.find_first_of("{}", at + 2)) {
    const std::string_view pair = text.substr(at, 2);
    if (pair != "{}" && pair != "{{" && pair != "}}") return std::nullopt;
    if (pair == "{}") ++count;
  }
  return count;
}

class Verifier {
 public:
  void check(const Module& module) {
    for (const Argument& a : module.arguments) argument(a);
    for (const Constant& c : module.constants) constant(c);
    block(module.body);
  }

 private:
  /// Bindings are numbered in the order in which they are made. Number 0 is always in scope.
  struct Binding {
    size_t number = 0;
    const Block* block = nullptr;
    int thread = 0;
    bool freed = false;
  };
  /// A node that has been checked needs no second look while the latest binding that it uses is in scope. One that
  /// reads an allocation needs one in each statement, because of Free.
  struct Checked {
    size_t latest_binding = 0;
    const Stmt* stmt = nullptr;
  };
  /// What lies around the current statement.
  struct Place {
    const Block* block = nullptr;
    int thread = 0;
    const char* serial_only = nullptr;  // the kind of loop that forbids threads
    bool in_vector_loop = false;
    int mask_lanes = 1;
    const Launch* launch = nullptr;
    bool in_while = false;  // of that launch
  };

  [[noreturn]] void refuse(std::string message, bool is_limit = false) const {
    throw Finding{stmt_, std::move(message), is_limit};
  }

  void bind(const void* identity, const std::string& name) {
    if (!scope_.try_emplace(identity, Binding{in_scope_.size(), place_.block, place_.thread}).second) {
      refuse(in_quotes(name) + " is bound again inside its own scope");
    }
    in_scope_.push_back(true);
    bound_.push_back(identity);
  }

  void bind(const Expr& variable) {
    if (!variable || variable->op != Op::variable) refuse("only a variable can be bound");
    bind(variable->variable.get(), variable->variable->name);
  }

  void unbind_to(size_t count) {
    for (; bound_.size() > count; bound_.pop_back()) in_scope_[scope_.extract(bound_.back()).mapped().number] = false;
  }

  Binding& find(const void* identity, const std::string& name) {
    const auto found = scope_.find(identity);
    if (found == scope_.end()) refuse(in_quotes(name) + " is used outside its scope");
    if (found->second.freed) refuse(in_quotes(name) + " is used after it is freed");
    return found->second;
  }
  Binding& find(const StoragePtr& storage) { return find(storage.get(), storage->name); }

  void declare(const StoragePtr& storage, size_t dimensions) {
    if (storage->rank > WEFT_MAX_RANK) {
      refuse(in_quotes(storage->name) + " has more than " + std::to_string(WEFT_MAX_RANK) + " dimensions", true);
    }
    check_rank(*storage, dimensions);
    if (storage->type == Type::index && storage->kind != Storage::Kind::scratch) {
      refuse(in_quotes(storage->name) + " cannot have elements of type index; use i32 or i64");
    }
    bind(storage.get(), storage->name);
  }

  void check_rank(const Storage& storage, size_t count) const {
    if (std::cmp_equal(count, storage.rank)) return;
    refuse(in_quotes(storage.name) + " has " + std::to_string(storage.rank) + " dimensions, not " +
           std::to_string(count));
  }

  static bool is_argument(const Storage& s) {
    return s.kind == Storage::Kind::input || s.kind == Storage::Kind::output;
  }

  void argument(const Argument& a) {
    if (a.variable) {
      bind(a.variable);
      if (a.variable->type == Type::index) refuse("an argument cannot have type index; use i32 or i64");
      return;
    }
    if (!a.storage || !is_argument(*a.storage)) refuse("an argument must be a scalar, an input or an output");
    declare(a.storage, static_cast<size_t>(std::max(a.storage->rank, 0)));
    const bool can_interleave = a.layout.interleaved > 0 && a.storage->rank >= 2;
    if ((a.layout.any_stride >> a.storage->rank) != 0 || (a.layout.interleaved != 0 && !can_interleave)) {
      refuse("the layout of " + in_quotes(a.storage->name) + " does not fit its " + std::to_string(a.storage->rank) +
             " dimensions");
    }
  }

  void constant(const Constant& c) {
    declare(c.storage, c.dimensions.size());
    auto bytes = static_cast<double>(size_of(c.storage->type));
    for (const Constant::Dimension& d : c.dimensions) bytes *= std::max(d.extent, 0);
    if (c.storage->kind != Storage::Kind::constant || !c.bytes || bytes != static_cast<double>(c.bytes->size())) {
      refuse("the data of constant " + in_quotes(c.storage->name) + " does not match its shape");
    }
  }

  /// Returns the number of the latest binding that `e` uses.
  size_t expr(const Expr& e) {
    if (!e) refuse("an expression is missing");
    if (const auto found = checked_.find(e.get()); found != checked_.end()) {
      const Checked& c = found->second;
      if (in_scope_[c.latest_binding] && (!e->reads_mutable || c.stmt == stmt_)) return c.latest_binding;
    }
    size_t latest = 0;
    for (const Expr& operand : e->operands) latest = std::max(latest, expr(operand));
    if (!is_well_typed(e)) refuse(describe_types(e));
    if (e->op == Op::variable) latest = find(e->variable.get(), e->variable->name).number;
    if (e->storage) latest = std::max(latest, find(e->storage).number);
    if (e->op == Op::load) element(e->storage, e->operands);
    if (e->storage && e->op != Op::load) field(e);
    if (e->op == Op::thread_id || e->op == Op::block_id) latest = id(e);
    lanes(e);
    if (e->message && !is_probe(e))
      message(*e->message, e->operands.size() - (e->op == Op::require || is_conditional_print(*e.get()) ? 2 : 1));
    checked_[e.get()] = {latest, stmt_};
    return latest;
  }

  void expect(const Expr& e, Type type, const char* role) {
    expr(e);
    if (e->type == type) return;
    refuse(std::string(role) + " must be " + type_name(type) + ", but " + print(e) + " is " + type_name(e->type));
  }

  void field(const Expr& e) const {
    const bool has_dimension = e->op == Op::device_offset || std::cmp_less(e->bits, e->storage->rank);
    if (!is_argument(*e->storage) || flat_views_.contains(e->storage.get()) || !has_dimension) {
      refuse(print(e) + " is not a dimension of an argument");
    }
  }

  /// Returns the number of the launch's binding.
  size_t id(const Expr& e) const {
    const Launch* launch = place_.launch;
    if (launch == nullptr || launch->threads == 0) refuse(print(e) + " belongs in a launch that has threads");
    if (e->op == Op::block_id ? e->bits >= launch->grid.size() : std::cmp_not_equal(e->bits, launch->threads)) {
      refuse(print(e) + " does not fit a launch of " + std::to_string(launch->threads) + " threads and 3 axes");
    }
    return scope_.at(launch).number;
  }

  void lanes(const Expr& e) const {
    for (const Expr& operand : e->operands) same_lanes(operand->lanes, e->lanes);
  }

  void same_lanes(int a, int b) const {
    if (a == 1 || b == 1 || a == b) return;
    refuse("vectors of " + std::to_string(a) + " and of " + std::to_string(b) + " lanes do not mix");
  }

  void lanes(const Stmt& stmt) const {
    const int lanes = lanes_of(stmt);
    if (lanes == 1) return;
    for_each_expr(stmt, [&](const Expr& e) { same_lanes(e->lanes, lanes); });
    same_lanes(lanes, place_.mask_lanes);
    if (const auto* update = stmt.as<Accumulate>()) same_lanes(lanes, update->lanes);
    const bool is_end = is_loop(stmt, LoopKind::serial) && !varies(stmt.as<For>()->begin);
    if (is_end || is_a<Let>(stmt) || is_a<Store>(stmt) || is_a<Accumulate>(stmt) || is_a<Prefetch>(stmt) ||
        is_a<Assert>(stmt) || is_a<If>(stmt)) {
      return;
    }
    refuse("this statement cannot hold a vector");
  }

  Place masked_by(const Expr& e, Place place) {
    if (!varies(e)) return place;
    needs_allowed_ = false;
    place.serial_only = "vectorized";
    place.in_vector_loop = true;
    place.mask_lanes = e->lanes;
    return place;
  }

  void needs_all_lanes(const char* what) const {
    if (place_.mask_lanes > 1) refuse(std::string(what) + " cannot be under a condition that is a vector");
  }

  void message(const Message& m, size_t details) const {
    if (count_placeholders(m.text) == details) return;
    refuse("the message " + quote(m.text) + " needs one {} for each of its " + std::to_string(details) +
           " values, and {{ or }} for a brace");
  }

  void element(const StoragePtr& storage, const std::vector<Expr>& indices) {
    find(storage);
    check_rank(*storage, indices.size());
    for (const Expr& index : indices) expect(index, Type::index, "a subscript");
  }

  void box(const std::vector<Span>& spans) {
    for (const Span& s : spans) {
      expect(s.min, Type::index, "a min");
      expect(s.extent, Type::index, "an extent");
    }
  }

  void writable(const Storage& storage) const {
    if (is_writable(storage)) return;
    refuse(in_quotes(storage.name) + (storage.kind == Storage::Kind::input ? " is an input" : " is a constant") +
           ", so it cannot be written");
  }

  void may_use_threads(const char* what) const {
    if (place_.serial_only != nullptr)
      refuse(std::string(what) + " cannot be inside a " + place_.serial_only + " loop");
  }

  void use_chain(const ChainPtr& chain) {
    if (find(chain.get(), chain->name).thread == place_.thread) return;
    refuse("chain " + in_quotes(chain->name) + " is declared outside this task or parallel loop; declare one inside");
  }

  void tokens(const std::vector<Token>& all) {
    for (const Token& token : all) {
      use_chain(token.chain);
      if (token.age >= 0 && token.age < token.chain->depth) continue;
      refuse("chain " + in_quotes(token.chain->name) + " has depth " + std::to_string(token.chain->depth) +
             ", so it has no token of age " + std::to_string(token.age));
    }
  }

  void block(const Block& body) { block(body, place_); }

  void block(const Block& body, Place place) {
    place.block = &body;
    const Place outer = std::exchange(place_, place);
    const size_t outer_bindings = bound_.size();
    for (const Stmt& stmt : body) {
      stmt_ = &stmt;
      const bool may_precede_needs = is_a<Let>(stmt) || is_a<Assert>(stmt) || is_a<If>(stmt) || is_a<Copy>(stmt);
      if (!may_precede_needs && stmt.as<Needs>() == nullptr) needs_allowed_ = false;
      lanes(stmt);
      std::visit([&](const auto& s) { this->statement(s); }, stmt.node);
    }
    unbind_to(outer_bindings);
    place_ = outer;
  }

  void statement(const Let& s) {
    expr(s.value);
    bind(s.variable);
    expect(s.value, s.variable->type, "the value of a let");
    if (s.variable->lanes != s.value->lanes) refuse("a name must have as many lanes as its value");
  }

  template <class Write>
  void write(const Write& s) {
    element(s.storage, s.indices);
    writable(*s.storage);
    expect(s.value, s.storage->type, "a stored value");
  }

  void statement(const Store& s) { write(s); }

  void statement(const Accumulate& s) {
    write(s);
    if (operation(s.op).has(Operation::accumulates)
            ? accepts(ir::operation(s.op).accepts, s.storage->type) && !is_half(s.storage->type)
            : s.op == Op::saturating_add && is_unsigned(s.storage->type)) {
      return;
    }
    refuse(in_quotes(s.storage->name) + " cannot accumulate with this operation; numbers have add, mul, min and max, " +
           "integers and booleans have bit_and, bit_or and bit_xor, and unsigned integers have saturating_add");
  }

  void statement(const For& s) {
    expect(s.begin, Type::index, "a loop bound");
    expect(s.end, Type::index, "a loop bound");
    if (s.only_while) early_exit(s);
    const size_t outer_bindings = bound_.size();
    bind(s.variable);
    expect(s.variable, Type::index, "a loop variable");
    block(s.body, masked_by(s.only_while ? s.only_while : s.end, masked_by(s.end, inside(s))));
    unbind_to(outer_bindings);
  }

  void early_exit(const For& s) {
    expect(s.only_while, Type::boolean, "a condition");
    if (s.kind != LoopKind::serial && s.kind != LoopKind::unrolled)
      refuse("only a loop over range() or unroll() can have only_while");
    if (s.only_while->has_effects || s.begin->has_effects || s.end->has_effects)
      refuse("with only_while, neither the condition nor the bounds can require, print or call; name the value first");
    if (place_.launch != nullptr && place_.launch->threads != 0)
      refuse("in a launch that has threads, write a while loop in place of only_while");
  }

  Place inside(const For& s) {
    Place place = place_;
    if ((s.kind == LoopKind::vectorized || s.kind == LoopKind::unrolled) && s.max_extent < 1) {
      refuse("a loop over " + std::string(name_of(s.kind)) +
             "() needs a constant bound on its extent: add max_extent=N");
    }
    if (s.kind == LoopKind::parallel) {
      may_use_threads("a parallel loop");
      place.thread = ++threads_;
    } else if (s.kind == LoopKind::vectorized) {
      if (s.max_extent > max_vector_width) {
        refuse("a vectorized loop has " + std::to_string(s.max_extent) + " lanes, and the limit is " +
                   std::to_string(max_vector_width),
               true);
      }
      place.serial_only = "vectorized";
      place.in_vector_loop = true;
    } else if (is_gpu(s.kind)) {
      if (place.in_vector_loop) refuse("a GPU loop cannot be inside a vectorized loop");
      if (place.launch != nullptr && place.launch->threads != 0)
        refuse("a launch that has threads cannot hold a GPU loop");
      place.serial_only = "GPU";
    }
    return place;
  }

  void statement(const While& s) {
    expect(s.condition, Type::boolean, "a condition");
    needs_all_lanes("a while loop");
    Place place = place_;
    place.in_while = place.launch != nullptr;
    block(s.body, place);
  }

  void statement(const If& s) {
    expect(s.condition, Type::boolean, "a condition");
    block(s.then_body, masked_by(s.condition, place_));
    block(s.else_body, masked_by(s.condition, place_));
  }

  void statement(const Allocate& s) {
    const std::string name = in_quotes(s.storage->name);
    if (s.storage->kind != Storage::Kind::scratch)
      refuse(name + " is an argument or a constant, and cannot be allocated");
    for (const Allocate::Dimension& d : s.dimensions) {
      if (d.fold < 0) refuse("a ring of " + name + " needs at least one slot");
      if (d.fold == 0) box({{d.min, d.extent}});
      if (d.fold != 0) rings_.insert(s.storage.get());
    }
    std::vector<int> dimensions(s.dimensions.size());
    std::iota(dimensions.begin(), dimensions.end(), 0);
    declare(s.storage, s.dimensions.size());
    if (!s.order.empty() && !std::ranges::is_permutation(s.order, dimensions)) {
      refuse("the order of " + name + " must list each dimension once");
    }
    if (s.run_ahead < 0) refuse("the run_ahead of " + name + " is negative");
  }

  void statement(const Free& s) {
    Binding& binding = find(s.storage);
    if (s.storage->kind != Storage::Kind::scratch || binding.block != place_.block) {
      refuse(in_quotes(s.storage->name) + " can be freed only in the block that allocates it");
    }
    binding.freed = true;
  }

  void statement(const Produce& s) {
    for (const StoragePtr& storage : s.storages) {
      find(storage);
      writable(*storage);
    }
    if (s.async) may_use_threads("an asynchronous producer");
    block(s.body);
  }

  void statement(const Assert& s) {
    expect(s.condition, Type::boolean, "a condition");
    for (const Expr& detail : s.details) expr(detail);
    message(s.message, s.details.size());
  }

  void statement(const Needs& s) {
    if (!std::exchange(needs_allowed_, false)) {
      refuse("needs() can appear once, and only named values, asserts and ifs can come before it or around it");
    }
    for (const Needs::Need& need : s.needs) {
      find(need.storage);
      if (!is_argument(*need.storage))
        refuse("needs() is for arguments, and " + in_quotes(need.storage->name) + " is not one");
      check_rank(*need.storage, need.box.size());
      box(need.box);
    }
  }

  void statement(const Prefetch& s) { element(s.storage, s.indices); }

  void statement(const CallStage& s) {
    if (!s.function) refuse("an extern stage has no function");
    needs_all_lanes("an extern stage");
    for (const CallStage::Argument& a : s.arguments) {
      if (a.scalar) {
        expr(a.scalar);
        continue;
      }
      element(a.storage, a.corner);
      if (a.box.size() > a.corner.size()) check_rank(*a.storage, a.box.size());
      box(a.box);
      if (a.written) writable(*a.storage);
    }
  }

  void statement(const DeclareChain& s) {
    may_use_threads("a chain");
    if (s.chain->depth < 1 || s.chain->depth > max_chain_depth) {
      refuse("the depth of a chain must be from 1 to " + std::to_string(max_chain_depth), s.chain->depth > 0);
    }
    bind(s.chain.get(), s.chain->name);
  }

  void statement(const Task& s) {
    may_use_threads("a task");
    use_chain(s.chain);
    tokens(s.after);
    if (std::ranges::none_of(s.after, [&](const Token& t) { return t.chain == s.chain && t.age == 0; })) {
      refuse("a task must follow the last one of its own chain; add " + s.chain->name + "[0] to its 'after' list");
    }
    block(s.body, {.thread = ++threads_});
  }

  void statement(const Await& s) {
    may_use_threads("a wait");
    tokens(s.tokens);
  }

  void statement(const Launch& s) {
    if (place_.serial_only != nullptr)
      refuse("a launch cannot be inside a " + std::string(place_.serial_only) + " loop");
    for_each_expr(*stmt_, [&](const Expr& e) {
      expr(e);
      if (!is_pure(e)) refuse("the grid and the words of a launch cannot load or have effects; name the value first");
    });
    for (const Expr& extent : s.grid) expect(extent, Type::index, "an extent of a grid");
    if (s.threads < 0 || s.threads > max_gpu_threads) {
      refuse("a block has from 1 to " + std::to_string(max_gpu_threads) + " threads", s.threads > 0);
    }
    const bool is_one_nest = s.body.size() == 1 && is_a<For>(s.body[0]) && is_gpu(s.body[0].as<For>()->kind);
    if (s.threads == 0 && !is_one_nest)
      refuse("a launch holds one loop over gpu_blocks or gpu_threads, or has threads=N");
    const size_t outer_bindings = bound_.size();
    for (const Launch::View& each : s.views) view(each);
    for (const auto& [variable, value] : s.words) {
      expect(value, Type::u32, "a word");
      bind(variable);
    }
    bind(&s, "launch");
    Place place = place_;
    place.serial_only = "GPU";
    place.launch = &s;
    block(s.body, place);
    unbind_to(outer_bindings);
  }

  void view(const Launch::View& v) {
    find(v.source);
    if (flat_views_.contains(v.source.get()) || rings_.contains(v.source.get())) {
      refuse(in_quotes(v.source->name) + " is a ring or a view, and has no flat view");
    }
    declare(v.flat, 1);
    flat_views_.insert(v.flat.get());
  }

  void statement(const Barrier& /*s*/) const {
    if (place_.launch == nullptr || place_.launch->threads == 0 || place_.in_while || place_.in_vector_loop) {
      refuse("a barrier belongs in a launch that has threads, outside its while loops and vectorized loops");
    }
  }

  void statement(const Copy& s) {
    find(s.storage);
    writable(*s.storage);
    if (place_.launch != nullptr) refuse(std::string(name_of(s.kind)) + "() belongs to the host");
  }

  const Stmt* stmt_ = nullptr;
  Place place_;
  int threads_ = 0;
  bool needs_allowed_ = true;
  std::unordered_map<const void*, Binding> scope_;
  std::vector<const void*> bound_;       // the keys of scope_, oldest first
  std::vector<bool> in_scope_ = {true};  // by the binding's number
  std::unordered_map<const Node*, Checked> checked_;
  std::unordered_set<const Storage*> flat_views_, rings_;
};

}  // namespace

std::optional<Finding> find_fault(const Module& module, uint64_t max_token_steps) {
  try {
    Verifier().check(module);
  } catch (Finding& finding) {
    return std::move(finding);
  }
  return find_token_fault(module, max_token_steps);
}

void verify(const Module& module) {
  const std::optional<Finding> finding = find_fault(module);
  if (!finding) return;
  const bool has_place = finding->stmt != nullptr && finding->stmt->where.known();
  fail(Errc::internal, has_place ? Location(finding->stmt->where) : module.where,
       "the IR of " + in_quotes(module.name) + " is invalid after pass " + in_quotes(module.last_pass) + ": " +
           finding->message);
}

}  // namespace weft::ir::loop
