// Goes backwards through a Func's definitions. Each update makes a new version of the Func out of the one before.
#pragma once

#include "gradient/terms.hpp"

namespace weft::ir::calculus {

/// The terms for all that the Func reads. The adjoint's region is bounded.
Terms unwind(Context& context, const ImagePtr& func, Adjoint adjoint);

/// One update, and what it has been given.
struct Update {
  Context& context;
  ImagePtr func, before, after;
  Adjoint adjoint;  // of `after`
  Step step;        // it has no `until`
  Frame frame = {};
  Es conditions = {};  // under which a step is taken, but for those that read the Func
  Es target = {};      // the indices, kept inside the adjoint's region

  /// The share of an element that a step writes, read from `source`, or from the adjoint.
  Share share_of(size_t element, const E& source = {}) const;
  /// The elements that are floats.
  std::vector<size_t> floats() const;
  /// The terms that hand the adjoint on to `before`, but where `is_written` holds of the element and the point.
  Terms pass_on(const Adjoint& given, const std::function<E(size_t element, const Es& point)>& is_written) const;
  [[noreturn]] void refuse(const std::string& reason) const;
};

/// For an update that writes each element once, and reads its neighbours at fixed distances. Else it gives nothing.
std::optional<Terms> unwind_scan(const Update& update);

/// For any update. It keeps all that each step reads of the Func.
Terms unwind_by_tape(const Update& update);

/// Steps run from the last to the first: makes each axis count down.
void reverse_axes(Step& step);

}  // namespace weft::ir::calculus
