// Shared libraries of pipelines that were compiled ahead of time. Link with weft-runtime: no compiler is loaded.
#pragma once

#include <weft/callable.hpp>

#include <filesystem>

namespace weft {
namespace detail {

class BundledPipeline : public Executable {
 public:
  /// `entry` keeps its bundle open.
  explicit BundledPipeline(std::shared_ptr<const weft_entry> entry) : entry_(std::move(entry)) {}

  Status check_cpu() const { return status_of(entry_->check_cpu()); }
  Status run(weft_context* context, void* const* arguments) const override {
    return status_of(entry_->run(context, arguments));
  }
  Status required(void* const* arguments, weft_dim* const* regions) const override {
    return status_of(entry_->required(arguments, regions));
  }

 private:
  Status status_of(int32_t code) const {
    return code == WEFT_OK ? Status() : Status(static_cast<Errc>(code), entry_->last_error());
  }

  std::shared_ptr<const weft_entry> entry_;
};

}  // namespace detail

/// A shared handle. The library stays loaded while a Bundle or one of its Callables lives.
class Bundle {
 public:
  /// Throws bad_argument if the file is not a bundle, and unsupported if it has another ABI version.
  /// Opening a library runs its code, so open only what you trust.
  static Bundle open(const std::filesystem::path& path) {
    weft_bundle* opened = nullptr;
    const int32_t code = weft_bundle_open(path.c_str(), &opened);
    if (code != WEFT_OK) throw Error(static_cast<Errc>(code), weft_last_error());
    return Bundle({opened, weft_bundle_close}, path.string());
  }

  /// The pipelines, in the order in which they were linked.
  std::vector<std::string> names() const {
    std::vector<std::string> all;
    while (const weft_entry* entry = weft_bundle_entry(library_.get(), all.size())) all.emplace_back(entry->name);
    return all;
  }

  /// Throws bad_argument for an unknown name, and unsupported if this CPU cannot run the pipeline.
  AnyCallable get(std::string_view name) const {
    const weft_entry& entry = find(name);
    const auto pipeline =
        std::make_shared<detail::BundledPipeline>(std::shared_ptr<const weft_entry>(library_, &entry));
    detail::check(pipeline->check_cpu());
    std::vector<detail::Parameter> parameters;
    for (const weft_argument_info& argument : std::span(entry.arguments, static_cast<size_t>(entry.argument_count))) {
      parameters.push_back({argument.name, static_cast<detail::Role>(argument.role),
                            static_cast<ir::Type>(argument.type), argument.rank});
    }
    return detail::make_callable(entry.name, std::move(parameters), pipeline);
  }

  /// Also throws bad_argument if the pipeline has another signature.
  template <class Signature>
  Callable<Signature> get(std::string_view name) const {
    return get(name).as<Signature>();
  }

 private:
  static_assert(static_cast<int>(detail::Role::input) == WEFT_INPUT_ARGUMENT &&
                static_cast<int>(detail::Role::output) == WEFT_OUTPUT_ARGUMENT);

  Bundle(std::shared_ptr<weft_bundle> library, std::string path)
      : library_(std::move(library)), path_(std::move(path)) {}

  const weft_entry& find(std::string_view name) const {
    for (size_t i = 0; const weft_entry* entry = weft_bundle_entry(library_.get(), i); ++i) {
      if (entry->name == name) return *entry;
    }
    std::string message = "the bundle \"" + path_ + "\" has no pipeline \"" + std::string(name) + "\". It has:";
    for (const std::string& known : names()) message += " " + known;
    throw Error(Errc::bad_argument, message);
  }

  std::shared_ptr<weft_bundle> library_;
  std::string path_;
};

}  // namespace weft
