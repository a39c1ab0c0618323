#include "backends/mlir/program.hpp"

#include <weft/ir/scalar.hpp>

#include "driver/generate.hpp"
#include "loop/ir/verify.hpp"
#include "loop/lower.hpp"
#include "native/link.hpp"
#include "script/evaluate.hpp"
#include "script/print.hpp"

#include <doctest/doctest.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <limits>

namespace weft::test {
namespace {

namespace driver = ir::driver;
namespace native = ir::native;

constexpr std::byte untouched{0x5A};

std::string generate(const Module& module, const Options& options, native::Product product) {
  driver::Dump dump(module.name);
  return driver::generate({resume(module, lowering_for(options)), native::LlvmTarget(options.target)}, options, product,
                          dump);
}

void fill_randomly(std::vector<std::byte>& bytes, Type type, std::mt19937_64& random) {
  const std::vector<uint64_t> awkward = awkward_values(type);
  for (size_t at = 0; at < bytes.size(); at += size_of(type)) {
    uint64_t bits = type == Type::boolean ? random() % 2 : random();
    if (is_float(type)) bits = ir::scalar::from_double(type, static_cast<double>(bits % 4096) / 8 - 256);
    if (is_integer(type) && random() % 4 == 0) bits = awkward[random() % awkward.size()];
    ir::store_bits(type, &bytes[at], bits);
  }
}

/// Memory between two pages that fault.
class Fenced {
 public:
  explicit Fenced(size_t bytes) : usable_((bytes + page_ - 1) / page_ * page_) {
    start_ = static_cast<std::byte*>(mmap(nullptr, usable_ + 2 * page_, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    mprotect(start_ + page_, usable_, PROT_READ | PROT_WRITE);
  }
  Fenced(const Fenced&) = delete;
  Fenced& operator=(const Fenced&) = delete;
  ~Fenced() { munmap(start_, usable_ + 2 * page_); }

  std::byte* place(size_t bytes, bool against_the_end) {
    return start_ + page_ + (against_the_end ? usable_ - bytes : 0);
  }

 private:
  size_t page_ = sysconf(_SC_PAGESIZE);
  size_t usable_;
  std::byte* start_;
};

}  // namespace

struct Program::Data {
  StoragePtr storage;  // null for a scalar
  std::vector<weft_dim> dims;
  std::vector<std::byte> bytes;

  bool is_output() const { return storage && storage->kind == Storage::Kind::output; }
};

const std::vector<std::string>& targets() {
  static const std::vector<std::string> runnable = [] {
    std::vector<std::string> names;
    for (const char* name : {"host", "avx512", "avx2", "sse4.2"}) {
      if (native::LlvmTarget(name).is_at_hand()) names.emplace_back(name);
    }
    if (!std::string_view(WEFT_RUN_AARCH64).empty()) names.emplace_back("neon");
    return names;
  }();
  return runnable;
}

Program::Program() {
  module_.name = "program";
  module_.last_pass = "tidy";
}
Program::~Program() = default;

Program::Data& Program::add_buffer(Storage::Kind kind, Type type, const Shape& shape, ir::Layout layout) {
  Data& data = *arguments_.emplace_back(std::make_unique<Data>());
  const auto rank = static_cast<int>(shape.size());
  data.storage = make_storage("buffer" + std::to_string(arguments_.size()), kind, type, rank);
  int64_t count = std::max(layout.interleaved, 1) * (layout.any_stride != 0 ? 2 : 1);
  for (int d = 0; d < rank; ++d) {
    const bool is_channel = layout.interleaved != 0 && d == rank - 1;
    data.dims.push_back({shape[d].min, shape[d].extent, is_channel ? 1 : count});
    if (!is_channel) count *= shape[d].extent;
  }
  data.bytes.assign(count * size_of(type), untouched);
  module_.arguments.push_back({.storage = data.storage, .layout = layout});
  return data;
}

StoragePtr Program::input(Type type, const Shape& shape, ir::Layout layout) {
  Data& data = add_buffer(Storage::Kind::input, type, shape, layout);
  fill_randomly(data.bytes, type, random_);
  return data.storage;
}

StoragePtr Program::input_of(Type type, const std::vector<uint64_t>& values) {
  Data& data = add_buffer(Storage::Kind::input, type, {{0, static_cast<int32_t>(values.size())}}, {});
  for (size_t i = 0; i < values.size(); ++i) ir::store_bits(type, &data.bytes[i * size_of(type)], values[i]);
  return data.storage;
}

StoragePtr Program::output(Type type, const Shape& shape, ir::Layout layout) {
  return add_buffer(Storage::Kind::output, type, shape, layout).storage;
}

StoragePtr Program::constant(Type type, const Shape& shape) {
  const std::string name = "constant" + std::to_string(module_.constants.size());
  Constant constant{make_storage(name, Storage::Kind::constant, type, static_cast<int>(shape.size()))};
  size_t size = size_of(type);
  for (const auto& [min, extent] : shape) {
    constant.dimensions.push_back({min, extent});
    size *= extent;
  }
  std::vector<std::byte> bytes(size);
  fill_randomly(bytes, type, random_);
  constant.bytes = std::make_shared<const std::vector<std::byte>>(std::move(bytes));
  return module_.constants.emplace_back(std::move(constant)).storage;
}

Expr Program::parameter(int32_t value) {
  Data& data = *arguments_.emplace_back(std::make_unique<Data>());
  data.bytes.resize(sizeof value);
  std::memcpy(data.bytes.data(), &value, sizeof value);
  const Expr variable = fresh_variable("parameter" + std::to_string(arguments_.size()), Type::i32);
  module_.arguments.push_back({.variable = variable});
  return cast(Type::index, variable);
}

Status Program::run(const Executable& executable, bool against_the_end) {
  std::vector<std::unique_ptr<Fenced>> memory;
  std::vector<weft_buffer> buffers(arguments_.size());
  std::vector<void*> pointers;
  for (size_t i = 0; i < arguments_.size(); ++i) {
    Data& data = *arguments_[i];
    if (data.is_output()) std::ranges::fill(data.bytes, untouched);
    std::byte* place = memory.emplace_back(new Fenced(data.bytes.size()))->place(data.bytes.size(), against_the_end);
    std::ranges::copy(data.bytes, place);
    buffers[i].data = place;
    if (data.storage) {
      buffers[i] = weft_wrap(place, static_cast<weft_type>(data.storage->type), data.storage->rank, data.dims.data());
    }
    pointers.push_back(data.storage ? static_cast<void*>(&buffers[i]) : place);
  }
  Status status = executable.run(nullptr, pointers.data());
  for (size_t i = 0; i < arguments_.size(); ++i) {
    std::copy_n(static_cast<std::byte*>(buffers[i].data), arguments_[i]->bytes.size(), arguments_[i]->bytes.begin());
  }
  return status;
}

Status Program::run(const Options& options) {
  verify(module_);
  return run(
      *native::link(std::array{generate(module_, options, native::Product::object)}, native::externs_of(module_)),
      true);
}

/// emulated.c describes the format of the arguments.
void Program::run_emulated(const Options& options) {
  const auto directory = std::filesystem::temp_directory_path() / ("weft-emulated-" + std::to_string(getpid()));
  std::filesystem::create_directories(directory);
  std::ofstream(directory / "kernel.o", std::ios::binary) << generate(module_, options, native::Product::object);
  {
    std::ofstream given(directory / "arguments", std::ios::binary);
    for (const auto& data : arguments_) {
      if (data->is_output()) std::ranges::fill(data->bytes, untouched);
      const std::array<int64_t, 2> header{data->storage ? data->storage->rank : -1, std::ssize(data->bytes)};
      given.write(reinterpret_cast<const char*>(header.data()), sizeof header);
      given.write(reinterpret_cast<const char*>(data->dims.data()), std::ssize(data->dims) * int{sizeof(weft_dim)});
      given.write(reinterpret_cast<const char*>(data->bytes.data()), std::ssize(data->bytes));
    }
  }
  const int status =
      std::system(("cd '" + directory.string() + "' && " WEFT_RUN_AARCH64 " <arguments >results").c_str());
  std::ifstream results(directory / "results", std::ios::binary);
  for (const auto& data : arguments_)
    results.read(reinterpret_cast<char*>(data->bytes.data()), std::ssize(data->bytes));
  std::filesystem::remove_all(directory);
  REQUIRE(status == 0);
  REQUIRE(results.good());
}

void Program::compare(const std::vector<std::vector<std::byte>>& expected) const {
  for (size_t i = 0; i < arguments_.size(); ++i) {
    const Data& data = *arguments_[i];
    if (!data.is_output()) continue;
    const Type type = data.storage->type;
    const Type raw = type == Type::boolean ? Type::u8 : type;
    for (size_t at = 0; at < data.bytes.size(); at += size_of(type)) {
      const uint64_t got = ir::load_bits(raw, &data.bytes[at]);
      const uint64_t wanted = ir::load_bits(raw, &expected[i][at]);
      if (got == wanted || (ir::scalar::is_nan(type, got) && ir::scalar::is_nan(type, wanted))) continue;
      FAIL(data.storage->name, " element ", at / size_of(type), " is ", got, ", not ", wanted, "\n", print(module_));
    }
  }
}

void Program::expect_right(Options options) {
  verify(module_);
  const Status reference = run(*make_evaluator(module_), true);
  REQUIRE_MESSAGE(reference.ok(), reference.message(), "\n", print(module_));
  std::vector<std::vector<std::byte>> expected;
  expected.reserve(arguments_.size());
  for (const auto& data : arguments_) expected.push_back(data->bytes);
  const auto needs_runtime = [](const Stmt& stmt) {
    return stmt.as<Task>() != nullptr || stmt.as<CallStage>() != nullptr;
  };
  const bool stands_alone = native::externs_of(module_).empty() && !any_stmt(module_.body, needs_runtime);

  for (const std::string& target : targets()) {
    INFO("target ", target);
    options.target = target;
    if (!native::LlvmTarget(target).is_at_hand()) {
      if (!stands_alone) continue;
      run_emulated(options);
      compare(expected);
      continue;
    }
    const auto executable =
        native::link(std::array{generate(module_, options, native::Product::object)}, native::externs_of(module_));
    for (const bool against_the_end : {false, true}) {
      const Status status = run(*executable, against_the_end);
      REQUIRE_MESSAGE(status.ok(), status.message());
      compare(expected);
    }
  }
}

uint64_t Program::result(const StoragePtr& output, int64_t element) const {
  const Data& data = **std::ranges::find(arguments_, output, [](const auto& each) { return each->storage; });
  return ir::load_bits(output->type, &data.bytes.at(element * size_of(output->type)));
}

std::string Program::assembly(const std::string& target) const {
  return generate(module_, {.target = target}, native::Product::assembly);
}

std::string Program::mlir() const { return generate(module_, {}, native::Product::mlir); }

std::vector<uint64_t> awkward_values(Type type) {
  std::vector<uint64_t> values;
  if (is_float(type)) {
    constexpr double infinity = std::numeric_limits<double>::infinity();
    for (const double value : {0.0,
                               -0.0,
                               1.0,
                               -1.5,
                               2.5,
                               0.1,
                               -127.9,
                               255.5,
                               65519.0,
                               65520.0,
                               3e-8,
                               6e-5,
                               0x1p31,
                               -3e9,
                               1e19,
                               1e-42,
                               1.0 + 0x1p-11 + 0x1p-40,
                               infinity,
                               -infinity,
                               std::nan("")}) {
      values.push_back(ir::scalar::from_double(type, value));
    }
    return values;
  }
  const int bits = bits_of(type);
  const uint64_t sign = uint64_t{1} << (bits - 1);
  for (const uint64_t value : std::initializer_list<uint64_t>{0,
                                                              1,
                                                              2,
                                                              3,
                                                              7,
                                                              100,
                                                              255,
                                                              ~0ULL,
                                                              ~1ULL,
                                                              ~6ULL,
                                                              sign,
                                                              sign - 1,
                                                              sign + 1,
                                                              sign / 2,
                                                              bits - 1ULL,
                                                              bits + 0ULL,
                                                              2ULL * bits,
                                                              0ULL - bits,
                                                              0x9E3779B97F4A7C15,
                                                              0x3C6EF372FE94F82A}) {
    values.push_back(ir::scalar::wrap(type, value));
  }
  return values;
}

Stmt loop(const Expr& begin, const Expr& end, const LoopBody& body, LoopKind kind) {
  const Expr counter = fresh_variable("i");
  return {For{counter, begin, end, kind, body(counter)}};
}

Stmt lanes_of(const Expr& begin, const Expr& end, int lanes, const LoopBody& body) {
  const Expr counter = fresh_variable("x");
  return {For{counter, begin, end, LoopKind::vectorized, body(counter), lanes}};
}

Stmt whole_vectors(const Expr& begin, int extent, int lanes, const LoopBody& body) {
  return loop(index(0), index(extent / lanes), [&](const Expr& i) {
    const Expr first = begin + i * lanes;
    return Block{lanes_of(first, first + lanes, lanes, body)};
  });
}

Stmt guarded_vectors(const Expr& begin, const Expr& end, int lanes, const LoopBody& body) {
  return loop(index(0), (end - begin + (lanes - 1)) / lanes, [&](const Expr& i) {
    const Expr first = begin + i * lanes;
    return Block{lanes_of(first, min(first + lanes, end), lanes, body)};
  });
}

uint64_t random_cases(uint64_t usual) {
  const char* asked = std::getenv("WEFT_TEST_CASES");
  return asked != nullptr ? std::stoull(asked) : usual;
}

int occurrences(const std::string& text, std::string_view word) {
  int count = 0;
  for (size_t at = text.find(word); at != std::string::npos; at = text.find(word, at + 1)) ++count;
  return count;
}

}  // namespace weft::test
