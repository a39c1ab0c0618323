#include "weftc/run.hpp"

#include <weft/detail/script_module.hpp>

#include "script/parse.hpp"
#include "weftc/array.hpp"
#include "weftc/files.hpp"

#include <algorithm>
#include <charconv>
#include <chrono>
#include <iostream>
#include <map>

namespace weft::weftc {
namespace {

using detail::Parameter;
using detail::Role;
using ir::Type;
using Clock = std::chrono::steady_clock;
using Settings = std::map<std::string, std::string>;

template <class T>
std::optional<T> to_number(std::string_view text) {
  if (text.starts_with('+')) text.remove_prefix(1);
  T value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  return error == std::errc() && end == text.data() + text.size() ? std::optional(value) : std::nullopt;
}

std::optional<uint64_t> to_bits(const std::string& text, Type type) {
  if (type == Type::boolean && (text == "true" || text == "True")) return 1;
  if (type == Type::boolean && (text == "false" || text == "False")) return 0;
  if (is_float(type)) {
    const std::optional<double> value =
        type == Type::f32 ? std::optional<double>(to_number<float>(text)) : to_number<double>(text);
    return value ? std::optional(ir::scalar::from_double(type, *value)) : std::nullopt;
  }
  const std::optional<uint64_t> bits =
      is_signed(type) ? std::optional<uint64_t>(to_number<int64_t>(text)) : to_number<uint64_t>(text);
  return bits && ir::scalar::wrap(type, *bits) == *bits ? bits : std::nullopt;
}

/// The arguments of one call, made from the command line.
class Arguments {
 public:
  Arguments(std::vector<Parameter> parameters, const ir::loop::Module& module, const CommandLine& line)
      : parameters_(std::move(parameters)),
        values_(settings(line.operands)),
        sizes_(settings(line.sizes)),
        mins_(settings(line.mins)),
        arrays_(parameters_.size()) {
    check_complete(line.time);
    for (const Role role : {Role::scalar, Role::input, Role::output}) {
      for (size_t i = 0; i < parameters_.size(); ++i) {
        if (parameters_[i].role == role) arrays_[i] = make(parameters_[i], module.arguments[i].layout);
      }
    }
    views_.reserve(parameters_.size());
    for (size_t i = 0; i < parameters_.size(); ++i) {
      place(parameters_[i], *arrays_[i]);
      views_.push_back(arrays_[i]->view());
      pointers_.push_back(parameters_[i].role == Role::scalar ? views_.back().data : &views_.back());
    }
  }

  void call(const Executable& executable) const {
    const Status status = executable.run(nullptr, pointers_.data());
    if (!status) throw Error(status.code(), status.message());
  }

  void save() const {
    for (size_t i = 0; i < parameters_.size(); ++i) {
      const auto path = values_.find(parameters_[i].name);
      if (parameters_[i].role != Role::output || path == values_.end()) continue;
      path->second == "-" ? write_file("-", to_text(*arrays_[i])) : save_array(*arrays_[i], path->second);
    }
  }

 private:
  Settings settings(const std::vector<std::string>& words) const {
    Settings result;
    for (const std::string& word : words) {
      const size_t equals = word.find('=');
      const std::string name = word.substr(0, equals);
      if (equals == std::string::npos || std::ranges::find(parameters_, name, &Parameter::name) == parameters_.end()) {
        throw Misuse("'" + word + "' is not NAME=VALUE for one of the script's arguments " + describe(parameters_));
      }
      if (!result.emplace(name, word.substr(equals + 1)).second) throw Misuse(name + " is given twice");
    }
    return result;
  }

  void check_complete(bool may_drop_outputs) const {
    for (const Parameter& p : parameters_) {
      if (p.role != Role::output && sizes_.contains(p.name))
        throw Misuse("--size is for outputs, and " + p.name + " is not one");
      if (values_.contains(p.name) || (p.role == Role::output && may_drop_outputs)) continue;
      throw Misuse("add " + p.name + (p.role == Role::scalar ? "=NUMBER" : "=FILE") + "; the script takes " +
                   describe(parameters_));
    }
  }

  /// "640x480" or "1,1"
  static std::vector<int64_t> numbers(const Parameter& p, const std::string& list) {
    std::vector<int64_t> result;
    for (size_t start = 0; start <= list.size();) {
      const size_t end = std::min(list.find_first_of("x,", start), list.size());
      const std::optional<int32_t> number = to_number<int32_t>(std::string_view(list).substr(start, end - start));
      if (!number) break;
      result.push_back(*number);
      if (end == list.size() && std::ssize(result) == p.rank) return result;
      start = end + 1;
    }
    throw Misuse("'" + list + "' is not one integer for each of the " + std::to_string(p.rank) + " dimensions of " +
                 p.name);
  }

  FileArray make(const Parameter& p, const ir::Layout& layout) const {
    if (p.role == Role::input) return load_array(values_.at(p.name), p.type, p.rank).copy(layout);
    if (p.role == Role::output) {
      const auto path = values_.find(p.name);
      if (path != values_.end() && path->second != "-") check_format(path->second, p.type, p.rank);
      return {p.type, output_extents(p), layout};
    }
    const std::optional<uint64_t> bits = to_bits(values_.at(p.name), p.type);
    if (!bits)
      throw Misuse(p.name + " is " + std::string(name_of(p.type)) + ", which cannot hold '" + values_.at(p.name) + "'");
    FileArray scalar(p.type, {});
    ir::store_bits(p.type, scalar.memory.data, *bits);
    return scalar;
  }

  std::vector<int64_t> output_extents(const Parameter& p) const {
    if (const auto given = sizes_.find(p.name); given != sizes_.end()) return numbers(p, given->second);
    if (p.rank == 0) return {};
    for (size_t i = 0; i < parameters_.size(); ++i) {
      if (parameters_[i].role != Role::input || parameters_[i].rank < p.rank) continue;
      std::vector<int64_t> extents = arrays_[i]->extents();
      extents.resize(static_cast<size_t>(p.rank));
      return extents;
    }
    throw Misuse("give the extents of " + p.name + " with --size " + p.name + "=...");
  }

  void place(const Parameter& p, FileArray& array) const {
    const auto given = mins_.find(p.name);
    if (given == mins_.end()) return;
    const std::vector<int64_t> mins = numbers(p, given->second);
    for (size_t d = 0; d < mins.size(); ++d) detail::set_range(array.dims[d], mins[d], array.dims[d].extent, {});
  }

  std::vector<Parameter> parameters_;
  Settings values_, sizes_, mins_;
  std::vector<std::optional<FileArray>> arrays_;  // a scalar's has no dimensions
  std::vector<weft_buffer> views_;
  std::vector<void*> pointers_;
};

double milliseconds_since(Clock::time_point start) {
  return std::chrono::duration<double, std::milli>(Clock::now() - start).count();
}

void report_times(double compile_time, const std::function<void()>& call) {
  constexpr int least_runs = 3;
  constexpr double least_milliseconds = 300;
  double best = std::numeric_limits<double>::infinity();
  int runs = 0;
  for (const Clock::time_point first = Clock::now();
       runs < least_runs || milliseconds_since(first) < least_milliseconds; ++runs) {
    const Clock::time_point start = Clock::now();
    call();
    best = std::min(best, milliseconds_since(start));
  }
  std::cerr << "compile: " << compile_time << " ms\nrun: " << best << " ms (the best of " << runs << ")\n";
}

}  // namespace

void run_script(const std::string& text, const std::string& name, const CommandLine& line) {
  const script::Module module = script::parse(text, name);
  // The public Module does not show layouts, and a run in another layout would be timed with its repacking.
  const Arguments arguments(module.parameters(), ir::loop::parse(text, name), line);
  const Clock::time_point start = Clock::now();
  const std::shared_ptr<const Executable> executable = line.evaluate
                                                           ? script::Evaluator::Scripts::compile(module, line.options)
                                                           : Cpu::Scripts::compile(module, line.options);
  const double compile_time = milliseconds_since(start);
  arguments.call(*executable);
  arguments.save();
  if (line.time) report_times(compile_time, [&] { arguments.call(*executable); });
}

}  // namespace weft::weftc
