// The checks that Interp makes on Buffers before it runs anything. Compiled code refuses the same arguments.
#pragma once

#include <weft/interp/program.hpp>

#include <algorithm>

namespace weft::detail::interp {

class ArgumentChecks {
 public:
  ArgumentChecks(const Program& program, Arguments arguments) : program_(program), arguments_(arguments) {}

  /// A query looks at no data, and does not care what shape an input has.
  void check_shapes(bool is_query) const {
    for (size_t i = 0; i < program_.parameters.size(); ++i) {
      if (role(i) != Role::scalar) check_shape(i, !is_query || role(i) == Role::output);
    }
    for (const size_t output : program_.outputs) check_tuple(program_.arrays[output]);
  }

  void check_data() const {
    std::vector<Footprint> written;
    for (size_t i = 0; i < program_.parameters.size(); ++i) {
      if (role(i) == Role::scalar) continue;
      const weft_buffer& buffer = arguments_.buffer(i);
      if (buffer.device != nullptr)
        refuse(i, "is on a device, but the pipeline runs on the host: copy it with to<Cpu>()");
      if (count_points(dims_of(buffer)) == 0) continue;
      if (buffer.data == nullptr) refuse(i, "has elements, but its data is null");
      const Footprint footprint = footprint_of(i);
      if (role(i) == Role::output) check_apart(footprint, written);
      if (role(i) == Role::output) written.push_back(footprint);
      if (program_.strict_layout) check_layout(i);
    }
  }

 private:
  /// The bytes that a buffer lies within.
  struct Footprint {
    size_t argument;
    ir::scalar::Wide begin, end;
    bool is_nested;  // each stride steps over all the dimensions before it, so no element repeats
  };

  Role role(size_t argument) const { return program_.parameters[argument].role; }

  [[noreturn, gnu::cold]] void refuse(size_t argument, const std::string& problem) const {
    const char* const kind = role(argument) == Role::input ? "the input " : "the output ";
    program_.fail(Errc::bad_argument, kind + program_.parameters[argument].name + " " + problem);
  }

  void check_shape(size_t argument, bool is_measured) const {
    const weft_buffer& buffer = arguments_.buffer(argument);
    const ArgumentType declared = program_.parameters[argument].argument_type();
    if (element_type(buffer) != declared.type || buffer.rank != declared.rank)
      refuse(argument, "must be a " + describe(declared));
    for (const Dim& dim : dims_of(buffer)) {
      if (!is_valid(dim)) refuse(argument, "has a negative extent, or coordinates of more than 32 bits");
    }
    const int32_t channels = program_.layouts[argument].interleaved;
    if (channels != 0 && is_measured && dims_of(buffer).back().extent != channels) {
      refuse(argument, "is declared interleaved(" + std::to_string(channels) + "), but its last dimension has extent " +
                           std::to_string(dims_of(buffer).back().extent));
    }
  }

  void check_tuple(const Array& output) const {
    const Dims first = dims_of(arguments_.buffer(output.argument));
    for (size_t argument = output.argument + 1; argument < output.argument + output.types.size(); ++argument) {
      const Dims other = dims_of(arguments_.buffer(argument));
      for (size_t d = 0; d < output.rank; ++d) {
        if (other[d].min == first[d].min && other[d].extent == first[d].extent) continue;
        refuse(argument,
               "covers " + describe(other) + ", but the first element of its tuple covers " + describe(first));
      }
    }
  }

  Footprint footprint_of(size_t argument) const {
    using ir::scalar::Wide;
    const weft_buffer& buffer = arguments_.buffer(argument);
    Wide low = 0;
    Wide high = 0;
    bool is_nested = true;
    for (const Dim& dim : dims_of(buffer)) {
      is_nested = is_nested && (dim.extent == 1 || dim.stride > high - low);
      (dim.stride < 0 ? low : high) += Wide{dim.stride} * (dim.extent - 1);
    }
    const Wide address{bits_of_value(buffer.data)};
    const int size = ir::size_of(element_type(buffer));
    const Footprint footprint{argument, address + low * size, address + (high + 1) * size, is_nested};
    if (footprint.begin < 0 || footprint.end - footprint.begin > Wide{1} << 56) {
      refuse(argument, "has strides that reach outside the address space");
    }
    return footprint;
  }

  void check_apart(const Footprint& output, std::span<const Footprint> others) const {
    if (!output.is_nested) check_own_elements(output);
    for (const Footprint& other : others) {
      if (other.end <= output.begin || output.end <= other.begin) continue;
      const std::vector<uint64_t> taken = sorted_addresses(other.argument);
      const auto taken_size = static_cast<uint64_t>(ir::size_of(program_.parameters[other.argument].type));
      const auto size = static_cast<uint64_t>(ir::size_of(program_.parameters[output.argument].type));
      for (const uint64_t address : sorted_addresses(output.argument)) {
        const auto nearest = std::upper_bound(taken.begin(), taken.end(), address - taken_size);
        if (nearest == taken.end() || *nearest >= address + size) continue;
        refuse(output.argument, "shares elements with the output " + program_.parameters[other.argument].name +
                                    ": give each output its own memory");
      }
    }
  }

  void check_own_elements(const Footprint& output) const {
    const weft_buffer& buffer = arguments_.buffer(output.argument);
    const int64_t count = count_points(dims_of(buffer));
    if (count >= 0 && count <= (output.end - output.begin) / ir::size_of(element_type(buffer))) {
      const std::vector<uint64_t> addresses = sorted_addresses(output.argument);
      if (std::adjacent_find(addresses.begin(), addresses.end()) == addresses.end()) return;
    }
    refuse(output.argument, "shares elements with itself: its strides must give each coordinate an element of its own");
  }

  std::vector<uint64_t> sorted_addresses(size_t argument) const {
    const weft_buffer& buffer = arguments_.buffer(argument);
    std::vector<uint64_t> addresses;
    for_each_point(dims_of(buffer),
                   [&](const Point& point) { addresses.push_back(bits_of_value(address_of(buffer, point))); });
    std::sort(addresses.begin(), addresses.end());
    return addresses;
  }

  void check_layout(size_t argument) const {
    const weft_buffer& buffer = arguments_.buffer(argument);
    const ir::Layout& layout = program_.layouts[argument];
    const std::string problem = "would have to be repacked, which strict_layout forbids: ";
    for (int d = 0; d < buffer.rank; ++d) {
      const Dim& dim = buffer.dims[d];
      const bool is_free = (layout.any_stride >> d & 1U) != 0;
      int64_t fixed = d == 0 && !is_free ? 1 : 0;
      if (layout.interleaved != 0) fixed = d == buffer.rank - 1 ? 1 : d == 0 ? layout.interleaved : 0;
      if (dim.extent == 1 || (fixed != 0 ? dim.stride == fixed : dim.stride >= 0 || is_free)) continue;
      refuse(argument, problem + "dimension " + std::to_string(d) + " has stride " + std::to_string(dim.stride) +
                           ". Pass the declared layout, or declare this one with any_stride or interleaved");
    }
    if (bits_of_value(buffer.data) % static_cast<uint64_t>(ir::size_of(element_type(buffer))) != 0) {
      refuse(argument, problem + "its data is not aligned to its element type");
    }
  }

  const Program& program_;
  Arguments arguments_;
};

}  // namespace weft::detail::interp
