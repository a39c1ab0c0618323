#include "runtime/kernels.hpp"

#include <array>
#include <bit>
#include <cstring>
#include <numeric>
#include <random>
#include <set>

namespace weft::test {
namespace {

/// A weft_buffer that owns its dimensions.
struct View {
  View(const void* data, std::vector<weft_dim> shape, weft_type type = WEFT_I32)
      : dims(std::move(shape)), buffer(weft_wrap(data, type, static_cast<int32_t>(dims.size()), dims.data())) {}
  View(const View&) = delete;
  View& operator=(const View&) = delete;
  ~View() = default;

  std::vector<weft_dim> dims;
  weft_buffer buffer;
};

const weft_buffer& buffer_at(void* const* arguments, int i) { return *static_cast<const weft_buffer*>(arguments[i]); }

int32_t do_nothing(weft_frame* /*frame*/, void* const* /*arguments*/) { return WEFT_OK; }

/// out(x, y) = in(x, y) + 1, from the right, with the default layout taken for granted.
int32_t add_one(weft_frame* /*frame*/, void* const* arguments) {
  const weft_buffer& in = buffer_at(arguments, 0);
  const weft_buffer& out = buffer_at(arguments, 1);
  for (int y = 0; y < out.dims[1].extent; ++y) {
    for (int x = out.dims[0].extent; x-- > 0;) {
      static_cast<int32_t*>(out.data)[x + y * out.dims[1].stride] =
          static_cast<const int32_t*>(in.data)[x + y * in.dims[1].stride] + 1;
    }
  }
  return WEFT_OK;
}

const TestPipeline in_out{{{"in", WEFT_INPUT_ARGUMENT, WEFT_I32, 2}, {"out", WEFT_OUTPUT_ARGUMENT, WEFT_I32, 2}}};

std::vector<int32_t> counting(size_t count) {
  std::vector<int32_t> values(count);
  std::iota(values.begin(), values.end(), 0);
  return values;
}

TEST_CASE("a malformed buffer is refused by name, and the kernel does not run") {
  std::vector<int32_t> store(16);
  View out(store.data(), {{0, 2, 1}, {0, 2, 2}});
  const auto refuses = [&](weft_buffer* in, const std::string& words) {
    const Kernel fails = [](weft_frame* frame, void* const*) { return fail_with(frame, "it ran"); };
    check_failure(in_out.run(fails, {in, &out.buffer}), WEFT_BAD_ARGUMENT,
                  "user.cpp:7: pipeline \"p\": input \"in\" " + words);
  };
  const auto refuses_view = [&](View&& in, const std::string& words) { refuses(&in.buffer, words); };
  const int32_t* data = store.data() + 8;
  refuses(nullptr, "is null");
  refuses_view({data, {{0, 2, 1}, {0, 2, 2}}, WEFT_F32}, "must have type i32 and rank 2, but the buffer has type f32");
  refuses_view({data, {{0, 2, 1}}}, "must have type i32 and rank 2, but the buffer has type i32 and rank 1");
  refuses_view({data, {{0, 2, 1}, {0, -2, 2}}}, "has min 0 and extent -2 in dimension 1");
  refuses_view({data, {{INT32_MAX, 2, 1}, {0, 2, 2}}}, "has min 2147483647 and extent 2 in dimension 0");
  refuses_view({nullptr, {{0, 2, 1}, {0, 2, 2}}}, "has elements, but its data is null");
  refuses_view({data, {{0, 2, 1}, {0, 3, INT64_MAX}}}, "has strides that reach outside");
  refuses_view({data, {{0, 2, 1}, {0, 2, INT64_MIN}}}, "has strides that reach outside");
  weft_buffer other = weft_wrap(data, WEFT_I32, 2, nullptr);
  refuses(&other, "has null dimensions");
  other.dims = out.dims.data();
  other.device = reinterpret_cast<const weft_device*>(data);
  refuses(&other, "is on a device");
}

TEST_CASE("an empty buffer needs no data and has any strides") {
  View in(nullptr, {{0, 0, 7}, {0, 5, -3}});
  View out(nullptr, {{0, 4, 0}, {0, 0, 0}});
  CHECK(TestPipeline{in_out.declared, true}.run(add_one, {&in.buffer, &out.buffer}) == WEFT_OK);
}

TEST_CASE("other layouts are repacked, and only an output's own elements are written") {
  const std::vector<int32_t> source = counting(64);
  for (const int64_t across : {1, -1, 2, 0, 8}) {
    for (const int64_t down : {8, -8, 0, 1}) {
      std::vector<int32_t> store(32, -7);
      View in(&source[24], {{0, 3, across}, {0, 2, down}});
      View out(&store[20], {{0, 3, -2}, {0, 2, -7}});
      REQUIRE(in_out.run(add_one, {&in.buffer, &out.buffer}) == WEFT_OK);
      std::vector<int32_t> expected(32, -7);
      for (int y = 0; y < 2; ++y) {
        for (int x = 0; x < 3; ++x) expected[20 - 2 * x - 7 * y] = static_cast<int32_t>(25 + across * x + down * y);
      }
      CHECK(store == expected);
    }
  }
}

TEST_CASE("a failed call leaves a repacked output as it was") {
  std::vector<int32_t> store(12, 5);
  View in(&store[8], {{0, 2, 1}, {0, 2, 2}});
  View out(store.data(), {{0, 2, 2}, {0, 2, 4}});
  const Kernel fails_late = [](weft_frame* frame, void* const* all) {
    return add_one(frame, all) + fail_with(frame, "late");
  };
  check_failure(in_out.run(fails_late, {&in.buffer, &out.buffer}), WEFT_REQUIREMENT_FAILED, "late");
  CHECK(store == std::vector<int32_t>(12, 5));
}

TEST_CASE("the declared layout runs directly, and strict_layout refuses any other") {
  std::vector<int32_t> store = counting(64);
  const auto runs_on = [&](weft_argument_info declared, View&& view) {
    const void* seen = nullptr;
    const Kernel look = [&](weft_frame*, void* const* all) { return seen = buffer_at(all, 0).data, WEFT_OK; };
    const int32_t status = TestPipeline{{declared}, true}.run(look, {&view.buffer});
    CHECK(seen == (status == WEFT_OK ? view.buffer.data : nullptr));
    return status;
  };
  const weft_argument_info plain{"in", WEFT_INPUT_ARGUMENT, WEFT_I32, 2};
  const weft_argument_info flippable{"in", WEFT_INPUT_ARGUMENT, WEFT_I32, 2, 0b10};
  const weft_argument_info rgb{"in", WEFT_INPUT_ARGUMENT, WEFT_I32, 2, 0, 3};
  CHECK(runs_on(plain, {&store[8], {{0, 4, 1}, {0, 2, 0}}}) == WEFT_OK);
  CHECK(runs_on(plain, {&store[8], {{0, 1, 5}, {0, 2, 4}}}) == WEFT_OK);
  CHECK(runs_on(flippable, {&store[8], {{0, 4, 1}, {0, 2, -4}}}) == WEFT_OK);
  CHECK(runs_on(rgb, {&store[8], {{0, 4, 3}, {0, 3, 1}}}) == WEFT_OK);
  check_failure(runs_on(plain, {&store[8], {{0, 4, 1}, {0, 2, -4}}}), WEFT_BAD_ARGUMENT, "dimension 1 has stride -4");
  check_failure(runs_on(rgb, {&store[8], {{0, 4, 1}, {0, 3, 4}}}), WEFT_BAD_ARGUMENT, "has stride 1, not 3");
  check_failure(runs_on(rgb, {&store[8], {{0, 4, 3}, {0, 2, 1}}}), WEFT_BAD_ARGUMENT, "last dimension has extent 2");
  check_failure(runs_on(plain, {reinterpret_cast<char*>(store.data()) + 1, {{0, 4, 1}, {0, 2, 4}}}), WEFT_BAD_ARGUMENT,
                "not aligned");
}

TEST_CASE("a planar buffer is repacked for an interleaved argument") {
  const std::vector<int32_t> planes = counting(12);
  View in(planes.data(), {{0, 2, 1}, {0, 2, 2}, {0, 3, 4}});
  std::vector<int32_t> seen(12);
  const Kernel look = [&](weft_frame*, void* const* all) {
    std::memcpy(seen.data(), buffer_at(all, 0).data, 12 * sizeof(int32_t));
    return WEFT_OK;
  };
  REQUIRE(TestPipeline{{{"in", WEFT_INPUT_ARGUMENT, WEFT_I32, 3, 0, 3}}}.run(look, {&in.buffer}) == WEFT_OK);
  CHECK(seen == std::vector<int32_t>{0, 4, 8, 1, 5, 9, 2, 6, 10, 3, 7, 11});
}

TEST_CASE("an output that overlaps an input sees the old values") {
  std::vector<int32_t> store = counting(6);
  View in(&store[1], {{0, 4, 1}, {0, 1, 4}});
  View out(store.data(), {{0, 4, 1}, {0, 1, 4}});
  REQUIRE(TestPipeline{in_out.declared, true}.run(add_one, {&in.buffer, &out.buffer}) == WEFT_OK);
  CHECK(store == std::vector<int32_t>{2, 3, 4, 5, 4, 5});
}

/// The bytes that a view covers, each as often as it is covered.
std::multiset<const char*> bytes_of(const weft_buffer& view, int size) {
  std::multiset<const char*> bytes;
  for (int y = 0; y < view.dims[1].extent; ++y) {
    for (int x = 0; x < view.dims[0].extent; ++x) {
      const char* element =
          static_cast<const char*>(view.data) + (x * view.dims[0].stride + y * view.dims[1].stride) * size;
      for (int i = 0; i < size; ++i) bytes.insert(element + i);
    }
  }
  return bytes;
}

TEST_CASE("outputs are refused exactly when they share a byte") {
  const TestPipeline two{{{"a", WEFT_OUTPUT_ARGUMENT, WEFT_U8, 2, 3}, {"b", WEFT_OUTPUT_ARGUMENT, WEFT_U16, 2, 3}}};
  std::vector<uint16_t> store(1024);
  std::mt19937 random(1);
  const auto pick = [&](int low, int high) { return std::uniform_int_distribution(low, high)(random); };
  const auto dim = [&] { return weft_dim{0, pick(1, 5), pick(-14, 14)}; };
  std::array<int, 2> outcomes{};
  for (int round = 0; round < 5000; ++round) {
    View a(reinterpret_cast<char*>(&store[512]) + pick(-30, 30), {dim(), dim()}, WEFT_U8);
    View b(&store[512], {dim(), dim()}, WEFT_U16);
    std::multiset<const char*> bytes = bytes_of(a.buffer, 1);
    bytes.merge(bytes_of(b.buffer, 2));
    const bool shares = std::set(bytes.begin(), bytes.end()).size() != bytes.size();
    REQUIRE(two.run(do_nothing, {&a.buffer, &b.buffer}) == (shares ? WEFT_BAD_ARGUMENT : WEFT_OK));
    ++outcomes[shares];
  }
  CHECK(outcomes[0] > 1000);
  CHECK(outcomes[1] > 1000);
}

TEST_CASE("the channels of a large picture are apart, and a zero stride is not") {
  const TestPipeline two{
      {{"red", WEFT_OUTPUT_ARGUMENT, WEFT_U8, 2, 1}, {"green", WEFT_OUTPUT_ARGUMENT, WEFT_U8, 2, 1}}};
  const std::array<uint8_t, 4> first{};  // the kernel touches nothing
  View red(first.data(), {{0, 40000, 3}, {0, 30000, 120002}}, WEFT_U8);
  View green(&first[1], red.dims, WEFT_U8);
  View shifted(&first[3], red.dims, WEFT_U8);
  View repeated(first.data(), {{0, 4, 1}, {0, 2, 0}}, WEFT_U8);
  CHECK(two.run(do_nothing, {&red.buffer, &green.buffer}) == WEFT_OK);
  check_failure(two.run(do_nothing, {&red.buffer, &shifted.buffer}), WEFT_BAD_ARGUMENT,
                "output \"red\" shares elements with output \"green\"");
  check_failure(two.run(do_nothing, {&repeated.buffer, &green.buffer}), WEFT_BAD_ARGUMENT,
                "shares elements with itself");
}

TEST_CASE("a need is checked in a call and reported in a query") {
  std::vector<int32_t> store(64);
  View in(store.data(), {{0, 4, 1}, {2, 3, 4}});
  View out(&store[32], {{0, 4, 1}, {0, 3, 4}});
  const auto needing = [](std::array<int64_t, 4> box) -> Kernel {
    return [box](weft_frame* frame, void* const*) { return weft_rt_need(frame, 0, box.data(), "out -> blur"); };
  };
  CHECK(in_out.run(needing({0, 4, 2, 3}), {&in.buffer, &out.buffer}) == WEFT_OK);
  CHECK(in_out.run(needing({-100, 400, 0, 0}), {&in.buffer, &out.buffer}) == WEFT_OK);
  check_failure(
      in_out.run(needing({-1, 6, 2, 3}), {&in.buffer, &out.buffer}), WEFT_OUT_OF_BOUNDS,
      "input \"in\" is needed over [-1, 4] x [2, 4], but the buffer covers [0, 3] x [2, 4]. It is needed by out "
      "-> blur");
  CHECK(in_out.run(needing({1, INT64_MAX, 2, 3}), {&in.buffer, &out.buffer}) == WEFT_OUT_OF_BOUNDS);

  in.buffer.data = nullptr;
  REQUIRE(in_out.required(needing({-1, 6, 5, 9}), {&in.buffer, &out.buffer}, {in.dims.data(), nullptr}) == WEFT_OK);
  CHECK(std::array{in.dims[0].min, in.dims[0].extent, in.dims[1].min, in.dims[1].extent} == std::array{-1, 6, 5, 9});
  check_failure(in_out.required(needing({INT32_MAX, 2, 0, 1}), {&in.buffer, &out.buffer}, {in.dims.data(), nullptr}),
                WEFT_OUT_OF_BOUNDS, "32-bit coordinates");
}

TEST_CASE("a message fills in each kind of detail") {
  const std::array<uint64_t, 6> details{static_cast<uint64_t>(-3),
                                        UINT64_MAX,
                                        1,
                                        std::bit_cast<uint64_t>(0.5),
                                        std::bit_cast<uint64_t>(double{0.1F}),
                                        0xbeef};
  CHECK(run([&](weft_frame* frame) {
          return weft_rt_fail(frame, WEFT_EXTERN_FAILED, "{{{}}} {} {} {} {} {} 100%s", "iubfsp", details.data());
        }) == WEFT_EXTERN_FAILED);
  CHECK(std::string(weft_last_error()) == "{-3} 18446744073709551615 true 0.5 0.100000001 0xbeef 100%s");
}

TEST_CASE("code for another ABI version or another CPU is refused") {
  const weft_pipeline_info future{WEFT_ABI_VERSION + 1};
  check_failure(weft_rt_run(&future, nullptr, nullptr), WEFT_UNSUPPORTED, "ABI version 2");

  const weft_pipeline_info fancy{WEFT_ABI_VERSION, 0, "fancy", ""};
  const weft_pipeline_info plain{WEFT_ABI_VERSION, 0, "plain", ""};
  const std::array variants{weft_variant{&fancy, ~weft_rt_cpu_features()},
                            weft_variant{&plain, weft_rt_cpu_features()}};
  CHECK(weft_rt_choose(variants.data(), 2) == &plain);
  CHECK(weft_rt_choose(variants.data(), 1) == nullptr);
  CHECK(std::string(weft_last_error()).starts_with("pipeline \"fancy\": this CPU lacks features"));
}

}  // namespace
}  // namespace weft::test
