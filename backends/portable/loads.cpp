#include "portable/loads.hpp"

#include <algorithm>
#include <bit>

namespace weft::ir::portable {
namespace {

constexpr int64_t sparsest_shuffle = 4;  // elements loaded for each that is wanted

class Loader {
 public:
  Loader(Kernel& kernel, const Access& access)
      : kernel_(kernel),
        vectors_(kernel.vectors),
        access_(access),
        array_(*access.array),
        piece_(vectors_.piece_for(array_.element(), access.lanes)),
        may_change_(is_writable(*array_.storage)) {}

  Value run() {
    if (access_.is_one_element()) return scalar_value(piece_.type, value({piece_.type}, access_.element()));
    if (access_.constant_step() == 1) return dense();
    if (is_near()) return shuffled();
    if (const std::optional<MaybeDense> maybe = maybe_dense(kernel_, access_))
      return kernel_.choose(
          maybe->condition, [&] { return Loader(kernel_, maybe->access).dense(); }, [&] { return lane_by_lane(); });
    if (kernel_.mask || access_.lanes % piece_.lanes != 0) return lane_by_lane();
    return access_.step ? strided() : gathered();
  }

 private:
  std::string value(const Shape& shape, const std::string& text) {
    return kernel_.listing.value(kernel_.helpers.type(shape), text, may_change_);
  }
  Value from_pieces(const std::function<std::string(size_t)>& make) {
    return vectors_.from_pieces(piece_.type, access_.lanes, make, may_change_);
  }
  std::string helper(const char* stem, const Texts& arguments) {
    return call(kernel_.helpers.use(stem, piece_), arguments);
  }

  /// Whether any run of so many elements that holds one of the access's own may be read.
  bool may_overrun(int64_t elements) const {
    return array_.is_padded && elements * size_of(piece_.type) <= WEFT_PADDING_BYTES;
  }

  /// `count` elements, in a vector that may be longer.
  std::string run_of(const Shape& shape, int64_t first, int64_t count) {
    if (count >= shape.lanes || array_.is_padded)
      return call(kernel_.helpers.use("load", shape), {access_.address(first)});
    return call(kernel_.helpers.use("load_first", shape), {access_.address(first), std::to_string(count)});
  }

  Value dense() {
    const auto first_of = [&](size_t number) { return static_cast<int64_t>(number) * piece_.lanes; };
    if (!kernel_.mask || may_overrun(access_.lanes + piece_.lanes))
      return from_pieces(
          [&](size_t number) { return run_of(piece_, first_of(number), access_.lanes - first_of(number)); });
    const Value mask = vectors_.exact_mask(kernel_.values(kernel_.mask), access_.lanes, size_of(piece_.type));
    return from_pieces(
        [&](size_t number) { return helper("load_where", {access_.address(first_of(number)), mask.pieces[number]}); });
  }

  bool is_near() const {
    if (access_.offsets.empty()) return false;
    const auto [low, high] = std::ranges::minmax(access_.offsets);
    return high - low < sparsest_shuffle * access_.lanes &&
           (!kernel_.mask || may_overrun(high - low + 2 * int64_t{piece_.lanes}));
  }

  /// Loads all that lies between the lanes of each piece, which is safe to read. Its last load may overlap the others.
  Value shuffled() {
    Value result{piece_, access_.lanes};
    for (int first = 0; first < access_.lanes; first += piece_.lanes) {
      const auto offsets = std::span(access_.offsets).subspan(first, std::min(piece_.lanes, access_.lanes - first));
      const auto [low, high] = std::ranges::minmax(offsets);
      const auto count = static_cast<int>(high - low + 1);
      const auto whole = static_cast<unsigned>(count);
      const auto fitting = static_cast<int>(array_.is_padded ? std::bit_ceil(whole) : std::bit_floor(whole));
      Value window{vectors_.piece_for(piece_.type, std::max(fitting, 2))};
      const int width = window.piece.lanes, last = (count - 1) / width;
      const int last_start = array_.is_padded || last == 0 ? last * width : count - width;
      for (int number = 0; number <= last; ++number)
        window.pieces.push_back(
            value(window.piece, run_of(window.piece, low + (number < last ? number * width : last_start), count)));
      std::vector<int> picks;
      for (int lane = 0; lane < piece_.lanes; ++lane) {
        const auto at = static_cast<int>(offsets[std::min<size_t>(lane, offsets.size() - 1)] - low);
        picks.push_back(at < last * width ? at : at - last_start + last * width);
      }
      result.pieces.push_back(vectors_.permuted(window, picks).pieces[0]);
    }
    return result;
  }

  Value strided() {
    return from_pieces([&](size_t number) {
      const Access first = in_lane(kernel_, access_, static_cast<int>(number) * piece_.lanes);
      return helper("load_every", {first.address(), kernel_.values.text(access_.step)});
    });
  }

  /// Takes offsets of 32 bits, where those reach every element.
  Value gathered() {
    std::vector<Expr> corner = access_.indices;
    Expr offsets = index(0), reach = index(0);
    for (const size_t d : access_.moving) {
      const Expr& stride = array_.strides[d];
      offsets = offsets + (std::exchange(corner[d], array_.mins[d]) - array_.mins[d]) * stride;
      reach = reach + make(Op::abs, Type::index, {stride}) * (array_.extents[d] - 1);
    }
    const auto with_offsets = [&] {
      const Analysis::Parts parts = kernel_.analysis.split(offsets);
      const Value near = kernel_.values(cast(Type::i32, parts.varying + (parts.uniform + parts.constant)));
      const std::string start = describe(kernel_, array_, corner).address();
      const std::string at = vectors_.spilled(vectors_.broadcast(near, access_.lanes));
      return from_pieces(
          [&](size_t number) { return helper("gather", {start, at + " + " + std::to_string(number * piece_.lanes)}); });
    };
    return kernel_.choose(le(reach, index(INT32_MAX)), with_offsets, [&] { return lane_by_lane(); });
  }

  Value lane_by_lane() {
    return for_each_element(kernel_, access_, nullptr, piece_.type,
                            [](const std::string& element, const std::string&) { return element; });
  }

  Kernel& kernel_;
  Vectors& vectors_;
  const Access& access_;
  const Array& array_;
  Shape piece_;
  bool may_change_;
};

}  // namespace

Value load(Kernel& kernel, const Access& access) { return Loader(kernel, access).run(); }

}  // namespace weft::ir::portable
