#include "portable/elements.hpp"

#include "portable/loads.hpp"

namespace weft::ir::portable {
namespace {

/// What leaves any value as it is.
Expr identity_of(Op op, Type type) {
  const auto number = [&](double if_float, scalar::Wide if_integer) {
    return is_float(type) ? real(type, if_float) : integer(type, static_cast<int64_t>(if_integer));
  };
  constexpr double infinity = std::numeric_limits<double>::infinity();
  if (op == Op::mul) return number(1, 1);
  if (op == Op::min) return number(infinity, scalar::highest(type));
  if (op == Op::max) return number(-infinity, scalar::lowest(type));
  return number(-0.0, op == Op::bit_and ? -1 : 0);
}

}  // namespace

Access Elements::checked(const StoragePtr& storage, const std::vector<Expr>& indices, const char* verb) {
  check_bounds(kernel_, arrays_[storage], indices, verb);
  return describe(kernel_, arrays_[storage], indices);
}

Value Elements::to_memory(const Expr& e) { return kernel_.values(e->type == Type::boolean ? cast(Type::u8, e) : e); }

Expr Elements::from_memory(const Value& value, Type type) {
  const Expr element = kernel_.values.variable_for(value, type == Type::boolean ? Type::u8 : type);
  return type == Type::boolean ? ne(element, integer(Type::u8, 0)) : element;
}

Value Elements::load(const Expr& e) {
  const Value value = portable::load(kernel_, checked(e->storage, e->operands, "read"));
  return e->type == Type::boolean ? kernel_.values(from_memory(value, e->type)) : value;
}

void Elements::store(const Store& store) {
  const Value value = to_memory(store.value);
  stores_.store(checked(store.storage, store.indices, "written"), value);
}

void Elements::flush_before(const Stmt& stmt) {
  if (stmt.as<Let>() == nullptr && stmt.as<Store>() == nullptr) return flush();
  for_each_expr(stmt, [&](const Expr& root) {
    if (!stores_.is_waiting() || (!root->reads_mutable && !root->has_effects)) return;
    for_each_node(root, [&](const Expr& e) {
      if (e->op == Op::load) stores_.flush_before(e->storage, e->operands);
      if (is_effect(e->op)) flush();
    });
  });
}

/// The contribution is as it would be in memory.
void Elements::accumulate_one(const Accumulate& update, const std::string& element, const std::string& contribution) {
  Listing& listing = kernel_.listing;
  const Type type = update.storage->type, stored = stored_as(type);
  const auto updated = [&](const std::string& old) {
    const auto operand = [&](const std::string& text) {
      return from_memory(scalar_value(stored, listing.value(c_type(stored), text, true)), type);
    };
    return to_memory(make(update.op, type, {operand(old), operand(contribution)})).text();
  };
  if (!update.atomic) return listing.add(element + " = " + updated(element) + ";");
  const std::string shared = "(_Atomic " + c_type(stored) + "*)&" + element;
  if (update.op == Op::add && is_integer(type))
    return listing.add(call("atomic_fetch_add_explicit", {shared, contribution, "memory_order_relaxed"}) + ";");
  const std::string seen = listing.name(c_type(stored), "seen");
  listing.block(
      "for (" + c_type(stored) + " " + seen + " = atomic_load_explicit(" + shared + ", memory_order_relaxed);;)", [&] {
        const std::string next = listing.labelled(c_type(stored), "next", updated(seen));
        listing.add("if (" + call("atomic_compare_exchange_weak", {shared, "&" + seen, next}) + ") break;");
      });
}

Expr Elements::contribution_of_all(const Accumulate& update, int lanes) {
  const Type type = update.value->type;
  Values& values = kernel_.values;
  const Value each =
      to_memory(kernel_.mask ? select(kernel_.mask, update.value, identity_of(update.op, type)) : update.value);
  return values.reduced(update.op, from_memory(kernel_.vectors.broadcast(each, lanes), type));
}

void Elements::accumulate(const Accumulate& update) {
  int lanes = std::max(update.lanes, update.value->lanes);
  const Access access = checked(update.storage, update.indices, "updated");
  lanes = std::max(lanes, access.lanes);
  if (access.is_one_element()) {
    const Expr total = lanes == 1 ? update.value : contribution_of_all(update, lanes);
    return accumulate_one(update, access.element(), to_memory(total).text());
  }
  if (!update.atomic && access.constant_step() != 0) {
    const Expr old = from_memory(portable::load(kernel_, access), update.storage->type);
    return stores_.store(access, to_memory(make(update.op, old->type, {old, update.value})));
  }
  const Value each = to_memory(update.value);
  for_each_element(kernel_, access, &each, std::nullopt, [&](const std::string& element, const std::string& lane) {
    accumulate_one(update, element, lane);
    return std::string();
  });
}

/// The address is made of integers, since it may lie outside the array.
void Elements::prefetch(const loop::Prefetch& prefetch) {
  const Access access = describe(kernel_, arrays_[prefetch.storage], prefetch.indices);
  if (!access.is_one_element() && !access.step) return;
  const std::string bytes =
      "(uintptr_t)(" + access.position() + ") * " + std::to_string(size_of(access.array->element()));
  kernel_.listing.add("WEFT_PREFETCH((uintptr_t)" + access.array->data + " + " + bytes + ");");
}

}  // namespace weft::ir::portable
