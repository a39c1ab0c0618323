// Each claim of a report is held against the compiled code: what it evaluates, what it allocates, or its instructions.
#include <weft/cuda.hpp>

#include "backends/explain/support.hpp"

#include <atomic>

namespace weft::test {
namespace {

/// What the entry of `name` says on a topic, with one line for each fact.
std::string fact(const Explanation& explanation, const std::string& name, const std::string& topic) {
  const std::string& text = explanation.text;
  const size_t start = text.find("\n\n" + name + " (");
  REQUIRE_MESSAGE(start != std::string::npos, text);
  std::istringstream lines(text.substr(start + 2, text.find("\n\n", start + 2) - start));
  std::string found;
  for (std::string line; std::getline(lines, line);) {
    if (line.starts_with("  " + topic + "  "))
      found += (found.empty() ? "" : "\n") + line.substr(line.find_first_not_of(' ', topic.size() + 2));
  }
  return found;
}

void check_fact(const Explanation& explanation, const std::string& name, const std::string& topic,
                const std::string& words) {
  CHECK_MESSAGE(holds(fact(explanation, name, topic), words), name, ", ", topic, ": ", words, "\n", explanation.text);
}

double first_figure(std::string text) {
  std::erase(text, ',');
  return std::stod(text.substr(text.find_first_of("0123456789")));
}

std::atomic<int64_t> evaluations;
float counting(float value) {
  ++evaluations;
  return value;
}

TEST_CASE("explain counts the points that the compiled code computes") {
  using F = const Func<float, 2>&;
  const std::vector<void (*)(F, F)> schedules{
      [](F f, F) { f.compute_root(); },
      [](F f, F out) { f.compute_at(out, y); },
      [](F f, F out) { f.compute_at(out, x); },
      [](F f, F out) { f.store_root().compute_at(out, y); },
      [](F f, F out) { f.store_root().compute_at(out, x); },
      [](F f, F out) { f.store_root().compute_at(out, y).vectorize(x, 8).async(); },
      [](F f, F out) { f.compute_at(out.tile(x, y, xi, yi, 16, 8).parallel(y), x).unroll(x, 3); },
      [](F f, F out) {
        f.store_at(out.split(y, strip, y, 10, Tail::guard), strip).compute_at(out, y).vectorize(x, 16);
      },
  };
  for (size_t i = 0; i < schedules.size(); ++i) {
    CAPTURE(i);
    Func<float, 2> f{"f"};
    Func<float, 2> out{"out"};
    f(x, y) = Extern{"counting", &counting}(cast<float>(x + y));
    out(x, y) = f(x - 1, y - 1) + f(x + 1, y / 2 * 2 + 1);
    schedules[i](f, out);
    const Pipeline pipeline{"counted", inputs(), outputs(out)};
    const auto call = jit<Cpu>(pipeline);
    for (const auto& result : {Buffer<float, 2>(53, 37), Buffer<float, 2>(5, 3), Buffer<float, 2>(0, 3)}) {
      evaluations = 0;
      const std::string work = fact(explain(pipeline, result), "f", "work");
      CHECK(evaluations == 0);
      call(result);
      CHECK(first_figure(work) == evaluations);
    }
  }
}

TEST_CASE("explain gives places, regions and bytes") {
  const Blur blur;
  blur.out.split(y, strip, y, 32).parallel(strip).vectorize(x, 8);
  blur.across.store_at(blur.out, strip).compute_at(blur.out, y).vectorize(x, 8);
  const Explanation assumed = explain(blur.pipeline());
  check_fact(assumed, "out", "assumed", "1024 x 1024 of f32, 4.00 MiB");
  check_fact(assumed, "out", "parallel", "yes: threads over strip");
  check_fact(assumed, "across", "computed", "in out's loop over y, 1,024 times");
  check_fact(assumed, "across", "stored", "in out's loop over strip, on the heap: 1024 x 4 of f32, 16.00 KiB");
  check_fact(assumed, "across", "region", "x in [0, 1023], y in [-1, 1024]");
  check_fact(assumed, "across", "extents", "out.extent[0] by out.extent[1] + 2");
  check_fact(assumed, "across", "work", "1,114,112 points: 1.06 times");
  check_fact(assumed, "across", "slid", "yes: in y");
  check_fact(assumed, "across", "folded", "yes: y is a ring of 4");
  check_fact(assumed, "across", "vectorized", "yes: 8 lanes");
  check_fact(assumed, blur.edge.name(), "computed", "inside across, at 2 places");
  CHECK(holds(assumed.text,
              "    parallel strip (32)\n      allocate across\n      for y (32)\n        produce across\n"));
  CHECK(!holds(assumed.text, "Worth a look"));

  const Buffer<float, 2> src(100, 50);
  const Buffer<float, 2> out = Buffer<float, 2>(3, 4).translated(0, 20);
  const Explanation narrow = explain(blur.pipeline(), src, out);
  const Region read = jit<Cpu>(blur.pipeline()).required(src, out)[0];
  const auto range = [&](int d) {
    return "[" + std::to_string(read.min(d)) + ", " + std::to_string(read.min(d) + read.extent(d) - 1) + "]";
  };
  CHECK(fact(narrow, "src", "region") == range(0) + " x " + range(1));
}

TEST_CASE("explain tells the stack from the heap") {
  for (const Memory memory : {Memory::automatic, Memory::heap}) {
    const Blur blur;
    blur.across.compute_at(blur.out.tile(x, y, xi, yi, 16, 8), x).store_in(memory);
    const bool allocates = holds(to_mlir<Cpu>(blur.pipeline()), "weft_rt_allocate");
    CHECK(allocates == (memory == Memory::heap));
    check_fact(explain(blur.pipeline()), "across", "stored", allocates ? "heap: 16 x 10" : "stack: 16 x 10");
  }
}

TEST_CASE("explain says why a Func does not slide or fold") {
  const Input<uint8_t, 1> rows{"rows"};
  const Param<int32_t> radius{"radius"};
  const auto explained = [&](const std::function<Expr<int32_t>(const Func<int32_t, 2>&)>& read,
                             bool is_stored_outside) {
    Func<int32_t, 2> f{"f"};
    Func<int32_t, 2> out{"out"};
    f(x, y) = x + y;
    out(x, y) = read(f);
    f.compute_at(out, y);
    if (is_stored_outside) f.store_root();
    return explain(Pipeline{"windows", inputs(rows, radius), outputs(out)});
  };
  const Explanation local = explained([](const auto& f) { return f(x, y) + f(x, y + 2); }, false);
  check_fact(local, "f", "slid", "no: it is stored where it is computed");
  CHECK(holds(local.text, "Worth a look\n  f, work: 3,145,728 points: 2.99 times"));
  check_fact(explained([](const auto& f) { return f(x, 2 * y) + f(x, 2 * y + 1); }, true), "f", "slid",
             "share nothing in y");
  check_fact(explained([](const auto& f) { return f(x + y, y) + f(x + y, y + 1); }, true), "f", "slid",
             "another dimension");
  check_fact(explained([](const auto& f) { return f(x, 0) + 1; }, true), "f", "slid", "once for the whole loop over y");
  const Explanation wide = explained([&](const auto& f) { return f(x, y) + f(x, y + radius); }, true);
  check_fact(wide, "f", "folded", "no small constant extent in y");
  check_fact(wide, "f", "work", "depends on a Param");
  check_fact(wide, "f", "region", "radius");
}

TEST_CASE("explain points out the gathers that the code has") {
  const Input<uint16_t, 1> keys{"keys"};
  const Input<float, 1> table{"table"};
  const auto reading = [&](const Expr<int32_t>& index) {
    Func<float, 1> out{"out"};
    out(x) = table(index);
    out.vectorize(x, 16);
    return Pipeline{"reading", inputs(keys, table), outputs(out)};
  };
  const Options avx512{.target = "avx512"};
  const Expr<int32_t> key = cast<int32_t>(keys(x));
  // A small table is held in registers, and a small stride is a shuffle.
  for (const auto& [index, is_gather] :
       {std::pair<Expr<int32_t>, bool>{key, true}, {key % 16, false}, {x * 2, false}, {key % 4096, true}}) {
    CHECK(holds(to_llvm<Cpu>(reading(index), avx512), "masked.gather") == is_gather);
    CHECK(holds(explain(reading(index), avx512).text, "Worth a look\n  out, gather: from table") == is_gather);
  }
  CHECK(holds(explain(reading(x * 100), avx512).text,
              "Worth a look\n  out, gather: from table, by a load for each lane"));
  check_fact(explain(reading(key), avx512), "out", "gather", "from table, because the index depends on data");
  check_fact(explain(reading(x * 100), {.target = "avx2"}), "out", "gather",
             "a load for each lane, because the lanes are 100");
}

TEST_CASE("explain points out costly operations, and much work in scalars") {
  const Input<float, 2> in{"in"};
  const auto text_for = [&](const Expr<float>& value, int lanes) {
    Func<float, 2> out{"out"};
    out(x, y) = value;
    lanes > 1 ? out.vectorize(x, lanes) : out.parallel(y);
    return explain(Pipeline{"costs", inputs(in), outputs(out)}).text;
  };
  check_contains(text_for(pow(in(x, y), 2.2F), 8), "Worth a look\n  out, costly: pow");
  check_contains(text_for(hypot(in(x, y), 1.0F), 8), "Worth a look\n  out, costly: hypot");
  check_contains(text_for(in(x, y), 1), "Worth a look\n  out, vectorized: no");
  CHECK(!holds(text_for(pow(in(x, y), 2), 8), "Worth a look"));
}

TEST_CASE("explain points out scalar code") {
  const Input<uint8_t, 1> in{"in"};
  const RDom r(0, 64);
  Func<int32_t, 1> counts{"counts"};
  Func<double, 1> out{"out"};
  counts(x) = 0;
  counts(in(r)) += 1;
  const Extern<double(double)> root{"cbrt"};
  out(x) = root(cast<double>(counts(x % 256)));
  counts.compute_root().update().atomic().vectorize(r, 8);
  out.vectorize(x, 8);
  const Pipeline pipeline{"scalar", inputs(in), outputs(out)};
  const Explanation explanation = explain(pipeline);
  check_fact(explanation, "counts", "vectorized", "no: the schedule puts it in no vector loop");
  check_fact(explanation, "counts", "update(0) scalarized", "counts is updated lane by lane");
  check_fact(explanation, "out", "scalarized", "cbrt() is called for each lane");
  check_fact(explain(pipeline, {.target = "avx2"}, Buffer<uint8_t, 1>(64), Buffer<double, 1>(5)), "out", "vectorized",
             "no: 0%");

  Func<int32_t, 1> some{"some"};
  RDom chosen(0, 64);
  chosen.where(in(chosen) > 9);
  some(x) = 0;
  some(chosen) = 1;
  some.update().vectorize(chosen, 8);
  const Pipeline masked{"masked", inputs(in), outputs(some)};
  check_fact(explain(masked), "some", "update(0) work", "at most 64 points");
  for (const bool checked : {false, true}) {
    CHECK(holds(to_mlir<Cpu>(masked, {.checked = checked}), "vector<8x"));
    check_fact(explain(masked, {.checked = checked}), "some", "update(0) vectorized", "yes: 8");
  }
}

TEST_CASE("explain tells which arguments a call repacks, and writes nothing") {
  const Blur blur;
  const Buffer<float, 2> dense(8, 8);
  const Buffer<float, 2> out(8, 8);
  const Buffer<float, 2> transposed(dense.data(), {Dim{0, 8, 8}, Dim{0, 8, 1}});
  dense(3, 3) = 1;
  CHECK(!holds(explain(blur.pipeline(), dense, out).text, "repacked"));
  check_fact(explain(blur.pipeline(), transposed, out), "src", "repacked", "256 bytes, because its strides (8, 1)");
  check_fact(explain(blur.pipeline(), out, transposed), "out", "repacked", "in and back out");
  check_fact(explain(blur.pipeline(), dense, dense), "out", "repacked", "it overlaps an input");
  CHECK(dense(3, 3) == 1);
  CHECK(out(2, 3) == 0);
  check_error(Errc::bad_argument, "strict_layout",
              [&] { explain(blur.pipeline(), {.strict_layout = true}, transposed, out); });
  blur.src.any_stride(0);
  CHECK(!holds(explain(blur.pipeline(), transposed, out).text, "repacked"));
}

TEST_CASE("explain refuses what compiling or calling would, or says that the call fails") {
  const Blur blur;
  const Buffer<float, 2> buffer(8, 8);
  check_error(Errc::bad_argument, "takes 2 arguments", [&] { explain(blur.pipeline(), buffer); });
  check_error(Errc::bad_argument, "default Buffer", [&] { explain(blur.pipeline(), Buffer<float, 2>(), buffer); });
  check_error(Errc::bad_argument, "the argument src is", [&] { explain(blur.pipeline(), 1.0F, buffer); });
  blur.across.compute_root().vectorize(x);
  check_error(Errc::bad_schedule, "no constant bound", [&] { explain(blur.pipeline()); });

  auto stencil = labelled("in", "stencil");
  CHECK(holds(explain(stencil, Buffer<float, 1>(4), Buffer<float, 1>(4)).text, "this call fails: in does not cover"));
  CHECK(!holds(explain(stencil, Buffer<float, 1>(5), Buffer<float, 1>(4)).text, "fails"));
}

TEST_CASE("explain samples loops that are too long to count") {
  Func<int32_t, 2> f{"f"};
  Func<int32_t, 2> out{"out"};
  f(x, y) = x + y;
  out(x, y) = f(x, y) + f(x + 1, y + 2);
  f.store_root().compute_at(out.never_partition(x, y), x);
  const Buffer<int32_t, 2> result(3000, 3000);
  const std::string work = fact(explain(Pipeline{"large", inputs(), outputs(out)}, result), "f", "work");
  CHECK(work.starts_with("about"));
  CHECK(first_figure(work) == doctest::Approx(3001.0 * 3002).epsilon(0.01));
}

TEST_CASE("explain keeps Funcs with one label apart, and takes tuples, reductions and wrappers") {
  const Input<float, 1> in{"in"};
  const RDom r(0, 5);
  Func<std::tuple<float, uint8_t>, 1> first{"twin"};
  Func<float, 1> second{"twin"};
  Func<float, 1> total{"total"};
  Func<float, 1> out{"out"};
  first(x) = {in(x), cast<uint8_t>(x)};
  second(x) = get<0>(first(x)) + get<1>(first(x + 2));
  total(x) = 0.0F;
  total(x) += second(x + r);
  out(x) = total(x) + total(x + 1);
  first.compute_root();
  second.compute_root();
  const Explanation explanation = explain(Pipeline{"mixed", inputs(in), outputs(out)});
  check_fact(explanation, "twin", "stored", "1031 of f32, u8, 5.03 KiB");
  check_fact(explanation, "twin", "work", "1,031 points, each computed once");
  CHECK(holds(explanation.text, "1,029 points, each computed once"));
  check_fact(explanation, "total", "computed", "at each point of out, 2,048 times");
  check_fact(explanation, "total", "update(0) work", "10,240 points");
}

TEST_CASE("explain takes a GPU schedule") {
  const Blur blur;
  blur.out.gpu_tile(x, y, xi, yi, 16, 8);
  blur.across.compute_at(blur.out, x).gpu_threads(x, y).store_in(Memory::gpu_shared);
  const Explanation explanation = explain(blur.pipeline());
  check_fact(explanation, "out", "parallel", "GPU blocks over y, GPU blocks over x, GPU threads over yi");
  check_fact(explanation, "across", "stored", "shared memory: 16 x 10 of f32");
  check_fact(explanation, "across", "work", "1.25 times");
  check_fact(explanation, "out", "kernel", "blocks of 160 threads, with 640 bytes of shared memory");
  check_fact(explanation, "out", "accesses", "writes of out coalesce");
}

TEST_CASE("explain gives a kernel's grid, and says which accesses do not coalesce") {
  const Input<float, 2> in{"in"};
  const Func<float, 2> turned{"turned"};
  turned(x, y) = in(y, x);
  const Pipeline pipeline{"turn", inputs(in), outputs(turned)};
  const Buffer<float, 2> square(256, 256);
  check_fact(explain(autoschedule<Cuda>(pipeline), square, square.copy()), "turned", "accesses",
             "reads of in coalesce; writes of turned coalesce");
  turned.gpu_tile(x, y, xi, yi, 32, 4);
  const Explanation by_hand = explain(pipeline, square, square.copy());
  check_fact(by_hand, "turned", "kernel", "8 x 64 x 1 blocks of 128 threads, with no shared memory");
  check_fact(by_hand, "turned", "accesses", "reads of in do not coalesce: a warp uses 12%");
}

std::string tags_of(const std::string& page) {
  std::string tags;
  bool is_in_tag = false;
  for (const char c : page) {
    is_in_tag = is_in_tag || c == '<';
    if (is_in_tag) tags += c;
    is_in_tag = is_in_tag && c != '>';
  }
  return tags;
}

std::string without_references(std::string page) {
  for (size_t at = 0; (at = page.find("&#", at)) != std::string::npos; ++at)
    page.replace(at, page.find(';', at) + 1 - at, 1, static_cast<char>(std::stoi(page.substr(at + 2, 3))));
  return page;
}

TEST_CASE("labels stay plain text in a report and in its page") {
  const std::string plain = explain(labelled("plain", "plain")).html;
  for (const char* resource : {"http:", "https:", "src=", "<script", "<link", "@import"})
    CHECK(!holds(plain, resource));
  for (const auto& [label, spelled] : awkward_labels) {
    const Explanation explanation = explain(labelled(label, label));
    CHECK(holds(explanation.text, "\n" + spelled + "2 (stored"));
    CHECK(tags_of(explanation.html) == tags_of(plain));
    CHECK(!holds(explanation.html, "&amp;"));
    CHECK(holds(without_references(explanation.html), "<h1>" + spelled + "</h1>"));
    if (label != spelled) CHECK(!holds(explanation.text + explanation.html, label));
  }
}

}  // namespace
}  // namespace weft::test
