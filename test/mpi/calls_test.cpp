// Collective calls: their values, what they send, and how they fail.
#include "support.hpp"

#include <mutex>
#include <set>
#include <sstream>
#include <thread>

namespace weft::test {
namespace {

using Plane = Buffer<int32_t, 2>;
using Grid = Func<int32_t, 2>;

const Input<int32_t, 2> src{"src"};
constexpr int width = 300, height = 120;
constexpr int64_t row_bytes = int64_t{width} * 4;

auto star_of(const Grid& from, int radius = 1) {
  const Grid out{"out"};
  out(x, y) = from(x - radius, y) + 2 * from(x + radius, y) + 3 * from(x, y - radius) + 5 * from(x, y + radius) +
              src(x, y) * src.height();
  return Pipeline{"star", inputs(src), outputs(out)};
}

/// Compares with one process, on default blocks and on rows. Returns the bytes that this rank sends for the rows.
int64_t bytes_for(const Pipeline<void(Buffer<const int32_t, 2>, Plane)>& pipeline, int out_width = width,
                  int out_height = height) {
  const Plane in = noise<int32_t>(width, height), zeros(out_width, out_height), right = zeros.copy();
  jit<Cpu>(pipeline)(in, right);
  const auto call = mpi::jit<Cpu>(pipeline);
  const auto blocks = spread(zeros), rows = in_rows(zeros);
  call(spread(in), blocks);
  CHECK(agrees(blocks.local(), right));
  take_bytes_sent();
  call(in_rows(in), rows);
  CHECK(agrees(rows.local(), right));
  return take_bytes_sent();
}

int neighbours() { return (this_rank() > 0 ? 1 : 0) + (this_rank() + 1 < ranks() ? 1 : 0); }
int neighbours_on_ring() { return ranks() > 1 ? 2 : 0; }

TEST_CASE("a stencil sends its halos, and nothing else") {
  CHECK(bytes_for(star_of(repeat_edge(src))) == neighbours() * row_bytes);
  CHECK(bytes_for(star_of(constant_exterior(src, 7), 3)) == neighbours() * 3 * row_bytes);
  CHECK(bytes_for(star_of(mirror_image(src), 2)) == neighbours() * 2 * row_bytes);
  CHECK(bytes_for(star_of(mirror_interior(src), 2)) == neighbours() * 2 * row_bytes);
  const Grid twice{"twice"};
  twice(x, y) = 2 * src(x, y);
  CHECK(bytes_for(star_of(mirror_image(twice, {{0, src.width()}, {0, src.height()}}))) == neighbours() * row_bytes);
}

TEST_CASE("a wrapped edge is a halo like any other, however it is spelled") {
  CHECK(bytes_for(star_of(repeat_image(src), 2)) == neighbours_on_ring() * 2 * row_bytes);
  const Grid by_hand{"by_hand"}, shifted{"shifted"}, twice{"twice"};
  by_hand(x, y) = src(x % src.width(), y % height);
  shifted(x, y) = src((x + width) % width, (y + src.height()) % src.height());
  twice(x, y) = 2 * src(x, y);
  CHECK(bytes_for(star_of(by_hand)) == neighbours_on_ring() * row_bytes);
  CHECK(bytes_for(star_of(shifted)) == neighbours_on_ring() * row_bytes);
  bytes_for(star_of(repeat_image(twice, {{0, width}, {0, height}})));
  bytes_for(star_of(repeat_image(src, {{10, 50}, {30, 70}}), 1000));
}

TEST_CASE("a transpose, a resampling and a scan send only what is lacking") {
  const Grid turned{"turned"}, half{"half"}, down{"down"};
  turned(x, y) = src(y, x);
  half(x, y) = src(2 * x, 2 * y) + src(2 * x + 1, 2 * y + 1);
  const RDom r(1, src.height() - 1);
  down(x, y) = src(x, y);
  down(x, r) += down(x, r - 1);
  const int64_t off_diagonal = row_bytes * height * (ranks() - 1) / ranks() / ranks();
  CHECK(bytes_for(Pipeline{"turn", inputs(src), outputs(turned)}, height, width) == off_diagonal);
  CHECK(bytes_for(Pipeline{"halve", inputs(src), outputs(half)}, width / 2, height / 2) == 0);
  CHECK(bytes_for(Pipeline{"scan", inputs(src), outputs(down)}) == 2 * off_diagonal);
  const Grid after{"after"};
  after(x, y) = 2 * down(x, y);
  CHECK(bytes_for(Pipeline{"scan", inputs(src), outputs(after)}) == 2 * off_diagonal);
}

TEST_CASE("walls, points and boxes that updates set cost only halos") {
  const Grid out{"out"};
  const RDom inside(1, src.width() - 2, 0, src.height() - 2);
  inside.where(src(inside.x, inside.y + 1) > 10);
  out(x, y) = src(x, y);
  out(inside.x, inside.y + 1) += src(inside.x - 1, inside.y) + src(inside.x + 1, inside.y + 2);
  out(0, y) = out(1, y);
  out(x, src.height() - 1) = 7;
  out(5, 50) += 1;
  CHECK(bytes_for(Pipeline{"walls", inputs(src), outputs(out)}) <= neighbours() * row_bytes);
  out.update().parallel(inside.y);
  CHECK(bytes_for(Pipeline{"walls", inputs(src), outputs(out)}) <= neighbours() * row_bytes);
}

TEST_CASE("an update stays one where a select would need more of an Input") {
  const Grid patched{"patched"}, out{"out"};
  const RDom r(0, 10);
  patched(x, y) = 0;
  patched(r, y) = src(r + width - 10, y);
  out(x, y) = patched(x * x % 50, y);
  CHECK(bytes_for(Pipeline{"squares", inputs(src), outputs(out)}) == 0);
}

TEST_CASE("channels that read different neighbours still leave an interior that is not copied") {
  const Grid edge = repeat_edge(src);
  const Func<int32_t, 3> slope{"slope"};
  slope(x, y, z) = select(z == 0, edge(x + 1, y), edge(x, y + 1)) - src(x, y);
  const mpi::Array<int32_t, 3> both(MPI_COMM_WORLD, {200, 200, 2});
  std::istringstream report(
      explain(Pipeline{"slope", inputs(src), outputs(slope)}, spread(Plane(200, 200)), both).text);
  std::array<int64_t, 5> first_rank{};
  report.ignore(1000, '\n').ignore(1000, '\n');
  for (int64_t& figure : first_rank) REQUIRE(static_cast<bool>(report >> figure));
  CHECK(first_rank.back() < 8000);
}

TEST_CASE("one Callable serves several communicators") {
  if (ranks() != 4) return;
  const Param<int32_t> reach{"reach"};
  const Grid out{"out"};
  out(x, y) = repeat_edge(src)(x, y - reach);
  const auto call = mpi::jit<Cpu>(Pipeline{"shift", inputs(src, reach), outputs(out)});
  const Plane whole = noise<int32_t>(10, 40);
  // Each rank has the same place in its second pair, and a plan from its first.
  for (const auto& [colour, by] :
       {std::pair(this_rank() / 2, 1 + this_rank() / 2), {this_rank() % 3 == 0 ? 1 : 0, 2}}) {
    MPI_Comm pair = MPI_COMM_NULL;
    MPI_Comm_split(MPI_COMM_WORLD, colour, this_rank() % 2, &pair);
    const mpi::Array<int32_t, 2> in(pair, {10, 40}), result(pair, {10, 40});
    in.local().copy_from(whole);
    call(in, by, result);
    const int row = result.local().min(1);
    CHECK(result.local()(3, row) == whole(3, std::max(row - by, 0)));
    MPI_Comm_free(&pair);
  }
}

TEST_CASE("a schedule for whole Buffers serves blocks of any size") {
  const Input<int32_t, 2> src{"src"};
  const Grid edge = repeat_edge(src), across{"across"}, out{"out"};
  const Var xi{"xi"}, yi{"yi"};
  across(x, y) = edge(x - 1, y) + edge(x + 1, y);
  out(x, y) = across(x, y - 1) + across(x, y + 1) + out.width();
  out.bound(x, 0, width).bound(y, 0, height).tile(x, y, xi, yi, 20, 24, Tail::round_up).vectorize(xi).parallel(y);
  across.compute_at(out, x);
  src.in(edge).compute_root().split(src.args()[1], z, yi, 8, Tail::round_up);
  CHECK(bytes_for(Pipeline{"tiled", inputs(src), outputs(out)}) == neighbours() * row_bytes);
}

TEST_CASE("a Buffer is whole on every rank, as an input and as an output, and outputs may read each other") {
  const Grid first{"first"}, second{"second"};
  first(x, y) = src(x, y) * 3;
  second(x, y) = first(x, y) - first(x + 1, y + 1);
  const Pipeline pipeline{"two", inputs(src), outputs(first, second)};
  const Plane in = noise<int32_t>(400, 200), right_first(400, 200), right_second(399, 199), whole(400, 200);
  jit<Cpu>(pipeline)(in, right_first, right_second);
  const auto blocks = spread(Plane(399, 199));
  for (const bool is_spread : {false, true}) {
    const mpi::AnyCallable call = mpi::jit<Cpu>(AnyPipeline(pipeline));
    is_spread ? call(spread(in), whole.fill(0), blocks) : call(in, whole, blocks);
    CHECK(agrees(whole, right_first));
    CHECK(agrees(blocks.local(), right_second));
    check_error(Errc::bad_argument, "takes 3 arguments", [&] { call(in, blocks); });
  }
}

TEST_CASE("a plan is made once for each shape, and again only if a Param moves a region") {
  const Param<int32_t> gain{"gain"}, shift{"shift"};
  const Grid ring = repeat_image(src), out{"out"};
  out(x, y) = ring(x, y + shift) * gain;
  const auto call = mpi::jit<Cpu>(Pipeline{"roll", inputs(src, gain, shift), outputs(out)});
  const Plane whole = noise<int32_t>(width, height);
  const auto a = in_rows(whole), b = in_rows(whole), c = in_rows(whole);
  call(a, 1, 1, b);
  const int planned = exchanges_planned();
  call(b, 2, 1, c);
  CHECK(exchanges_planned() == planned);
  call(c, 1, -2, b);
  const int row = b.local().min(1);
  CHECK(b.local()(5, row) == 2 * whole(5, row));
}

TEST_CASE("a call in place reads first, and a failure on one rank leaves every block as it was") {
  const Param<int32_t> bad_row{"bad_row"};
  const Grid edge = repeat_edge(src), out{"out"};
  out(x, y) = require(y != bad_row, edge(x, y - 1) + edge(x, y + 1), "a bad row");
  const Pipeline pipeline{"smooth", inputs(src, bad_row), outputs(out)};
  const Plane whole = noise<int32_t>(width, height);
  const auto array = in_rows(whole);
  const auto call = mpi::jit<Cpu>(pipeline);
  check_error(Errc::requirement_failed, {"on rank " + std::to_string(ranks() - 1), "a bad row"},
              [&] { call(array, height - 3, array); });
  CHECK(agrees(array.local(), whole));
  call(array, -1, array);
  jit<Cpu>(pipeline)(whole, -1, whole);
  CHECK(agrees(array.local(), whole));
}

TEST_CASE("what one rank gets wrong is thrown on all, and the next call works") {
  const Param<int32_t> offset{"offset"};
  const auto adding = [&](int constant, int reach = 0) {
    const Grid out{"out"};
    out(x, y) = src(x, y + reach) + offset + constant;
    if (constant < 0) out.vectorize(z, 4);
    return mpi::jit<Cpu>(Pipeline{"add", inputs(src, offset), outputs(out)});
  };
  const bool is_odd_one = this_rank() == ranks() - 1;
  const auto in = spread(Plane(20, 20)), out = spread(Plane(20, 20)), smaller = spread(Plane(20, 19));
  const auto add = adding(1);
  check_error(Errc::bad_schedule, "vectorize", [&] { adding(is_odd_one ? -1 : 1)(in, 0, out); });
  check_error(Errc::out_of_bounds, {"src", "[0, 19] x [0, 19]"}, [&] { adding(1, 1)(in, 0, out); });
  check_error(Errc::bad_argument, "default", [&] { add(is_odd_one ? mpi::Array<int32_t, 2>() : in, 0, out); });
  check_error(Errc::bad_argument, "default Callable", [&] { (is_odd_one ? decltype(add)() : add)(in, 0, out); });
  Context context;
  if (is_odd_one) context.cancel();
  check_error(Errc::cancelled, "on rank", [&] { add(context, in, 0, out); });
  if (ranks() > 1) {
    check_error(Errc::bad_argument, {"disagree", "pipeline add"}, [&] { adding(is_odd_one ? 2 : 1)(in, 0, out); });
    check_error(Errc::bad_argument, {"offset = 0", "offset = 5"}, [&] { add(in, is_odd_one ? 5 : 0, out); });
    check_error(Errc::bad_argument, {"disagree", "[0, 18]"}, [&] { add(in, 0, is_odd_one ? smaller : out); });
    const mpi::Array<int32_t, 2> alone(MPI_COMM_SELF, {20, 20});
    check_error(Errc::bad_argument, "communicators", [&] { add(in, 0, alone); });
  }
  add(in, 4, out);
  CHECK(agrees(out.local(), Plane(20, 20).fill(5)));
}

std::mutex threads_mutex;
std::set<std::thread::id> threads_seen;

int32_t note_thread(int32_t value) {
  std::this_thread::sleep_for(std::chrono::microseconds(200));
  const std::scoped_lock lock(threads_mutex);
  threads_seen.insert(std::this_thread::get_id());
  return value;
}

TEST_CASE("the ranks of a node share its cores") {
  const Grid out{"out"};
  out(x, y) = Extern{"note_thread", &note_thread}(y);
  out.parallel(y);
  mpi::jit<Cpu>(Pipeline{"busy", inputs(), outputs(out)})(in_rows(Plane(1, 400)));
  CHECK(sum_over_ranks(std::ssize(threads_seen)) <= std::max<int64_t>(ranks(), std::thread::hardware_concurrency()));
}

TEST_CASE("explain gives the bytes that each rank sends, and why one holds a whole Array") {
  const auto rows = in_rows(noise<int32_t>(width, height)), result = in_rows(Plane(width, height));
  const std::string halos = explain(star_of(repeat_edge(src)), rows, result).text;
  check_contains(halos, ranks() == 1 ? "     0             0" : "     0          1200            1          1200");
  CHECK(!holds(halos, "whole"));
  const Grid looked_up{"<looked up>"};
  looked_up(x, y) = src(clamp(src(x, y), 0, width - 1), clamp(src(x, y), 0, height - 1));
  const Explanation why = explain(Pipeline{"look_up", inputs(src), outputs(looked_up)}, rows, result);
  CHECK(holds(why.text, "whole of src: <looked up> has an index that comes from data") == (ranks() > 1));
  CHECK(!holds(why.html, "<looked"));
}

}  // namespace
}  // namespace weft::test
