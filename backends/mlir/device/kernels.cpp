#include "mlir/device/kernels.hpp"

#include "mlir/expressions.hpp"
#include "runtime/device_abi.h"

#include <mlir/Dialect/Arith/IR/Arith.h>
#include <mlir/Dialect/GPU/IR/GPUDialect.h>
#include <mlir/Dialect/Math/IR/Math.h>
#include <mlir/Dialect/MemRef/IR/MemRef.h>
#include <mlir/Dialect/SCF/IR/SCF.h>

namespace weft::ir::emit {
namespace {

namespace arith = mlir::arith;
namespace gpu = mlir::gpu;
namespace memref = mlir::memref;
namespace scf = mlir::scf;
using mlir::Value;
using Atomic = arith::AtomicRMWKind;
using Scope = KernelArray::Scope;

std::optional<Atomic> atomic_instruction(Op op, Type type, const DeviceTraits& device) {
  if (is_float(type) && op == Op::add && bits_of(type) >= 32 && bits_of(type) <= device.atomic_float_bits)
    return Atomic::addf;
  if (!is_integer(type) || bits_of(type) < 32) return std::nullopt;
  switch (op) {
    case Op::add: return Atomic::addi;
    case Op::min: return is_signed(type) ? Atomic::mins : Atomic::minu;
    case Op::max: return is_signed(type) ? Atomic::maxs : Atomic::maxu;
    case Op::bit_and: return Atomic::andi;
    case Op::bit_or: return Atomic::ori;
    case Op::bit_xor: return Atomic::xori;
    default: return std::nullopt;
  }
}

std::optional<gpu::AllReduceOperation> subgroup_instruction(Op op, Type type, const DeviceTraits& device) {
  using Reduce = gpu::AllReduceOperation;
  if (bits_of(type) < 32 || bits_of(type) > device.subgroup_bits) return std::nullopt;
  if (op == Op::add) return Reduce::ADD;
  if (op == Op::bit_and) return Reduce::AND;
  if (op == Op::bit_or) return Reduce::OR;
  if (op == Op::bit_xor) return Reduce::XOR;
  if (!is_extreme(op)) return std::nullopt;
  if (is_float(type)) return op == Op::min ? Reduce::MINNUMF : Reduce::MAXNUMF;
  if (op == Op::min) return is_signed(type) ? Reduce::MINSI : Reduce::MINUI;
  return is_signed(type) ? Reduce::MAXSI : Reduce::MAXUI;
}

/// The two halves of the f64 that equals an f32, since a device need not have that type. A subnormal counts as 0.
std::pair<Expr, Expr> as_words_of_f64(const Expr& value) {
  const Expr bits = reinterpret(Type::u32, value);
  const Expr exponent = (bits >> 23) & 0xff;
  const Expr is_small = eq(exponent, zero(Type::u32));
  const Expr wider = select(eq(exponent, integer(Type::u32, 0xff)), integer(Type::u32, 0x7ff), exponent + (1023 - 127));
  const Expr high = select(is_small, zero(Type::u32), (wider << 20) | ((bits & 0x7f'ffff) >> 3));
  return {select(is_small, zero(Type::u32), bits << 29), (bits & 0x8000'0000) | high};
}

/// Between a value and what holds its bits, which may be wider.
Expr recast(Type type, const Expr& e) {
  if (e->type == type) return e;
  if (is_float(e->type) || e->type == Type::pointer) {
    return recast(type, make(Op::reinterpret, unsigned_type(e->type), {e}));
  }
  if (is_float(type) || type == Type::pointer) return make(Op::reinterpret, type, {cast(unsigned_type(type), e)});
  return cast(type, is_signed(e->type) ? cast(unsigned_type(e->type), e) : e);
}

/// Where an element lies among the words that hold it.
struct PackedElement {
  PackedElement(const Storage& storage, Type held, const Expr& subscript)
      : type(storage.type), held(held), word(subscript[0]) {
    const Expr& position = subscript[0];
    const int64_t per_word = size_of(held) / size_of(type);
    if (per_word == 1) return;
    word = position / per_word;
    shift = position % per_word * (int64_t{8} * size_of(type));
  }

  Expr taken_from(const Expr& whole) const {
    if (!shift) return recast(type, whole);
    const Type bits = integer_of_bits(8 * size_of(type), false);
    return recast(type, cast(bits, make(Op::shift_right, held, {whole, shift})));
  }

  Expr put_into(const Expr& whole, const Expr& value) const {
    if (!shift) return recast(held, value);
    const auto raised = [&](const Expr& bits) { return make(Op::shift_left, held, {bits, shift}); };
    const Expr mask = raised(integer(held, (int64_t{1} << 8 * size_of(type)) - 1));
    const Expr others = make(Op::bit_and, held, {whole, make(Op::bit_not, held, {mask})});
    return make(Op::bit_or, held, {others, raised(recast(held, value))});
  }

  Type type, held;
  Expr word;
  Expr shift = {};  // null if the element is the whole word
};

class KernelEmitter {
 public:
  KernelEmitter(mlir::ImplicitLocOpBuilder& builder, const GpuKernel& kernel, const EmitOptions& options)
      : b_(builder), kernel_(kernel), device_(*options.device), builder_(*builder.getContext()) {
    facts_.learn(kernel.body);
  }

  void run() {
    locate(kernel_.where);
    gpu::GPUFuncOp function = declare();
    inside(function.getBody().front(), [&] {
      bind_parameters(function);
      for (int64_t word = 0; word < report_words_; ++word) note(word, integer(Type::u32, 0));
      emit(kernel_.body);
      if (has_checks_) hand_in_notes();
      gpu::ReturnOp::create(b_);
    });
  }

 private:
  struct Memory {
    Value memref;
    Type held = Type::u8;
  };

  void locate(const Location& where) {
    builder_.set_location(where);
    b_.setLoc(builder_.location());
  }

  void inside(mlir::Block& block, llvm::function_ref<void()> body) {
    const mlir::OpBuilder::InsertionGuard guard(b_);
    builder_.inside(block, [&] {
      b_.restoreInsertionPoint(builder_.here().saveInsertionPoint());
      body();
    });
  }

  Value pure_value(const Expr& e) {
    try {
      return expressions_(e);
    } catch (const Error& error) {
      if (error.code() != Errc::unsupported) throw;
      kernel_.refuse({}, std::string(error.what()) + ". Compute that Func on the host", error.code());
    }
  }

  // The function.

  mlir::MemRefType fixed_memref(int64_t count, Type type, Scope scope) {
    const auto space = scope == Scope::block ? gpu::AddressSpace::Workgroup : gpu::AddressSpace::Private;
    return mlir::MemRefType::get({count}, builder_.type(type), mlir::MemRefLayoutAttrInterface(),
                                 gpu::AddressSpaceAttr::get(b_.getContext(), space));
  }

  llvm::SmallVector<mlir::Type> memref_types(Scope scope) {
    llvm::SmallVector<mlir::Type> types;
    for (const KernelArray& array : kernel_.arrays) {
      if (array.scope != scope) continue;
      const Type held = memories_[array.flat.get()].held = held_type(kernel_, array, device_);
      const auto words = static_cast<int64_t>(llvm::divideCeil(array.count * size_of(array.flat->type), size_of(held)));
      types.push_back(scope == Scope::device ? mlir::MemRefType::get({mlir::ShapedType::kDynamic}, builder_.type(held))
                                             : fixed_memref(words, held, scope));
    }
    return types;
  }

  gpu::GPUFuncOp declare() {
    llvm::SmallVector<mlir::Type> parameters = memref_types(Scope::device);
    if (has_checks_) parameters.push_back(mlir::MemRefType::get({mlir::ShapedType::kDynamic}, b_.getI32Type()));
    parameters.append(runtime_words + kernel_.words.size(), b_.getI32Type());
    llvm::SmallVector<mlir::Type> own = memref_types(Scope::thread);
    if (has_checks_) own.push_back(fixed_memref(report_words_, Type::u32, Scope::thread));
    auto function =
        gpu::GPUFuncOp::create(b_, kernel_.symbol, b_.getFunctionType(parameters, {}), memref_types(Scope::block), own);
    function->setAttr(gpu::GPUDialect::getKernelFuncAttrName(), b_.getUnitAttr());
    function.setKnownBlockSizeAttr(b_.getDenseI32ArrayAttr({kernel_.threads, 1, 1}));
    return function;
  }

  void bind_parameters(gpu::GPUFuncOp function) {
    const auto* next = function.getBody().args_begin();
    const auto bind_arrays = [&](Scope scope) {
      for (const KernelArray& array : kernel_.arrays) {
        if (array.scope == scope) memories_[array.flat.get()].memref = *next++;
      }
    };
    const auto as_i32 = [&](Value id) -> Value { return arith::IndexCastOp::create(b_, b_.getI32Type(), id); };
    bind_arrays(Scope::device);
    if (has_checks_) report_ = *next++;
    expressions_.bind(cast(Type::i32, thread_id(kernel_.threads)),
                      as_i32(gpu::ThreadIdOp::create(b_, gpu::Dimension::x)));
    for (size_t axis = 0; axis < 3; ++axis) {
      const Value id = as_i32(gpu::BlockIdOp::create(b_, static_cast<gpu::Dimension>(axis)));
      expressions_.bind(cast(Type::i32, block_id(axis)), arith::AddIOp::create(b_, id, *next++));
    }
    for (const Launch::Word& word : kernel_.words) expressions_.bind(word.variable, *next++);
    bind_arrays(Scope::block);
    bind_arrays(Scope::thread);
    if (has_checks_) notes_ = *next;
  }

  // Memory.

  /// An index lies from 0 to INT32_MAX, so taking a positive constant from it cannot wrap.
  Value subscript(const Expr& position) {
    const bool has_offset = position->op == Op::add && constant_of(position[1]).value_or(0) > 0;
    const Value base = pure_value(has_offset ? position[0] : position);
    const Value sum =
        has_offset ? arith::AddIOp::create(b_, base, pure_value(position[1]), arith::IntegerOverflowFlags::nsw) : base;
    return arith::IndexCastOp::create(b_, b_.getIndexType(), sum);
  }

  Value value_of(const Expr& e) {
    if (e->op != Op::load) return pure_value(e);
    const auto [array, held] = memories_.at(e->storage.get());
    const PackedElement element(*e->storage, held, e[0]);
    const Value whole = memref::LoadOp::create(b_, array, subscript(element.word));
    return pure_value(element.taken_from(expressions_.variable_for(whole, held)));
  }

  void update_atomically(Value array, const PackedElement& element, llvm::function_ref<Expr(const Expr& old)> update) {
    auto loop = memref::GenericAtomicRMWOp::create(b_, array, subscript(element.word));
    inside(loop.getRegion().front(), [&] {
      const Expr whole = expressions_.variable_for(loop.getCurrentValue(), element.held);
      memref::AtomicYieldOp::create(b_, pure_value(element.put_into(whole, update(element.taken_from(whole)))));
    });
  }

  void add(const Store& store) {
    const auto [array, held] = memories_.at(store.storage.get());
    const PackedElement element(*store.storage, held, store.indices[0]);
    const Value value = pure_value(element.shift ? store.value : element.put_into({}, store.value));
    if (element.shift) {
      update_atomically(array, element, [&](const Expr&) { return store.value; });
    } else {
      memref::StoreOp::create(b_, value, array, subscript(element.word));
    }
  }

  /// Where all the threads accumulate into one element together, each warp first reduces its own values.
  void add(const Accumulate& update) {
    constexpr int warp = 32;
    const auto reduction = subgroup_instruction(update.op, update.value->type, device_);
    if (!reduction || !is_converged_ || kernel_.threads % warp != 0 || !is_same_in_all_threads(update.indices[0]))
      return accumulate(update);
    const Value total = gpu::SubgroupReduceOp::create(b_, pure_value(update.value), *reduction, /*uniform=*/true);
    const Value lane = arith::IndexCastOp::create(b_, b_.getI32Type(), gpu::LaneIdOp::create(b_, nullptr));
    Accumulate once = update;
    once.value = expressions_.variable_for(total, update.value->type);
    when(is_zero(expressions_.variable_for(lane, Type::u32)), [&] { accumulate(once); });
  }

  bool is_same_in_all_threads(const Expr& e) const {
    bool is_same = is_pure(e);
    for_each_node(e, [&](const Expr& node) {
      is_same &= node->op != Op::thread_id &&
                 (node->op != Op::variable || std::ranges::count(kernel_.words, node, &Launch::Word::variable) != 0);
    });
    return is_same;
  }

  void accumulate(const Accumulate& update) {
    const auto [array, held] = memories_.at(update.storage.get());
    const PackedElement element(*update.storage, held, update.indices[0]);
    const Value value = pure_value(update.value);
    const std::optional<Atomic> instruction = atomic_instruction(update.op, element.type, device_);
    if (instruction && value.getType() == builder_.type(held)) {
      memref::AtomicRMWOp::create(b_, *instruction, value, array, subscript(element.word));
    } else {
      update_atomically(array, element,
                        [&](const Expr& old) { return make(update.op, old->type, {old, update.value}); });
    }
  }

  // Checks. A thread notes its first failure in registers, laid out as the report is, and hands that in once: a store
  // to the report at every check would take some drivers minutes to compile.

  static int64_t report_words(const GpuKernel& kernel) {
    size_t words = 0;
    for (const Assert* check : kernel.checks()) words = std::max(words, 2 + 2 * check->details.size());
    if (words > WEFT_REPORT_WORDS) kernel.refuse({}, "a message has too many values", Errc::limit);
    return static_cast<int64_t>(words);
  }

  Value word_number(int64_t word) { return subscript(integer(Type::i32, word)); }
  void note(int64_t word, const Expr& value) {
    const Value bits = pure_value(cast(Type::u32, value));
    memref::StoreOp::create(b_, bits, notes_, word_number(word));
  }
  Expr noted(int64_t word) {
    return expressions_.variable_for(memref::LoadOp::create(b_, notes_, word_number(word)), Type::u32);
  }
  static Expr is_zero(const Expr& word) { return eq(word, integer(Type::u32, 0)); }

  void note_detail(const Expr& detail, int64_t first_word) {
    if (is_float(detail->type) && detail->type != Type::f64) {
      const auto [low, high] = as_words_of_f64(cast(Type::f32, detail));
      note(first_word, low);
      return note(first_word + 1, high);
    }
    Expr bits = detail;
    if (is_float(bits->type) || bits->type == Type::pointer) bits = recast(Type::u64, bits);
    if (bits_of(bits->type) < 32) bits = cast(is_signed(bits->type) ? Type::i32 : Type::u32, bits);
    note(first_word, bits);
    note(first_word + 1, make(Op::shift_right, bits->type, {bits, integer(Type::i32, 32)}));
  }

  void add(const Assert& check) {
    const int64_t number = ++checks_;
    when(both(negate(check.condition), is_zero(noted(0))), [&] {
      note(0, integer(Type::u32, number));
      for (int64_t i = 0; i < std::ssize(check.details); ++i) note_detail(check.details[i], 2 + 2 * i);
    });
    if (has_while_) hand_in_notes();
  }

  /// Raises word 0 of the report to at least `least`, and tells whether it was 0.
  Expr raise_report(const Expr& least) {
    const Value value = pure_value(least);
    const Value old = memref::AtomicRMWOp::create(b_, Atomic::maxu, value, report_, word_number(0));
    return is_zero(expressions_.variable_for(old, Type::u32));
  }

  void hand_in_notes() {
    when(negate(is_zero(noted(0))), [&] {
      when(raise_report(integer(Type::u32, 1)), [&] {
        raise_report(noted(0));
        for (int64_t word = 2; word < report_words_; ++word) {
          const Value value = pure_value(noted(word));
          memref::StoreOp::create(b_, value, report_, word_number(word));
        }
      });
    });
  }

  // Control.

  void emit(const Block& block) {
    const bool is_converged = is_converged_;
    for (const Stmt& stmt : block) {
      locate(stmt.where);
      const auto* branch = stmt.as<If>();
      is_converged_ =
          is_converged && (is_a<Accumulate>(stmt) || (branch != nullptr && is_same_in_all_threads(branch->condition)));
      std::visit([&](const auto& node) { add(node); }, stmt.node);
    }
    is_converged_ = is_converged;
  }

  void when(const Expr& condition, llvm::function_ref<void()> body) {
    inside(*scf::IfOp::create(b_, pure_value(condition)).thenBlock(), body);
  }

  template <class Node>
  void add(const Node& /*node*/) {
    throw std::logic_error("a kernel holds a statement that only the host can run");
  }

  void add(const Let& let) { expressions_.bind(let.variable, value_of(let.value)); }
  void add(const Barrier& /*barrier*/) { gpu::BarrierOp::create(b_); }

  void add(const If& branch) {
    auto op = scf::IfOp::create(b_, pure_value(branch.condition), !branch.else_body.empty());
    inside(*op.thenBlock(), [&] { emit(branch.then_body); });
    if (!branch.else_body.empty()) inside(*op.elseBlock(), [&] { emit(branch.else_body); });
  }

  void add(const For& loop) {
    const Value begin = pure_value(loop.begin[0]);
    const Value end = pure_value(loop.end[0]);
    const Expr counter = cast(loop.begin[0]->type, loop.variable);
    auto op = scf::ForOp::create(b_, begin, end, pure_value(integer(counter->type, 1)));
    inside(*op.getBody(), [&] {
      expressions_.bind(counter, op.getInductionVar());
      emit(loop.body);
    });
  }

  /// After a failed check the values mean nothing, and might never end the loop. So such a kernel reports at once.
  void add(const While& loop) {
    auto op = scf::WhileOp::create(b_, mlir::TypeRange(), mlir::ValueRange());
    inside(op.getBefore().emplaceBlock(), [&] {
      const Expr again = expressions_.variable_for(value_of(loop.condition), Type::boolean);
      scf::ConditionOp::create(b_, pure_value(has_checks_ ? both(again, raise_report(integer(Type::u32, 0))) : again),
                               mlir::ValueRange());
    });
    inside(op.getAfter().emplaceBlock(), [&] {
      emit(loop.body);
      scf::YieldOp::create(b_);
    });
  }

  mlir::ImplicitLocOpBuilder& b_;
  const GpuKernel& kernel_;
  const DeviceTraits& device_;
  StructuralFacts facts_;
  Indices indices_{facts_};
  Builder builder_;
  /// A device needs the expansions that the least of the CPUs does.
  Expressions expressions_{builder_, facts_, indices_, Target::Isa::sse42, {}, &device_};
  std::unordered_map<const Storage*, Memory> memories_;
  const int64_t report_words_ = report_words(kernel_);
  const bool has_checks_ = report_words_ > 0;
  const bool has_while_ = any_stmt(kernel_.body, [](const Stmt& stmt) { return stmt.as<While>() != nullptr; });
  Value report_, notes_;
  int64_t checks_ = 0;
  bool is_converged_ = true;  // every thread of the block runs this statement, once
};

}  // namespace

Type held_type(const GpuKernel& kernel, const KernelArray& array, const DeviceTraits& device) {
  const Type type = array.flat->type;
  const bool needs_words = any_stmt(kernel.body, [&](const Stmt& stmt) {
    const auto* update = stmt.as<Accumulate>();
    return update != nullptr && update->storage == array.flat && !atomic_instruction(update->op, type, device);
  });
  if (needs_words) return size_of(type) == 8 ? Type::u64 : Type::u32;
  return type == Type::boolean ? Type::u8 : type;
}

void emit_gpu_kernels(mlir::ModuleOp module, const DeviceProgram& program, const EmitOptions& options) {
  module.getContext()->loadDialect<gpu::GPUDialect, memref::MemRefDialect>();
  auto builder = mlir::ImplicitLocOpBuilder::atBlockEnd(module.getLoc(), module.getBody());
  module->setAttr(gpu::GPUDialect::getContainerModuleAttrName(), builder.getUnitAttr());
  builder.setInsertionPointToEnd(gpu::GPUModuleOp::create(builder, kernels_symbol).getBody());
  for (const GpuKernel& kernel : program.kernels) KernelEmitter(builder, kernel, options).run();
}

}  // namespace weft::ir::emit
