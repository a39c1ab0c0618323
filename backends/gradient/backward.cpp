// Reverse mode. Each Func in turn, readers first, gathers its terms into an adjoint, and passes terms on to what it
// reads. Only the Funcs between the root and a source that is asked for take their turn.
#include "gradient/activity.hpp"
#include "gradient/gather.hpp"
#include "gradient/updates.hpp"

#include <mutex>

namespace weft::ir::calculus {
namespace {

/// Whether it only reads another image, as a boundary condition does.
bool is_view(const Image& func) {
  return std::ranges::all_of(func.definitions[0].values, [](const E& value) {
    return value->op == Op::load ||
           (value->op == Op::select && value->operands[2]->op == Op::load && value->bits == covers_both_sides);
  });
}

/// Stands for a Param, where an image is wanted.
ImagePtr like(const Source& source) {
  return source.image
             ? source.image
             : make_image(Image::Kind::input, source.param->name, {&source.param->type, 1}, 0, source.param->where);
}

void include(std::optional<Region>& all, const Region& more) { all = all ? united(*all, more) : more; }

/// Adds the boxes that a Func reads when it is needed over a region.
void add_boxes_read(const ImagePtr& func, Region region, std::unordered_map<ImagePtr, std::optional<Region>>& boxes) {
  for (const auto& argument : func->extern_stage ? func->extern_stage->arguments : decltype(ExternStage::arguments)()) {
    for (const Es* corner : {&argument.first, &argument.last}) {
      if (argument.image)
        include(boxes[argument.image], region_of(frame_over(point_of(*func), region, func), substituted(*corner, {})));
    }
  }
  for (auto definition = func->definitions.rbegin(); definition != func->definitions.rend(); ++definition) {
    const Step step = step_of(*definition);
    Es conditions;
    const Frame frame = frame_of(step, region, func, conditions);
    for (const E& e : NodeOrder(step.expressions())) {
      if (e->op == Op::load) include(boxes[e->image], region_of(frame, e->operands, conditions));
      if (e->op == Op::load_self) region = united(region, region_of(frame, e->operands, conditions));
    }
  }
}

}  // namespace

class Reverser {
 public:
  Reverser(const ImagePtr& func, const ImagePtr& adjoint, std::span<const Range> box, Rules rules,
           const Location& where) {
    const NodeTable::Scope scope(nodes_);
    images_ = images_under(without_schedules(func, copies_));
    for (Rules::OfFunc& rule : rules.of_funcs) {
      rule.func = own(rule.func);
      rule.source.image = own(rule.source.image);
    }
    context_.rules = std::move(rules);
    Region region;
    for (const Range& range : box) {
      for (const NodePtr& end : {range.min.node(), range.extent.node()}) {
        if (!end)
          fail(Errc::bad_definition, where, "the box of a gradient needs a min and an extent in each dimension");
        check_uniform(end, Errc::bad_definition, "the box of a gradient", where);
      }
      region.box.push_back({adopted(range.min.node()), adopted(range.min.node()) + adopted(range.extent.node()) - 1});
      add_condition(region.when, is_not_empty(region.box.back()));
    }
    add_terms_from(adjoint, {images_.back()}, region, images_.back());
  }

  NewImage gradient_for(const Source& given) {
    const std::scoped_lock lock(mutex_);
    const NodeTable::Scope scope(nodes_);
    const Source source{own(given.image), given.param};
    Account& account = settled(source);
    if (account.gradient) return account.gradient;
    const ImagePtr image = like(source);
    Terms terms = account.bypassed;
    const Es point = point_of(*image);
    if (account.adjoint) std::ranges::copy(terms_of(*account.adjoint, point, image), std::back_inserter(terms));
    const std::optional<Adjoint> all =
        account.bypassed.empty() ? account.adjoint : gather(context_, *image, image->name + "_whole_adjoint", terms);
    Es values;
    for (size_t k = 0; k < image->types.size(); ++k) {
      const Type type = image->types[k];
      values.push_back(all && all->elements[k]
                           ? converted(type, pick(all_of(all->region.when), read_of(all->elements[k], point),
                                                  zero(working_type(type))))
                           : zero(type));
    }
    return account.gradient = new_func(*image, "d_" + image->name, point, values);
  }

  NewImage adjoint_for(const ImagePtr& func, const Location& where) {
    const std::scoped_lock lock(mutex_);
    const NodeTable::Scope scope(nodes_);
    const Account& account = settled({own(func)});
    if (account.adjoint) return account.adjoint->elements[0];
    fail(Errc::bad_definition, where,
         func->name + " has no adjoint Func: the gradient does not go through it, or goes straight to its sources");
  }

 private:
  struct Account {
    Source source;   // it keeps the key alive
    Terms terms;     // from its readers
    Terms bypassed;  // those of them that have been carried through its definition in their own frames
    std::optional<Adjoint> adjoint;
    bool is_gathered = false, is_unwound = false;
    NewImage gradient;
  };

  ImagePtr own(const ImagePtr& image) const { return copies_.contains(image) ? copies_.at(image) : image; }

  void deliver(Terms terms) {
    for (Term& term : terms) accounts_[term.source].terms.push_back(std::move(term));
  }

  /// Adds `weights`, or 1, over a region of the source.
  void add_terms_from(const ImagePtr& weights, const Source& source, const Region& region, const ImagePtr& owner) {
    const ImagePtr image = like(source);
    const Es point = renamed(point_of(*image));
    for (size_t k = 0; k < image->types.size(); ++k) {
      const Type type = working_type(image->types[k]);
      if (!is_float(type)) continue;
      const E value = weights ? converted(type, read_of(weights, point, k)) : real(type, 1);
      deliver({{key_of(source), k, point, frame_over(point, region, owner), {value}}});
    }
  }

  Account& settled(const Source& source) {
    const Activity activity = find_activity(images_, source, context_.rules);
    // An adjoint is made once, so it needs the terms of all its readers, whichever elements those read.
    std::unordered_set<const Image*> between;
    for (const ImagePtr& image : images_) {
      const auto is_between = [&](const Image* used) { return between.contains(used); };
      if (std::ranges::count(activity.at(image.get()), true) != 0 ||
          std::ranges::any_of(images_used_by(*image), is_between))
        between.insert(image.get());
    }
    for (auto image = images_.rbegin(); image != images_.rend() && *image != source.image; ++image) {
      if (between.contains(image->get())) unwind_once(*image);
    }
    return gathered(source);
  }

  bool has_rules(const ImagePtr& func) const {
    return std::ranges::count(context_.rules.of_funcs, func, &Rules::OfFunc::func) != 0;
  }

  /// A Func that is read with no known bounds has no box to sum over. A view's box may be far larger than its source's.
  bool should_bypass(const ImagePtr& func, const Term& term) const {
    if (!func || func->definitions.size() != 1 || has_rules(func)) return false;
    return !term.region().is_bounded() || (is_view(*func) && std::ranges::any_of(term.indices, reads));
  }

  Account& gathered(const Source& source) {
    Account& account = accounts_[key_of(source)];
    if (account.is_gathered) return account;
    Terms kept;
    account.bypassed.clear();
    for (const Term& term : account.terms)
      (should_bypass(source.image, term) ? account.bypassed : kept).push_back(term);
    if (!kept.empty()) account.adjoint = gather(context_, *like(source), name_of(source) + "_adjoint", std::move(kept));
    account.source = source;
    account.is_gathered = true;
    return account;
  }

  void unwind_once(const ImagePtr& func) {
    Account& account = gathered({func});
    if (account.is_unwound) return;
    if (account.adjoint) {
      const Adjoint adjoint = with_bounds(*func, account);
      has_rules(func) ? apply_rules(func, adjoint) : deliver(unwind(context_, func, adjoint));
    }
    for (const Term& term : account.bypassed) carry_through(*func, term);
    account.is_unwound = true;
  }

  static Adjoint with_bounds(const Image& func, const Account& account) {
    Adjoint adjoint = *account.adjoint;
    for (const Directive& directive : func.schedule) {
      const auto* bound = std::get_if<Bound>(&directive.action);
      for (size_t d = 0; bound != nullptr && d < func.variables.size(); ++d) {
        if (func.variables[d] != bound->dimension || adjoint.region.box[d].is_bounded()) continue;
        adjoint.region.box[d] = {adopted(bound->min), adopted(bound->min) + adopted(bound->extent) - 1};
      }
    }
    if (adjoint.region.is_bounded()) return adjoint;
    const auto loose =
        std::ranges::find_if(account.terms, [](const Term& term) { return !term.region().is_bounded(); });
    fail(Errc::bad_definition, loose->frame.where,
         "the gradient cannot go through " + func.name + ", since " + loose->frame.owner->name +
             " reads it at an index with no known bounds; clamp the index, or give " + func.name + " a bound()");
  }

  void carry_through(const Image& func, const Term& term) {
    const Step step = step_of(func.definitions[0]);
    Replacements at;
    for (size_t d = 0; d < step.indices.size(); ++d) at[step.indices[d]] = term.indices[d];
    deliver(sweep_back(context_, term.frame,
                       {.seeds = {{substituted(step.values[term.element], at), term.share}}, .may_add_funcs = false}));
  }

  void apply_rules(const ImagePtr& func, const Adjoint& adjoint) {
    const Es point = point_of(*func);
    Es values;
    for (size_t k = 0; k < func->types.size(); ++k)
      values.push_back(adjoint.elements[k] ? converted(func->types[k], read_of(adjoint.elements[k], point))
                                           : zero(func->types[k]));
    const NewImage given = new_func(*func, func->name + "_given_adjoint", point, values);
    std::unordered_map<ImagePtr, std::optional<Region>> boxes{{func, adjoint.region}};
    const std::vector<ImagePtr> upstream = images_under(func);
    for (auto image = upstream.rbegin(); image != upstream.rend(); ++image) {
      if (boxes[*image] && boxes[*image]->is_bounded()) add_boxes_read(*image, *boxes[*image], boxes);
    }
    for (const Rules::OfFunc& rule : context_.rules.of_funcs) {
      if (rule.func != func) continue;
      std::optional<Region> region = rule.source.image ? boxes[rule.source.image] : Region{{}, adjoint.region.when};
      if (!region || !region->is_bounded() || rule.source.image == func) {
        fail(Errc::bad_definition, rule.where,
             func->name + " has an adjoint for " + name_of(rule.source) + ", but reads no box of it that is known");
      }
      add_terms_from(rule.make(given), rule.source, *region, func);
    }
  }

  std::recursive_mutex mutex_;
  NodeTable nodes_;
  Context context_;
  std::unordered_map<ImagePtr, ImagePtr> copies_;
  std::vector<ImagePtr> images_;  // producers first, and so the root last
  std::unordered_map<const void*, Account> accounts_;
};

}  // namespace weft::ir::calculus

namespace weft::detail {

using ir::Image;
using ir::ImagePtr;

class Backward : public ir::calculus::Reverser {
  using Reverser::Reverser;
};

std::shared_ptr<Backward> start_backward(const ImagePtr& func, const ImagePtr& adjoint, std::span<const Range> box,
                                         const Rules& rules, const Location& where) {
  ir::note_read({.name = "the gradient"}, func, where);
  if (adjoint) ir::note_read({.name = "the gradient"}, adjoint, where);
  if (std::ssize(box) != func->rank) {
    ir::fail(Errc::bad_definition, where,
             func->name + " has " + std::to_string(func->rank) + " dimensions, but the box of its gradient has " +
                 std::to_string(box.size()));
  }
  return std::make_shared<Backward>(func, adjoint, box, rules, where);
}

std::shared_ptr<Image> gradient_for(Backward& backward, const Source& source, const Location& where) {
  if (source.image) ir::note_read({.name = "the gradient"}, source.image, where);
  return backward.gradient_for(source);
}

std::shared_ptr<Image> adjoint_for(Backward& backward, const ImagePtr& func, const Location& where) {
  return backward.adjoint_for(func, where);
}

}  // namespace weft::detail
