#include "loop/nest/writer.hpp"

namespace weft::ir::loop {

void Writer::check(const Expr& condition, Errc code, const std::string& text, std::vector<Expr> details) {
  const Expr simple = plan_.simplify(condition);
  if (is_constant(simple, 1)) return;
  for (Expr& detail : details) detail = plan_.simplify(detail);
  add(Assert{simple, {code, text}, std::move(details)});
}

Expr Writer::let(const Expr& value, const std::string& label) {
  Expr variable = fresh_variable(label, value->type);
  add(Let{variable, value});
  plan_.facts.bind_let(variable, value);
  bindings_[variable] = {value, enclosures_.size()};
  return variable;
}

Expr Writer::name(const Expr& value, const std::string& label) {
  Expr simple = plan_.simplify(value);
  if (is_simple_sum(simple)) return simple;
  if (simple->reads_mutable || simple->has_effects) return let(simple, label);
  Expr& known = names_[simple];
  if (!known) {
    in_scope_.push_back(simple);
    known = let(simple, label);
  }
  return known;
}

Expr Writer::name_size(const Expr& value, const std::string& label) {
  const Linear form(plan_.simplify(value));
  // Outside all loops, a size that is constant has been folded already.
  if (!form.is_constant() && std::ranges::any_of(enclosures_, &Enclosure::is_loop)) {
    const auto most = plan_.facts.upper_bound(form);
    if (most && plan_.facts.proves_at_most_zero(Linear(*most).minus(form))) return index(*most);
  }
  return name(value, label);
}

Expr Writer::expanded(const Expr& e, size_t depth) const {
  Rewriter expand([&](const Expr& node) {
    const auto found = node->op == Op::variable ? bindings_.find(node) : bindings_.end();
    return found != bindings_.end() && found->second.depth > depth ? expand(found->second.value) : node;
  });
  return expand(e);
}

Block Writer::nested(const std::function<void()>& write) {
  const Facts::Scope scope(plan_.facts);
  const size_t names = in_scope_.size();
  Block inner;
  Block* const outer = std::exchange(block_, &inner);
  write();
  block_ = outer;
  for (; in_scope_.size() > names; in_scope_.pop_back()) names_.erase(in_scope_.back());
  return inner;
}

Block Writer::nested(const Enclosure& enclosure, const std::function<void()>& write) {
  return nested([&] {
    if (enclosure.is_loop()) {
      plan_.facts.bind_loop(enclosure.variable, enclosure.begin, enclosure.end);
    } else {
      plan_.facts.assume(enclosure.condition);
    }
    enclosures_.push_back(enclosure);
    write();
    enclosures_.pop_back();
  });
}

void Writer::when(const Expr& condition, const std::function<void()>& write, const std::function<void()>& otherwise) {
  const Expr simple = plan_.simplify(condition);
  if (const auto decided = constant_of(simple)) {
    if (const auto& taken = *decided != 0 ? write : otherwise) taken();
    return;
  }
  If branch{simple, nested({simple}, write)};
  if (otherwise) branch.else_body = nested({negate(simple)}, otherwise);
  add(std::move(branch));
}

}  // namespace weft::ir::loop
