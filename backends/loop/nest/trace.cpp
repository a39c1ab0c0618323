#include "loop/nest/trace.hpp"

#include "loop/support/plain_text.hpp"

namespace weft::ir::loop {
namespace {

/// "store f({}, {})[1] = {}"
std::string line_for(int kind, const Function& function, size_t element) {
  std::string text = (kind == WEFT_TRACE_LOAD ? "load " : "store ") + escape_braces(plain_text(function.name)) + "(";
  for (size_t d = 0; d < function.rank(); ++d) text += d == 0 ? "{}" : ", {}";
  return text + (function.storages.size() > 1 ? ")[" + std::to_string(element) + "]" : ")") + " = {}";
}

}  // namespace

Expr traced(int kind, const Function& function, size_t element, std::span<const Expr> coordinates, const Expr& value) {
  if ((kind == WEFT_TRACE_LOAD ? function.trace_loads : function.trace_stores) == nullptr) return value;
  std::vector<Expr> operands{value};
  operands.insert(operands.end(), coordinates.begin(), coordinates.end());
  operands.push_back(value);
  Message message{.text = line_for(kind, function, element),
                  .traced = TracedAccess{function.name, kind, static_cast<int>(element)}};
  return make({.op = Op::print,
               .type = value->type,
               .operands = std::move(operands),
               .message = std::make_shared<const Message>(std::move(message))});
}

void refuse_tracing(const PlannedStage& stage) {
  for (const Directive* directive : {stage.owner->trace_stores, stage.owner->trace_loads}) {
    if (directive == nullptr) continue;
    refuse(*directive, stage.name() +
                           " is atomic, and updates an element from several lanes or threads at once, so it "
                           "has no one value to report; trace it without atomic()");
  }
}

}  // namespace weft::ir::loop
