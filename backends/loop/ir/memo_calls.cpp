
#include <weft/loop/memo_calls.hpp>

#include <algorithm>

namespace weft::ir::loop {
namespace {

std::string symbol_of(const MemoCall& call) {
  return (call.recalls ? "weft_rt_recall_" : "weft_rt_remember_") + std::to_string(call.keys) + "_" +
         std::to_string(call.values);
}

bool is_flag(const CallStage::Argument& argument) {
  return argument.storage->type == Type::i32 && argument.storage->rank == 0 && argument.written;
}

}  // namespace

ForeignPtr MemoCall::function() const {
  return std::make_shared<const ForeignFunction>(ForeignFunction{
      .symbol = symbol_of(*this), .result = Type::i32, .parameters = std::vector(arguments(), Type::pointer)});
}

std::optional<MemoCall> as_memo_call(const CallStage& call) {
  const std::string& symbol = call.function->symbol;
  const auto is_view = [](const CallStage::Argument& argument) { return argument.storage != nullptr; };
  if (!symbol.starts_with("weft_rt_re") || !std::ranges::all_of(call.arguments, is_view)) return std::nullopt;
  const bool recalls = !call.arguments.empty() && is_flag(call.arguments.back());
  const size_t buffers = call.arguments.size() - (recalls ? 1 : 0);
  for (size_t keys = 1; keys < buffers; ++keys) {
    const MemoCall candidate{recalls, keys, buffers - keys};
    if (symbol != symbol_of(candidate)) continue;
    const auto filled = std::span(call.arguments).subspan(keys, recalls ? candidate.values : 0);
    if (std::ranges::all_of(filled, &CallStage::Argument::written)) return candidate;
  }
  return std::nullopt;
}

bool memoizes(const Module& module) {
  return any_stmt(module.body, [](const Stmt& stmt) {
    return stmt.as<CallStage>() != nullptr && as_memo_call(*stmt.as<CallStage>());
  });
}

}  // namespace weft::ir::loop
