#include "mlir/shuffles.hpp"

namespace weft::ir::emit {
namespace {

Value shuffle(Builder& builder, Value a, Value b, int lanes, llvm::function_ref<int64_t(int)> pick) {
  llvm::SmallVector<int64_t, 64> picks;
  for (int i = 0; i < lanes; ++i) picks.push_back(pick(i));
  return builder.shuffle(a, b, picks);
}

}  // namespace

Value permute(Builder& builder, Value vector, int lanes, llvm::function_ref<int64_t(int)> pick) {
  return shuffle(builder, vector, vector, lanes, pick);
}

Value slice(Builder& builder, Value vector, int first, int lanes) {
  const int end = Builder::lanes(vector);
  return permute(builder, vector, lanes, [&](int i) { return first + i < end ? first + i : -1; });
}

Value concatenate(Builder& builder, ValueSpan vectors, int lanes) {
  ValueList parts(vectors);
  while (parts.size() > 1) {
    const int width = Builder::lanes(parts[0]);
    ValueList joined;
    for (size_t i = 0; i + 1 < parts.size(); i += 2) {
      joined.push_back(shuffle(builder, parts[i], parts[i + 1], 2 * width, [](int lane) { return lane; }));
    }
    if (parts.size() % 2 != 0) joined.push_back(slice(builder, parts.back(), 0, 2 * width));
    parts = std::move(joined);
  }
  return slice(builder, parts[0], 0, lanes);
}

Value in_pieces(Builder& builder, int lanes, int width, llvm::function_ref<Value(int first)> piece) {
  ValueList pieces;
  for (int first = 0; first < lanes; first += width) pieces.push_back(piece(first));
  return concatenate(builder, pieces, lanes);
}

Value interleave(Builder& builder, ValueSpan vectors) {
  const auto count = static_cast<int>(vectors.size());
  const int lanes = Builder::lanes(vectors[0]);
  // One shuffle of two halves is the form in which LLVM recognizes an interleaving store.
  const int half = (count + 1) / 2;
  const Value front = concatenate(builder, vectors.take_front(half), half * lanes);
  const Value back = concatenate(builder, vectors.drop_front(half), half * lanes);
  return shuffle(builder, front, back, count * lanes, [&](int i) { return (i % count) * lanes + i / count; });
}

// Each round swaps one bit of the row's number with the same bit of the lane's.
ValueList transpose_blocks(Builder& builder, ValueSpan rows) {
  ValueList result(rows);
  const int lanes = Builder::lanes(rows[0]);
  for (int bit = 1; bit < static_cast<int>(rows.size()); bit *= 2) {
    for (int row = 0; row < static_cast<int>(rows.size()); ++row) {
      if ((row & bit) != 0) continue;
      const Value a = result[row];
      const Value b = result[row + bit];
      result[row] = shuffle(builder, a, b, lanes, [&](int i) { return (i & bit) != 0 ? lanes + i - bit : i; });
      result[row + bit] = shuffle(builder, a, b, lanes, [&](int i) { return (i & bit) != 0 ? lanes + i : i + bit; });
    }
  }
  return result;
}

}  // namespace weft::ir::emit
