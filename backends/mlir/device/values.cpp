#include "mlir/device/values.hpp"

#include "loop/gpu/expansions.hpp"
#include "loop/vector/expand.hpp"

#include <mlir/Dialect/Arith/IR/Arith.h>
#include <mlir/Dialect/Math/IR/Math.h>

#include <algorithm>

namespace weft::ir::emit {
namespace {

namespace arith = mlir::arith;
namespace math = mlir::math;
using mlir::Value;

struct Instruction {
  Op op;
  llvm::StringRef on_floats, on_signed, on_unsigned;
};

// After `expand`, only naturals are divided, and no shift is by the width or more.
constexpr std::array instructions{
    Instruction{Op::add, "arith.addf", "arith.addi", "arith.addi"},
    Instruction{Op::sub, "arith.subf", "arith.subi", "arith.subi"},
    Instruction{Op::mul, "arith.mulf", "arith.muli", "arith.muli"},
    Instruction{Op::div, "arith.divf", "arith.divui", "arith.divui"},
    Instruction{Op::mod, "", "arith.remui", "arith.remui"},
    Instruction{Op::min, "", "arith.minsi", "arith.minui"},
    Instruction{Op::max, "", "arith.maxsi", "arith.maxui"},
    Instruction{Op::bit_and, "", "arith.andi", "arith.andi"},
    Instruction{Op::bit_or, "", "arith.ori", "arith.ori"},
    Instruction{Op::bit_xor, "", "arith.xori", "arith.xori"},
    Instruction{Op::shift_left, "", "arith.shli", "arith.shli"},
    Instruction{Op::shift_right, "", "arith.shrsi", "arith.shrui"},
    Instruction{Op::select, "arith.select", "arith.select", "arith.select"},
    Instruction{Op::neg, "arith.negf", "", ""},
    Instruction{Op::abs, "math.absf", "math.absi", ""},
    Instruction{Op::popcount, "", "math.ctpop", "math.ctpop"},
    Instruction{Op::fma, "math.fma", "", ""},
    Instruction{Op::sqrt, "math.sqrt", "", ""},
    Instruction{Op::floor, "math.floor", "", ""},
    Instruction{Op::ceil, "math.ceil", "", ""},
    Instruction{Op::round, "math.roundeven", "", ""},
};

}  // namespace

mlir::Type KernelValues::type(Type type) const {
  if (type == Type::f32) return b_.getF32Type();
  if (type == Type::f64) return b_.getF64Type();
  return b_.getIntegerType(bits_of(type));
}

void KernelValues::remember(const Expr& e, Value value) {
  known_[e] = value;
  remembered_.push_back(e);
}

Expr KernelValues::variable_for(Value value, Type type) {
  Expr variable = loop::fresh_variable("value", type);
  bind(variable, value);
  return variable;
}

void KernelValues::inside(mlir::Block& block, llvm::function_ref<void()> emit) {
  const mlir::OpBuilder::InsertionGuard guard(b_);
  const bool is_closed = !block.empty() && block.back().hasTrait<mlir::OpTrait::IsTerminator>();
  b_.setInsertionPoint(&block, is_closed ? std::prev(block.end()) : block.end());
  const size_t outer = remembered_.size();
  emit();
  for (; remembered_.size() > outer; remembered_.pop_back()) known_.erase(remembered_.back());
}

Value KernelValues::operator()(const Expr& e) {
  if (const auto found = known_.find(e); found != known_.end()) return found->second;
  const Value value = derive(e);
  remember(e, value);
  return value;
}

Value KernelValues::derive(const Expr& e) {
  if (e->op == Op::constant) return constant(e->type, e->bits);
  if (const auto value = kernel_.facts.constant(e)) return constant(e->type, static_cast<uint64_t>(*value));
  if (e->operands.empty()) throw std::logic_error("a kernel uses a value that it was not given");
  if (e->op == Op::select) {
    if (const auto condition = kernel_.facts.constant(e[0])) return (*this)(e[*condition != 0 ? 1 : 2]);
  }
  if (const Value value = expanded(e)) return value;
  if (e->op == Op::cast || e->op == Op::reinterpret) return conversion(e);
  return e->op >= Op::eq && e->op <= Op::le ? comparison(e) : primitive(e);
}

/// Null if the node is primitive.
Value KernelValues::expanded(const Expr& e) {
  const bool may_approximate = is_in_approximation_ || is_approximate(*e.get());
  Expr simpler;
  try {
    simpler = expand_for_device(e, *options_.device, may_approximate);
  } catch (const Error& error) {
    kernel_.refuse({}, std::string(error.what()) + ". Compute that Func on the host", error.code());
  }
  // The least of the CPUs needs the same expansions.
  if (!simpler) simpler = expand(e, kernel_.facts, Machine{});
  if (!simpler) return {};
  for (const Expr& operand : e->operands) (*this)(operand);
  const bool was_in_approximation = std::exchange(is_in_approximation_, may_approximate);
  const Value value = (*this)(simpler);
  is_in_approximation_ = was_in_approximation;
  return value;
}

Value KernelValues::constant(Type of, uint64_t bits) {
  const llvm::APInt encoding = llvm::APInt(64, bits).zextOrTrunc(bits_of(of));
  auto real = mlir::dyn_cast<mlir::FloatType>(type(of));
  if (!real) return arith::ConstantOp::create(b_, b_.getIntegerAttr(type(of), encoding));
  return arith::ConstantOp::create(b_, b_.getFloatAttr(real, llvm::APFloat(real.getFloatSemantics(), encoding)));
}

Value KernelValues::conversion(const Expr& e) {
  const Value a = (*this)(e[0]);
  const Type from = e[0]->type;
  const mlir::Type to = type(e->type);
  if (a.getType() == to) return a;
  const auto convert = [&](llvm::StringRef name) {
    return b_.mlir::OpBuilder::create(b_.getLoc(), b_.getStringAttr(name), a, to)->getResult(0);
  };
  const bool widens = bits_of(from) < bits_of(e->type);
  if (e->op == Op::reinterpret) return convert("arith.bitcast");
  if (is_float(from) && is_float(e->type)) return convert(widens ? "arith.extf" : "arith.truncf");
  if (is_float(from)) return convert(is_signed(e->type) ? "arith.fptosi" : "arith.fptoui");
  if (is_float(e->type)) return convert(is_signed(from) ? "arith.sitofp" : "arith.uitofp");
  return convert(!widens ? "arith.trunci" : is_signed(from) ? "arith.extsi" : "arith.extui");
}

Value KernelValues::comparison(const Expr& e) {
  using Real = arith::CmpFPredicate;
  using Integer = arith::CmpIPredicate;
  constexpr std::array on_floats{Real::OEQ, Real::UNE, Real::OLT, Real::OLE};
  constexpr std::array on_signed{Integer::eq, Integer::ne, Integer::slt, Integer::sle};
  constexpr std::array on_unsigned{Integer::eq, Integer::ne, Integer::ult, Integer::ule};
  const size_t which = static_cast<size_t>(e->op) - static_cast<size_t>(Op::eq);
  const Value a = (*this)(e[0]);
  const Value b = (*this)(e[1]);
  if (is_float(e[0]->type)) return arith::CmpFOp::create(b_, on_floats[which], a, b);
  return arith::CmpIOp::create(b_, (is_signed(e[0]->type) ? on_signed : on_unsigned)[which], a, b);
}

Value KernelValues::primitive(const Expr& e) {
  if (e->type == Type::boolean && (e->op == Op::min || e->op == Op::max)) {
    return (*this)(e->op == Op::min ? both(e[0], e[1]) : either(e[0], e[1]));
  }
  const auto* const found = std::ranges::find(instructions, e->op, &Instruction::op);
  if (found == instructions.end()) throw std::logic_error("an operation has no instruction on a GPU");
  const bool is_shift = e->op == Op::shift_left || e->op == Op::shift_right;
  llvm::SmallVector<Value> operands;
  for (const Expr& operand : e->operands)
    operands.push_back((*this)(is_shift ? loop::cast(e->type, operand) : operand));
  const llvm::StringRef name = is_float(e->type)    ? found->on_floats
                               : is_signed(e->type) ? found->on_signed
                                                    : found->on_unsigned;
  return b_.mlir::OpBuilder::create(b_.getLoc(), b_.getStringAttr(name), operands, type(e->type))->getResult(0);
}

}  // namespace weft::ir::emit
