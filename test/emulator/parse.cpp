// Reads the part of PTX's grammar that LLVM writes.
#include "decode.hpp"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cstring>
#include <map>

namespace emulator {
namespace {

constexpr uint64_t register_poison = 0xdead'beef'dead'beef;
/// Of the param, shared and local spaces.
constexpr std::array<size_t, 3> most_bytes{4096, 48 * 1024, 512 * 1024};

class Lexer {
 public:
  explicit Lexer(std::string_view text) : text_(text) { advance(); }

  /// Empty at the end.
  std::string_view peek() const { return token_; }

  std::string_view next() {
    if (token_.empty()) fail("the text ends too soon");
    last_ = token_;
    advance();
    return last_;
  }

  bool accept(std::string_view token) { return token_ == token && !next().empty(); }

  void expect(std::string_view token) {
    if (next() != token) fail("expected '" + std::string(token) + "'");
  }

  bool is_at_number() const { return token_ == "-" || (!token_.empty() && std::isdigit(token_[0]) != 0); }

  /// A float gives its bits.
  uint64_t number() {
    const bool is_negative = accept("-");
    std::string_view digits = next();
    if (digits.ends_with('U')) digits.remove_suffix(1);
    const bool is_hex = digits.size() > 2 && digits[0] == '0' && std::strchr("xXfFdD", digits[1]) != nullptr;
    uint64_t value = 0;
    const char* const end = digits.data() + digits.size();
    const auto read = std::from_chars(digits.data() + (is_hex ? 2 : 0), end, value, is_hex ? 16 : 10);
    if (read.ec != std::errc{} || read.ptr != end) fail("expected a number");
    return is_negative ? -value : value;
  }

  void skip_line() {
    position_ = std::min(text_.find('\n', last_.data() - text_.data()), text_.size());
    advance();
  }

  /// The line of the token last read.
  std::string line() const {
    const size_t at = last_.data() - text_.data();
    const size_t start = text_.find_first_not_of(" \t", text_.rfind('\n', at) + 1);
    std::string result(text_.substr(start, text_.find('\n', at) - start));
    std::ranges::replace(result, '\t', ' ');
    return result;
  }

  [[noreturn]] void fail(const std::string& cause) const {
    const auto number = std::ranges::count(text_.substr(0, last_.data() - text_.data()), '\n') + 1;
    throw Failure{invalid_ptx, "line " + std::to_string(number) + ": " + cause + (text_.empty() ? "" : ": " + line())};
  }

 private:
  void advance() {
    for (;;) {
      position_ = std::min(text_.find_first_not_of(" \t\r\n", position_), text_.size());
      if (!text_.substr(position_).starts_with("//")) break;
      position_ = text_.find('\n', position_);
    }
    const auto is_in_word = [](unsigned char c) { return std::isalnum(c) != 0 || std::strchr("_$%.", c) != nullptr; };
    size_t end = position_;
    while (end < text_.size() && is_in_word(text_[end])) ++end;
    token_ = text_.substr(position_, std::max<size_t>(end - position_, 1));
    position_ += token_.size();
  }

  std::string_view text_;
  std::string_view token_;
  std::string_view last_ = text_.substr(0, 0);
  size_t position_ = 0;
};

struct Declaration {
  std::string name;
  Space space = Space::global;
  size_t alignment = 0;
  size_t size = 0;
  size_t element_size = 0;
  uint64_t address = 0;  // of a global
};
using Declarations = std::map<std::string, Declaration, std::less<>>;

/// What follows the name of the space.
Declaration read_declaration(Lexer& lexer, Space space) {
  Declaration result{.space = space};
  bool describes_pointee = false;
  while (lexer.peek().starts_with('.')) {
    const std::string_view word = lexer.next();
    if (word == ".align") {
      const uint64_t alignment = lexer.number();
      if (!describes_pointee) result.alignment = alignment;
    } else if (const std::optional<Type> type = type_named(word.substr(1))) {
      result.element_size = type->width / 8;
    } else if (word == ".ptr") {
      describes_pointee = true;
    } else if (!describes_pointee) {
      lexer.fail("unknown attribute");
    }
  }
  result.name = lexer.next();
  if (result.element_size == 0) lexer.fail("expected a type");
  result.alignment = std::max(result.alignment, result.element_size);
  result.size = result.element_size;
  if (lexer.accept("[")) {
    result.size *= space == Space::shared && lexer.peek() == "]" ? 0 : lexer.number();
    lexer.expect("]");
  }
  return result;
}

class KernelReader {
 public:
  KernelReader(Lexer& lexer, Declarations declarations) : lexer_(lexer), declarations_(std::move(declarations)) {
    kernel_.registers.assign(first_free_slot, 1);
    names_["_"] = {{discard_slot}};
    Slot slot = tid_slot;
    for (const std::string special : {"%tid", "%ntid", "%ctaid", "%nctaid"}) {
      for (const char* axis : {".x", ".y", ".z"}) names_[special + axis] = {{slot++}};
    }
  }

  Kernel read() {
    kernel_.name = lexer_.next();
    read_parameters();
    while (!lexer_.accept("{")) read_launch_bounds();
    for (int depth = 1; depth > 0;) {
      if (lexer_.accept("{")) {
        ++depth;
      } else if (lexer_.accept("}")) {
        --depth;
      } else {
        read_statement();
      }
    }
    append({.action = Action::exit});
    for (const auto& [branch, label] : branches_) {
      if (!labels_.contains(label)) lexer_.fail("there is no label " + std::string(label));
      kernel_.code[branch].offset = static_cast<int64_t>(labels_[label]);
    }
    return std::move(kernel_);
  }

 private:
  void read_parameters() {
    if (!lexer_.accept("(") || lexer_.accept(")")) return;
    do {
      lexer_.expect(".param");
      place(read_declaration(lexer_, Space::param));
    } while (lexer_.accept(","));
    lexer_.expect(")");
  }

  void read_launch_bounds() {
    const std::string_view directive = lexer_.next();
    if (directive != ".maxntid" && directive != ".reqntid" && directive != ".minnctapersm" && directive != ".maxnreg") {
      lexer_.fail("unknown directive");
    }
    Extents values{static_cast<uint32_t>(lexer_.number()), 1, 1};
    for (size_t i = 1; i < 3 && lexer_.accept(","); ++i) values[i] = lexer_.number();
    if (directive.ends_with("ntid")) kernel_.max_threads = std::min(values[0] * values[1] * values[2], 1024U);
    if (directive == ".reqntid") kernel_.required_threads = values;
  }

  void read_statement() {
    const std::string_view word = lexer_.next();
    if (lexer_.accept(":")) {
      labels_[word] = kernel_.code.size();
      return;
    }
    if (word == ".loc" || word == ".pragma") return lexer_.skip_line();
    if (word == ".reg") {
      read_registers();
    } else if (word == ".shared" || word == ".local") {
      const Declaration declaration = read_declaration(lexer_, word == ".local" ? Space::local : Space::shared);
      declarations_[declaration.name] = declaration;
    } else if (word == ".branchtargets") {
      read_branch_table();
    } else {
      read_instruction(word);
    }
    lexer_.expect(";");
  }

  void read_registers() {
    const std::optional<Type> type = type_named(lexer_.next().substr(1));
    if (!type) lexer_.fail("unknown type");
    const auto declare = [&](const std::string& name) {
      names_[name] = {.slots = {new_slot(register_poison)}, .is_short = type->width < 64};
    };
    do {
      const std::string name(lexer_.next());
      if (lexer_.accept("<")) {
        for (uint64_t i = 0, count = lexer_.number(); i < count; ++i) declare(name + std::to_string(i));
        lexer_.expect(">");
      } else {
        declare(name);
      }
    } while (lexer_.accept(","));
  }

  /// A table is a branch over one branch for each target.
  void read_branch_table() {
    const size_t start = kernel_.code.size();
    append({.action = Action::branch});
    do {
      branches_.emplace_back(kernel_.code.size(), lexer_.next());
      append({.action = Action::branch});
    } while (lexer_.accept(","));
    kernel_.code[start].offset = static_cast<int64_t>(kernel_.code.size());
  }

  void read_instruction(std::string_view opcode) {
    Slot guard = true_slot;
    bool is_negated = false;
    if (opcode == "@") {
      is_negated = lexer_.accept("!");
      guard = read_value().slots[0];
      opcode = lexer_.next();
    }
    const bool is_branch = opcode.starts_with("bra") || opcode.starts_with("brx");
    std::vector<Operand> operands;
    while (lexer_.peek() != ";") {
      if (!operands.empty()) lexer_.expect(",");
      if (is_branch && operands.size() == (opcode.starts_with("brx") ? 1 : 0)) {
        branches_.emplace_back(kernel_.code.size(), lexer_.next());
        operands.emplace_back();
      } else {
        operands.push_back(read_operand());
      }
    }
    std::optional<Instruction> instruction = decode(opcode, operands);
    if (!instruction) lexer_.fail("unknown instruction");
    instruction->guard = guard;
    instruction->guard_is_negated = is_negated;
    append(*instruction);
  }

  Operand read_operand() {
    const bool is_address = lexer_.accept("[");
    const bool is_vector = !is_address && lexer_.accept("{");
    Operand result = read_value();
    result.is_address = is_address;
    if (is_address && lexer_.accept("+")) result.offset = static_cast<int64_t>(lexer_.number());
    while (!is_address && lexer_.accept(is_vector ? "," : "|")) result.slots.push_back(read_value().slots[0]);
    if (is_address || is_vector) lexer_.expect(is_address ? "]" : "}");
    return result;
  }

  Operand read_value() {
    if (lexer_.is_at_number()) return {{constant(lexer_.number())}};
    const std::string_view name = lexer_.next();
    if (const auto known = names_.find(name); known != names_.end()) return known->second;
    const auto declared = declarations_.find(name);
    if (declared == declarations_.end()) lexer_.fail("unknown name " + std::string(name));
    return place(declared->second);
  }

  /// A variable takes room only in the kernels that use it. Its address is no more aligned than it asks for.
  Operand place(const Declaration& declaration) {
    if (declaration.space == Space::global) return {{constant(declaration.address)}};
    const auto space = static_cast<size_t>(declaration.space);
    Layout& layout = kernel_.layouts[space];
    const uint64_t window = layout.variables.size() << variable_window_bits;
    const uint64_t address = window + (1 << (variable_window_bits - 1)) + declaration.alignment;
    const size_t offset = (layout.size + declaration.alignment - 1) / declaration.alignment * declaration.alignment;
    layout.variables.push_back({declaration.name, address, declaration.size, offset});
    layout.size = offset + declaration.size;
    if (layout.size > most_bytes[space]) {
      lexer_.fail(kernel_.name + " uses too much " + std::array{"parameter", "shared", "local"}[space] + " memory (" +
                  std::to_string(layout.size) + " bytes, at most " + std::to_string(most_bytes[space]) + ")");
    }
    return names_[declaration.name] = {{constant(address)}};
  }

  Slot new_slot(uint64_t value) {
    kernel_.registers.push_back(value);
    return kernel_.registers.size() - 1;
  }

  Slot constant(uint64_t value) {
    const auto [entry, is_new] = constants_.try_emplace(value);
    if (is_new) entry->second = new_slot(value);
    return entry->second;
  }

  void append(const Instruction& instruction) {
    kernel_.code.push_back(instruction);
    kernel_.text.push_back(lexer_.line());
  }

  Lexer& lexer_;
  Declarations declarations_;
  Kernel kernel_;
  std::map<std::string, Operand, std::less<>> names_;
  std::map<uint64_t, Slot> constants_;
  std::map<std::string_view, size_t> labels_;
  std::vector<std::pair<size_t, std::string_view>> branches_;
};

std::vector<uint8_t> read_initializer(Lexer& lexer, const Declaration& declaration) {
  std::vector<uint8_t> bytes(declaration.size);
  if (!lexer.accept("=")) return bytes;
  const bool is_list = lexer.accept("{");
  size_t filled = 0;
  do {
    const uint64_t value = lexer.number();
    if (filled == bytes.size()) lexer.fail("too many values");
    std::memcpy(&bytes[filled], &value, declaration.element_size);
    filled += declaration.element_size;
  } while (lexer.accept(","));
  if (is_list) lexer.expect("}");
  return bytes;
}

}  // namespace

std::vector<Kernel> parse(std::string_view ptx, const PlaceGlobal& place) {
  Lexer lexer(ptx);
  Declarations declarations;
  std::vector<Kernel> kernels;
  lexer.expect(".version");
  lexer.skip_line();
  while (!lexer.peek().empty()) {
    const std::string_view word = lexer.next();
    if (word == ".target" || word == ".file") {
      lexer.skip_line();
    } else if (word == ".section") {  // debug information
      while (!lexer.accept("}")) lexer.next();
    } else if (word == ".address_size") {
      lexer.expect("64");
    } else if (word == ".entry") {
      kernels.push_back(KernelReader(lexer, declarations).read());
    } else if (word == ".shared" || word == ".global" || word == ".const") {
      Declaration declaration = read_declaration(lexer, word == ".shared" ? Space::shared : Space::global);
      if (declaration.space == Space::global) declaration.address = place(read_initializer(lexer, declaration));
      lexer.expect(";");
      declarations[declaration.name] = declaration;
    } else if (word != ".visible" && word != ".weak" && (word != ".extern" || lexer.peek() != ".shared")) {
      lexer.fail("unknown directive");
    }
  }
  return kernels;
}

}  // namespace emulator
