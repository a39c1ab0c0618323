// Pipelines such as people write, by the thousand: a chain of image operations, and a schedule from the usual idioms.
#include "workload.hpp"

#include <random>

namespace bench {
namespace {

using namespace weft;

class Dice {
 public:
  explicit Dice(uint64_t seed) : engine_(seed) {}
  int below(int count) { return static_cast<int>(engine_() % count); }
  int one_of(std::initializer_list<int> choices) { return choices.begin()[below(static_cast<int>(choices.size()))]; }

 private:
  std::mt19937_64 engine_;
};

template <class T>
class Generator {
 public:
  explicit Generator(Dice& dice) : dice_(dice) {}

  Workload run() {
    const int width = dice_.one_of({640, 1000, 1280, 1920});
    const int height = dice_.one_of({480, 720, 1080});
    chain_.push_back(with_boundary());
    for (int stages = 1 + dice_.below(5); stages > 0; --stages) {
      Image next{"stage" + std::to_string(chain_.size())};
      next(x, y) = operation(chain_.back());
      chain_.push_back(next);
    }
    schedule();
    const auto scaled = [&](int size) { return scale_ < 0 ? size >> -scale_ : size << scale_; };
    return {.pipeline = Pipeline{"generated", inputs(src_, table_, reach_), outputs(chain_.back())},
            .arguments = {noise<T>(1, width, height), noise<T>(2, 256), 2, Buffer<T, 2>(scaled(width), scaled(height))},
            .tolerance = is_float ? 1e-4 : 0};
  }

 private:
  using Image = Func<T, 2>;
  static constexpr bool is_float = std::is_floating_point_v<T>;
  using Wide = std::conditional_t<is_float, float, std::conditional_t<sizeof(T) == 1, int16_t, int32_t>>;

  Image with_boundary() {
    switch (dice_.below(6)) {
      case 0: return constant_exterior(src_, cast<T>(0));
      case 1: return mirror_interior(src_);
      case 2: return repeat_image(src_);
      default: return repeat_edge(src_);
    }
  }

  static Expr<Wide> wide(const Expr<T>& e) { return cast<Wide>(e); }
  static Expr<T> narrow(const Expr<Wide>& e) { return is_float ? cast<T>(e) : saturating_cast<T>(e); }

  Expr<T> operation(const Image& f) {
    const int dx = dice_.below(2);
    const auto along = [&](const Expr<int32_t>& i) { return dx == 1 ? Expr<T>(f(x + i, y)) : Expr<T>(f(x, y + i)); };
    const int reach = 1 + dice_.below(3);
    switch (dice_.below(10)) {
      case 0: return weighted(along, reach);
      case 1:
        return narrow(wide(f(x, y)) * 5 - wide(f(x - 1, y)) - wide(f(x + 1, y)) - wide(f(x, y - 1)) -
                      wide(f(x, y + 1)));
      case 2: {
        const RDom r(-reach, 2 * reach + 1, -1, 3);
        return narrow(sum<Wide>(wide(f(x + r.x, y + r.y))) / (6 * reach + 3));
      }
      case 3: return maximum(along(RDom(-reach, 2 * reach + 1)));
      case 4: return narrow(sum<Wide>(wide(along(RDom(-reach_, 2 * reach_ + 1)))) / 5);
      case 5: return resampled(f);
      case 6: return narrow(abs(wide(f(x + 1, y)) - wide(f(x - 1, y))) + abs(wide(f(x, y + 1)) - wide(f(x, y - 1))));
      case 7: return scale_ == 0 ? narrow((wide(f(x, y)) * 3 + wide(chain_[0](x, y))) / 4) : weighted(along, 1);
      case 8: return min(max(along(-1), along(0)), max(min(along(-1), along(0)), along(1)));
      default: return curve(f(x, y));
    }
  }

  template <class At>
  Expr<T> weighted(const At& at, int reach) {
    Expr<Wide> total = wide(at(0)) * (reach + 1);
    for (int i = 1; i <= reach; ++i) total = total + (wide(at(-i)) + wide(at(i))) * (reach + 1 - i);
    return narrow(total / ((reach + 1) * (reach + 1)));
  }

  Expr<T> resampled(const Image& f) {
    const bool shrinks = scale_ >= 0;
    scale_ += shrinks ? -1 : 1;
    if (shrinks)
      return narrow((wide(f(2 * x, 2 * y)) + wide(f(2 * x + 1, 2 * y)) + wide(f(2 * x, 2 * y + 1)) +
                     wide(f(2 * x + 1, 2 * y + 1))) /
                    4);
    return narrow((wide(f(x / 2, y / 2)) + wide(f((x + 1) / 2, (y + 1) / 2))) / 2);
  }

  Expr<T> curve(const Expr<T>& e) {
    if constexpr (is_float) {
      const int kind = dice_.below(4);
      if (kind == 0) return pow(abs(e) + 0.1F, 0.45F);
      return kind == 1 ? 1.0F / (1.0F + exp(-e)) : kind == 2 ? log(1.0F + e * e) : sqrt(1.0F + pow(e, 2));
    } else {
      return table_(cast<int32_t>(e) >> (8 * (sizeof(T) - 1)));
    }
  }

  /// Works back from the output. A Func goes inside the latest one that is at the root, or starts a group of its own.
  void schedule() {
    Image group = chain_.back();
    bool is_tiled = schedule_root(group);
    bool follows_inlined = false;
    for (size_t i = chain_.size() - 1; i-- > 1;) {
      Image& f = chain_[i];
      const int choice = dice_.below(follows_inlined ? 4 : 6);
      follows_inlined = choice >= 4;
      if (follows_inlined) continue;
      if (choice == 0) {
        group = f;
        is_tiled = schedule_root(f.compute_root());
        continue;
      }
      is_tiled  ? f.compute_at(group, xo)
      : slides_ ? f.store_at(group, strip).compute_at(group, y)
                : f.compute_at(group, strip);
      f.vectorize(x, vector_width());
    }
  }

  bool schedule_root(const Image& f) {
    const bool is_tiled = dice_.below(3) == 0;
    slides_ = dice_.below(3) != 0;
    if (is_tiled) {
      const int tile_width = dice_.one_of({128, 256});
      f.tile(x, y, xo, yo, x, y, tile_width, dice_.one_of({16, 32})).parallel(yo);
    } else {
      f.split(y, strip, y, dice_.one_of({16, 32, 64})).parallel(strip);
    }
    f.vectorize(x, vector_width());
    return is_tiled;
  }

  int vector_width() { return lanes<Wide>() * dice_.one_of({1, 1, 2}); }

  Dice& dice_;
  Input<T, 2> src_{"src"};
  Input<T, 1> table_{"table"};
  Param<int32_t> reach_{"reach"};
  std::vector<Image> chain_;
  int scale_ = 0;  // the latest Func's size is the source's times 2 to this
  bool slides_ = false;
};

}  // namespace

Workload generated(uint64_t seed) {
  Dice dice(seed);
  const int type = dice.below(5);
  return type < 2    ? Generator<uint8_t>(dice).run()
         : type == 2 ? Generator<uint16_t>(dice).run()
                     : Generator<float>(dice).run();
}

}  // namespace bench
