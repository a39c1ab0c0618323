// Windows that slide through scans, shared loops, fused loops, extern stages and rings.
#include <weft/cpu.hpp>

#include "backends/cpu/meters.hpp"

namespace weft::test {
namespace {

constexpr int width = 32, height = 1000;
constexpr size_t row_bytes = width * sizeof(int32_t);

struct Windows {
  const Var x{"x"}, y{"y"}, yo{"yo"}, yi{"yi"}, xy{"xy"};
  const Func<int32_t, 2> g{"g"}, out{"out"};
  Heap heap;

  /// Checks `out` against Interp, and returns the count of evaluations.
  int run() {
    const Pipeline pipeline{"p", inputs(), outputs(out)};
    const Buffer<int32_t, 2> got(width, height), expected(width, height);
    jit<Interp>(pipeline)(expected);
    jit<Cpu>(pipeline, {.checked = true})(got);
    CHECK(are_equal(got, expected));
    const int count = evaluations_in([&] { jit<Cpu>(pipeline)(heap.context, got); });
    CHECK(are_equal(got, expected));
    return count;
  }
};

TEST_CASE_FIXTURE(Windows, "a running sum slides with its reader, in a few rows") {
  const RDom r(0, height + 4);
  g(x, y) = 0;
  g(x, r) = g(x, r - 1) + counted(x + r);
  out(x, y) = g(x, y + 4) - g(x, y);
  g.store_root().store_in(Memory::heap);
  SUBCASE("row by row") { g.compute_at(out, y); }
  SUBCASE("in vectors") { g.compute_at(out, y).update().reorder(x, r).vectorize(x, 8); }
  SUBCASE("in strips") {
    out.split(y, yo, yi, 8);
    g.compute_at(out, yo);
  }
  SUBCASE("across two loops") {
    out.split(y, yo, yi, 8);
    g.compute_at(out, yi);
  }
  CHECK(run() == width * (height + 4));
  CHECK(heap.taken() <= 20 * row_bytes);
}

TEST_CASE_FIXTURE(Windows, "a scan that has a seed slides, and so does what feeds it") {
  const Func<int32_t, 2> fed{"fed"};
  const RDom r(1, height - 1);
  fed(x, y) = counted(x + y);
  SUBCASE("through a seed row") {
    g(x, y) = 0;
    g(x, 0) = fed(x, 0);
    g(x, r) = g(x, r - 1) + fed(x, r);
  }
  SUBCASE("through its first definition") {
    g(x, y) = fed(x, y);
    g(x, r) += g(x, r - 1);
  }
  out(x, y) = g(x, y);
  g.store_root().compute_at(out, y).store_in(Memory::heap);
  fed.store_root().compute_at(out, y).fold_storage(y, 4);
  CHECK(run() == width * height);
  CHECK(heap.taken() <= 20 * row_bytes);
}

struct Blur : Windows {
  Blur() {
    g(x, y) = counted(x * y);
    out(x, y) = g(x, y) + g(x, y + 2);
  }
};

TEST_CASE_FIXTURE(Blur, "a window slides across a fused loop") {
  SUBCASE("of both dimensions") { out.fuse(x, y, xy); }
  SUBCASE("of a split") { out.split(y, yo, yi, 8).fuse(yi, yo, xy); }
  g.store_root().compute_at(out, xy);
  CHECK(run() == width * (height + 2));
}

TEST_CASE_FIXTURE(Blur, "a sliding stage may be unrolled along its window") {
  g.store_root().compute_at(out, y).unroll(y);
  CHECK(run() == width * (height + 2));
}

TEST_CASE_FIXTURE(Blur, "a sliding stage may be unrolled under a reader that slides") {
  const Func<int32_t, 2> blurred = g.in();
  blurred.store_root().compute_at(out, y).unroll(y);
  g.store_root().compute_at(out, y).unroll(y);
  CHECK(run() == width * (height + 2));
}

TEST_CASE_FIXTURE(Blur, "a window slides in a ring") {
  SUBCASE("that is its own storage") {
    g.store_root().compute_at(out, y).ring_buffer(2).async();
    CHECK(run() == width * (height + 2));
  }
  SUBCASE("with a slot for each strip") {
    out.split(y, yo, yi, 10);
    g.compute_at(out, yi).store_at(out, yo).hoist_storage_root().ring_buffer(2).async();
    CHECK(run() == width * (height / 10) * 12);
  }
}

TEST_CASE_FIXTURE(Windows, "windows slide through compute_with") {
  const Func<int32_t, 2> first{"first"}, second{"second"};
  g(x, y) = counted(x * y);
  first(x, y) = g(x, y) + g(x, y + 2);
  second(x, y) = g(x, y + 1) - g(x, y);
  SUBCASE("under the loop that its readers share") {
    out(x, y) = first(x, y) * second(x, y);
    first.compute_root();
    second.compute_root().compute_with(first, y);
    g.store_root().compute_at(first, y);
    CHECK(run() == width * (height + 2));
  }
  SUBCASE("of the Funcs that slide") {
    out(x, y) = first(x, y) * second(x, y) + first(x, y + 1) * second(x, y + 1);
    first.store_root().compute_at(out, y);
    second.store_root().compute_at(out, y).compute_with(first, y);
    g.store_root().compute_at(out, y);
    CHECK(run() == width * (height + 3));
  }
  SUBCASE("inside those") {
    out(x, y) = first(x, y) * second(x, y) + first(x, y + 1) * second(x, y + 1);
    first.store_root().compute_at(out, y);
    second.store_root().compute_at(out, y).compute_with(first, y);
    g.store_root().compute_at(first, y);
    CHECK(run() == width * (height + 3));
  }
}

int fill_products(weft_buffer* out) {
  const weft_dim* dims = out->dims;
  for (int j = 0; j < dims[1].extent; ++j) {
    for (int i = 0; i < dims[0].extent; ++i) {
      static_cast<int32_t*>(out->data)[i * dims[0].stride + j * dims[1].stride] =
          count_evaluation((dims[0].min + i) * (dims[1].min + j));
    }
  }
  return 0;
}

TEST_CASE_FIXTURE(Windows, "an extern stage slides in folded storage") {
  g.define_extern(Extern{"fill_products", &fill_products}, {x, y});
  out(x, y) = g(x, y) + g(x, y + 2);
  g.store_root().compute_at(out, y).fold_storage(y, 4);
  CHECK(run() == width * (height + 2));
}

}  // namespace
}  // namespace weft::test
