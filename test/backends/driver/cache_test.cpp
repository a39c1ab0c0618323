#include <weft/cpu.hpp>

#include "backends/cpu/support.hpp"

#include <sys/stat.h>

#include <thread>

namespace weft::test {
namespace {

int32_t add_one(int32_t value) { return value + 1; }
int32_t add_two(int32_t value) { return value + 2; }

struct Recipe {
  int32_t offset = 0;
  int32_t last_in_table = 7;
  int lanes = 4;
  bool is_stored = false;
  int32_t (*function)(int32_t) = add_one;
  Options options = {};

  /// Records the pipeline anew, compiles it and runs it.
  bool is_right() const {
    const Var x{"x"};
    const Buffer<int32_t, 1> spaced(16);
    spaced(14) = last_in_table;
    const Buffer<int32_t, 1> table(spaced.data(), {Dim{0, 8, 2}});
    Func<int32_t, 1> inner;
    Func<int32_t, 1> outer;
    inner(x) = table(x) + offset;
    outer(x) = Extern{"function", function}(inner(x));
    outer.vectorize(x, lanes);
    if (is_stored) inner.compute_root();
    return realize<Cpu>(outer, {8}, options)(7) == function(last_in_table + offset);
  }
};

struct Cache {
  TemporaryDirectory directory;
  ScopedVariable variable{"WEFT_CACHE_DIR", directory.path()};

  size_t entries() const { return directory.names().size(); }
};

/// A store makes a new file, and a hit does not.
ino_t identity_of(const fs::path& path) {
  struct stat status{};
  return stat(path.c_str(), &status) == 0 ? status.st_ino : 0;
}

TEST_CASE_FIXTURE(Cache, "an equal pipeline is a hit, and gets its own externs") {
  CHECK(Recipe{}.is_right());
  REQUIRE(entries() == 1);
  const fs::path entry = directory / directory.names().front();
  const ino_t stored = identity_of(entry);
  CHECK(Recipe{.function = add_two}.is_right());
  CHECK(entries() == 1);
  CHECK(identity_of(entry) == stored);
}

TEST_CASE_FIXTURE(Cache, "definitions, constants, schedules, options and the target are all in the key") {
  const std::string level = Target(Target::host().isa()).name();
  const std::vector<Recipe> recipes{
      {},
      {.offset = 1},
      {.last_in_table = 8},
      {.lanes = 8},
      {.is_stored = true},
      {.options = {.float_mode = FloatMode::strict}},
      {.options = {.checked = true}},
      {.options = {.strict_layout = true}},
      {.options = {.target = level}},
  };
  for (const Recipe& recipe : recipes) CHECK(recipe.is_right());
  CHECK(entries() == recipes.size());
}

TEST_CASE_FIXTURE(Cache, "a damaged entry is compiled again and replaced") {
  CHECK(Recipe{}.is_right());
  const fs::path entry = directory / directory.names().front();
  const std::string good = contents_of(entry);
  CHECK(Recipe{.offset = 5}.is_right());
  const std::vector<std::string> names = directory.names();
  const std::string of_another_key = contents_of(directory / names[directory / names[0] == entry ? 1 : 0]);
  std::string flipped = good;
  flipped[good.size() / 3] ^= 1;
  for (const std::string& bad :
       {std::string(), good.substr(0, 20), good.substr(0, good.size() - 1), good + "x", flipped, of_another_key}) {
    write_file(entry, bad);
    CHECK(Recipe{}.is_right());
    CHECK(contents_of(entry) == good);
  }
}

TEST_CASE_FIXTURE(Cache, "the entries used longest ago make room, and other files stay") {
  CHECK(Recipe{.offset = 1}.is_right());
  const fs::path first = directory / directory.names().front();
  const ScopedVariable limit("WEFT_CACHE_MAX_BYTES", std::to_string(fs::file_size(first) * 5 / 2));
  write_file(directory / "notes.weft", std::string(100'000, 'x'));
  for (const int32_t offset : {2, 3, 4}) {
    for (const std::string& name : directory.names()) {
      fs::last_write_time(directory / name, fs::last_write_time(directory / name) - std::chrono::minutes(1));
    }
    CHECK(Recipe{.offset = 1}.is_right());
    CHECK(Recipe{.offset = offset}.is_right());
    CHECK(entries() == 3);
    CHECK(fs::exists(first));
    CHECK(fs::exists(directory / "notes.weft"));
  }
}

TEST_CASE_FIXTURE(Cache, "writers of one entry do not disturb each other") {
  std::array<bool, 4> right{};
  std::vector<std::thread> threads;
  threads.reserve(right.size());
  for (bool& result : right) threads.emplace_back([&result] { result = Recipe{}.is_right() && Recipe{}.is_right(); });
  for (std::thread& thread : threads) thread.join();
  CHECK(right == std::array{true, true, true, true});
  CHECK(entries() == 1);
}

TEST_CASE_FIXTURE(Cache, "a cache that cannot be written costs only time") {
  write_file(directory / "file", "");
  const ScopedVariable blocked("WEFT_CACHE_DIR", directory / "file/cache");
  CHECK(Recipe{}.is_right());
  CHECK(entries() == 1);
}

}  // namespace
}  // namespace weft::test
