#include "loop/nest/memoize.hpp"

#include <weft/loop/memo_calls.hpp>

#include "loop/ir/accesses.hpp"
#include "loop/ir/builders.hpp"

namespace weft::ir::loop {
namespace {

/// The nodes that depend on a variable which the block binds.
ExprSet depending_on_inside(const Block& block, std::span<const Expr> roots) {
  ExprSet inside;
  for_each_stmt(block, [&](const Stmt& stmt) {
    if (const auto* let = stmt.as<Let>()) inside.insert(let->variable);
    if (const auto* loop = stmt.as<For>()) inside.insert(loop->variable);
  });
  for_each_node(roots, [&](const Expr& e) {
    if (std::ranges::any_of(e->operands, [&](const Expr& operand) { return inside.contains(operand); }))
      inside.insert(e);
  });
  return inside;
}

/// The scalars that a block takes from outside. A condition counts as one, so that a table which only asks whether the
/// output is empty serves outputs of every size.
std::vector<Expr> scalars_used_by(const Block& block) {
  std::vector<Expr> pending;
  for_each_stmt(block, [&](const Stmt& stmt) { std::ranges::copy(roots_of(stmt), std::back_inserter(pending)); });
  const ExprSet inside = depending_on_inside(block, pending);
  std::vector<Expr> scalars;
  for (ExprSet seen; !pending.empty();) {
    const Expr e = std::move(pending.back());
    pending.pop_back();
    if (e->op == Op::constant || !seen.insert(e).second) continue;
    const bool is_uniform = !inside.contains(e) && is_pure(e) && !e->has_approximations;
    if (is_uniform && (e->operands.empty() || e->type == Type::boolean)) {
      scalars.push_back(e);
    } else {
      pending.insert(pending.end(), e->operands.begin(), e->operands.end());
    }
  }
  return scalars;
}

Expr as_word(const Expr& scalar) {
  const Type type = scalar->type;
  return cast(Type::i64, is_float(type) ? reinterpret(integer_of_bits(bits_of(type), true), scalar) : scalar);
}

class Memoizer {
 public:
  Memoizer(Writer& writer, Residences& residences, Regions& regions, const Function& function)
      : writer_(writer), plan_(writer.plan()), residences_(residences), regions_(regions), function_(function) {}

  void run() {
    check_placement();
    Stmt production = std::move(writer_.block().back());
    writer_.block().pop_back();
    Block& body = production.as<Produce>()->body;
    Block work = take_feeders();
    append(work, std::move(body));
    check_no_pointers(work);
    for (const Function* source : sources_of(work)) add_key(*source);
    body = writer_.nested([&] { write_lookup(std::move(work)); });
    writer_.block().push_back(std::move(production));
  }

 private:
  [[noreturn]] void refuse(const std::string& reason) const { loop::refuse(*function_.memoize, reason); }

  void check_placement() const {
    const std::string& name = function_.name;
    for (const LoopKind kind : {LoopKind::vectorized, LoopKind::gpu_block, LoopKind::gpu_thread}) {
      if (writer_.is_inside(kind))
        refuse(name + " is computed inside a vector loop or a GPU loop; compute it further out");
    }
    if (function_.fused_with.size() > 1)
      refuse(name + " shares its loops through compute_with, so they cannot be skipped");
    if (!regions_.is_here(function_.store))
      refuse(name + " slides, so no iteration has all of it; store it where it is computed");
    if (std::ranges::any_of(function_.dimensions, &StorageDimension::fold))
      refuse(name + " is folded, but is needed in one piece");
  }

  bool is_member(const PlannedStage* stage) const { return stage != nullptr && members_.contains(stage->owner); }

  /// Whether it is computed here, and only for the members.
  bool is_feeder(const Function& other) const {
    return !other.is_output && other.fused_with.size() == 1 && regions_.is_here(other.compute) &&
           regions_.is_here(other.store) &&
           std::ranges::all_of(other.readers, [&](const PlannedStage* reader) { return is_member(reader); }) &&
           !decides_a_production(other);
  }

  /// Whether a condition for skipping some production here reads it.
  bool decides_a_production(const Function& other) const {
    Uses uses;
    for (const Stmt& stmt : writer_.block()) {
      const auto* production = stmt.as<Produce>();
      const auto is_its_own = [&](const Function* each) {
        return each->local_to == nullptr && storages_of(*each)[0] == production->storages[0];
      };
      if (production == nullptr || std::ranges::none_of(plan_.stored, is_its_own)) uses.add_all({stmt});
    }
    return std::ranges::any_of(storages_of(other), [&](const StoragePtr& each) { return uses.find(each) != nullptr; });
  }

  /// A window counts on what the iteration before it computed, which may have been skipped.
  void check_does_not_slide(const Function& inner) const {
    const auto residence = residences_.find(&inner);
    if (residence == residences_.end() || inner.local_to != nullptr) return;
    if (std::ranges::any_of(std::span(writer_.enclosures()).subspan(residence->second.store_depth),
                            &Enclosure::is_loop)) {
      refuse(inner.name + " is computed for " + function_.name + ", but slides across its productions; store " +
             inner.name + " no further out than " + function_.name);
    }
  }

  /// Finds the members, and takes the feeders' productions out of the block: they are skipped too.
  Block take_feeders() {
    members_.insert(&function_);
    std::unordered_set<StoragePtr> fed;
    for (auto next = plan_.stored.rbegin(); next != plan_.stored.rend(); ++next) {
      const Function& other = **next;
      if (&other == &function_) continue;
      if (std::ranges::any_of(other.compute.sites, [&](const Site& site) { return is_member(site.stage); })) {
        check_does_not_slide(other);
        members_.insert(&other);
      } else if (is_feeder(other)) {
        fed.insert(residences_.at(&other).storages[0]);
        members_.insert(&other);
      }
    }
    Block feeders;
    Block kept;
    for (Stmt& stmt : writer_.block()) {
      const auto* production = stmt.as<Produce>();
      (production != nullptr && fed.contains(production->storages[0]) ? feeders : kept).push_back(std::move(stmt));
    }
    writer_.block() = std::move(kept);
    return feeders;
  }

  void check_no_pointers(const Block& work) const {
    for_each_node(all_expressions(work), [&](const Expr& e) {
      if (e->type != Type::pointer) return;
      refuse(function_.name + " depends on a pointer" + (e->variable ? ", " + e->variable->name : "") +
             ", and no key can cover what that points to; pass the data as an Input");
    });
  }

  const std::vector<StoragePtr>& storages_of(const Function& function) const {
    const auto residence = residences_.find(&function);
    return residence == residences_.end() ? function.storages : residence->second.storages;
  }

  /// The Inputs and the stored Funcs that the work reads and does not compute.
  std::vector<const Function*> sources_of(const Block& work) const {
    Uses uses;
    uses.add_all({Produce{.body = work}});
    std::vector<const Function*> sources;
    for (const auto* list : {&plan_.given, &plan_.stored}) {
      for (const Function* other : *list) {
        if (other->kind == Image::Kind::constant || members_.contains(other)) continue;
        const auto is_used = [&](const StoragePtr& storage) { return uses.find(storage) != nullptr; };
        if (std::ranges::any_of(storages_of(*other), is_used)) sources.push_back(other);
      }
    }
    return sources;
  }

  Box box_read_of(const Function& source) {
    std::vector<PlannedStage*> readers = source.readers;
    std::erase_if(readers, [&](const PlannedStage* reader) { return !is_member(reader); });
    // An inexact index is clamped only to what is valid, so it may miss its own box.
    const bool may_read_any = std::ranges::any_of(readers, [&](const PlannedStage* reader) {
      return std::ranges::any_of(loads_from(source, reader->expressions()), [&](const Expr& read) {
        return std::ranges::any_of(read->operands, [&](const Expr& e) { return reader->inexact_indices.contains(e); });
      });
    });
    if (readers.empty())
      fail(Errc::internal, function_.where, function_.name + " uses " + source.name + " without reading it");
    Box box = may_read_any ? regions_.valid(source) : regions_.needed_by(source, readers, true);
    box.when = both(box.when, regions_.was_wanted(source));
    return box;
  }

  void add_key(const Function& source) {
    if (const auto residence = residences_.find(&source); residence != residences_.end()) {
      if (std::ranges::any_of(source.dimensions, &StorageDimension::fold)) {
        refuse(function_.name + " is found by the values of " + source.name +
               ", which is folded, but is needed in one piece");
      }
      residence->second.allow(std::vector<int64_t>(source.rank()), residence->second.run_ahead.value_or(0));
    }
    add_views(keys_, source, box_read_of(source));
  }

  void add_views(std::vector<CallStage::Argument>& views, const Function& function, const Box& box) const {
    CallStage::Argument view;
    for (const Interval& interval : box.intervals) {
      view.corner.push_back(plan_.simplify(interval.lo));
      view.box.push_back({view.corner.back(), plan_.simplify(select(box.when, interval.extent(), index(0)))});
    }
    if (const auto residence = residences_.find(&function); residence != residences_.end()) {
      view.corner = residence->second.address(view.corner);
    }
    for (const StoragePtr& storage : storages_of(function)) views.emplace_back(view).storage = storage;
  }

  CallStage::Argument write_scalars(const std::vector<Expr>& scalars) {
    const StoragePtr words = make_storage(function_.name + "_key", Storage::Kind::scratch, Type::i64, 1);
    const Expr count = index(std::ssize(scalars));
    writer_.add(Allocate{words, {{index(0), index(std::max<int64_t>(std::ssize(scalars), 1))}}}, function_.where);
    for (int64_t i = 0; i < std::ssize(scalars); ++i)
      writer_.add(Store{words, {index(i)}, as_word(scalars[i])}, function_.where);
    return {.storage = words, .corner = {index(0)}, .box = {{index(0), count}}};
  }

  void write_call(const Box& computed, const StoragePtr& found) {
    const MemoCall kind{found != nullptr, keys_.size(), function_.storages.size()};
    CallStage call{kind.function(), keys_, function_.name};
    add_views(call.arguments, function_, {computed.intervals, boolean(true)});
    if (found != nullptr) call.arguments.push_back({.storage = found});
    for (size_t i = kind.keys; i < call.arguments.size(); ++i) call.arguments[i].written = kind.recalls;
    writer_.when(both(computed.when, regions_.was_wanted(function_)),
                 [&] { writer_.add(std::move(call), function_.where); });
  }

  void write_lookup(Block work) {
    const Box& computed = regions_.computed(function_).storage();
    keys_.insert(keys_.begin(), write_scalars(scalars_used_by(work)));
    const StoragePtr found = make_storage(function_.name + "_found", Storage::Kind::scratch, Type::i32, 0);
    writer_.add(Allocate{found}, function_.where);
    writer_.add(Store{found, {}, zero(Type::i32)}, function_.where);
    write_call(computed, found);
    append(work, writer_.nested([&] { write_call(computed, nullptr); }));
    writer_.add(If{eq(load(found, {}), zero(Type::i32)), std::move(work)}, function_.where);
  }

  Writer& writer_;
  Plan& plan_;
  Residences& residences_;
  Regions& regions_;
  const Function& function_;
  std::unordered_set<const Function*> members_;  // the Function, its feeders, and what is computed inside those
  std::vector<CallStage::Argument> keys_;
};

}  // namespace

void memoize_production(Writer& writer, Residences& residences, Regions& regions, const Function& function) {
  if (function.memoize != nullptr) Memoizer(writer, residences, regions, function).run();
}

}  // namespace weft::ir::loop
