// What only Interp and verify promise.
#include "include/lang/support.hpp"

#include <unistd.h>

#include <cstdio>

namespace weft::test {
namespace {

using Row = Buffer<int32_t, 1>;

TEST_CASE("long chains need no stack") {
  SUBCASE("of terms") {
    Expr<int32_t> total = x;
    for (int i = 0; i < 100'000; ++i) total += 1;
    CHECK(first(2, total) == Ints{100'000, 100'001});
  }
  SUBCASE("of Funcs") {
    Line last;
    last(x) = x;
    for (int i = 0; i < 20'000; ++i) {
      const Line next;
      next(x) = last(x) + last(x) - last(x) + 1;
      last = next;
    }
    CHECK(first(1, last(x)) == Ints{20'000});
  }
}

int evaluations = 0;
int32_t counted(int32_t value) { return ++evaluations, value; }

TEST_CASE("an update runs once for each value of its pure Vars") {
  const RDom r(0, 50);
  const Grid f{"f"};
  f(x, y) = 0;
  f(r, y) = Extern{"counted", &counted}(r + y);
  evaluations = 0;
  CHECK(realize<Interp>(f, {50, 3})(49, 2) == 51);
  CHECK(evaluations == 150);
}

TEST_CASE("only the chosen side of a select can fail") {
  const Row table = buffer_of<int32_t>({4, 5});
  CHECK(first(3, select(x < 2, table(x), require(x >= 2, 9, "unreached"))) == Ints{4, 5, 9});
  check_error(Errc::out_of_bounds, {"the constant table is needed at (2)", "[0, 1]"},
              [&] { first(3, select(x < 3, table(x), 0)); });
}

Context* to_cancel = nullptr;
int32_t cancelling(int32_t value) { return to_cancel->cancel(), value; }
int32_t throwing(int32_t /*value*/) { throw std::runtime_error("from C"); }

TEST_CASE("a long reduction can be cancelled as it runs") {
  const Func<int32_t, 0> f;
  f() = sum(Extern{"cancelling", &cancelling}(RDom(0, highest<int32_t>)));
  Context context;
  to_cancel = &context;
  const Status status =
      jit<Interp>(Pipeline{"p", inputs(), outputs(f)}).try_call(context, Buffer<int32_t, 0>::scalar());
  to_cancel = nullptr;
  CHECK(status.code() == Errc::cancelled);
}

TEST_CASE("an Extern cannot name one of the compiler's intrinsics") {
  check_error(Errc::bad_definition, {"llvm.trap", "not a C function"}, [] { return Extern<int(int)>{"llvm.trap"}; });
}

TEST_CASE("an exception from an Extern is a failure of the call") {
  check_error(Errc::extern_failed, {"throwing"}, [] { first(1, Extern{"throwing", &throwing}(x)); });
}

TEST_CASE("print writes a line for each evaluation") {
  std::FILE* const log = std::tmpfile();
  const int saved = dup(STDERR_FILENO);
  dup2(fileno(log), STDERR_FILENO);
  const Ints values = first(2, print(x - 1, "{at}", x > 0, x * 0.5F));
  dup2(saved, STDERR_FILENO);
  close(saved);
  std::string text(100, '\0');
  text.resize(static_cast<size_t>(pread(fileno(log), text.data(), text.size(), 0)));
  CHECK(std::fclose(log) == 0);
  CHECK(values == Ints{-1, 0});
  CHECK(text == "-1 {at} false 0\n0 {at} true 0.5\n");
}

/// A backend of one's own: Interp, but with the lowest bit of one output element flipped.
struct Faulty {
  class Flipping final : public Executable {
   public:
    explicit Flipping(std::shared_ptr<const Executable> right) : right_(std::move(right)) {}
    Status run(weft_context* context, void* const* arguments) const override {
      Status status = right_->run(context, arguments);
      *detail::address_of(*static_cast<const weft_buffer*>(arguments[0]), {2, -1}) ^= 1;
      return status;
    }
    Status required(void* const* arguments, weft_dim* const* regions) const override {
      return right_->required(arguments, regions);
    }

   private:
    std::shared_ptr<const Executable> right_;
  };

  static std::shared_ptr<const Executable> compile(const ir::Pipeline& pipeline, const Options& options) {
    return std::make_shared<Flipping>(Interp::compile(pipeline, options));
  }
};

struct FaultyWithPasses : Faulty {
  static std::string first_wrong_pass(const ir::Pipeline& pipeline, const Options& options,
                                      const detail::Judge& is_right) {
    if (!is_right(*Interp::compile(pipeline, options))) return "early";
    return is_right(*compile(pipeline, options)) ? "" : "late";
  }
};

TEST_CASE("verify reports the first point that differs") {
  const Grid f{"f"};
  f(x, y) = x * 10;
  const Pipeline pipeline{"p", inputs(), outputs(f)};
  const auto out = Buffer<int32_t, 2>(4, 4).translated(1, -2);
  const Verdict verdict = verify<Faulty>(pipeline, out);
  CHECK(!verdict);
  CHECK(verdict.output == "f");
  CHECK(verdict.coordinates == Ints{2, -1});
  CHECK(verdict.message == "f(2, -1) is 21, but Interp gives 20");
  CHECK(verify<FaultyWithPasses>(AnyPipeline(pipeline), out).message.ends_with("The first wrong pass is late"));
}

TEST_CASE("verify allows an error in floats only where the language does") {
  const Func<float, 2> exact;
  const Func<float, 2> rounded;
  exact(x, y) = cast<float>(x);
  rounded(x, y) = exp(x);
  const auto out = Buffer<float, 2>(4, 4).translated(1, -2);
  const auto agrees = [&](const Func<float, 2>& f, const VerifyOptions& options) {
    return static_cast<bool>(verify<Faulty>(Pipeline{"p", inputs(), outputs(f)}, options, out));
  };
  CHECK(!agrees(exact, {}));
  CHECK(agrees(exact, {.options = {.float_mode = FloatMode::fast}}));
  CHECK(agrees(exact, {.tolerance = 1e-6}));
  CHECK(agrees(rounded, {}));
  CHECK(!agrees(rounded, {.tolerance = 0}));
}

}  // namespace
}  // namespace weft::test
