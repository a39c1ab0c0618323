#include "portable/kernel.hpp"

namespace weft::ir::portable {

Value Kernel::for_each_lane(int lanes, std::span<const Value> operands, std::optional<Type> result,
                            const LaneBody& body) {
  const std::string lane = listing.name("int", "lane");
  const auto in_lane = [&](const Value& value) {
    return value.is_vector() ? vectors.spilled(value) + "[" + lane + "]" : value.text();
  };
  Texts texts;
  for (const Value& operand : operands) texts.push_back(in_lane(operand));
  if (lanes == 1) {
    const std::string text = body(texts);
    return result ? scalar_value(*result, listing.value(c_type(*result), text, true)) : Value{};
  }

  const std::string is_active = mask ? in_lane(values(mask)) : "";
  const Shape piece = vectors.piece_for(result.value_or(Type::i32), lanes);
  const std::string results = listing.name(c_type(piece.type) + "*", "");
  const int room = (lanes + piece.lanes - 1) / piece.lanes * piece.lanes;
  listing.declare(results, c_type(piece.type) + " " + results + "[" + std::to_string(room) + "] = {0};");
  listing.block("for (int " + lane + " = 0; " + lane + " < " + std::to_string(lanes) + "; ++" + lane + ")", [&] {
    if (mask) listing.add("if (!" + is_active + ") continue;");
    const std::string text = body(texts);
    if (result) listing.add(results + "[" + lane + "] = " + text + ";");
  });
  if (!result) return {};
  const auto piece_of_results = [&](size_t number) {
    return call(helpers.use("load", piece), {results + " + " + std::to_string(number * piece.lanes)});
  };
  return vectors.from_pieces(*result, lanes, piece_of_results);
}

Value Kernel::choose(const Expr& condition, const std::function<Value()>& if_true,
                     const std::function<Value()>& if_false) {
  if (const std::optional<int64_t> known = analysis.constant(condition)) return *known != 0 ? if_true() : if_false();
  const std::string test = values(condition).text();
  const size_t place = listing.reserve_line();
  Value result;
  const auto assign = [&](const Value& value) {
    if (result.pieces.empty()) {
      result = value;
      for (std::string& piece : result.pieces) piece = listing.name(helpers.type(value.piece), "");
      listing.fill_line(place, helpers.type(value.piece) + " " + joined(result.pieces) + ";");
    }
    for (size_t i = 0; i < value.pieces.size(); ++i) listing.add(result.pieces[i] + " = " + value.pieces[i] + ";");
  };
  listing.block("if (" + test + ")", [&] { assign(if_true()); });
  listing.otherwise([&] { assign(if_false()); });
  return result;
}

}  // namespace weft::ir::portable
