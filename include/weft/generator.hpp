// What a generator is told: the target, and the options from the command line.
#pragma once

#include <weft/detail/library.hpp>
#include <weft/options.hpp>

#include <charconv>
#include <concepts>
#include <functional>
#include <limits>
#include <map>

namespace weft {

class Generator {
 public:
  /// An option that the generator has asked for.
  struct Declaration {
    std::string name, type, fallback, help;
  };

  /// `values` are the `name=value` pairs of the command line.
  explicit Generator(Target target = {}, std::map<std::string, std::string> values = {})
      : target_(target), values_(std::move(values)) {}

  /// For an object with several CPU levels, the generator runs once for each.
  const Target& target() const { return target_; }

  /// The value of `name=value`, or `fallback`. T is bool, an integer, a float or std::string.
  /// Throws bad_argument if the value is not a T.
  template <class T>
    requires std::is_arithmetic_v<T> || std::same_as<T, std::string>
  T option(const std::string& name, T fallback, const std::string& help = "") {
    declared_.push_back({name, describe_type<T>(), to_text(fallback), help});
    const auto given = values_.find(name);
    if (given == values_.end()) return fallback;
    if (parse(given->second, fallback)) return fallback;
    throw Error(Errc::bad_argument,
                "the option " + name + " takes " + describe_type<T>() + ", not \"" + given->second + "\"");
  }
  std::string option(const std::string& name, const char* fallback, const std::string& help = "") {
    return option(name, std::string(fallback), help);
  }

  const std::vector<Declaration>& declared() const { return declared_; }

 private:
  template <class T>
  static std::string describe_type() {
    if constexpr (std::same_as<T, bool>) {
      return "true or false";
    } else if constexpr (std::same_as<T, int>) {
      return "a 32-bit integer";
    } else if constexpr (std::integral<T>) {
      return "an integer from " + to_text(std::numeric_limits<T>::min()) + " to " +
             to_text(std::numeric_limits<T>::max());
    } else {
      return std::floating_point<T> ? "a number" : "text";
    }
  }

  template <class T>
  static std::string to_text(const T& value) {
    if constexpr (std::same_as<T, bool>) {
      return value ? "true" : "false";
    } else if constexpr (std::is_arithmetic_v<T>) {
      std::array<char, 64> text{};
      return {text.data(), std::to_chars(text.data(), text.data() + text.size(), value).ptr};
    } else {
      return value;
    }
  }

  template <class T>
  static bool parse(const std::string& text, T& value) {
    if constexpr (std::same_as<T, bool>) {
      value = text == "true" || text == "1";
      return value || text == "false" || text == "0";
    } else if constexpr (std::is_arithmetic_v<T>) {
      const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
      return error == std::errc() && end == text.data() + text.size();
    } else {
      value = text;
      return true;
    }
  }

  Target target_;
  std::map<std::string, std::string> values_;
  std::vector<Declaration> declared_;
};

namespace detail {

struct ToolGenerator {
  std::string name;
  std::function<ir::Pipeline(Generator&)> make;  // validates what it returns
};

using LibraryCompiler = Library (*)(std::span<const TargetedPipeline>, const Options&);

/// The whole of aot::main, for any backend.
WEFT_API int run_generator_tool(std::span<const char* const> command_line, std::span<const ToolGenerator> generators,
                                LibraryCompiler compile);

}  // namespace detail
}  // namespace weft
