#include "script/print.hpp"

#include <weft/loop.hpp>
#include "loop/ir/spelling.hpp"
#include "loop/lower.hpp"
#include "loop/support/large_stack.hpp"

#include <algorithm>
#include <cstring>
#include <unordered_set>

namespace weft::ir::loop {
namespace {

constexpr size_t line_width = 120;
constexpr std::string_view one_indent = "    ";

template <class Items, class Print>
std::vector<std::string> each(const Items& items, const Print& print_item) {
  std::vector<std::string> texts;
  texts.reserve(items.size());
  for (const auto& item : items) texts.push_back(print_item(item));
  return texts;
}

std::string join(const std::vector<std::string>& texts) {
  std::string result;
  for (const std::string& text : texts) result += (result.empty() ? "" : ", ") + text;
  return result;
}

std::string list(const std::vector<std::string>& texts) { return "[" + join(texts) + "]"; }

/// A name that Python accepts and that means nothing else in a script. Names like `_1` are kept for aliases.
std::string identifier(std::string label) {
  const auto is_digit = [](char c) { return c >= '0' && c <= '9'; };
  for (char& c : label) {
    if (!is_digit(c) && (c < 'a' || c > 'z') && (c < 'A' || c > 'Z')) c = '_';
  }
  if (label.empty() || is_digit(label[0]) || (label[0] == '_' && is_digit(label[1]))) label.insert(0, "v");
  if (is_python_keyword(label) || is_builtin(label) || label == "inf" || label == "nan" || label == "__debug__")
    label += '_';
  return label;
}

/// Constants are listed as numbers, where there are few enough to read and every one has a literal.
std::optional<std::vector<std::string>> element_literals(const Constant& constant) {
  constexpr size_t most_listed = 4096;
  const Type type = constant.storage->type;
  const auto size = static_cast<size_t>(size_of(type));
  if (constant.bytes->size() > most_listed * size) return std::nullopt;
  std::vector<std::string> literals;
  for (size_t offset = 0; offset + size <= constant.bytes->size(); offset += size) {
    uint64_t bits = 0;
    std::memcpy(&bits, constant.bytes->data() + offset, size);
    if (type == Type::boolean && bits > 1) return std::nullopt;
    if (is_signed(type)) bits = integer(type, static_cast<int64_t>(bits))->bits;
    std::optional<std::string> literal = literal_of(type, bits);
    if (!literal) return std::nullopt;
    literals.push_back(std::move(*literal));
  }
  return literals;
}

/// The earliest that can say it, so that an older Weft reads what it can.
int version_of(const Module& module) {
  return find_pass(module.last_pass) > find_pass(last_portable_pass) ? script_version : 1;
}

class ModulePrinter : private Names {
 public:
  std::string print(const Module& module) {
    // Arguments are bound first, so that they keep their names.
    const std::vector<std::string> arguments = each(module.arguments, [&](const Argument& a) { return argument(a); });
    externs(module.body);
    for (const Constant& c : module.constants) constant(c);
    if (!text_.empty()) text_ += "\n\n";

    const std::string name = identifier(module.name);
    std::vector<std::string> settings{"version=" + std::to_string(version_of(module))};
    if (!module.last_pass.empty()) settings.push_back("after=" + quote(module.last_pass));
    if (name != module.name) settings.push_back("name=" + quote(module.name));
    call("@pipeline", settings);
    call("def " + name, arguments, ":");
    block(module.body);
    return std::move(text_);
  }

 private:
  /// What a block has added, to be taken away at its end.
  struct Scope {
    std::vector<std::string> names;
    std::vector<std::pair<std::string, int>> earlier_suffixes;
    std::vector<Expr> aliases;
  };

  std::string of(const void* identity, const std::string& label) override {
    const auto found = names_.find(identity);
    return found == names_.end() ? identifier(label) : found->second;
  }

  const std::string* find_alias(const Expr& e) override {
    const auto found = aliases_.find(e);
    return found == aliases_.end() ? nullptr : &found->second;
  }

  std::string add_alias(const Expr& e, const std::string& text) override {
    std::string name = "_" + std::to_string(++alias_count_);
    line(name + ": alias = " + text);
    if (!e->reads_mutable && !e->has_effects) {
      aliases_.emplace(e, name);
      scopes_.back().aliases.push_back(e);
    }
    return name;
  }

  /// Gives something a name that nothing else in scope has.
  std::string bind(const void* identity, const std::string& label) {
    const std::string base = identifier(label);
    std::string name = base;
    if (taken_.contains(name)) {
      int& suffix = suffixes_.try_emplace(base, 1).first->second;
      scopes_.back().earlier_suffixes.emplace_back(base, suffix);
      while (taken_.contains(name))
        name = identifier(base + (base.ends_with('_') ? "" : "_") + std::to_string(++suffix));
    }
    taken_.insert(name);
    scopes_.back().names.push_back(name);
    return names_[identity] = name;
  }
  std::string bind(const Expr& variable) { return bind(variable->variable.get(), variable->variable->name); }
  std::string bind(const StoragePtr& storage) { return bind(storage.get(), storage->name); }
  std::string name(const StoragePtr& storage) { return of(storage.get(), storage->name); }
  std::string name(const ChainPtr& chain) { return of(chain.get(), chain->name); }

  void leave_scope() {
    const Scope& scope = scopes_.back();
    for (const std::string& name : scope.names) taken_.erase(name);
    for (const auto& [base, suffix] : scope.earlier_suffixes) suffixes_[base] = std::min(suffixes_[base], suffix);
    for (const Expr& e : scope.aliases) aliases_.erase(e);
    scopes_.pop_back();
  }

  void line(const std::string& text) { text_ += indent_ + text + "\n"; }

  /// `head(items)tail`, with the items on lines of their own if they do not fit on one.
  void call(const std::string& head, const std::vector<std::string>& items, const std::string& tail = "") {
    const std::string whole = head + "(" + join(items) + ")" + tail;
    if (items.size() < 2 || indent_.size() + whole.size() <= line_width) {
      line(whole);
      return;
    }
    line(head + "(");
    fill_lines(items);
    line(")" + tail);
  }

  void fill_lines(const std::vector<std::string>& items) {
    std::string row;
    for (const std::string& item : items) {
      if (!row.empty() && indent_.size() + row.size() + item.size() + 2 > line_width) line(std::exchange(row, {}));
      row += std::string(row.empty() ? one_indent : " ") + item + ",";
    }
    if (!row.empty()) line(row);
  }

  std::string argument(const Argument& a) {
    if (a.variable) return bind(a.variable) + ": " + type_name(a.variable->type);
    std::vector<std::string> parts{type_name(a.storage->type), std::to_string(a.storage->rank)};
    std::vector<std::string> free_strides;
    for (int d = 0; d < 32; ++d) {
      if (((a.layout.any_stride >> d) & 1U) != 0) free_strides.push_back(std::to_string(d));
    }
    if (!free_strides.empty()) parts.push_back("any_stride(" + join(free_strides) + ")");
    if (a.layout.interleaved != 0) parts.push_back("interleaved(" + std::to_string(a.layout.interleaved) + ")");
    return bind(a.storage) + (a.storage->kind == Storage::Kind::input ? ": Input" : ": Output") + list(parts);
  }

  void externs(const Block& body) {
    const auto declare = [&](const ForeignPtr& f) {
      if (!f || names_.contains(f.get())) return;
      call(bind(f.get(), f->symbol) + " = extern",
           {quote(f->symbol), type_name(f->result), list(each(f->parameters, type_name))});
    };
    for_each_stmt(body, [&](const Stmt& stmt) {
      if (const auto* stage = stmt.as<CallStage>()) declare(stage->function);
      std::vector<Expr> roots = roots_of(stmt);
      std::erase_if(roots, [](const Expr& e) { return !e->has_effects; });
      for_each_node(roots, [&](const Expr& e) { declare(e->foreign); });
    });
  }

  void constant(const Constant& c) {
    const std::string box = list(each(c.dimensions, [](const Constant::Dimension& d) {
      return "(" + std::to_string(d.min) + ", " + std::to_string(d.extent) + ")";
    }));
    const std::string head = bind(c.storage) + " = constant(" + type_name(c.storage->type) + ", " + box + ", ";
    const std::optional<std::vector<std::string>> literals = element_literals(c);
    if (!literals) {
      line(head + "hex=(");
      hex_lines(*c.bytes);
      line("))");
    } else if (const std::string whole = head + list(*literals) + ")"; whole.size() <= line_width) {
      line(whole);
    } else {
      line(head + "[");
      fill_lines(*literals);
      line("])");
    }
  }

  void hex_lines(std::span<const std::byte> bytes) {
    constexpr size_t per_line = 48;
    constexpr std::string_view digits = "0123456789abcdef";
    for (size_t start = 0; start < bytes.size(); start += per_line) {
      std::string row;
      for (const std::byte b : bytes.subspan(start, std::min(per_line, bytes.size() - start))) {
        row += {digits[std::to_integer<size_t>(b) >> 4], digits[std::to_integer<size_t>(b) & 15]};
      }
      line(std::string(one_indent) + '"' + row + '"');
    }
  }

  /// Prints the aliases that the statement needs.
  ExprPrinter prepare(const Stmt& stmt) { return {*this, roots_of(stmt), {}}; }

  void block(const Block& body) {
    scopes_.emplace_back();
    indent_ += one_indent;
    if (body.empty()) line("pass");
    for (const Stmt& stmt : body) {
      const ExprPrinter p = prepare(stmt);
      std::visit([&](const auto& s) { this->statement(s, p); }, stmt.node);
    }
    indent_.resize(indent_.size() - one_indent.size());
    leave_scope();
  }

  static std::string span(const Expr& min, const Expr& extent, const ExprPrinter& p) {
    return "(" + p.expected(min) + ", " + p.expected(extent) + ")";
  }
  static std::string box(const std::vector<Span>& spans, const ExprPrinter& p) {
    return list(each(spans, [&](const Span& s) { return span(s.min, s.extent, p); }));
  }
  std::vector<std::string> tokens(const std::vector<Token>& all) {
    return each(all, [&](const Token& t) { return name(t.chain) + "[" + std::to_string(t.age) + "]"; });
  }

  void statement(const Let& s, const ExprPrinter& p) {
    // A name for a bare number is no Let: it takes a type at each use.
    const Type type = s.value->type;
    const bool is_bare = s.value->op == Op::constant && (type == default_integer_type || type == default_float_type) &&
                         literal_of(type, s.value->bits);
    const std::string value = p.alone(s.value);
    line(bind(s.variable) + " = " + (is_bare ? type_name(type) + "(" + value + ")" : value));
  }

  void statement(const Store& s, const ExprPrinter& p) {
    line(p.element(*s.storage, s.indices) + " = " + p.expected(s.value));
  }

  void statement(const Accumulate& s, const ExprPrinter& p) {
    std::vector<std::string> items{p.element(*s.storage, s.indices), std::string(ir::operation(s.op).name),
                                   p.expected(s.value)};
    if (s.atomic) items.emplace_back("atomic=True");
    if (s.lanes != 1) items.push_back("lanes=" + std::to_string(s.lanes));
    call("accumulate", items);
  }

  void statement(const For& s, const ExprPrinter& p) {
    std::vector<std::string> items;
    if (!is_constant(s.begin, 0)) items.push_back(p.expected(s.begin));
    items.push_back(p.expected(s.end));
    if (s.max_extent != implied_max_extent(s.kind, s.begin, s.end)) {
      items.push_back("max_extent=" + std::to_string(s.max_extent));
    }
    if (!s.may_partition) items.emplace_back("partition=False");
    if (s.only_while) items.push_back("only_while=" + p.alone(s.only_while));
    scopes_.emplace_back();
    call("for " + bind(s.variable) + " in " + std::string(name_of(s.kind)), items, ":");
    block(s.body);
    leave_scope();
  }

  void statement(const While& s, const ExprPrinter& p) {
    line("while " + p.alone(s.condition) + ":");
    block(s.body);
  }

  void statement(const If& first, const ExprPrinter& p) {
    line("if " + p.alone(first.condition) + ":");
    block(first.then_body);
    const Block* rest = &first.else_body;
    while (rest->size() == 1 && rest->front().as<If>() != nullptr) {
      const If& next = *rest->front().as<If>();
      const std::optional<std::string> condition = without_new_aliases(next.condition);
      if (!condition) break;
      line("elif " + *condition + ":");
      block(next.then_body);
      rest = &next.else_body;
    }
    if (rest->empty()) return;
    line("else:");
    block(*rest);
  }

  /// An `elif` has no room for an alias before it.
  std::optional<std::string> without_new_aliases(const Expr& e) {
    const size_t text_size = text_.size();
    const int alias_count = alias_count_;
    scopes_.emplace_back();
    std::string text = ExprPrinter(*this, std::span(&e, 1), {}).alone(e);
    leave_scope();
    if (alias_count_ == alias_count) return text;
    text_.resize(text_size);
    alias_count_ = alias_count;
    return std::nullopt;
  }

  void statement(const Allocate& s, const ExprPrinter& p) {
    const auto dimension = [&](const Allocate::Dimension& d) {
      return d.fold != 0 ? "ring(" + std::to_string(d.fold) + ")" : span(d.min, d.extent, p);
    };
    std::vector<std::string> items{type_name(s.storage->type), list(each(s.dimensions, dimension))};
    if (!s.order.empty()) items.push_back("order=" + list(each(s.order, [](int d) { return std::to_string(d); })));
    if (s.memory != Memory::automatic) items.push_back("memory=" + std::string(name_of(s.memory)));
    if (s.run_ahead != 0) items.push_back("run_ahead=" + std::to_string(s.run_ahead));
    if (s.slot != 0) items.push_back("slot=" + std::to_string(s.slot));
    call(bind(s.storage) + " = allocate", items);
  }

  void statement(const Free& s, const ExprPrinter& /*p*/) { line("del " + name(s.storage)); }

  void statement(const Produce& s, const ExprPrinter& /*p*/) {
    std::vector<std::string> items = each(s.storages, [&](const StoragePtr& storage) { return name(storage); });
    if (s.async) items.emplace_back("asynchronous=True");
    call("with produce", items, ":");
    block(s.body);
  }

  void statement(const Assert& s, const ExprPrinter& p) {
    line("assert " + p.alone(s.condition) + ", " + p.failure(s.message, s.details));
  }

  void statement(const Needs& s, const ExprPrinter& p) {
    call("needs", each(s.needs, [&](const Needs::Need& need) {
           return "region(" + name(need.storage) + ", " + box(need.box, p) + ", " + quote(need.readers) + ")";
         }));
  }

  void statement(const Prefetch& s, const ExprPrinter& p) { call("prefetch", {p.element(*s.storage, s.indices)}); }

  void statement(const CallStage& s, const ExprPrinter& p) {
    std::vector<std::string> items = each(s.arguments, [&](const CallStage::Argument& a) {
      if (a.scalar) return p.alone(a.scalar);
      return (a.written ? "writes(" : "reads(") + p.element(*a.storage, a.corner) + ", " + box(a.box, p) + ")";
    });
    items.insert(items.begin(), of(s.function.get(), s.function->symbol));
    items.push_back("label=" + quote(s.label));
    call("call_stage", items);
  }

  void statement(const DeclareChain& s, const ExprPrinter& /*p*/) {
    const std::string depth = s.chain->depth == 1 ? "" : "depth=" + std::to_string(s.chain->depth);
    call(bind(s.chain.get(), s.chain->name) + " = chain", {depth});
  }

  void statement(const Task& s, const ExprPrinter& /*p*/) {
    call("with task", {name(s.chain), "after=" + list(tokens(s.after))}, ":");
    block(s.body);
  }

  void statement(const Await& s, const ExprPrinter& /*p*/) { call("wait", tokens(s.tokens)); }

  void statement(const Launch& s, const ExprPrinter& p) {
    std::vector<std::string> items{quote(s.stage)};
    if (s.threads != 0) {
      items.push_back("grid=" + list(each(s.grid, [&](const Expr& extent) { return p.expected(extent); })));
      items.push_back("threads=" + std::to_string(s.threads));
    }
    call("with launch", items, ":");
    scopes_.emplace_back();
    for (const auto& [flat, source] : s.views)
      line(std::string(one_indent) + bind(flat) + " = flat_view(" + name(source) + ")");
    for (const auto& [word, value] : s.words)
      line(std::string(one_indent) + bind(word) + " = host_word(" + p.expected(value) + ")");
    block(s.body);
    leave_scope();
  }

  void statement(const Barrier& /*s*/, const ExprPrinter& /*p*/) { line("barrier()"); }
  void statement(const Copy& s, const ExprPrinter& /*p*/) { call(std::string(name_of(s.kind)), {name(s.storage)}); }

  std::string text_;
  std::string indent_;
  std::vector<Scope> scopes_ = std::vector<Scope>(1);
  std::unordered_map<const void*, std::string> names_;
  std::unordered_set<std::string> taken_;
  std::unordered_map<std::string, int> suffixes_;  // the last one tried for each name
  ExprMap<std::string> aliases_;
  int alias_count_ = 0;
};

}  // namespace

std::string print(const Module& module) { return ModulePrinter().print(module); }

std::string to_script(const Module& module) {
  std::string text;
  detail::on_large_stack([&] { text = print(module); });
  return text;
}

}  // namespace weft::ir::loop
