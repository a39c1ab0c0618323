#include "pipelines.hpp"

#include "random/dice.hpp"

namespace weft::test {
namespace {

using Real = Expr<double>;
using Index = Expr<int32_t>;

class Author {
 public:
  explicit Author(uint64_t seed) : dice_(random::Dice(seed).bits()) {}

  RandomPipeline write() && {
    fields_.push_back(extended(made_.in));
    for (int count = dice_.between(1, 3); count > 0; --count) {
      const Field stage = any_stage();
      fields_.push_back(dice_.percent(25) ? extended(stage) : stage);
    }
    made_.out(x_, y_) = fields_.back()(x_, y_);
    return std::move(made_);
  }

 private:
  int kind(const std::string& family, int count) {
    const int chosen = dice_.below(count);
    made_.recipe += family + std::to_string(chosen) + " ";
    return chosen;
  }

  template <class Image>
  Field extended(const Image& image) {
    const std::vector<Range> box{{0, side}, {0, side}};
    switch (kind("edge", 6)) {
      case 0: return constant_exterior(image, made_.gain, box);
      case 1: return repeat_image(image, box);
      case 2: return mirror_image(image, box);
      case 3: return mirror_interior(image, box);
      case 4: return repeat_edge(image, box);
      default: break;
    }
    Field padded{"padded"};
    padded(x_, y_) = select(x_ >= 0 && x_ < side && y_ >= 0 && y_ < side, image(x_, y_), 0.25);
    return padded;
  }

  const Field& source() { return dice_.percent(75) ? fields_.back() : fields_[dice_.below(fields_.size())]; }

  Index index(const Index& main, const Index& other) {
    const int shift = dice_.between(-2, 2);
    switch (dice_.percent(55) ? 0 : kind("index", 12)) {
      case 1: return 2 * main + shift;
      case 2: return (main + shift) / dice_.between(2, 3);
      case 3: return 4 - main;
      case 4: return main + other;
      case 5: return other;
      case 6: return shift;
      case 7: return clamp(main + shift, 1, 4);
      case 8: return main % 3;
      case 9: return abs(main - 2);
      case 10: return (3 * main) / 2 - other / 2;
      case 11: return clamp(cast<int32_t>(floor(fields_[0](main, other) * 3)), -1, 3);
      default: return main + shift;
    }
  }

  Real read(const Index& a, const Index& b) {
    const Field& from = source();
    const Index column = index(a, b);
    return from(column, index(b, a));
  }

  Real function_of(const Real& a) {
    const Real unit = tanh(a) * 0.9, positive = a * a + 0.5;
    const std::array<Real, 30> all{sqrt(positive),
                                   exp(unit),
                                   exp2(unit),
                                   expm1(unit),
                                   log(positive),
                                   log2(positive),
                                   log1p(positive),
                                   cbrt(positive),
                                   sin(a),
                                   cos(a),
                                   tan(unit),
                                   asin(unit),
                                   acos(unit),
                                   atan(a),
                                   sinh(unit),
                                   cosh(unit),
                                   unit,
                                   asinh(a),
                                   atanh(unit),
                                   erf(a),
                                   erfc(a),
                                   acosh(positive + 1),
                                   abs(a),
                                   -a,
                                   fract(a + 0.3),
                                   a + floor(a),
                                   pow(unit, 3),
                                   a % 0.7,
                                   lerp(a, unit, 0.3),
                                   select(a > 0, sqrt(a), a)};
    return all[kind("f", all.size())];
  }

  Real mixed(const Real& a, const Real& b) {
    const std::array<Real, 14> all{a + b,
                                   a - 0.7 * b,
                                   a * b,
                                   a / (b * b + 1),
                                   min(a, b + 0.01),
                                   max(a, b),
                                   fma(a, b, b),
                                   hypot(a, b + 3),
                                   atan2(a, b * b + 1),
                                   absd(a, b + 0.01),
                                   pow(a * a + 1, tanh(b)),
                                   select(a < b, a * b, sin(b)),
                                   a * made_.gain + b,
                                   a % (b * b + 1.1)};
    return all[kind("g", all.size())];
  }

  Real value(const Index& a, const Index& b) {
    Real all = read(a, b);
    for (int more = dice_.below(3); more > 0; --more) {
      const Real next = read(a, b);
      all = dice_.percent(15) ? Real(select(a + b < 4, all, next)) : mixed(all, next);
    }
    return dice_.percent(50) ? function_of(all) : all;
  }

  /// `may_vary` lets its bounds and conditions use both Vars.
  RDom domain(bool may_vary) {
    const Index column = may_vary ? Index(x_) : Index(2);
    const auto data = [&](const Index& at) { return fields_[0](at, y_); };
    const int style = kind("domain", 10);
    const Index extent = style == 0   ? Index(column % 3 + 1)
                         : style == 1 ? Index(clamp(cast<int32_t>(data(column) * 3 + 2), 0, 4))
                                      : Index(dice_.between(2, 4));
    const RDom r = style == 2 ? RDom(0, 2, -1, 2) : RDom(style == 3 ? column - 1 : Index(dice_.between(-1, 1)), extent);
    if (style == 4) r.where(r.x + column != 2);
    if (style == 5) r.where(data(column + r.x) > -0.3);
    if (style == 6 || (style == 2 && dice_.percent(30))) r.until(data(column + r.x) > 0.6);
    return r;
  }

  static Index second_axis(const RDom& r) { return r.dimensions() > 1 ? Index(r.y) : Index(0); }

  Real reduction() {
    const RDom r = domain(true);
    const Index along = dice_.percent(25) ? Index(2 * x_ + r.x) : Index(x_ + r.x);
    const Real term = value(along, y_ + second_axis(r)) * (r.x + 2.5);
    switch (kind("reduce", 6)) {
      case 0: return product(r, tanh(term) + 0.5);
      case 1: return max(maximum(r, term), -50.0);
      case 2: return min(minimum(r, term), 50.0);
      case 3: return r.dimensions() > 1 ? Real(sum(r, term)) : Real(max(get<1>(argmax(r, term)), -50.0));
      default: return sum(r, term);
    }
  }

  void accumulate(const Field& f) {
    const RDom r = domain(true);
    const Real term = value(x_ + r.x, y_ + second_axis(r)) + 0.01 * r.x;
    const int style = kind("fold", 5);
    if (style == 3) r.until(f(x_, y_) > 0.8);
    if (style == 4) r.where(f(x_, y_) < 0.5);
    f(x_, y_) = style == 0   ? Real(f(x_, y_) - term)
                : style == 1 ? term
                : style == 2 ? Real(tanh(f(x_, y_) * term + 0.3))
                             : Real(f(x_, y_) + term);
  }

  void scatter(const Field& f) {
    const RDom r = domain(false);
    const Index target = dice_.percent(50) ? Index(clamp(cast<int32_t>(fields_[0](r.x, y_) * 3), 0, 2))
                                           : Index(r.x / 2 + second_axis(r));
    const Real term = value(r.x, y_) + 0.01 * r.x;
    const int style = kind("scatter", 5);
    if (style == 4) r.until(f(1, y_) > 0.7);
    f(target, y_) = style == 0   ? term
                    : style == 1 ? Real(max(f(target, y_), term))
                    : style == 2 ? Real(sin(f(target, y_)) * term)
                                 : Real(f(target, y_) + term);
  }

  void scan(const Field& f) {
    const RDom r(1, 4), plane(1, 3, 0, 3);
    switch (kind("scan", 7)) {
      case 0: f(r, y_) += f(r - 1, y_); break;
      case 1: f(x_, 4 - r) = tanh(f(x_, 5 - r) * made_.gain + f(x_, 3 - r) * value(x_, r)); break;
      case 2: f(r, y_) = sin(f(r - 2, y_)) * f(r - 1, y_) + value(r, y_); break;
      case 3: f(plane.x, plane.y) += tanh(f(plane.x - 1, plane.y) * f(plane.x + 1, plane.y - 1)); break;
      case 4: f(plane.x, y_) = sin(f(plane.x - 1, y_) + f(plane.x + 1, y_) + plane.y); break;
      case 5: f(r, y_) = f(r / 2, y_) * cos(value(r, y_)); break;
      default: f(r, y_) = value(r, y_);
    }
  }

  Field coupled() {
    const Func<std::tuple<double, int32_t, double>, 2> state{"state"};
    const Real first = value(x_, y_);
    state(x_, y_) = {first, x_, value(y_, x_)};
    const RDom r(1, 3);
    const bool scans = kind("tuple", 2) == 0;
    const Index to = scans ? Index(r) : Index(x_), from = scans ? Index(r - 1) : Index(x_);
    const auto old = [&] { return scans ? state(from, y_) : state(x_, y_); };
    const Real a = get<0>(old()), b = get<2>(old());
    (scans ? state(to, y_) : state(x_, y_)) = {sin(a + b), get<1>(old()) + r, tanh(a * b) + get<1>(old()) * 0.1};
    Field f{"f"};
    f(x_, y_) = get<0>(state(x_, y_)) * get<2>(state(x_ + 1, y_));
    return f;
  }

  Field any_stage() {
    const int style = kind("stage", 10);
    if (style == 0) return coupled();
    Field f{"f"};
    f(x_, y_) = style <= 2 ? reduction() : value(x_, y_);
    for (int updates = style < 5 ? 0 : dice_.between(1, 2); updates > 0; --updates) {
      switch (kind("update", 5)) {
        case 0: accumulate(f); break;
        case 1: scatter(f); break;
        case 2: f(x_, y_) = f(x_, y_) * f(x_, y_) + value(x_, y_); break;
        case 3: f(2, y_) = f(1, y_) * value(3, y_); break;
        default: scan(f);
      }
    }
    return f;
  }

  random::Dice dice_;
  RandomPipeline made_;
  Var x_{"x"}, y_{"y"};
  std::vector<Field> fields_;  // each is defined everywhere
};

}  // namespace

RandomPipeline random_pipeline(uint64_t seed) { return Author(seed).write(); }

}  // namespace weft::test
