#include "portable/listing.hpp"

#include <algorithm>
#include <map>
#include <unordered_set>

namespace weft::ir::portable {
namespace {

// A mark is a name's number between two of these. `quoted` lets no such byte through.
constexpr char fence = '\1';
constexpr size_t longest_in_place = 60;  // characters

std::string mark(size_t number) { return fence + std::to_string(number) + fence; }
size_t number_in(std::string_view mark) { return std::stoul(std::string(mark.substr(1, mark.find(fence, 1) - 1))); }

/// Calls `visit` with each mark's number, and with where it starts and ends.
template <class Visit>
void for_each_mark(std::string_view text, const Visit& visit) {
  for (size_t start = text.find(fence); start != std::string_view::npos;) {
    const size_t end = text.find(fence, start + 1) + 1;
    visit(number_in(text.substr(start)), start, end);
    start = text.find(fence, end);
  }
}

enum class Binding : uint8_t { tight, product, sum, loose };

/// Of the loosest operator outside brackets. Binary ones have a space on each side.
Binding binding_of(std::string_view expression) {
  Binding binding = Binding::tight;
  int depth = 0;
  for (size_t i = 0; i < expression.size(); ++i) {
    const char c = expression[i];
    depth += (c == '(' || c == '[' || c == '{' ? 1 : 0) - (c == ')' || c == ']' || c == '}' ? 1 : 0);
    if (depth > 0 || c != ' ') continue;
    const std::string_view sign = expression.substr(i, 3);
    binding = std::max(binding, sign == " * "                    ? Binding::product
                                : sign == " + " || sign == " - " ? Binding::sum
                                                                 : Binding::loose);
    i += 2;
  }
  return binding;
}

bool needs_brackets(std::string_view before, std::string_view expression, std::string_view after) {
  const bool opens = before.empty() || before.ends_with('(') || before.ends_with('[') || before.ends_with('{') ||
                     before.ends_with(", ") || before.ends_with(" = ");
  const bool closes = after.empty() || std::string_view(")]},;").find(after[0]) != std::string_view::npos;
  const bool sum_follows = closes || after.starts_with(" + ") || after.starts_with(" - ");
  if (expression.starts_with('!') && (after.starts_with(" == ") || after.starts_with(" != ")))
    return true;  // or gcc warns
  switch (binding_of(expression)) {
    case Binding::tight: return after.starts_with('[') || (before.ends_with('-') && expression.starts_with('-'));
    case Binding::product: return !sum_follows || !(opens || before.ends_with(" + ") || before.ends_with(" - "));
    case Binding::sum: return !opens || !sum_follows;
    case Binding::loose: break;
  }
  return !opens || !closes;
}

}  // namespace

/// Prints one function.
class Listing::Printer {
 public:
  /// Counts uses from the last line up, so that those in lines that are left out do not count.
  Printer(const std::vector<Name>& names, const std::vector<Line>& lines) : names_(names), lines_(lines) {
    size_t stretch = 0;
    for (auto line = lines.rbegin(); line != lines.rend(); ++line) {
      if (line->kind >= Line::Kind::statement) {
        ++stretch;
      } else if (const auto use = uses_.find(line->name); use == uses_.end()) {
        continue;
      } else {
        use->second.is_in_place =
            line->kind == Line::Kind::value && use->second.count == 1 && use->second.stretch == stretch;
      }
      // A loop's head is evaluated many times.
      const int weight = line->kind == Line::Kind::open && line->text.starts_with("for") ? 2 : 1;
      for_each_mark(line->text, [&](size_t name, size_t, size_t) {
        uses_[name].count += weight;
        uses_[name].stretch = stretch;
      });
    }
  }

  std::vector<Capture> captures(size_t depth) const {
    std::vector<Capture> found;
    for (const auto& [name, use] : uses_) {
      if (names_[name].depth < depth) found.push_back({mark(name), names_[name].type});
    }
    return found;
  }

  std::string print(const Frame& frame) && {
    scopes_.emplace_back();
    text_ = resolved(frame.head) + " {\n";
    for (const Line& line : lines_) print(line);
    return text_ + "}\n" + resolved(frame.after) + "\n";
  }

 private:
  /// A stretch is the lines up to a statement or a brace. A value moves only within its own.
  struct Use {
    int count = 0;
    size_t stretch = 0;
    bool is_in_place = false;
  };

  const std::string& spelling(size_t name) {
    const auto [found, is_new] = spellings_.try_emplace(name);
    if (!is_new) return found->second;
    const std::string& label = names_[name].label;
    std::string& text = found->second = label;
    for (int repeat = 2; text.empty() || !in_use_.insert(text).second; ++repeat)
      text = label.empty() ? "t" + std::to_string(++temporaries_) : label + "_" + std::to_string(repeat);
    scopes_.back().push_back(text);
    return text;
  }

  std::string resolved(std::string_view text) {
    std::string result;
    size_t done = 0;
    for_each_mark(text, [&](size_t name, size_t start, size_t end) {
      result += text.substr(done, start - done);
      const std::string& own = spelling(name);
      const bool is_expression = uses_[name].is_in_place;
      result += is_expression && needs_brackets(result, own, text.substr(end)) ? "(" + own + ")" : own;
      done = end;
    });
    return result.append(text.substr(done));
  }

  void write(const std::string& line) { text_.append(2 * scopes_.size(), ' ').append(line) += '\n'; }

  void print_value(const Line& line) {
    const std::string expression = resolved(line.text);
    uses_[line.name].is_in_place &= expression.size() <= longest_in_place;
    if (uses_[line.name].is_in_place) {
      spellings_[line.name] = expression;
    } else {
      write("const " + names_[line.name].type + " " + spelling(line.name) + " = " + bare(expression) + ";");
    }
  }

  void open(const Line& line) {
    const bool continues = line.text == "else";
    text_.append(2 * scopes_.size(), ' ');
    if (continues) text_.erase(text_.rfind('\n')) += ' ';
    scopes_.emplace_back();
    text_ += resolved(line.text) + (line.text.empty() ? "{\n" : " {\n");
  }

  void print(const Line& line) {
    if (line.kind < Line::Kind::statement && !uses_.contains(line.name)) return;
    switch (line.kind) {
      case Line::Kind::value: return print_value(line);
      case Line::Kind::declaration:
      case Line::Kind::statement: return write(resolved(line.text));
      case Line::Kind::open: return open(line);
      case Line::Kind::close: break;
    }
    for (const std::string& name : scopes_.back()) in_use_.erase(name);
    scopes_.pop_back();
    write("}");
  }

  const std::vector<Name>& names_;
  const std::vector<Line>& lines_;
  std::map<size_t, Use> uses_;
  std::unordered_map<size_t, std::string> spellings_;  // a name, or the expression that stands in its place
  std::unordered_set<std::string> in_use_;
  std::vector<Texts> scopes_;
  int temporaries_ = 0;
  std::string text_;
};

std::string Listing::name(std::string type, std::string_view label) {
  names_.push_back({std::move(type), label.empty() ? "" : identifier(label), depth()});
  return mark(names_.size() - 1);
}

std::string Listing::value(const std::string& type, const std::string& expression, bool may_change) {
  Known unshared;
  Known& known = may_change ? unshared : known_[type + expression];
  if (!known.name.empty() && is_visible(known.scope)) return known.name;
  known = {name(type, ""), scope()};
  functions_.back().lines.push_back({Line::Kind::value, expression, names_.size() - 1});
  return known.name;
}

std::string Listing::labelled(const std::string& type, std::string_view label, const std::string& expression) {
  std::string made = name(type, label);
  declare(made,
          (type.ends_with('*') ? type + " const " : "const " + type + " ") + made + " = " + bare(expression) + ";");
  return made;
}

void Listing::declare(const std::string& name, std::string line) {
  functions_.back().lines.push_back({Line::Kind::declaration, std::move(line), number_in(name)});
}

void Listing::add(std::string statement) {
  functions_.back().lines.push_back({Line::Kind::statement, std::move(statement)});
}

size_t Listing::reserve_line() {
  add({});
  return functions_.back().lines.size() - 1;
}

bool Listing::take_stack(int64_t bytes, int64_t limit) {
  int64_t& taken = functions_.back().stack_bytes;
  if (taken + bytes > limit) return false;
  taken += bytes;
  return true;
}

void Listing::in_scope(const Body& body) {
  const size_t own = is_open_.size();
  is_open_.push_back(true);
  functions_.back().scopes.push_back(own);
  body();
  functions_.back().scopes.pop_back();
  is_open_[own] = false;
}

void Listing::block(const std::string& head, const Body& body) {
  functions_.back().lines.push_back({Line::Kind::open, head});
  in_scope(body);
  functions_.back().lines.push_back({Line::Kind::close});
}

void Listing::otherwise(const Body& body) { block("else", body); }

void Listing::function(const Body& body, const std::function<Frame(const std::vector<Capture>&)>& frame) {
  functions_.emplace_back();
  in_scope(body);
  Printer printer(names_, functions_.back().lines);
  const Frame around = frame(printer.captures(depth()));
  text_ += std::move(printer).print(around);
  functions_.pop_back();
}

std::string Listing::global_name(std::string_view label) {
  return "weft_" + identifier(label) + "_" + std::to_string(++globals_);
}

}  // namespace weft::ir::portable
