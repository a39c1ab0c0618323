#include "portable/messages.hpp"

namespace weft::ir::portable {
namespace {

/// Calls `use` in each lane in which `when` holds, with the last three arguments of weft_rt_fail and its kin.
void with_message(Kernel& kernel, const Expr& when, const Message& message, std::span<const Expr> details, int lanes,
                  const std::function<void(const std::string&)>& use) {
  std::string letters;
  std::vector<Value> operands;
  for (const Expr& detail : details) {
    letters += letter_of(detail->type);
    const Expr wide = is_float(detail->type) ? cast(Type::f64, detail) : detail;
    operands.push_back(
        kernel.values(is_integral(wide->type) ? cast(Type::u64, wide) : make(Op::reinterpret, Type::u64, {wide})));
  }
  operands.push_back(kernel.values(when));
  kernel.for_each_lane(lanes, operands, std::nullopt, [&](Texts words) {
    const std::string holds = words.back();
    words.pop_back();
    const auto report = [&] { use(joined({quoted(message.text), quoted(letters), array_of("uint64_t", words)})); };
    holds == "true" ? report() : kernel.listing.block("if (" + holds + ")", report);
    return std::string();
  });
}

}  // namespace

void check(Kernel& kernel, const Expr& condition, const Message& message, std::span<const Expr> details) {
  if (kernel.analysis.constant(condition) == 1) return;
  int lanes = condition->lanes;
  for (const Expr& detail : details) lanes = std::max(lanes, detail->lanes);
  const Expr fails = negate(condition);
  const std::string any =
      kernel.vectors.any(kernel.values(kernel.mask && varies(fails) ? both(kernel.mask, fails) : fails));
  kernel.listing.block("if (" + any + ")", [&] {
    with_message(kernel, varies(fails) ? fails : boolean(true), message, details, lanes, [&](const std::string& rest) {
      kernel.listing.add(call("weft_rt_fail", {"frame", std::to_string(static_cast<int>(message.code)), rest}) + ";");
      kernel.listing.add(Kernel::unwind);
    });
  });
}

void print(Kernel& kernel, const Expr& e) {
  const Expr when = is_conditional_print(*e.get()) ? e->operands.back() : boolean(true);
  with_message(kernel, when, *e->message, print_details(*e.get()), e->lanes, [&](const std::string& rest) {
    if (!e->message->traced) return kernel.listing.add(call("weft_rt_print", {rest}) + ";");
    const auto& [label, kind, element] = *e->message->traced;
    const auto type = static_cast<int>(e->operands.back()->type);
    kernel.unwind_unless_zero(call("weft_rt_trace", {"frame", quoted(label), std::to_string(kind),
                                                     std::to_string(element), std::to_string(type), rest}));
  });
}

}  // namespace weft::ir::portable
