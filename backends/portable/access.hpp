// Where the lanes of an access lie, and checks that they lie inside their array.
#pragma once

#include "portable/arrays.hpp"

namespace weft::ir::portable {

struct Access {
  const Array* array = nullptr;
  std::vector<Expr> indices;
  int lanes = 1;
  /// The first lane is at `base + constant`, if the lanes lie at known distances. `base` may be empty.
  std::string base = {};
  int64_t constant = 0;
  std::vector<int64_t> offsets = {};  // of each lane from the first, if they are constants
  Expr step = {};                     // from each lane to the next, if that is the same for all
  std::vector<size_t> moving = {};    // the dimensions in which the lanes differ

  bool is_one_element() const { return moving.empty(); }
  /// 0 if there is none.
  int64_t constant_step() const { return step ? constant_of(step).value_or(0) : 0; }
  /// Whether it differs from another only in the constant.
  bool is_beside(const Access& other) const {
    return array == other.array && base == other.base && step == other.step && lanes == other.lanes;
  }

  std::string position(int64_t further = 0) const;
  std::string element(int64_t further = 0) const { return array->data + "[" + position(further) + "]"; }
  std::string address(int64_t further = 0) const { return "&" + element(further); }
};

Access describe(Kernel& kernel, const Array& array, const std::vector<Expr>& indices);

/// The element of one lane, of an access that has a step.
Access in_lane(Kernel& kernel, const Access& access, int lane);

/// An access that is dense wherever a condition holds.
struct MaybeDense {
  Expr condition;
  Access access;
};
std::optional<MaybeDense> maybe_dense(Kernel& kernel, const Access& access);

/// Runs `body` on the element of each active lane, and on that lane of `value`, if it is given.
Value for_each_element(Kernel& kernel, const Access& access, const Value* value, std::optional<Type> result,
                       const std::function<std::string(const std::string& element, const std::string& value)>& body);

/// Under Options::checked. The check is skipped unless `only_if` holds.
void check_bounds(Kernel& kernel, const Array& array, const std::vector<Expr>& indices, const char* verb,
                  const Expr& only_if = boolean(true));

}  // namespace weft::ir::portable
