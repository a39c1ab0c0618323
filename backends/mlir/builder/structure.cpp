// The Builder's module, blocks, control flow and calls.
#include "mlir/builder/builder.hpp"
#include "mlir/markers.hpp"

#include <mlir/Dialect/Affine/IR/AffineOps.h>
#include <mlir/Dialect/Arith/IR/Arith.h>
#include <mlir/Dialect/Async/IR/Async.h>
#include <mlir/Dialect/Func/IR/FuncOps.h>
#include <mlir/Dialect/LLVMIR/LLVMDialect.h>
#include <mlir/Dialect/Math/IR/Math.h>
#include <mlir/Dialect/SCF/IR/SCF.h>
#include <mlir/Dialect/Vector/IR/VectorOps.h>
#include <mlir/IR/Builders.h>

#include <algorithm>
#include <bit>

namespace weft::ir::emit {
namespace {

namespace affine = mlir::affine;
namespace async = mlir::async;
namespace func = mlir::func;
namespace llvm_ir = mlir::LLVM;
namespace scf = mlir::scf;

constexpr unsigned vector_alignment = 64;

void install(mlir::Region& region, std::unique_ptr<mlir::Block> block) {
  region.getBlocks().clear();
  region.push_back(block.release());
}

ValueList arguments_of(mlir::Block& block, size_t first) { return ValueList(block.getArguments().drop_front(first)); }

mlir::OpBuilder at_module_start(mlir::Operation* module) {
  return mlir::OpBuilder::atBlockBegin(&module->getRegion(0).front());
}

std::optional<llvm_ir::AtomicBinOp> atomic_instruction(Binary op) {
  using Atomic = llvm_ir::AtomicBinOp;
  switch (op) {
    case Binary::add: return Atomic::add;
    case Binary::bit_and: return Atomic::_and;
    case Binary::bit_or: return Atomic::_or;
    case Binary::bit_xor: return Atomic::_xor;
    case Binary::smin: return Atomic::min;
    case Binary::smax: return Atomic::max;
    case Binary::umin: return Atomic::umin;
    case Binary::umax: return Atomic::umax;
    default: return std::nullopt;
  }
}

/// The C ABI has the caller extend an argument that is narrower than an int.
mlir::DictionaryAttr extension(mlir::OpBuilder& builder, Type type) {
  if (size_of(type) >= 4) return builder.getDictionaryAttr({});
  const llvm::StringRef name =
      is_signed(type) ? llvm_ir::LLVMDialect::getSExtAttrName() : llvm_ir::LLVMDialect::getZExtAttrName();
  return builder.getDictionaryAttr(builder.getNamedAttr(name, builder.getUnitAttr()));
}

}  // namespace

// The module.

Builder::Builder(mlir::MLIRContext& context) : context_(context), location_(mlir::UnknownLoc::get(&context)) {}

Builder::Builder(mlir::MLIRContext& context, std::string_view kernel_name) : Builder(context) {
  context.loadDialect<affine::AffineDialect, mlir::arith::ArithDialect, async::AsyncDialect, func::FuncDialect,
                      llvm_ir::LLVMDialect, mlir::math::MathDialect, scf::SCFDialect, mlir::vector::VectorDialect>();
  module_ = mlir::ModuleOp::create(location());
  mlir::OpBuilder builder = at_module_start(module_);
  const std::array parameters{pointer_type(), pointer_type()};
  kernel_ =
      func::FuncOp::create(builder, location(), kernel_name, builder.getFunctionType(parameters, type(Type::i32)));
  open(ScopeKind::function).addArguments(parameters, {location(), location()});
}

Builder::~Builder() {
  while (!scopes_.empty() && scopes_.back().owned) close()->dropAllDefinedValueUses();
  if (module_ != nullptr) module_->erase();
}

mlir::Operation* Builder::finish() {
  const Value success = constant(type(Type::i32), 0);
  mlir::OpBuilder builder = here();
  func::ReturnOp::create(builder, location(), success);
  kernel_->setLoc(location());
  install(kernel_->getRegion(0), close());
  return std::exchange(module_, nullptr);
}

void Builder::set_location(const Location& where) {
  if (where.known()) location_ = mlir::FileLineColLoc::get(&context_, where.file, where.line, 0);
}

mlir::Location Builder::location() const { return mlir::cast<mlir::LocationAttr>(location_); }

Value Builder::global(std::string_view bytes) {
  Value& address = globals_[bytes];
  if (address) return address;
  mlir::OpBuilder builder = at_module_start(module_);
  const auto array = llvm_ir::LLVMArrayType::get(type(Type::u8), bytes.size());
  const std::string name = "weft.data." + std::to_string(globals_.size());
  auto data = llvm_ir::GlobalOp::create(builder, location(), array, /*isConstant=*/true, llvm_ir::Linkage::Private,
                                        name, builder.getStringAttr(llvm::StringRef(bytes)),
                                        bytes.size() >= 4 * vector_alignment ? vector_alignment : 1);
  builder = at(0);
  return address = llvm_ir::AddressOfOp::create(builder, location(), data);
}

// Blocks.

mlir::OpBuilder Builder::at(int level) const {
  mlir::OpBuilder builder(&context_);
  mlir::Block& block = *scopes_[level].block;
  const bool is_closed =
      !scopes_[level].owned && !block.empty() && block.back().hasTrait<mlir::OpTrait::IsTerminator>();
  builder.setInsertionPoint(&block, is_closed ? std::prev(block.end()) : block.end());
  return builder;
}

mlir::OpBuilder Builder::here() const { return at(level()); }

mlir::Block& Builder::open(ScopeKind kind, ValueSpan arguments) {
  const int inner = level() + 1;
  Scope scope{.owned = std::make_unique<mlir::Block>(),
              .kind = kind,
              .function = kind == ScopeKind::function ? inner : scopes_.back().function,
              .loop = kind == ScopeKind::branch ? scopes_.back().loop : inner};
  scope.block = scope.owned.get();
  for (const Value value : arguments) scope.block->addArgument(value.getType(), location());
  levels_[scope.block] = inner;
  if (kind != ScopeKind::branch) forget_loads();
  return *scopes_.emplace_back(std::move(scope)).block;
}

std::unique_ptr<mlir::Block> Builder::close() {
  std::unique_ptr<mlir::Block> block = std::move(scopes_.back().owned);
  levels_.erase(scopes_.back().block);
  scopes_.pop_back();
  return block;
}

void Builder::inside(mlir::Block& block, llvm::function_ref<void()> body) {
  levels_[&block] = level() + 1;
  scopes_.push_back({.block = &block, .kind = ScopeKind::branch});
  body();
  close();
}

bool Builder::available(Value value) const {
  const auto found = levels_.find(value.getParentBlock());
  if (found == levels_.end()) return false;
  // A closure makes its own vectors, which costs less than capturing them.
  return found->second >= scopes_.back().function || lanes(value) == 1 ||
         value.getDefiningOp<mlir::arith::ConstantOp>() != nullptr;
}

// Loops.

struct Builder::AffineBound {
  mlir::AffineMap map;
  ValueList operands;
};

/// The affine loop's own counter, of type `index`, if `value` is its copy as an i64.
Value Builder::affine_counter(Value value) const {
  const Scope& scope = scopes_[level_of(value)];
  return scope.affine_counter == value ? scope.block->getArgument(0) : Value();
}

bool Builder::is_affine(const Sum& sum) const {
  return std::ranges::all_of(sum.terms,
                             [&](const auto& term) { return level_of(term.first) == 0 || affine_counter(term.first); });
}

Builder::AffineBound Builder::affine_bound(const std::vector<Sum>& sums) {
  ValueList dimensions;
  ValueList symbols;
  llvm::SmallVector<mlir::AffineExpr> results;
  for (const Sum& each : sums) {
    mlir::AffineExpr result = mlir::getAffineConstantExpr(each.constant, &context_);
    Sum symbol;
    for (const auto& [value, factor] : each.terms) {
      if (const Value counter = affine_counter(value)) {
        result = mlir::getAffineDimExpr(dimensions.size(), &context_) * factor + result;
        dimensions.push_back(counter);
      } else {
        symbol.terms.emplace_back(value, factor);
      }
    }
    if (!symbol.terms.empty()) {
      result = result + mlir::getAffineSymbolExpr(symbols.size(), &context_);
      symbols.push_back(to_index(sum(symbol)));
    }
    results.push_back(result);
  }
  const auto map = mlir::AffineMap::get(dimensions.size(), symbols.size(), results, &context_);
  dimensions.append(symbols);
  return {map, dimensions};
}

Value Builder::scf_bound(const std::vector<Sum>& sums, Binary combine) {
  Value bound;
  for (const Sum& each : sums) bound = bound ? binary(combine, bound, sum(each)) : sum(each);
  return to_index(bound);
}

Value Builder::open_loop(ScopeKind kind, bool affine, ValueSpan carried) {
  mlir::Block& block = open(kind, carried);
  mlir::OpBuilder builder = here();
  const Value argument = block.insertArgument(0U, builder.getIndexType(), location());
  const Value counter = mlir::arith::IndexCastOp::create(builder, location(), type(Type::index), argument);
  if (affine) scopes_.back().affine_counter = counter;
  return counter;
}

ValueList Builder::loop(const LoopBounds& bounds, ValueSpan carried, LoopBody body) {
  const bool affine = is_affine(bounds);
  const Value counter = open_loop(ScopeKind::loop, affine, carried);
  const ValueList next = body(counter, arguments_of(*scopes_.back().block, 1));
  mlir::OpBuilder builder = here();
  if (affine) {
    affine::AffineYieldOp::create(builder, location(), next);
  } else {
    scf::YieldOp::create(builder, location(), next);
  }
  std::unique_ptr<mlir::Block> block = close();

  builder = here();
  mlir::Operation* op = nullptr;
  if (affine) {
    const AffineBound begin = affine_bound(bounds.begins);
    const AffineBound end = affine_bound(bounds.ends);
    op = affine::AffineForOp::create(builder, location(), begin.operands, begin.map, end.operands, end.map, 1, carried);
  } else {
    const Value begin = scf_bound(bounds.begins, Binary::smax);
    const Value end = scf_bound(bounds.ends, Binary::smin);
    op = scf::ForOp::create(builder, location(), begin, end, to_index(index(1)), carried);
  }
  install(op->getRegion(0), std::move(block));
  return ValueList(op->getResults());
}

void Builder::parallel_loop(const LoopBounds& bounds, llvm::function_ref<void(Value counter)> body) {
  const bool affine = is_affine(bounds);
  body(open_loop(ScopeKind::function, affine, {}));
  mlir::OpBuilder builder = here();
  if (affine) {
    affine::AffineYieldOp::create(builder, location());
  } else {
    scf::ReduceOp::create(builder, location());
  }
  std::unique_ptr<mlir::Block> block = close();

  builder = here();
  mlir::Operation* op = nullptr;
  if (affine) {
    const AffineBound begin = affine_bound(bounds.begins);
    const AffineBound end = affine_bound(bounds.ends);
    op = affine::AffineParallelOp::create(builder, location(), mlir::TypeRange(),
                                          llvm::ArrayRef<mlir::arith::AtomicRMWKind>(), begin.map, begin.operands,
                                          end.map, end.operands, llvm::ArrayRef<int64_t>{1});
  } else {
    const Value begin = scf_bound(bounds.begins, Binary::smax);
    const Value end = scf_bound(bounds.ends, Binary::smin);
    op = scf::ParallelOp::create(builder, location(), begin, end, to_index(index(1)));
  }
  install(op->getRegion(0), std::move(block));
}

bool Builder::is_affine(const LoopBounds& bounds) const {
  const auto affine = [&](const Sum& each) { return is_affine(each); };
  return std::ranges::all_of(bounds.begins, affine) && std::ranges::all_of(bounds.ends, affine);
}

ValueList Builder::while_loop(ValueSpan carried, llvm::function_ref<Value(ValueSpan)> condition,
                              llvm::function_ref<ValueList(ValueSpan)> body) {
  const ValueList tested = arguments_of(open(ScopeKind::loop, carried), 0);
  const Value again = condition(tested);
  mlir::OpBuilder builder = here();
  scf::ConditionOp::create(builder, location(), again, tested);
  std::unique_ptr<mlir::Block> before = close();

  const ValueList next = body(arguments_of(open(ScopeKind::loop, carried), 0));
  builder = here();
  scf::YieldOp::create(builder, location(), next);
  std::unique_ptr<mlir::Block> after = close();

  builder = here();
  auto op = scf::WhileOp::create(builder, location(), mlir::TypeRange(carried), mlir::ValueRange(carried));
  install(op.getBefore(), std::move(before));
  install(op.getAfter(), std::move(after));
  return ValueList(op->getResults());
}

// Branches and tasks.

ValueList Builder::branch(Value condition, BranchBody then_body, BranchBody else_body) {
  ValueList results;
  const auto filled = [&](BranchBody body) {
    open(ScopeKind::branch);
    results = body();
    mlir::OpBuilder builder = here();
    scf::YieldOp::create(builder, location(), results);
    return close();
  };
  std::unique_ptr<mlir::Block> then_block = filled(then_body);
  std::unique_ptr<mlir::Block> else_block = else_body ? filled(else_body) : nullptr;
  mlir::OpBuilder builder = here();
  auto op = scf::IfOp::create(builder, location(), mlir::TypeRange(ValueSpan(results)), condition);
  install(op.getThenRegion(), std::move(then_block));
  if (else_block) install(op.getElseRegion(), std::move(else_block));
  return ValueList(op->getResults());
}

void Builder::when(Value condition, llvm::function_ref<void()> body) {
  const auto then_body = [&] {
    body();
    return ValueList();
  };
  branch(condition, then_body, nullptr);
}

Value Builder::unlikely(Value condition) {
  return intrinsic("llvm.expect", condition.getType(), {condition, constant(condition.getType(), 0)});
}

Value Builder::task(ValueSpan after, llvm::function_ref<void()> body) {
  open(ScopeKind::function);
  body();
  mlir::OpBuilder builder = here();
  async::YieldOp::create(builder, location(), mlir::ValueRange());
  std::unique_ptr<mlir::Block> block = close();
  builder = here();
  auto op = async::ExecuteOp::create(builder, location(), mlir::TypeRange(), after, mlir::ValueRange());
  install(op.getBodyRegion(), std::move(block));
  forget_loads();
  return op.getToken();
}

void Builder::await(Value token) {
  mlir::OpBuilder builder = here();
  async::AwaitOp::create(builder, location(), token);
  forget_loads();
}

// Memory operations that have effects.

bool Builder::atomic_update(const Place& place, Binary op, Value value) {
  const auto instruction = atomic_instruction(op);
  if (!instruction) return false;
  place.space->last_write = ++clock_;
  const Value pointer = address(place);
  mlir::OpBuilder builder = here();
  llvm_ir::AtomicRMWOp::create(builder, location(), *instruction, pointer, value, llvm_ir::AtomicOrdering::monotonic);
  return true;
}

void Builder::atomic_update(const Place& place, llvm::function_ref<Value(Value old)> update) {
  constexpr auto relaxed = llvm_ir::AtomicOrdering::monotonic;
  const int bytes = size_of(place.space->element);
  const mlir::Type word = integer_type(8 * bytes);
  const Value pointer = address(place);
  const auto failed_attempt = [&](ValueSpan) {
    mlir::OpBuilder builder = here();
    const Value old =
        llvm_ir::LoadOp::create(builder, location(), word, pointer, bytes, false, false, false, false, relaxed);
    const Value wanted =
        convert(Convert::bitcast, update(convert(Convert::bitcast, old, type(place.space->element))), word);
    const Value outcome = llvm_ir::AtomicCmpXchgOp::create(builder, location(), pointer, old, wanted, relaxed, relaxed);
    const Value swapped = llvm_ir::ExtractValueOp::create(builder, location(), outcome, llvm::ArrayRef<int64_t>{1});
    return binary(Binary::bit_xor, swapped, constant(swapped.getType(), 1));
  };
  while_loop({}, failed_attempt, [](ValueSpan) { return ValueList(); });
}

bool Builder::prefetch(const Place& place) {
  const Value pointer = address(place);
  if (llvm::is_contained(scopes_.back().prefetched, pointer)) return false;
  scopes_.back().prefetched.push_back(pointer);
  mlir::OpBuilder builder = here();
  llvm_ir::Prefetch::create(builder, location(), pointer, /*rw=*/0U, /*hint=*/3U, /*cache=*/1U);
  return true;
}

void Builder::fill(const Place& place, Value bytes, uint8_t pattern) {
  place.space->last_write = ++clock_;
  const Value pointer = address(place);
  const Value byte = constant(type(Type::u8), pattern);
  mlir::OpBuilder builder = here();
  llvm_ir::MemsetOp::create(builder, location(), pointer, byte, bytes, /*isVolatile=*/false);
}

Value Builder::read(mlir::Type type, Value pointer) {
  mlir::OpBuilder builder = here();
  return llvm_ir::LoadOp::create(builder, location(), type, pointer, /*alignment=*/1U);
}

void Builder::write(Value value, Value pointer) {
  mlir::OpBuilder builder = here();
  llvm_ir::StoreOp::create(builder, location(), value, pointer);
}

Value Builder::stack(int64_t bytes) { return stack_at(function_level(), bytes); }

Value Builder::stack_at(int level, int64_t bytes) {
  const Value one = index(1);  // LLVM promotes only an allocation of one array to registers
  mlir::OpBuilder builder = at(level);
  const unsigned alignment = bytes >= 4 * vector_alignment ? vector_alignment : 8;
  return llvm_ir::AllocaOp::create(builder, location(), pointer_type(),
                                   llvm_ir::LLVMArrayType::get(type(Type::u8), bytes), one, alignment);
}

Value Builder::temporary(uint64_t bytes) {
  const uint64_t size = std::bit_ceil(bytes);
  Value& memory = scopes_[function_level()].temporaries[size];
  if (!memory) memory = stack(static_cast<int64_t>(size));
  return memory;
}

Value Builder::stack_cell(int level, Value initial) {
  const Value cell = stack(8);
  mlir::OpBuilder builder = at(level);
  llvm_ir::StoreOp::create(builder, location(), initial, cell);
  return cell;
}

// Calls.

Value Builder::call(const std::string& symbol, mlir::Type result, llvm::ArrayRef<CallArgument> arguments) {
  return call_at(level(), symbol, result, arguments);
}

Value Builder::call_at(int level, const std::string& symbol, mlir::Type result,
                       llvm::ArrayRef<CallArgument> arguments) {
  mlir::OpBuilder builder = at_module_start(module_);
  ValueList operands;
  llvm::SmallVector<mlir::Attribute> extensions;
  for (const CallArgument& argument : arguments) {
    operands.push_back(argument.value);
    extensions.push_back(extension(builder, argument.type));
  }
  const auto signature = llvm_ir::LLVMFunctionType::get(result ? result : llvm_ir::LLVMVoidType::get(&context_),
                                                        llvm::to_vector(mlir::TypeRange(ValueSpan(operands))));
  mlir::Operation*& declared = functions_[symbol];
  if (declared == nullptr) declared = llvm_ir::LLVMFuncOp::create(builder, location(), symbol, signature);
  auto callee = mlir::cast<llvm_ir::LLVMFuncOp>(declared);

  builder = at(level);
  const bool direct = callee.getFunctionType() == signature;  // a program may give one symbol two signatures
  if (!direct) operands.insert(operands.begin(), llvm_ir::AddressOfOp::create(builder, location(), callee));
  auto op = direct ? llvm_ir::CallOp::create(builder, location(), callee, operands)
                   : llvm_ir::CallOp::create(builder, location(), signature, operands);
  if (std::ranges::any_of(arguments, [](const CallArgument& argument) { return size_of(argument.type) < 4; })) {
    op.setArgAttrsAttr(builder.getArrayAttr(extensions));
  }
  return result ? op.getResult() : Value();
}

Value Builder::call_rarely(const std::string& name, ValueSpan arguments, llvm::function_ref<Value(ValueSpan)> body) {
  if (!functions_.contains(name)) {
    // Nothing of the caller's is available inside.
    std::vector<Scope> outer_scopes = std::exchange(scopes_, {});
    auto outer_levels = std::exchange(levels_, decltype(levels_)());
    const Value result = body(arguments_of(open(ScopeKind::function, arguments), 0));
    mlir::OpBuilder builder = here();
    func::ReturnOp::create(builder, location(), result);
    builder = at_module_start(module_);
    auto function = func::FuncOp::create(builder, location(), name,
                                         builder.getFunctionType(mlir::TypeRange(arguments), result.getType()));
    function.setPrivate();
    install(function.getBody(), close());
    functions_[name] = function;
    scopes_ = std::move(outer_scopes);
    levels_ = std::move(outer_levels);
  }
  mlir::OpBuilder builder = here();
  return func::CallOp::create(builder, location(), mlir::cast<func::FuncOp>(functions_[name]), arguments).getResult(0);
}

Value Builder::marker(int level, std::string_view name, mlir::Type result) {
  mlir::Operation*& declared = functions_[name];
  if (declared == nullptr) {
    mlir::OpBuilder builder = at_module_start(module_);
    const auto signature = builder.getFunctionType({}, result ? mlir::TypeRange(result) : mlir::TypeRange());
    auto function = func::FuncOp::create(builder, location(), name, signature);
    function.setPrivate();
    declared = function;
  }
  mlir::OpBuilder builder = at(level);
  auto op = func::CallOp::create(builder, location(), mlir::cast<func::FuncOp>(declared), mlir::ValueRange());
  return result ? op.getResult(0) : Value();
}

Value Builder::kernel_arguments() const { return scopes_[0].block->getArgument(1); }

Value Builder::given_arguments() {
  if (!given_arguments_) given_arguments_ = call_at(0, "weft_rt_given_arguments", pointer_type(), {{frame_of(0)}});
  return given_arguments_;
}

Value Builder::address_of(const std::string& symbol) {
  mlir::OpBuilder builder = at_module_start(module_);
  mlir::Operation*& declared = functions_[symbol];
  if (declared == nullptr)
    declared =
        llvm_ir::LLVMFuncOp::create(builder, location(), symbol, llvm_ir::LLVMFunctionType::get(pointer_type(), {}));
  builder = here();
  return llvm_ir::AddressOfOp::create(builder, location(), mlir::cast<llvm_ir::LLVMFuncOp>(declared));
}

Value Builder::frame() { return frame_of(scopes_.back().function); }

Value Builder::frame_of(int function) {
  if (!scopes_[function].frame) scopes_[function].frame = marker(function, frame_marker, pointer_type());
  return scopes_[function].frame;
}

Value Builder::done_token() { return marker(level(), done_marker, async::TokenType::get(&context_)); }

void Builder::unwind() { marker(level(), unwind_marker, {}); }

void Builder::finish_early() { marker(level(), finish_marker, {}); }

}  // namespace weft::ir::emit
