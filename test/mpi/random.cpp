// Runs cases of the random tester on all ranks, with random blocks, and compares with one process. See docs/testing.md.
#include <weft/cpu.hpp>
#include <weft/mpi.hpp>

#include "../random/arguments.hpp"
#include "../random/backends.hpp"
#include "../random/case.hpp"

#include <cmath>
#include <map>
#include <random>

namespace weft::random {
namespace {

namespace ranks = detail::ranks;
using ranks::Box;

/// Cuts a box in two again and again, anywhere, so blocks are uneven and some are empty.
Box random_block(Box box, int rank, int count, uint64_t seed) {
  while (count > 1) {
    std::mt19937_64 dice(seed);
    ranks::Span& span = box[dice() % box.size()];
    const auto before = static_cast<int32_t>(dice() % (static_cast<uint64_t>(span.extent) + 1));
    const int on_left = count / 2;
    const bool goes_left = rank < on_left;
    span = goes_left ? ranks::Span{span.min, before} : ranks::Span{span.min + before, span.extent - before};
    rank -= goes_left ? 0 : on_left;
    count = goes_left ? on_left : count - on_left;
    seed = dice() + (goes_left ? 1 : 0);
  }
  return box;
}

/// A copy of this rank's part of a buffer, which is all of it unless it becomes an Array.
struct Block {
  Block(const weft_buffer& whole, const std::shared_ptr<const ranks::Group>& group, uint64_t seed) : buffer(whole) {
    Box box;
    for (const weft_dim& dim : detail::dims_of(whole)) box.push_back({dim.min, dim.extent});
    const bool is_array = whole.rank > 0 && detail::count_points(detail::dims_of(whole)) > 0 && seed % 6 != 0;
    for (const ranks::Span& span : is_array ? random_block(box, group->rank, group->size, seed) : box)
      dims.push_back({span.min, span.extent, 0});
    memory = detail::allocate_dense(dims, static_cast<size_t>(size_of(detail::element_type(whole))), {});
    buffer.data = memory.data;
    buffer.dims = dims.data();
    detail::copy_elements(whole, buffer, {});
    if (is_array) array = ranks::join_blocks(group, &buffer);
  }

  /// Describes the first element that differs. One NaN is as good as another.
  std::string difference(const weft_buffer& right) const {
    const ir::Type type = detail::element_type(right);
    std::string found;
    detail::for_each_point(dims, [&](const detail::Point& point) {
      const uint64_t a = load_bits(type, detail::address_of(buffer, point)),
                     b = load_bits(type, detail::address_of(right, point));
      const bool are_nans =
          is_float(type) && std::isnan(ir::scalar::to_double(type, a)) && std::isnan(ir::scalar::to_double(type, b));
      if (a != b && !are_nans && found.empty()) found = " differs at " + detail::describe(point, right.rank);
    });
    return found;
  }

  std::vector<weft_dim> dims;
  detail::Allocation memory;
  weft_buffer buffer;
  ranks::DistributionPtr array;
};

/// Tells whether one process takes the call. Throws on all ranks if they then fail or differ.
bool check_call(const ir::Pipeline& pipeline, const Executable& alone, ranks::Program& program, Call call) {
  Context context;
  context.set_tracer([](const weft_trace_event&) {}).set_max_threads(1);
  if (!fit_inputs(pipeline, alone, call)) return false;
  const Arguments given(pipeline, call), right(pipeline, call);
  if (!alone.run(context.native(), right.pointers())) return false;

  const auto group = ranks::MpiGroup::of(MPI_COMM_WORLD);
  const std::vector<detail::Parameter> parameters = detail::parameters_of(pipeline);
  std::mt19937_64 dice(call.data_seed);
  std::map<size_t, Block> blocks;
  std::vector<ranks::Argument> arguments;
  for (size_t i = 0; i < parameters.size(); ++i) {
    ranks::Argument& argument =
        arguments.emplace_back(ranks::Argument{parameters[i].argument_type(), given.pointers()[i]});
    if (parameters[i].role == detail::Role::scalar) continue;
    Block& block =
        blocks.try_emplace(i, *static_cast<const weft_buffer*>(argument.pointer), group, dice()).first->second;
    argument = {argument.type, &block.buffer, block.array.get()};
  }
  ranks::run(&program, *group, context.native(), arguments);
  ranks::collectively(*group, [&] {
    for (const auto& [i, block] : blocks) {
      const std::string problem = block.difference(*static_cast<const weft_buffer*>(right.pointers()[i]));
      if (!problem.empty()) throw Error(Errc::internal, parameters[i].name + problem);
    }
  });
  return true;
}

/// Every other case has no schedule. Tells whether any of its calls was compared.
bool check_seed(uint64_t seed) {
  const Case made = generate(seed, {.unscheduled = seed % 2 == 0, .inexact = seed % 5 == 0});
  ir::Pipeline pipeline;
  std::shared_ptr<const Executable> alone;
  try {
    pipeline = build(made);
    if (regroups_floats(pipeline, {})) return false;
    alone = Cpu::compile(pipeline, {});
  } catch (const Error&) {
    return false;
  }
  const std::shared_ptr<ranks::Program> program = ranks::prepare_for<Cpu>(pipeline, {});
  bool is_compared = false;
  for (const Call& call : calls_of(made)) is_compared |= check_call(pipeline, *alone, *program, call);
  return is_compared;
}

}  // namespace
}  // namespace weft::random

int main(int argc, char** argv) {
  if (argc < 2 || argc > 3) return std::fputs("usage: weft-random-mpi COUNT [FIRST_SEED]\n", stderr), 2;
  MPI_Init(&argc, &argv);
  int rank = 0, agreed = 0, refused = 0, faults = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  const int count = std::stoi(argv[1]);
  for (uint64_t seed = argc > 2 ? std::stoull(argv[2]) : 1; agreed + faults < count && refused <= count; ++seed) {
    try {
      ++(weft::random::check_seed(seed) ? agreed : refused);
    } catch (const weft::Error& error) {
      if (rank == 0) std::printf("seed %ju: %.400s\n", seed, error.what());
      ++faults;
    }
  }
  if (rank == 0)
    std::printf("%d cases: %d agreed, %d faults; one process refused %d more\n", agreed + faults, agreed, faults,
                refused);
  MPI_Finalize();
  return agreed == count ? 0 : 1;
}
