// Calls whose output lies on an input: always the right values, and no copy where none is needed.
#include <weft/cpu.hpp>

#include "backends/cpu/meters.hpp"

namespace weft::test {
namespace {

using Line = Func<int32_t, 1>;
using Grid = Func<int32_t, 2>;

const Var x{"x"}, y{"y"}, xo{"xo"}, yo{"yo"}, xi{"xi"}, yi{"yi"}, u{"u"};

/// Calls on a separate output and then in place, compares the two, and tells whether the second took memory for a copy.
template <class T, int N>
bool copies(const AnyCallable& call, const Buffer<T, N>& data) {
  const Buffer<T, N> expected = data.copy();
  Heap apart, in_place;
  call(apart.context, data, expected);
  call(in_place.context, data, data);
  CHECK(are_equal(data, expected));
  return in_place.taken() >= apart.taken() + data.size() * sizeof(T);
}

template <class T, int N>
bool copies(const Input<T, N>& src, const Func<T, N>& out, const Buffer<T, N>& data, const Options& options = {}) {
  return copies(jit<Cpu>(AnyPipeline(Pipeline{"p", inputs(src), outputs(out)}), options), data);
}

TEST_CASE("a pointwise call in place copies nothing, at any size") {
  const Input<float, 1> a{"a"}, b{"b"};
  const Func<float, 1> out{"out"};
  out(x) = b(x) + 2 * a(x);
  SUBCASE("with the automatic schedule") {}
  SUBCASE("with tiles that shift inwards") { out.vectorize(x, 16); }
  SUBCASE("with guarded tiles") { out.vectorize(x, 16, Tail::guard); }
  SUBCASE("with tiles that threads share") { out.vectorize(x, 16).parallel(x, 3); }
  const auto axpy = jit<Cpu>(Pipeline{"axpy", inputs(a, b), outputs(out)});
  for (const int size : {1, 15, 16, 17, 100003}) {
    const auto data = numbered<float>(size), ones = Buffer<float, 1>(size).fill(1);
    Heap heap;
    axpy(heap.context, ones, data, data);
    axpy(heap.context, data, data, data);
    const auto before = numbered<float>(size);
    CHECK(all_of(data, [&](int i) { return 3 * (before(i) + 2); }));
    CHECK(heap.taken() == 0);
  }
}

TEST_CASE("no shape of loops makes a pointwise call copy") {
  const Input<uint8_t, 2> src{"src"};
  const Func<uint8_t, 2> out{"out"};
  out(x, y) = src(x, y) * 3 + cast<uint8_t>(y);
  Options options;
  SUBCASE("automatic") {}
  SUBCASE("automatic, with no masks") { options.target = Target::host().is_x86() ? "sse4.2" : "host"; }
  SUBCASE("as written") { options.schedule = Schedule::as_written; }
  SUBCASE("tiles") { out.tile(x, y, xi, yi, 8, 3).vectorize(xi).unroll(yi).parallel(y); }
  SUBCASE("fused tiles") { out.tile(x, y, xo, yo, xi, yi, 8, 4).fuse(xo, yo, u).parallel(u).vectorize(xi); }
  SUBCASE("a split of a split") { out.split(x, xo, xi, 10).vectorize(xi, 4).reorder(y, xo); }
  SUBCASE("a split of a fuse") { out.fuse(x, y, u).split(u, u, xi, 7); }
  SUBCASE("a factor that varies") { out.split(y, yo, yi, max(src.height() / 4, 1)).parallel(yo); }
  SUBCASE("specializations") { out.specialize(src.width() > 20).vectorize(x, 16); }
  CHECK(!copies(src, out, numbered<uint8_t>(101, 37), options));
}

TEST_CASE("what reads its input at other points is computed in a copy") {
  const Input<int32_t, 2> src{"src"};
  const Grid out{"out"}, part{"part"};
  SUBCASE("a stencil") { out(x, y) = src(x, y) + src(max(x - 1, 0), y); }
  SUBCASE("a transpose") { out(x, y) = src(y, x); }
  SUBCASE("a constant place") { out(x, y) = src(x, y) - src(0, 0); }
  SUBCASE("a gather") { out(x, y) = src(clamp(src(x, y), 0, 40), y); }
  SUBCASE("a reduction at each point") { out(x, y) = sum(src(RDom(0, 41).x, y)) + x; }
  SUBCASE("an update") {
    out(x, y) = src(x, y) + 1;
    out(x, y) *= src(x, y);
  }
  SUBCASE("a Func that is computed for each row") {
    part(x, y) = src(x, max(y - 1, 0));
    out(x, y) = part(x, y) + src(x, y);
    part.compute_at(out, y);
  }
  SUBCASE("an asynchronous Func") {
    part(x, y) = src(y, x);
    out(x, y) = part(x, y) + src(x, y);
    part.compute_root().async();
  }
  CHECK(copies(src, out.vectorize(x, 8), numbered<int32_t>(41, 41)));
}

TEST_CASE("an input may be read anywhere before the first write, and an output updated after it") {
  const Input<int32_t, 2> src{"src"};
  const Grid out{"out"}, table{"table"};
  const Func<int32_t, 0> most{"most"};
  const RDom r(src), k(0, 40);
  SUBCASE("a stored reduction") {
    most() = maximum(src(r.x, r.y));
    out(x, y) = most() - src(x, y);
    most.compute_root();
  }
  SUBCASE("a stored transpose") {
    table(x, y) = src(y, x);
    out(x, y) = table(x, y) * 2 + src(x, y);
    table.compute_root();
  }
  SUBCASE("an update that reads only the output") {
    out(x, y) = src(x, y) + 1;
    out(k.x + 1, y) += out(k.x, y);
  }
  SUBCASE("a reduction of the point itself") { out(x, y) = sum(src(x, y) % (k.x + 1)); }
  CHECK(!copies(src, out.vectorize(x, 8), numbered<int32_t>(41, 41)));
}

int32_t refuse_large(int32_t value) { return value < 900 ? value + 1 : throw std::runtime_error("too large"); }

TEST_CASE("a call that can fail after its first write keeps its input") {
  const Input<int32_t, 2> src{"src"};
  const Grid out{"out"}, row{"row"};
  Heap heap;
  Errc expected = Errc::requirement_failed;
  SUBCASE("a requirement") { out(x, y) = require(y < 30, src(x, y) + 1, "too low"); }
  SUBCASE("an extern") {
    out(x, y) = Extern{"refuse_large", &refuse_large}(y * 30) + src(x, y);
    expected = Errc::extern_failed;
  }
  SUBCASE("an allocation") {
    row(x, y) = x * y + 1;
    out(x, y) = row(x, y) + src(x, y);
    row.compute_at(out, y).bound(x, 0, 41).store_in(Memory::heap);
    heap.refuse_size(41 * sizeof(int32_t) + 2 * WEFT_PADDING_BYTES);
    expected = Errc::out_of_memory;
  }
  const auto data = numbered<int32_t>(41, 41);
  const auto call = jit<Cpu>(Pipeline{"p", inputs(src), outputs(out.vectorize(x, 8))});
  CHECK(call.try_call(heap.context, data, data).code() == expected);
  CHECK(are_equal(data, numbered<int32_t>(41, 41)));
  CHECK(heap.taken() >= data.size() * sizeof(int32_t));
}

TEST_CASE("a tuple is read whole before any of it is written") {
  const Input<int32_t, 1> a{"a"}, b{"b"};
  const Func<std::tuple<int32_t, int32_t>, 1> out{"out"};
  out(x) = {b(x), a(x) * a(x) - b(x)};
  out.vectorize(x, 8).unroll(x, 2);
  const auto before = numbered<int32_t>(99), first = before.copy(), second = Buffer<int32_t, 1>(99).fill(5);
  Heap heap;
  jit<Cpu>(Pipeline{"p", inputs(a, b), outputs(out)})(heap.context, first, second, first, second);
  CHECK(all_of(first, [](int) { return 5; }));
  CHECK(all_of(second, [&](int i) { return before(i) * before(i) - 5; }));
  CHECK(heap.taken() == 0);
}

TEST_CASE("of several outputs, only the last to read an input lies on it") {
  const Input<int32_t, 1> src{"src"};
  const Line early{"early"}, late{"late"};
  early(x) = src(x) + 1;
  late(x) = src(x) * 2;
  early.vectorize(x, 8);
  late.vectorize(x, 8);
  const auto call = jit<Cpu>(Pipeline{"p", inputs(src), outputs(early, late)});
  const auto before = numbered<int32_t>(99);
  for (const bool is_late : {false, true}) {
    const Buffer<int32_t, 1> data = before.copy(), other(99);
    Heap heap;
    call(heap.context, data, is_late ? other : data, is_late ? data : other);
    CHECK(all_of(is_late ? other : data, [&](int i) { return before(i) + 1; }));
    CHECK(all_of(is_late ? data : other, [&](int i) { return before(i) * 2; }));
    CHECK((heap.taken() == 0) == is_late);
  }
}

TEST_CASE("only the same elements at the same coordinates go without a copy") {
  const Input<int32_t, 2> src{"src"};
  const Grid out{"out"};
  out(x, y) = src(x, y) + 1000;
  const auto call = jit<Cpu>(Pipeline{"p", inputs(src), outputs(out.any_stride(0).vectorize(x, 8))});
  const auto before = numbered<int32_t>(30, 30), data = before.copy();
  const auto copies_for = [&](const Buffer<int32_t, 2>& view) {
    Heap heap;
    call(heap.context, data, view);
    CHECK(all_of(view, [&](int i, int j) { return before(i, j) + 1000; }));
    return heap.taken() > 0;
  };
  SUBCASE("a crop") {
    CHECK(!copies_for(data.cropped(0, 3, 19).cropped(1, 5, 7)));
    CHECK((data(2, 5) == before(2, 5) && data(22, 5) == before(22, 5)));
  }
  SUBCASE("a shifted view") { CHECK(copies_for(data.cropped(0, 1, 29).translated(0, -1))); }
  SUBCASE("a transposed view") { CHECK(copies_for(data.transposed(0, 1))); }
}

TEST_CASE("elements of another type lie on the input only if they have its size") {
  const Input<int16_t, 1> src{"src"};
  const Func<int32_t, 1> wide{"wide"};
  const Func<uint16_t, 1> same{"same"};
  wide(x) = cast<int32_t>(src(x)) * 3;
  same(x) = cast<uint16_t>(src(x)) * 3;
  const auto before = numbered<int16_t>(99);
  const Buffer<int32_t, 1> memory(99);
  const Buffer<int16_t, 1> data(reinterpret_cast<int16_t*>(memory.data()), {Dim{0, 99, 1}});
  const Buffer<uint16_t, 1> unsigned_data(reinterpret_cast<uint16_t*>(memory.data()), {Dim{0, 99, 1}});
  Heap heap;
  data.copy_from(before);
  jit<Cpu>(Pipeline{"p", inputs(src), outputs(same)})(heap.context, data, unsigned_data);
  CHECK(all_of(unsigned_data, [&](int i) { return before(i) * 3; }));
  CHECK(heap.taken() == 0);
  data.copy_from(before);
  jit<Cpu>(Pipeline{"p", inputs(src), outputs(wide)})(heap.context, data, memory);
  CHECK(all_of(memory, [&](int i) { return before(i) * 3; }));
}

/// Cancels its context when it is asked for a thread, which a call does as it starts its first parallel loop.
struct CancellingExecutor {
  Context context;
  CancellingExecutor() {
    const auto submit = [](void* self, void (*work)(void*), void* argument) {
      static_cast<CancellingExecutor*>(self)->context.cancel();
      work(argument);
    };
    context.set_executor({submit, this, 2});
  }
};

TEST_CASE("a call in place is cancelled only before it starts to write") {
  const Input<int32_t, 2> src{"src"};
  const Grid out{"out"}, part{"part"};
  part(x, y) = x + y;
  out(x, y) = src(x, y) + part(x, y);
  out.parallel(y).vectorize(x, 8);
  bool finishes = true;
  SUBCASE("it writes at once") {}
  SUBCASE("it writes after other work") { part.compute_root(); }
  SUBCASE("it is cancelled during that work") {
    part.compute_root().parallel(y);
    finishes = false;
  }
  const auto call = jit<Cpu>(Pipeline{"p", inputs(src), outputs(out)});
  const auto before = numbered<int32_t>(99, 99), data = before.copy();
  CancellingExecutor in_place, apart;
  CHECK(static_cast<bool>(call.try_call(in_place.context, data, data)) == finishes);
  CHECK(all_of(data, [&](int i, int j) { return before(i, j) + (finishes ? i + j : 0); }));
  CHECK(call.try_call(in_place.context, data, data).code() == Errc::cancelled);
  CHECK(call.try_call(apart.context, before, data).code() == Errc::cancelled);
}

}  // namespace
}  // namespace weft::test
