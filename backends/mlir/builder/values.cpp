// The Builder's types, arithmetic, vectors and memory accesses.
#include "mlir/builder/builder.hpp"

#include <mlir/Dialect/Affine/IR/AffineOps.h>
#include <mlir/Dialect/Arith/IR/Arith.h>
#include <mlir/Dialect/LLVMIR/LLVMDialect.h>
#include <mlir/Dialect/Math/IR/Math.h>
#include <mlir/Dialect/Vector/IR/VectorOps.h>
#include <mlir/IR/Builders.h>
#include <mlir/IR/TypeUtilities.h>

#include <algorithm>

namespace weft::ir::emit {
namespace {

namespace affine = mlir::affine;
namespace arith = mlir::arith;
namespace llvm_ir = mlir::LLVM;
namespace math = mlir::math;
namespace vector = mlir::vector;
using Flags = arith::FastMathFlags;

template <class Handle>
uintptr_t id(Handle handle) {
  return reinterpret_cast<uintptr_t>(handle.getAsOpaquePointer());
}

template <class Operation>
const void* kind() {
  return mlir::TypeID::get<Operation>().getAsOpaquePointer();
}

vector::CombiningKind combining_kind(Binary op) {
  using Kind = vector::CombiningKind;
  switch (op) {
    case Binary::mul:
    case Binary::fmul: return Kind::MUL;
    case Binary::bit_and: return Kind::AND;
    case Binary::bit_or: return Kind::OR;
    case Binary::bit_xor: return Kind::XOR;
    case Binary::smin: return Kind::MINSI;
    case Binary::smax: return Kind::MAXSI;
    case Binary::umin: return Kind::MINUI;
    case Binary::umax: return Kind::MAXUI;
    case Binary::fmin: return Kind::MINNUMF;
    case Binary::fmax: return Kind::MAXNUMF;
    case Binary::add:
    case Binary::fadd: return Kind::ADD;
    case Binary::sub:
    case Binary::udiv:
    case Binary::urem:
    case Binary::shl:
    case Binary::lshr:
    case Binary::ashr:
    case Binary::fsub:
    case Binary::fdiv: break;
  }
  throw std::logic_error("lanes cannot be combined by an operation whose order matters");
}

mlir::TypedAttr lane_attribute(mlir::Type type, int64_t bits) {
  const llvm::APInt encoding = llvm::APInt(64, bits).sextOrTrunc(type.getIntOrFloatBitWidth());
  auto real = mlir::dyn_cast<mlir::FloatType>(type);
  if (real) return mlir::FloatAttr::get(type, llvm::APFloat(real.getFloatSemantics(), encoding));
  return mlir::IntegerAttr::get(type, encoding);
}

}  // namespace

// Sharing and hoisting.

Value Builder::shared(const Key& key, int level, Maker make) {
  if (const Value earlier = made_.lookup(key); earlier && available(earlier)) return earlier;
  mlir::OpBuilder builder = at(level);
  return made_[key] = make(builder);
}

Value Builder::pure(const void* operation, uintptr_t detail, mlir::Type result, ValueSpan operands, Maker make) {
  Key key{reinterpret_cast<uintptr_t>(operation), detail, id(result)};
  int level = 0;
  for (size_t i = 0; i < operands.size(); ++i) {
    key.at(3 + i) = id(operands[i]);
    level = std::max(level, level_of(operands[i]));
  }
  // A vector that lives long is spilled, so it leaves only the innermost loop.
  const bool is_vector = !operands.empty() && mlir::isa<mlir::VectorType>(result);
  if (is_vector) level = std::max({level, scopes_.back().function, scopes_.back().loop - 1});
  // Leaving a branch gains nothing, unless it makes a symbol for the affine dialect.
  if (is_vector || level > 0) {
    while (level < this->level() && scopes_[level + 1].kind == ScopeKind::branch) ++level;
  }
  return shared(key, scopes_.back().owned ? level : this->level(), make);
}

template <class Operation, class... Extra>
Value Builder::pure(mlir::Type result, ValueSpan operands, uintptr_t detail, const Extra&... arguments) {
  return pure(kind<Operation>(), detail, result, operands, [&](mlir::OpBuilder& builder) -> Value {
    return Operation::create(builder, location(), arguments...)->getResult(0);
  });
}

// Types.

mlir::Type Builder::type(Type type, int lanes) const {
  if (type == Type::f32) return with_lanes(mlir::Float32Type::get(&context_), lanes);
  if (type == Type::f64) return with_lanes(mlir::Float64Type::get(&context_), lanes);
  return integer_type(bits_of(type), lanes);
}

mlir::Type Builder::integer_type(int bits, int lanes) const {
  return with_lanes(mlir::IntegerType::get(&context_, bits), lanes);
}

mlir::Type Builder::half_type(int lanes) const { return with_lanes(mlir::Float16Type::get(&context_), lanes); }

mlir::Type Builder::pointer_type() const { return llvm_ir::LLVMPointerType::get(&context_); }

mlir::Type Builder::with_lanes(mlir::Type type, int lanes) {
  const mlir::Type element = mlir::getElementTypeOrSelf(type);
  return lanes == 1 ? element : mlir::VectorType::get({lanes}, element);
}

int Builder::lanes(Value value) {
  const auto type = mlir::dyn_cast<mlir::VectorType>(value.getType());
  return type ? static_cast<int>(type.getNumElements()) : 1;
}

int Builder::bits(Value value) { return static_cast<int>(mlir::getElementTypeOrSelf(value).getIntOrFloatBitWidth()); }

// Arithmetic.

std::optional<int64_t> Builder::constant_of(Value value) {
  auto op = value.getDefiningOp<arith::ConstantOp>();
  if (!op) return std::nullopt;
  if (const auto integer = mlir::dyn_cast<mlir::IntegerAttr>(op.getValue())) return integer.getValue().trySExtValue();
  const auto real = mlir::dyn_cast<mlir::FloatAttr>(op.getValue());
  return real ? std::optional(real.getValue().bitcastToAPInt().getSExtValue()) : std::nullopt;
}

Value Builder::constant(mlir::Type type, int64_t bits) {
  return pure(kind<arith::ConstantOp>(), bits, type, {}, [&](mlir::OpBuilder& builder) -> Value {
    mlir::TypedAttr value = lane_attribute(mlir::getElementTypeOrSelf(type), bits);
    if (const auto shape = mlir::dyn_cast<mlir::VectorType>(type)) value = mlir::DenseElementsAttr::get(shape, value);
    return arith::ConstantOp::create(builder, location(), value);
  });
}

Value Builder::constant(mlir::Type type, std::span<const int64_t> lanes) {
  const unsigned width = mlir::getElementTypeOrSelf(type).getIntOrFloatBitWidth();
  llvm::SmallVector<llvm::APInt, 64> values;
  for (const int64_t lane : lanes) values.push_back(llvm::APInt(64, lane).sextOrTrunc(width));
  const auto value = mlir::DenseElementsAttr::get(mlir::cast<mlir::VectorType>(type), values);
  return pure(kind<mlir::DenseElementsAttr>(), id(value), type, {},
              [&](mlir::OpBuilder& builder) -> Value { return arith::ConstantOp::create(builder, location(), value); });
}

Value Builder::unary(Unary op, Value a) {
  const mlir::Type result = a.getType();
  switch (op) {
    case Unary::abs: return pure<math::AbsIOp>(result, a, 0, a);
    case Unary::popcount: return pure<math::CtPopOp>(result, a, 0, a);
    case Unary::leading_zeros: return pure<math::CountLeadingZerosOp>(result, a, 0, a);
    case Unary::trailing_zeros: return pure<math::CountTrailingZerosOp>(result, a, 0, a);
    case Unary::fneg: return pure<arith::NegFOp>(result, a, 0, a);
    case Unary::fabs: return pure<math::AbsFOp>(result, a, 0, a);
    case Unary::sqrt: return pure<math::SqrtOp>(result, a, 0, a);
    case Unary::floor: return pure<math::FloorOp>(result, a, 0, a);
    case Unary::ceil: return pure<math::CeilOp>(result, a, 0, a);
    case Unary::trunc: return pure<math::TruncOp>(result, a, 0, a);
    case Unary::round: return pure<math::RoundEvenOp>(result, a, 0, a);
    case Unary::freeze: break;
  }
  return pure<llvm_ir::FreezeOp>(result, a, 0, a);
}

Value Builder::binary(Binary op, Value a, Value b, bool may_reassociate) {
  const Flags flags = may_reassociate ? Flags::contract | Flags::reassoc | Flags::nsz : Flags::none;
  const auto detail = static_cast<uintptr_t>(flags);
  const mlir::Type result = a.getType();
  switch (op) {
    case Binary::add: return pure<arith::AddIOp>(result, {a, b}, 0, a, b);
    case Binary::sub: return pure<arith::SubIOp>(result, {a, b}, 0, a, b);
    case Binary::mul: return pure<arith::MulIOp>(result, {a, b}, 0, a, b);
    case Binary::udiv: return pure<arith::DivUIOp>(result, {a, b}, 0, a, b);
    case Binary::urem: return pure<arith::RemUIOp>(result, {a, b}, 0, a, b);
    case Binary::bit_and: return pure<arith::AndIOp>(result, {a, b}, 0, a, b);
    case Binary::bit_or: return pure<arith::OrIOp>(result, {a, b}, 0, a, b);
    case Binary::bit_xor: return pure<arith::XOrIOp>(result, {a, b}, 0, a, b);
    case Binary::shl: return pure<arith::ShLIOp>(result, {a, b}, 0, a, b);
    case Binary::lshr: return pure<arith::ShRUIOp>(result, {a, b}, 0, a, b);
    case Binary::ashr: return pure<arith::ShRSIOp>(result, {a, b}, 0, a, b);
    case Binary::smin: return pure<arith::MinSIOp>(result, {a, b}, 0, a, b);
    case Binary::smax: return pure<arith::MaxSIOp>(result, {a, b}, 0, a, b);
    case Binary::umin: return pure<arith::MinUIOp>(result, {a, b}, 0, a, b);
    case Binary::umax: return pure<arith::MaxUIOp>(result, {a, b}, 0, a, b);
    case Binary::fadd: return pure<arith::AddFOp>(result, {a, b}, detail, a, b, flags);
    case Binary::fsub: return pure<arith::SubFOp>(result, {a, b}, detail, a, b, flags);
    case Binary::fmul: return pure<arith::MulFOp>(result, {a, b}, detail, a, b, flags);
    case Binary::fdiv: return pure<arith::DivFOp>(result, {a, b}, 0, a, b);
    case Binary::fmin: return pure<arith::MinNumFOp>(result, {a, b}, 0, a, b);
    case Binary::fmax: break;
  }
  return pure<arith::MaxNumFOp>(result, {a, b}, 0, a, b);
}

Value Builder::compare(Compare op, Value a, Value b) {
  using Int = arith::CmpIPredicate;
  using Real = arith::CmpFPredicate;
  constexpr std::array of_integers{Int::eq, Int::ne, Int::slt, Int::sle, Int::ult, Int::ule};
  constexpr std::array of_floats{Real::OEQ, Real::UNE, Real::OLT, Real::OLE};
  const auto which = static_cast<size_t>(op);
  const mlir::Type result = type(Type::boolean, lanes(a));
  if (which < of_integers.size()) return pure<arith::CmpIOp>(result, {a, b}, which, of_integers[which], a, b);
  return pure<arith::CmpFOp>(result, {a, b}, which, of_floats[which - of_integers.size()], a, b);
}

Value Builder::select(Value condition, Value a, Value b) {
  if (const auto known = constant_of(condition)) return *known != 0 ? a : b;
  return pure<arith::SelectOp>(a.getType(), {condition, a, b}, 0, condition, a, b);
}

Value Builder::fma(Value a, Value b, Value c) { return pure<math::FmaOp>(a.getType(), {a, b, c}, 0, a, b, c); }

Value Builder::convert(Convert op, Value a, mlir::Type to) {
  if (a.getType() == to) return a;
  switch (op) {
    case Convert::sext: return pure<arith::ExtSIOp>(to, a, 0, to, a);
    case Convert::zext: return pure<arith::ExtUIOp>(to, a, 0, to, a);
    case Convert::trunc: return pure<arith::TruncIOp>(to, a, 0, to, a);
    case Convert::fpext: return pure<arith::ExtFOp>(to, a, 0, to, a);
    case Convert::fptrunc: return pure<arith::TruncFOp>(to, a, 0, to, a);
    case Convert::sitofp: return pure<arith::SIToFPOp>(to, a, 0, to, a);
    case Convert::uitofp: return pure<arith::UIToFPOp>(to, a, 0, to, a);
    case Convert::fptosi: return pure<arith::FPToSIOp>(to, a, 0, to, a);
    case Convert::fptoui: return pure<arith::FPToUIOp>(to, a, 0, to, a);
    case Convert::to_pointer: return pure<llvm_ir::IntToPtrOp>(to, a, 0, to, a);
    case Convert::from_pointer: return pure<llvm_ir::PtrToIntOp>(to, a, 0, to, a);
    case Convert::bitcast: break;
  }
  if (with_lanes(to, lanes(a)) == to) return pure<arith::BitcastOp>(to, a, 0, to, a);
  return pure<llvm_ir::BitcastOp>(to, a, 0, to, a);
}

Value Builder::resize(Value a, int bits, bool has_sign) {
  // A closure can see that a constant is one, but not what was made from it outside.
  if (const auto value = constant_of(a); value && (has_sign || *value >= 0))
    return constant(integer_type(bits), *value);
  const Convert op = bits < Builder::bits(a) ? Convert::trunc : has_sign ? Convert::sext : Convert::zext;
  return convert(op, a, integer_type(bits, lanes(a)));
}

Value Builder::intrinsic(std::string_view name, mlir::Type result, ValueSpan operands) {
  const auto callee = mlir::StringAttr::get(&context_, name);
  return pure<llvm_ir::CallIntrinsicOp>(result, operands, id(callee), result, callee, mlir::ValueRange(operands));
}

/// In this order, the partial sums can leave the inner loops.
Sum Builder::outermost_first(const Sum& sum) const {
  const auto level = [&](const auto& term) { return level_of(term.first); };
  Sum sorted{.constant = sum.constant};
  for (const auto& term : sum.terms)
    sorted.terms.insert(std::ranges::upper_bound(sorted.terms, level(term), {}, level), term);
  return sorted;
}

Value Builder::sum(const Sum& sum) {
  const auto terms = outermost_first(sum).terms;
  Value total;
  for (const auto& [value, factor] : terms) {
    if (total && factor == -1) {
      total = binary(Binary::sub, total, value);
    } else {
      const Value term = factor == 1 ? value : binary(Binary::mul, value, index(factor));
      total = total ? binary(Binary::add, total, term) : term;
    }
  }
  if (!total) return index(sum.constant);
  return sum.constant == 0 ? total : binary(Binary::add, total, index(sum.constant));
}

// Vectors.

Value Builder::broadcast(Value a, int lanes) {
  if (lanes == 1 || Builder::lanes(a) != 1) return a;
  const mlir::Type result = with_lanes(a.getType(), lanes);
  if (const auto value = constant_of(a)) return constant(result, *value);
  return pure<vector::BroadcastOp>(result, a, 0, result, a);
}

Value Builder::shuffle(Value a, Value b, std::span<const int64_t> picks) {
  const auto count = static_cast<int>(picks.size());
  if (count == lanes(a) && llvm::equal(picks, llvm::seq<int64_t>(count))) return a;
  const auto mask = mlir::DenseI64ArrayAttr::get(&context_, {picks.data(), picks.size()});
  return pure<vector::ShuffleOp>(with_lanes(a.getType(), count), {a, b}, id(mask), a, b, mask);
}

Value Builder::extract(Value vector, Value lane) {
  if (lanes(vector) == 1) return vector;
  const auto fixed = constant_of(lane);
  const mlir::OpFoldResult position =
      fixed ? mlir::OpFoldResult(here().getIndexAttr(*fixed)) : mlir::OpFoldResult(to_index(lane));
  return pure<vector::ExtractOp>(with_lanes(vector.getType(), 1), {vector, lane}, 0, vector, position);
}

Value Builder::from_lanes(ValueSpan lanes) {
  mlir::OpBuilder builder = here();
  const mlir::Type result = with_lanes(lanes[0].getType(), static_cast<int>(lanes.size()));
  return vector::FromElementsOp::create(builder, location(), result, lanes);
}

Value Builder::reduce(Binary op, Value vector) {
  if (lanes(vector) == 1) return vector;
  const Flags flags = op == Binary::fadd || op == Binary::fmul ? Flags::reassoc : Flags::none;
  const mlir::Type scalar = with_lanes(vector.getType(), 1);
  // Left to itself, a sum would start from +0, and so lose a -0.
  const auto sign_bit = [&] { return static_cast<int64_t>(uint64_t{1} << (scalar.getIntOrFloatBitWidth() - 1)); };
  const Value start = op == Binary::fadd ? constant(scalar, sign_bit()) : Value();
  return pure<vector::ReductionOp>(scalar, vector, static_cast<uintptr_t>(op), combining_kind(op), vector, start,
                                   flags);
}

Value Builder::to_index(Value value) {
  const mlir::Type result = mlir::IndexType::get(&context_);
  if (const auto fixed = constant_of(value)) return pure<arith::ConstantIndexOp>(result, {}, *fixed, *fixed);
  return pure<arith::IndexCastOp>(result, value, 0, result, value);
}

// Arrays.

struct Builder::AffineAccess {
  Value memref;
  mlir::AffineMap map;
  ValueList operands;
};

/// Steps the pointer once for each level that has terms, so that an inner loop adds only its own.
Value Builder::pointer_to(const Place& place, const Sum& offset) {
  const auto terms = outermost_first(offset).terms;
  Value pointer = place.origin;
  Sum step;
  for (size_t i = 0; i < terms.size(); ++i) {
    step.terms.push_back(terms[i]);
    if (i + 1 < terms.size() && level_of(terms[i + 1].first) == level_of(terms[i].first)) continue;
    pointer = advance(pointer, place.space->element, sum(std::exchange(step, {})));
  }
  return advance(pointer, place.space->element, index(offset.constant));
}

Value Builder::address(const Place& place) { return pointer_to(place, place.offset); }

/// The counter of the innermost loop goes into the map, if that loop is affine. The rest goes into the address.
Builder::AffineAccess Builder::affine_access(const Place& place) {
  AffineAccess access;
  mlir::AffineExpr position = mlir::getAffineConstantExpr(place.offset.constant, &context_);
  Sum rest;
  for (const auto& [value, factor] : place.offset.terms) {
    const Value counter = level_of(value) == scopes_.back().loop ? affine_counter(value) : Value();
    if (counter && access.operands.empty()) {
      position = mlir::getAffineDimExpr(0, &context_) * factor + position;
      access.operands.push_back(counter);
    } else {
      rest.terms.emplace_back(value, factor);
    }
  }
  const Value pointer = pointer_to(place, rest);
  const mlir::Type memref =
      mlir::MemRefType::get({mlir::ShapedType::kDynamic}, type(place.space->element), mlir::MemRefLayoutAttrInterface(),
                            mlir::StringAttr::get(&context_, place.space->name));
  access.memref =
      pure<mlir::UnrealizedConversionCastOp>(memref, pointer, 0, mlir::TypeRange(memref), mlir::ValueRange(pointer));
  access.map = mlir::AffineMap::get(access.operands.size(), 0, position);
  return access;
}

Value Builder::load(const Place& place, int lanes, Value mask) {
  const Space& space = *place.space;
  const mlir::Type result = type(space.element, lanes);
  const uint64_t version = space.immutable ? 0 : std::max(space.last_write, last_unknown_write_);
  const auto operation = reinterpret_cast<uintptr_t>(kind<affine::AffineLoadOp>());
  if (mask) {
    const Value pointer = address(place);
    const Value inactive = constant(result, 0);
    return shared({operation, version, id(result), id(pointer), id(mask)}, level(), [&](mlir::OpBuilder& builder) {
      return llvm_ir::MaskedLoadOp::create(builder, location(), result, pointer, mask, inactive,
                                           size_of(space.element));
    });
  }
  const AffineAccess access = affine_access(place);
  const uintptr_t counter = access.operands.empty() ? 0 : id(access.operands[0]);
  const Key key{operation, version, id(result), id(access.memref), id(access.map), counter};
  return shared(key, level(), [&](mlir::OpBuilder& builder) -> Value {
    if (lanes == 1)
      return affine::AffineLoadOp::create(builder, location(), access.memref, access.map, access.operands);
    return affine::AffineVectorLoadOp::create(builder, location(), mlir::cast<mlir::VectorType>(result), access.memref,
                                              access.map, access.operands);
  });
}

void Builder::store(const Place& place, Value value, Value mask) {
  place.space->last_write = ++clock_;
  mlir::OpBuilder builder = here();
  if (mask) {
    llvm_ir::MaskedStoreOp::create(builder, location(), value, address(place), mask, size_of(place.space->element));
    return;
  }
  const AffineAccess access = affine_access(place);
  if (lanes(value) == 1) {
    affine::AffineStoreOp::create(builder, location(), value, access.memref, access.map, access.operands);
  } else {
    affine::AffineVectorStoreOp::create(builder, location(), value, access.memref, access.map, access.operands);
  }
}

Value Builder::gather(const Place& place, Value offsets, Type element, Value mask) {
  const mlir::Type result = type(element, lanes(offsets));
  const Value pointers = advance(address(place), place.space->element, offsets);
  const Value active = mask ? mask : constant(type(Type::boolean, lanes(offsets)), 1);
  const Value inactive = constant(result, 0);
  mlir::OpBuilder builder = here();
  return llvm_ir::masked_gather::create(builder, location(), result, pointers, active, inactive,
                                        size_of(place.space->element));
}

// Plain memory.

Value Builder::advance(Value pointer, Type element, Value count) {
  if (constant_of(count) == 0) return pointer;
  const mlir::Type result = with_lanes(pointer_type(), lanes(count));
  const mlir::Type unit = integer_type(8 * size_of(element));
  return pure<llvm_ir::GEPOp>(result, {pointer, count}, id(unit), result, unit, pointer, mlir::ValueRange(count));
}

Value Builder::read_argument(mlir::Type type, Value pointer) {
  return pure<llvm_ir::LoadOp>(type, pointer, 0, type, pointer);
}

Value Builder::null_pointer() { return pure<llvm_ir::ZeroOp>(pointer_type(), {}, 0, pointer_type()); }

Value Builder::is_null(Value pointer) {
  return pure<llvm_ir::ICmpOp>(type(Type::boolean), pointer, 0, llvm_ir::ICmpPredicate::eq, pointer, null_pointer());
}

}  // namespace weft::ir::emit
