#include "walker.hpp"

#include <weft/loop.hpp>

#include <algorithm>
#include <map>

namespace {

using namespace weft::loop;
using weft::Errc;
using weft::ir::Op;

/// The runtime has recorded a failure, or a query has its answer.
struct Stop {};

struct Array {
  std::byte* data = nullptr;
  std::vector<weft_dim> dims;
};

/// One call.
class Walk {
 public:
  Walk(const Module& module, weft_frame* frame, void* const* arguments) : module_(module), frame_(frame) {
    for (const Argument& argument : module.arguments) {
      const void* given = *arguments++;
      if (argument.variable) {
        variables_[argument.variable] = weft::ir::load_bits(argument.variable->type, given);
      } else {
        const auto& buffer = *static_cast<const weft_buffer*>(given);
        arrays_[argument.storage] = {static_cast<std::byte*>(buffer.data), {buffer.dims, buffer.dims + buffer.rank}};
      }
    }
  }

  void run(const Block& block) {
    for (const Stmt& stmt : block) std::visit([&](const auto& node) { this->run(node); }, stmt.node);
    for (const Stmt& stmt : block) {
      if (const auto* allocation = stmt.as<Allocate>()) run(Free{allocation->storage});
    }
  }

 private:
  /// Values are bits, as in a constant.
  uint64_t bits(const Expr& e) {
    if (is_foldable(e->op)) return fold(*e.get(), [&](size_t i) { return bits(e[i]); });
    if (e->op == Op::constant) return e->bits;
    if (e->op == Op::variable) return variables_.at(e);
    if (e->op == Op::load) return weft::ir::load_bits(e->type, address(e->storage, e->operands));
    if (e->op == Op::buffer_min) return static_cast<uint64_t>(arrays_.at(e->storage).dims[e->bits].min);
    if (e->op == Op::buffer_extent) return static_cast<uint64_t>(arrays_.at(e->storage).dims[e->bits].extent);
    stop(Errc::unsupported, "Walker has no " + std::string(operation(e->op).name));
  }
  int64_t number(const Expr& e) { return static_cast<int64_t>(bits(e)); }

  std::byte* address(const StoragePtr& storage, const std::vector<Expr>& indices) {
    if (storage->kind == Storage::Kind::constant) stop(Errc::unsupported, "Walker has no constant Buffers");
    const Array& array = arrays_.at(storage);
    int64_t offset = 0;
    for (size_t d = 0; d < indices.size(); ++d)
      offset += (number(indices[d]) - array.dims[d].min) * array.dims[d].stride;
    return array.data + (offset * size_of(storage->type));
  }

  [[noreturn]] void stop(Errc code, const std::string& message, const std::vector<Expr>& details = {}) {
    std::vector<uint64_t> words(details.size());
    std::ranges::transform(details, words.begin(), [&](const Expr& e) { return bits(cast(weft::ir::Type::i64, e)); });
    weft_rt_fail(frame_, static_cast<int32_t>(code), message.c_str(), std::string(words.size(), 'i').c_str(),
                 words.data());
    throw Stop{};
  }

  void run(const Let& let) { variables_[let.variable] = bits(let.value); }
  void run(const Produce& production) { run(production.body); }
  void run(const If& branch) { run(bits(branch.condition) != 0 ? branch.then_body : branch.else_body); }

  void run(const Store& store) {
    weft::ir::store_bits(store.storage->type, address(store.storage, store.indices), bits(store.value));
  }

  /// Running them in order is right for parallel and vectorized loops too.
  void run(const For& loop) {
    for (int64_t i = number(loop.begin), end = number(loop.end); i < end; ++i) {
      if (loop.only_while && bits(loop.only_while) == 0) break;
      variables_[loop.variable] = static_cast<uint64_t>(i);
      run(loop.body);
    }
  }

  /// After "tidy" every allocation starts at 0.
  void run(const Allocate& allocation) {
    const Storage& storage = *allocation.storage;
    std::vector<int64_t> extents(allocation.dimensions.size());
    std::ranges::transform(allocation.dimensions, extents.begin(), [&](const auto& d) { return number(d.extent); });
    void* memory = weft_rt_allocate(frame_, size_of(storage.type), storage.rank, extents.data(), storage.name.c_str());
    if (memory == nullptr) throw Stop{};
    Array& array = arrays_[allocation.storage] = {static_cast<std::byte*>(memory), {}};
    for (int64_t stride = 1; const int64_t extent : extents) {
      array.dims.push_back({0, static_cast<int32_t>(extent), std::exchange(stride, stride * extent)});
    }
  }

  void run(const Free& free) {
    if (const auto array = arrays_.extract(free.storage)) weft_rt_release(frame_, array.mapped().data);
  }

  void run(const Assert& check) {
    if (bits(check.condition) == 0) stop(check.message.code, check.message.text, check.details);
  }

  void run(const Needs& needs) {
    for (const auto& [storage, spans, readers] : needs.needs) {
      std::vector<int64_t> box;
      for (const Span& span : spans) box.insert(box.end(), {number(span.min), number(span.extent)});
      const auto position =
          std::ranges::find(module_.arguments, storage, &Argument::storage) - module_.arguments.begin();
      if (weft_rt_need(frame_, static_cast<int32_t>(position), box.data(), readers.c_str()) != 0) throw Stop{};
    }
    if (weft_rt_is_query(frame_) != 0) throw Stop{};
  }

  template <class Other>
  void run(const Other& /*node*/) {
    stop(Errc::unsupported, "Walker has no tasks, atomics, prefetches or extern stages");
  }

  const Module& module_;
  weft_frame* frame_;
  ExprMap<uint64_t> variables_;
  std::map<StoragePtr, Array> arrays_;
};

/// It enters through the runtime, which checks the arguments and repacks those that need it.
class Walked : public weft::Executable {
 public:
  explicit Walked(Module module) : module_(std::move(module)) {}

  weft::Status run(weft_context* context, void* const* arguments) const override {
    return enter([&] { return weft_rt_run(&info_, context, arguments); });
  }
  weft::Status required(void* const* arguments, weft_dim* const* regions) const override {
    return enter([&] { return weft_rt_required(&info_, arguments, regions); });
  }

 private:
  /// A kernel is a plain function, and runs on the thread that enters the runtime.
  static inline thread_local const Module* entering = nullptr;

  weft::Status enter(const std::function<int32_t()>& call) const {
    entering = &module_;
    const int32_t code = call();
    return code == 0 ? weft::Status() : weft::Status(static_cast<Errc>(code), weft_last_error());
  }

  static int32_t kernel(weft_frame* frame, void* const* arguments) noexcept {
    try {
      Walk(*entering, frame, arguments).run(entering->body);
      return 0;
    } catch (const Stop&) {
      return weft_rt_unwind(frame);
    }
  }

  Module module_;
  std::vector<weft_argument_info> arguments_ = argument_infos(module_);
  weft_pipeline_info info_{
      WEFT_ABI_VERSION, 0, module_.name.c_str(), "", kernel, arguments_.data(), static_cast<int32_t>(arguments_.size()),
      nullptr};
};

}  // namespace

std::shared_ptr<const weft::Executable> Walker::compile(const weft::ir::Pipeline& pipeline,
                                                        const weft::Options& options) {
  return std::make_shared<Walked>(lower(pipeline, options));
}
