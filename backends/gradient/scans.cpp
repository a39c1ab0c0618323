// An update that writes each element once needs no history: a step read either what an earlier step wrote, which the
// version after still holds, or what the version before held. Its adjoint is a scan the other way:
//
//   f(r) = step(f(r - 1))      ->      flow = adjoint of f
//                                      flow(s) += flow(s + 1) * slope of step s + 1,  from the last s to the first
#include "gradient/updates.hpp"

namespace weft::ir::calculus {
namespace {

using Offset = std::vector<int64_t>;  // in steps, along each axis

class ScanUnwinder {
 public:
  explicit ScanUnwinder(const Update& update) : update_(update), step_(update.step) {}

  bool applies() {
    if (!step_.predicates.empty() || !std::ranges::all_of(step_.bounds(), is_uniform)) return false;
    for (size_t d = 0; d < step_.indices.size(); ++d) {
      if (!step_.pure(d) && !is_uniform(step_.indices[d]) && !find_axis_of(d)) return false;
    }
    return dimensions_.size() == step_.axes.size() &&
           !any_node(step_.values, [&](const E& e) { return e->op == Op::load_self && !offset_of(e->operands); });
  }

  Terms run() {
    values_ = rewritten(step_.values, [&](const E& e, const E&) {
      if (e->op != Op::load_self) return e;
      return read_of(is_earlier(*offset_of(e->operands)) ? update_.after : update_.before, e->operands, e->bits);
    });
    const Adjoint flow = mentions_earlier_step() ? scan_back() : update_.adjoint;
    Sweep sweep;
    for (size_t k = 0; k < values_.size(); ++k) {
      if (flow.elements[k])
        sweep.seeds.emplace_back(values_[k], update_.share_of(k, read_of(flow.elements[k], step_.indices)));
      sweep.results[values_[k]] = read_of(update_.after, step_.indices, k);
    }
    Terms terms = sweep_back(update_.context, update_.frame, sweep);
    std::erase_if(terms, [&](const Term& term) { return term.source == update_.after.get(); });
    const auto is_written = [&](size_t, const Es& point) { return writes(point); };
    std::ranges::move(update_.pass_on(flow, is_written), std::back_inserter(terms));
    return terms;
  }

 private:
  int64_t sign_of(size_t axis) const {
    return Affine(step_.indices[dimensions_.at(axis)]).coefficient_of(step_.axes[axis].variable);
  }

  bool find_axis_of(size_t d) {
    for (size_t a = 0; a < step_.axes.size(); ++a) {
      const E& axis = step_.axes[a].variable;
      if (is_uniform(step_.indices[d] - axis) || is_uniform(step_.indices[d] + axis))
        return dimensions_.try_emplace(a, d).second;
    }
    return false;
  }

  /// From a step to the one that writes these indices. It is all 0 if none can.
  std::optional<Offset> offset_of(const Es& indices) const {
    Offset offset(step_.axes.size());
    bool is_apart = false;
    for (size_t d = 0; d < indices.size(); ++d) {
      const auto gap = constant_of(indices[d] - step_.indices[d]);
      if (!gap) return std::nullopt;
      is_apart |= *gap != 0 && is_uniform(step_.indices[d]);
    }
    for (const auto& [a, d] : dimensions_)
      offset[a] = is_apart ? 0 : sign_of(a) * *constant_of(indices[d] - step_.indices[d]);
    return offset;
  }

  static bool is_earlier(const Offset& offset) {
    const auto outermost = std::find_if(offset.rbegin(), offset.rend(), [](int64_t steps) { return steps != 0; });
    return outermost != offset.rend() && *outermost < 0;
  }

  bool mentions_earlier_step() const {
    return any_node(values_, [&](const E& e) { return e->op == Op::load && e->image == update_.after; });
  }

  E writes(const Es& point) const {
    E is_written = truth(true);
    for (size_t d = 0; d < point.size(); ++d) {
      if (is_uniform(step_.indices[d])) is_written = both(is_written, equal(point[d], step_.indices[d]));
    }
    for (const auto& [a, d] : dimensions_) {
      const StepAxis& axis = step_.axes[a];
      const E step = axis.variable + (point[d] - step_.indices[d]) * integer(sign_of(a));
      is_written = both(is_written, both(at_most(axis.min, step), less(step, axis.min + axis.extent)));
    }
    return is_written;
  }

  /// It also runs over the elements just outside the domain, from which the scan starts.
  Adjoint scan_back() const {
    const std::vector<size_t> floats = update_.floats();
    Step back{.indices = step_.indices, .axes = step_.axes, .where = step_.where};
    Sweep sweep{.may_add_funcs = false};
    for (size_t i = 0; i < floats.size(); ++i) {
      back.values.push_back(own_read(working_type(values_[floats[i]]->type), step_.indices, i));
      sweep.seeds.emplace_back(values_[floats[i]], update_.share_of(floats[i], back.values[i]));
      sweep.results[values_[floats[i]]] = read_of(update_.after, step_.indices, floats[i]);
    }
    Region region = update_.adjoint.region;
    Offset least(step_.axes.size()), most(step_.axes.size());
    for (const Term& term : sweep_back(update_.context, update_.frame, sweep)) {
      if (term.source != update_.after.get()) continue;
      const Offset offset = *offset_of(term.indices);
      std::vector<Solved> reader;
      for (size_t a = 0; a < offset.size(); ++a) {
        const auto axis = std::ranges::find(update_.frame.coordinates, step_.axes[a].variable, &Coordinate::variable);
        reader.push_back({*axis, axis->variable - integer(offset[a])});
        least[a] = std::min(least[a], offset[a]);
        most[a] = std::max(most[a], offset[a]);
      }
      E& sum = back.values[static_cast<size_t>(std::ranges::find(floats, term.element) - floats.begin())];
      sum = sum + guarded(under(term.share.conditions, term.share.value), reader);
      region = united(region, region_of(term.frame, term.indices));
    }
    for (size_t a = 0; a < back.axes.size(); ++a) {
      StepAxis& axis = back.axes[a];
      axis = {axis.variable, axis.min + integer(least[a]),
              pick(less(integer(0), axis.extent), axis.extent + integer(most[a] - least[a]), integer(0))};
    }
    reverse_axes(back);
    return flow_through(back, region);
  }

  Adjoint flow_through(const Step& back, const Region& region) const {
    const std::vector<size_t> floats = update_.floats();
    const Es point = point_of(*update_.func);
    Es starts;
    for (size_t i = 0; i < floats.size(); ++i) {
      const NewImage& given = update_.adjoint.elements[floats[i]];
      starts.push_back(given ? read_of(given, point) : zero(back.values[i]->type));
    }
    const std::string name = update_.after->name + "_flow";
    const NewImage flow = new_func(*update_.func, name, point, starts);
    add_step(*flow, back);
    // Its slopes may read forward values, which are there only inside the region.
    const Es values =
        rewritten(back.values, [](const E& e, const E&) { return e->op == Op::load_self ? real(e->type, 1) : e; });
    const Es own = renamed(point);
    std::vector<Solved> inside;
    for (size_t d = 0; d < own.size(); ++d) {
      const bool needs = step_.pure(d) && needs_guard(update_.context, {step_.pure(d)}, values);
      inside.push_back({{own[d], region.box[d]}, point[d], needs});
    }
    Adjoint adjoint{std::vector<NewImage>(values_.size()), region, update_.adjoint.idleness};
    for (size_t i = 0; i < floats.size(); ++i) {
      adjoint.elements[floats[i]] =
          new_func(*update_.func, name + "_inside", point, {guarded(read_of(flow, own, i), inside)});
      update_.context.total.insert(adjoint.elements[floats[i]]);
    }
    return adjoint;
  }

  const Update& update_;
  const Step& step_;
  std::map<size_t, size_t> dimensions_;  // that each axis runs along
  Es values_;                            // reading the versions in place of the Func
};

}  // namespace

std::optional<Terms> unwind_scan(const Update& update) {
  ScanUnwinder unwinder(update);
  return unwinder.applies() ? std::optional(unwinder.run()) : std::nullopt;
}

}  // namespace weft::ir::calculus
