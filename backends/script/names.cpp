#include "script/names.hpp"

#include <algorithm>
#include <map>
#include <utility>

namespace weft::ir::script {
namespace {

using Kind = Syntax::Kind;
using Literal = Syntax::Literal;

bool assigns_name(const Syntax& s) {
  return (s.kind == Kind::assign || s.kind == Kind::annotated || s.kind == Kind::augmented) && s[0].kind == Kind::name;
}

bool is_alias(const Syntax& s) { return s.kind == Kind::annotated && s[2].is_name("alias"); }

bool stores_value(const Syntax& s) { return !is_alias(s) && s[1].callee() != "allocate" && s[1].callee() != "chain"; }

/// Follows the scopes as the reader will, and points each use of a name at what defines it.
class Scopes {
 public:
  explicit Scopes(NameFacts& facts) : facts_(facts) {}

  void walk(Syntax& file) {
    for (Syntax& s : file.parts) {
      if (!assigns_name(s)) continue;
      read(s.parts[1]);
      declared_.insert(&s);
      in_scope_.try_emplace(s[0].text, &s);
    }
    for (Syntax& s : file.parts) {
      if (s.kind != Kind::function) continue;
      read(s.parts[1]);
      for (const Syntax& parameter : s[1].parts) in_scope_[parameter.text] = &parameter;
      body_ = &s[2];
      block(s.parts[2]);
    }
  }

 private:
  /// The names that a block is sure to assign, each with one target.
  using Assigned = std::map<std::string_view, const Syntax*>;
  /// A name that every arm of an `if` assigns. It outlives the `if` only if it is read, so that a dump may reuse it.
  struct Offer {
    const Syntax* branch = nullptr;
    const Syntax* name = nullptr;
  };
  struct Scope {
    Assigned assigned;
    std::vector<std::string_view> bound;
    std::vector<std::pair<std::string_view, Offer>> earlier_offers;
  };

  Assigned block(Syntax& body) {
    Scope scope;
    for (Syntax& s : body.parts) {
      if (&body == body_) outermost_ = &s;
      if (assigns_name(s)) {
        assignment(s, scope);
      } else if (s.kind == Kind::branch) {
        branch(s, scope);
      } else if (s.kind == Kind::for_loop) {
        read(s.parts[1]);
        in_scope_[s[0].text] = &s;
        block(s.parts[2]);
        forget(s[0].text);
      } else if (s.kind == Kind::deletion) {
        for (const Syntax& name : s.parts) forget(name.text);
      } else {
        read(s);
      }
    }
    for (const std::string_view name : scope.bound) in_scope_.erase(name);
    for (; !scope.earlier_offers.empty(); scope.earlier_offers.pop_back()) {
      offers_[scope.earlier_offers.back().first] = scope.earlier_offers.back().second;
    }
    return std::move(scope.assigned);
  }

  void forget(std::string_view name) {
    in_scope_.erase(name);
    offers_.erase(name);
  }

  void assignment(Syntax& s, Scope& scope) {
    read(s.parts[1]);
    if (s.kind == Kind::augmented) read(s.parts[0]);
    const Syntax& name = s.parts.front();
    const auto [first, is_new] = in_scope_.try_emplace(name.text, &s);
    if (is_new) {
      scope.bound.push_back(name.text);
      if (stores_value(s)) scope.assigned.emplace(name.text, &name);
    } else if (!declared_.contains(first->second) && facts_.changed.insert(first->second).second &&
               first->second->kind == Kind::keyword) {
      facts_.assigned_arguments[outermost_].push_back(&name);
    }
  }

  void branch(Syntax& s, Scope& scope) {
    read(s.parts[0]);
    if (const auto found = facts_.outliving.find(&s); found != facts_.outliving.end()) {
      for (const Syntax* name : found->second) {
        if (in_scope_.try_emplace(name->text, &s).second) scope.bound.push_back(name->text);
      }
    }
    const Assigned if_true = block(s.parts[1]);
    const Assigned if_false = block(s.parts[2]);
    for (const auto& [text, name] : if_true) {
      if (!if_false.contains(text)) continue;
      scope.assigned.emplace(text, name);
      scope.earlier_offers.emplace_back(text, std::exchange(offers_[text], {&s, name}));
    }
  }

  void read(Syntax& e) {
    if (e.kind == Kind::name) {
      use(e);
    } else if (e.kind == Kind::block) {
      block(e);
    } else {
      for (Syntax& part : e.parts) read(part);
    }
  }

  void use(Syntax& name) {
    const auto found = in_scope_.find(name.text);
    name.definition = found == in_scope_.end() ? nullptr : found->second;
    if (name.definition != nullptr) return;
    const auto offer = offers_.find(name.text);
    if (offer == offers_.end() || offer->second.branch == nullptr) {
      name.is_unassigned = true;
      return;
    }
    std::vector<const Syntax*>& names = facts_.outliving[offer->second.branch];
    if (std::ranges::find(names, offer->second.name) == names.end()) names.push_back(offer->second.name);
  }

  NameFacts& facts_;
  std::unordered_map<std::string_view, const Syntax*> in_scope_;
  std::unordered_map<std::string_view, Offer> offers_;
  std::unordered_set<const Syntax*> declared_;  // outside the pipeline, so never changed
  const Syntax* body_ = nullptr;
  const Syntax* outermost_ = nullptr;
};

class Constants {
 public:
  Constants(const Source& source, NameFacts& facts) : source_(source), facts_(facts) {}

  /// Returns how many operations `e` has, with its names written out, if it is made of numbers alone.
  size_t mark(Syntax& e) {
    if (e.kind == Kind::name) return mark_name(e);
    size_t size = e.parts.empty() ? 0 : 1;
    for (Syntax& part : e.parts) size += mark(part);
    e.literal = literal_kind(e);
    e.is_fixed =
        e.literal != Literal::no && e.kind != Kind::conditional && std::ranges::all_of(e.parts, &Syntax::is_fixed);
    if (assigns_name(e) && (e.kind == Kind::assign || is_alias(e)) && e[1].is_fixed && !facts_.changed.contains(&e)) {
      facts_.constants.insert(&e);
      sizes_[&e] = size;
    }
    if (e.is_fixed && size > max_operations) {
      source_.fail(e.offset, "this constant has more than " + std::to_string(max_operations) + " operations",
                   Errc::limit);
    }
    return e.is_fixed ? size : 0;
  }

 private:
  size_t mark_name(Syntax& name) {
    const auto found = sizes_.find(name.definition);
    if (found == sizes_.end()) return 0;
    name.literal = name.named_value().literal;
    name.is_fixed = true;
    return found->second;
  }

  const Source& source_;
  NameFacts& facts_;
  std::unordered_map<const Syntax*, size_t> sizes_;
};

}  // namespace

NameFacts analyze_names(const Source& source, Syntax& file) {
  NameFacts facts;
  Scopes(facts).walk(file);
  if (!facts.outliving.empty()) {
    // Longer lives turn some definitions into changes.
    facts.changed.clear();
    facts.assigned_arguments.clear();
    Scopes(facts).walk(file);
  }
  Constants constants(source, facts);
  for (const bool is_pipeline : {false, true}) {
    for (Syntax& s : file.parts) {
      if ((s.kind == Kind::function) == is_pipeline) constants.mark(s);
    }
  }
  return facts;
}

}  // namespace weft::ir::script
