// Values of any number of lanes, as pieces that each fit a register. C compilers make poor code of longer vectors.
#pragma once

#include "portable/helpers.hpp"
#include "portable/listing.hpp"

namespace weft::ir::portable {

/// A vector of booleans is a mask: signed integers of any width, with all their bits set or none.
struct Value {
  Shape piece;
  int lanes = 1;
  Texts pieces;

  Type type() const { return piece.type; }
  bool is_vector() const { return lanes > 1; }
  /// Of a scalar.
  const std::string& text() const { return pieces.front(); }
  /// How many lanes of a piece count.
  int lanes_in(size_t number) const { return std::min(piece.lanes, lanes - static_cast<int>(number) * piece.lanes); }
};

inline Value scalar_value(Type type, std::string text) { return {{type}, 1, {std::move(text)}}; }

class Vectors {
 public:
  Vectors(Listing& listing, Helpers& helpers, const Target& target)
      : listing_(listing), helpers_(helpers), register_bytes_(target.vector_bytes()) {}

  Shape piece_for(Type type, int lanes) const;
  /// Each piece is the value of the expression that `make` gives for its number.
  Value from_pieces(Type type, int lanes, const std::function<std::string(size_t)>& make, bool may_change = false);

  Value constants(Type type, std::span<const int64_t> lanes);
  /// Repeats a scalar that is no boolean. A vector is returned as it is.
  Value broadcast(const Value& value, int lanes);
  /// A boolean or a mask, as a mask for elements of so many bytes.
  Value mask(const Value& truth, int lanes, int bytes);
  /// The same, with nothing in the lanes that are left over.
  Value exact_mask(const Value& truth, int lanes, int bytes);
  /// Whether a boolean, or any lane of a mask, holds.
  std::string any(const Value& truth);

  /// As C converts each lane. A float that becomes an integer fits, and has at least 32 bits to go to.
  Value converted_to(Type type, const Value& vector);
  Value reinterpreted(Type type, const Value& vector);

  /// Lane i is lane `picks[i]` of the source, whose pieces may have any size. One pick gives a scalar.
  Value permuted(const Value& source, std::span<const int> picks);
  Value slice(const Value& source, int first, int count);
  /// Lane 0 of each, then lane 1 of each, and so on.
  Value interleaved(std::span<const Value> columns);

  /// An array of its lanes, for a loop to index.
  std::string spilled(const Value& vector);

 private:
  std::string shuffled(const Value& source, std::span<const int> picks);
  std::string shuffle(const Shape& result, const std::string& a, const std::string& b, std::span<const int> picks);
  Value widened(Type type, const Value& vector);
  Value halved(const Value& vector);

  Listing& listing_;
  Helpers& helpers_;
  int register_bytes_;
};

}  // namespace weft::ir::portable
