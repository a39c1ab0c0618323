#include "portable/vectors.hpp"

#include <algorithm>
#include <bit>
#include <numeric>

namespace weft::ir::portable {
namespace {

std::vector<int> lanes_from(int first, int count, int step = 1) {
  std::vector<int> lanes(count);
  for (int i = 0; i < count; ++i) lanes[i] = first + i * step;
  return lanes;
}

/// So many from `first`. The last is repeated where they run out.
template <class T>
std::vector<T> padded_part(std::span<const T> all, size_t first, size_t count) {
  std::vector<T> part(count);
  for (size_t i = 0; i < count; ++i) part[i] = all[std::min(first + i, all.size() - 1)];
  return part;
}

}  // namespace

Shape Vectors::piece_for(Type type, int lanes) const {
  if (lanes == 1) return {type};
  const auto whole = static_cast<int>(std::bit_ceil(static_cast<unsigned>(lanes)));
  return {type, std::clamp(whole * size_of(type), least_vector_bytes, register_bytes_) / size_of(type)};
}

Value Vectors::from_pieces(Type type, int lanes, const std::function<std::string(size_t)>& make, bool may_change) {
  Value result{piece_for(type, lanes), lanes};
  for (int first = 0; first < lanes; first += result.piece.lanes)
    result.pieces.push_back(listing_.value(helpers_.type(result.piece), make(result.pieces.size()), may_change));
  return result;
}

Value Vectors::constants(Type type, std::span<const int64_t> lanes) {
  const Shape piece = piece_for(type, static_cast<int>(lanes.size()));
  return from_pieces(type, static_cast<int>(lanes.size()), [&](size_t number) {
    Texts each;
    for (const int64_t lane : padded_part(lanes, number * piece.lanes, piece.lanes))
      each.push_back(bare(literal(type, static_cast<uint64_t>(lane))));
    return converted(helpers_.type(piece), "{" + joined(each) + "}");
  });
}

Value Vectors::broadcast(const Value& value, int lanes) {
  if (value.is_vector() || lanes == 1) return value;
  const std::string splat = helpers_.use("splat", piece_for(value.type(), lanes));
  return from_pieces(value.type(), lanes, [&](size_t) { return call(splat, {bare(value.text())}); });
}

Value Vectors::mask(const Value& truth, int lanes, int bytes) {
  const Type type = signed_type(bytes);
  if (truth.is_vector()) return converted_to(type, truth);
  return broadcast(scalar_value(type, listing_.value(c_type(type), truth.text() + " ? -1 : 0")), lanes);
}

Value Vectors::exact_mask(const Value& truth, int lanes, int bytes) {
  Value result = mask(truth, lanes, bytes);
  const int counted = result.lanes_in(result.pieces.size() - 1);
  if (counted == result.piece.lanes) return result;
  std::vector<int64_t> counts(result.piece.lanes);
  std::fill_n(counts.begin(), counted, -1);
  const std::string kept = constants(result.type(), counts).pieces[0];
  result.pieces.back() = listing_.value(helpers_.type(result.piece), result.pieces.back() + " & " + kept);
  return result;
}

std::string Vectors::any(const Value& truth) {
  if (!truth.is_vector()) return truth.text();
  const Value lanes = exact_mask(truth, truth.lanes, size_of(truth.type()));
  return listing_.value("bool", call(helpers_.use("any_of", lanes.piece), {joined(lanes.pieces, " | ")}));
}

Value Vectors::reinterpreted(Type type, const Value& vector) {
  if (type == vector.type()) return vector;
  Value result{{type, vector.piece.bytes() / size_of(type)}, vector.lanes * size_of(vector.type()) / size_of(type)};
  const std::string name = helpers_.type(result.piece);
  for (const std::string& piece : vector.pieces) result.pieces.push_back(listing_.value(name, converted(name, piece)));
  return result;
}

Value Vectors::widened(Type type, const Value& vector) {
  const Shape piece = piece_for(type, vector.lanes);
  const std::vector<int> all = lanes_from(0, static_cast<int>(vector.pieces.size()) * vector.piece.lanes);
  const int taken = std::max(piece.lanes, least_vector_bytes / size_of(vector.type()));
  return from_pieces(type, vector.lanes, [&](size_t number) {
    const std::string part = shuffled(vector, padded_part<int>(all, number * piece.lanes, taken));
    return call(helpers_.widening(vector.type(), piece), {part});
  });
}

/// The low half of each integer.
Value Vectors::halved(const Value& vector) {
  const Value halves = reinterpreted(signed_type(size_of(vector.type()) / 2), vector);
  return permuted(halves, lanes_from(0, vector.lanes, 2));
}

Value Vectors::converted_to(Type type, const Value& vector) {
  const Type from = vector.type();
  if (from == type) return vector;
  if (size_of(type) > size_of(from))
    return is_float(from) && !is_float(type) ? converted_to(type, widened(Type::f64, vector)) : widened(type, vector);
  if (!is_float(from) && !is_float(type))
    return size_of(type) == size_of(from) ? reinterpreted(type, vector) : converted_to(type, halved(vector));
  Value parts{piece_for(type, vector.piece.lanes), vector.lanes};
  for (const std::string& piece : vector.pieces)
    parts.pieces.push_back(
        listing_.value(helpers_.type(parts.piece), call(helpers_.conversion(vector.piece, type), {piece})));
  std::vector<int> picks = lanes_from(0, vector.lanes);
  for (int& pick : picks) pick = pick / vector.piece.lanes * parts.piece.lanes + pick % vector.piece.lanes;
  return permuted(parts, picks);
}

std::string Vectors::shuffle(const Shape& result, const std::string& a, const std::string& b,
                             std::span<const int> picks) {
  Texts arguments{a, b};
  for (const int pick : picks) arguments.push_back(std::to_string(pick));
  return listing_.value(helpers_.type(result), call("WEFT_SHUFFLE", arguments));
}

/// One piece, with a lane for each pick.
std::string Vectors::shuffled(const Value& source, std::span<const int> picks) {
  const int width = source.piece.lanes, count = static_cast<int>(picks.size());
  const Shape result{source.type(), count};
  std::vector<int> used;
  for (const int pick : picks) {
    if (std::ranges::count(used, pick / width) == 0) used.push_back(pick / width);
  }
  if (count == width && std::ranges::equal(picks, lanes_from(used[0] * width, count))) return source.pieces[used[0]];
  if (count > width && used.size() > 2)
    return shuffle(result, shuffled(source, picks.first(count / 2)), shuffled(source, picks.last(count / 2)),
                   lanes_from(0, count));

  // Each step takes in one more piece. Lanes that have been found stay where they are.
  std::string found = source.pieces[used[0]];
  std::vector<int> places(picks.begin(), picks.end());
  for (int& place : places) place %= width;
  for (size_t step = std::min<size_t>(1, used.size() - 1); step < used.size(); ++step) {
    for (int lane = 0; lane < count && step > 0; ++lane) {
      if (picks[lane] / width == used[step]) places[lane] = width + picks[lane] % width;
    }
    const int lanes = step + 1 == used.size() ? count : width;
    found = shuffle({source.type(), lanes}, found, source.pieces[used[step]], padded_part<int>(places, 0, lanes));
    std::iota(places.begin(), places.end(), 0);
  }
  return found;
}

Value Vectors::permuted(const Value& source, std::span<const int> picks) {
  const int width = source.piece.lanes, lanes = static_cast<int>(picks.size());
  if (lanes == 1) {
    const std::string lane = source.pieces[picks[0] / width] + "[" + std::to_string(picks[0] % width) + "]";
    return scalar_value(source.type(), listing_.value(c_type(source.type()), lane));
  }
  Value result{piece_for(source.type(), lanes), lanes};
  for (int first = 0; first < lanes; first += result.piece.lanes) {
    std::vector<int> part = padded_part(picks, first, result.piece.lanes);
    // A run goes on through the lanes that are left over, which often spares the shuffle.
    const std::vector<int> run = lanes_from(part[0], result.piece.lanes);
    if (part[0] % width + result.piece.lanes <= width &&
        std::equal(run.begin(), run.begin() + std::min(lanes - first, result.piece.lanes), part.begin()))
      part = run;
    result.pieces.push_back(shuffled(source, part));
  }
  return result;
}

Value Vectors::slice(const Value& source, int first, int count) { return permuted(source, lanes_from(first, count)); }

Value Vectors::interleaved(std::span<const Value> columns) {
  const auto count = static_cast<int>(columns.size());
  if (count > 2 && count % 2 == 0) {  // a shuffle takes two sources
    std::array<std::vector<Value>, 2> sides;
    for (int i = 0; i < count; ++i) sides[i % 2].push_back(columns[i]);
    return interleaved(std::array{interleaved(sides[0]), interleaved(sides[1])});
  }
  Value all{columns[0].piece};
  for (const Value& column : columns) all.pieces.insert(all.pieces.end(), column.pieces.begin(), column.pieces.end());
  const int apart = static_cast<int>(columns[0].pieces.size()) * all.piece.lanes;
  std::vector<int> picks = lanes_from(0, count * columns[0].lanes);
  for (int& pick : picks) pick = pick % count * apart + pick / count;
  return permuted(all, picks);
}

std::string Vectors::spilled(const Value& vector) {
  const std::string element = c_type(vector.type());
  std::string array = listing_.name(element + "*", "");
  listing_.add(element + " " + array + "[" + std::to_string(vector.pieces.size() * vector.piece.lanes) + "];");
  for (size_t i = 0; i < vector.pieces.size(); ++i) {
    const std::string place = i == 0 ? array : array + " + " + std::to_string(i * vector.piece.lanes);
    listing_.add(call(helpers_.use("store", vector.piece), {place, vector.pieces[i]}) + ";");
  }
  return array;
}

}  // namespace weft::ir::portable
