#include "loop/passes/splice.hpp"

#include <weft/ir/float_modes.hpp>
#include <weft/ir/format.hpp>

#include "loop/ir/spelling.hpp"

#include <algorithm>

namespace weft::ir::loop {
namespace {

/// Makes one copy of a script's body, with names of its own, that works on the caller's storage.
class Splicer {
 public:
  Splicer(const ScriptStage& script, const LowerOptions& options)
      : script_(script.module()), checks_(script.needs_checks() && !options.trusted) {
    approximate_floats(script_.body, options.float_mode, options.float_unit);
  }

  void splice(const CallStage& call, const Origin& where, Block& into) {
    where_ = where;
    for (size_t i = 0; i < call.arguments.size(); ++i) bind(script_.arguments[i], call.arguments[i], into);
    for (const Constant& constant : script_.constants) {
      View& view = views_[constant.storage] = {constant.storage};
      for (const Constant::Dimension& d : constant.dimensions) view.box.push_back({index(d.min), index(d.extent)});
    }
    std::ranges::move(block(script_.body), std::back_inserter(into));
  }

 private:
  /// A storage as the script sees it.
  struct View {
    StoragePtr storage;
    std::vector<Span> box = {};     // a ring's span is null
    std::vector<Expr> corner = {};  // of an argument: where the box starts in `storage`
  };

  Expr let(const std::string& name, const Expr& value, Block& into) const {
    Expr variable = fresh_variable(name, value->type);
    into.push_back({Let{variable, value}, where_});
    return variable;
  }

  void bind(const Argument& parameter, const CallStage::Argument& given, Block& into) {
    if (parameter.variable) {
      into.push_back({Let{renamed(parameter.variable), given.scalar}, where_});
      return;
    }
    View& view = views_[parameter.storage] = {given.storage};
    const std::string& name = parameter.storage->name;
    for (const Span& span : given.box) {
      view.box.push_back({let(name + "_min", span.min, into), let(name + "_extent", max(span.extent, index(0)), into)});
    }
    for (const Expr& first : given.corner) view.corner.push_back(let(name + "_corner", first, into));
  }

  Expr renamed(const Expr& variable) {
    Expr& copy = variables_[variable];
    if (!copy) copy = fresh_variable(variable->variable->name, variable->type, variable->lanes);
    return copy;
  }

  ChainPtr renamed(const ChainPtr& chain) {
    ChainPtr& copy = chains_[chain];
    if (!copy) copy = std::make_shared<const Chain>(*chain);
    return copy;
  }

  std::string place() const { return escape_braces(where_.known() ? where_.text() : script_.name) + ": "; }

  Expr checked(const Expr& i, const Storage& storage, size_t dimension, const Span& span) const {
    const std::string text = place() + "an access to '" + escape_braces(storage.name) +
                             "' is out of bounds: dimension " + std::to_string(dimension) +
                             " has min {} and extent {}, but the index is {}";
    return make({.op = Op::require,
                 .operands = {both(le(span.min, i), lt(i, span.min + span.extent)), i, span.min, span.extent, i},
                 .message = std::make_shared<const Message>(Message{Errc::out_of_bounds, text})});
  }

  void redirect(StoragePtr& storage, std::vector<Expr>& indices, bool checks) const {
    const View& view = views_.at(storage);
    for (size_t d = 0; d < indices.size(); ++d) {
      if (checks && view.box[d].min) indices[d] = checked(indices[d], *storage, d, view.box[d]);
      if (!view.corner.empty()) indices[d] = indices[d] - view.box[d].min + view.corner[d];
    }
    for (size_t d = indices.size(); d < view.corner.size(); ++d) indices.push_back(view.corner[d]);
    storage = view.storage;
  }

  Expr rewrite(const Expr& e) {
    if (e->op == Op::variable) return renamed(e);
    if (e->op == Op::buffer_min) return views_.at(e->storage).box[e->bits].min;
    if (e->op == Op::buffer_extent) return views_.at(e->storage).box[e->bits].extent;
    if (e->op != Op::load) return e;
    StoragePtr storage = e->storage;
    std::vector<Expr> indices = e->operands;
    redirect(storage, indices, checks_);
    return load(std::move(storage), std::move(indices));
  }

  Block block(Block body) {
    Block result;
    for (Stmt& stmt : body) {
      static_cast<Location&>(where_) = stmt.where;
      stmt.where = where_;
      Rewriter rewriter([&](const Expr& e) { return rewrite(e); });  // one for each statement: a check names its line
      for_each_expr(stmt, [&](Expr& e) { e = rewriter(e); });
      std::visit([&](auto& s) { this->adapt(s, result); }, stmt.node);
      for_each_block(stmt, [&](Block& inner) { inner = block(std::move(inner)); });
      if (stmt.as<Needs>() == nullptr && stmt.as<Copy>() == nullptr) result.push_back(std::move(stmt));
    }
    return result;
  }

  // Each of these may add statements to go before its own.

  template <class Other>
  void adapt(Other& /*s*/, Block& /*before*/) {}
  void adapt(Let& s, Block& /*before*/) { s.variable = renamed(s.variable); }
  void adapt(For& s, Block& before) {
    s.variable = renamed(s.variable);
    if (checks_) check_max_extent(s, where_, before);
  }
  void adapt(Store& s, Block& /*before*/) { redirect(s.storage, s.indices, checks_); }
  void adapt(Accumulate& s, Block& /*before*/) { redirect(s.storage, s.indices, checks_); }
  void adapt(Prefetch& s, Block& /*before*/) { redirect(s.storage, s.indices, false); }
  void adapt(Free& s, Block& /*before*/) { s.storage = views_.at(s.storage).storage; }
  void adapt(DeclareChain& s, Block& /*before*/) { s.chain = renamed(s.chain); }

  void adapt(Launch& s, Block& /*before*/) {
    for (Launch::Word& word : s.words) word.variable = renamed(word.variable);
  }

  void adapt(Task& s, Block& /*before*/) {
    s.chain = renamed(s.chain);
    for (Token& token : s.after) token.chain = renamed(token.chain);
  }

  void adapt(Await& s, Block& /*before*/) {
    for (Token& token : s.tokens) token.chain = renamed(token.chain);
  }

  void adapt(Produce& s, Block& /*before*/) {
    for (StoragePtr& storage : s.storages) storage = views_.at(storage).storage;
  }

  void adapt(Allocate& s, Block& before) {
    const Storage& old = *s.storage;
    View& view = views_[s.storage] = {make_storage(old.name, old.kind, old.type, old.rank)};
    const auto keep = [&](Expr& e, const char* suffix) {
      if (e->op != Op::constant) e = let(old.name + suffix, e, before);
      return e;
    };
    for (Allocate::Dimension& d : s.dimensions) {
      view.box.push_back(d.fold != 0 ? Span{} : Span{keep(d.min, "_min"), keep(d.extent, "_extent")});
    }
    s.storage = view.storage;
  }

  void adapt(Needs& s, Block& before) {
    for (const Needs::Need& need : s.needs) {
      Expr is_empty = boolean(false);
      for (const Span& span : need.box) is_empty = either(is_empty, le(span.extent, index(0)));
      for (size_t d = 0; d < need.box.size(); ++d) {
        const Span& wanted = need.box[d];
        const Span& given = views_.at(need.storage).box[d];
        const Expr covers = both(le(given.min, wanted.min), le(wanted.min + wanted.extent, given.min + given.extent));
        const std::string text = place() + "the script needs min {} and extent {} of '" +
                                 escape_braces(need.storage->name) + "' in dimension " + std::to_string(d) +
                                 ", but its stage has min {} and extent {}";
        before.push_back({Assert{either(is_empty, covers),
                                 {Errc::out_of_bounds, text},
                                 {wanted.min, wanted.extent, given.min, given.extent}},
                          where_});
      }
    }
  }

  Module script_;
  bool checks_;
  Origin where_;
  ExprMap<Expr> variables_;
  std::unordered_map<StoragePtr, View> views_;
  std::unordered_map<ChainPtr, ChainPtr> chains_;
};

const ScriptStage* script_of(const Stmt& stmt) {
  const auto* call = stmt.as<CallStage>();
  return call == nullptr ? nullptr : call->function->script.get();
}

void splice_block(Block& body, std::vector<Constant>& constants, const LowerOptions& options) {
  for (Stmt& stmt : body) for_each_block(stmt, [&](Block& inner) { splice_block(inner, constants, options); });
  if (std::ranges::none_of(body, script_of)) return;
  for (Stmt& stmt : std::exchange(body, {})) {
    const ScriptStage* script = script_of(stmt);
    if (script == nullptr) {
      body.push_back(std::move(stmt));
      continue;
    }
    Splicer(*script, options).splice(*stmt.as<CallStage>(), stmt.where, body);
    for (const Constant& constant : script->module().constants) {
      if (std::ranges::find(constants, constant.storage, &Constant::storage) == constants.end())
        constants.push_back(constant);
    }
  }
}

}  // namespace

void check_max_extent(const For& loop, const Origin& where, Block& before) {
  if (loop.kind != LoopKind::vectorized && loop.kind != LoopKind::unrolled) return;
  const int64_t evident = implied_max_extent(loop.kind, loop.begin, loop.end);
  if ((evident != 0 && evident <= loop.max_extent) || loop.begin->has_effects || loop.end->has_effects) return;
  const std::string text = place_of(where) + escape_braces("the loop over '" + loop.variable->variable->name) +
                           "' runs from {} to {}, which exceeds its max_extent of " + std::to_string(loop.max_extent);
  before.push_back(
      {Assert{le(loop.end - loop.begin, index(loop.max_extent)), {Errc::out_of_bounds, text}, {loop.begin, loop.end}},
       where});
}

void splice_scripts(Module& module, const LowerOptions& options) {
  splice_block(module.body, module.constants, options);
}

void approximate_floats(Block& script, FloatMode mode, FloatUnit unit) {
  rewrite_exprs(script,
                [&](const Expr& e) { return is_approximate_under(mode, unit, e->op, e->type) ? approximated(e) : e; });
}

}  // namespace weft::ir::loop
