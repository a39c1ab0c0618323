// A report as text, and as a page.
#include "explain/report.hpp"
#include "loop/support/plain_text.hpp"

#include <algorithm>

namespace weft::ir::explain {
namespace {

using loop::plain_text;
using std::to_string;

struct Highlight {
  const Fact* fact;
  const Entry* entry;  // null if it is about the call
};

std::vector<Highlight> findings_of(const Report& report) {
  std::vector<Highlight> findings;
  for (const Fact& fact : report.findings) findings.push_back({&fact, nullptr});
  for (const Entry& entry : report.entries) {
    for (const Fact& fact : entry.facts) {
      if (fact.needs_attention) findings.push_back({&fact, &entry});
    }
  }
  return findings;
}

/// Every string of a report reaches the page through this, and only as the text of an element.
std::string markup(const std::string& text) {
  std::string result;
  for (const char c : plain_text(text)) {
    const bool is_special = c == '&' || c == '<' || c == '>' || c == '"' || c == '\'';
    result += is_special ? "&#" + to_string(int{c}) + ";" : std::string(1, c);
  }
  return result;
}

constexpr const char* head = R"(<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<style>
:root { color-scheme: light dark; --page: #f6f6f4; --card: #fff; --ink: #1d2126; --faint: #5d6670; --rule: #d9dce0;
  --alert: #9a4a00; --alert-back: #fff4e0; --tone: 32%; --tint: 95% }
@media (prefers-color-scheme: dark) { :root { --page: #15171a; --card: #1e2125; --ink: #e4e7ea; --faint: #9ba4ae;
  --rule: #363b42; --alert: #ffbe70; --alert-back: #33281a; --tone: 72%; --tint: 16% } }
* { box-sizing: border-box; --own: hsl(var(--hue, 0) 60% var(--tone)) }
body { margin: 0 auto; padding: 24px; max-width: 1240px; background: var(--page); color: var(--ink);
  font: 15px/1.45 system-ui, sans-serif; overflow-wrap: anywhere }
h1 { margin: 0 0 4px; font-size: 26px }
h2 { margin: 0 0 10px; color: var(--faint); font-size: 12px; letter-spacing: .06em; text-transform: uppercase }
h3 { margin: 0; color: var(--own); font-size: 17px }
p, small { margin: 0; color: var(--faint); font-weight: normal }
a { color: var(--own); text-decoration: none }
a:hover { text-decoration: underline }
ul { margin: 0; padding-left: 20px }
section { padding: 16px; min-width: 0; background: var(--card); border: 1px solid var(--rule); border-radius: 8px }
.findings { margin-top: 16px; background: var(--alert-back) }
.findings h2, .alert { color: var(--alert) }
.findings a { font-weight: 600 }
.beside, .cards { display: grid; gap: 16px; margin-top: 16px }
.beside { grid-template-columns: fit-content(50%) 1fr }
.beside section { overflow-x: auto }
.cards { grid-template-columns: repeat(auto-fill, minmax(min(480px, 100%), 1fr)) }
.cards section { border-left: 4px solid var(--own) }
.cards :target { outline: 2px solid var(--own) }
@media (max-width: 720px) { .beside { grid-template-columns: 100% } body { padding: 12px } }
dl { display: grid; grid-template-columns: fit-content(40%) 1fr; gap: 3px 14px; margin: 10px 0 0 }
dt { color: var(--faint); overflow-wrap: normal }
dd { margin: 0 }
pre { margin: 0; font: 14px/1.55 ui-monospace, monospace }
svg { display: block; font: 13px ui-monospace, monospace }
svg rect { fill: hsl(var(--hue) 55% var(--tint)); stroke: var(--own) }
svg text { fill: var(--own); font-weight: bold }
svg text + text { fill: var(--faint); font-size: 11px; font-weight: normal }
svg > path { fill: none; stroke: var(--faint); marker-end: url(#arrow) }
marker path { fill: var(--faint) }
svg circle { fill: var(--alert) }
</style>
)";

/// Steps of the golden angle keep neighbours apart.
std::string hue_of(size_t entry) { return " style=\"--hue:" + to_string((210 + entry * 137) % 360) + "\""; }
std::string link_to(size_t entry) { return "<a href=\"#s" + to_string(entry) + "\"" + hue_of(entry) + ">"; }

/// One box to a row, producers first. An edge that skips rows goes round by the left, so it crosses no box.
class Graph {
 public:
  explicit Graph(const Report& report)
      : entries_(report.entries), rows_(static_cast<size_t>(std::ranges::count(entries_, false, &Entry::is_inlined))) {
    for (size_t row = 0; row < rows_; ++row) {
      for (const size_t source : entries_[row].sources) left_ = std::max(left_, reach(source, row) * 3 / 4 + 2);
    }
  }

  std::string svg() const {
    std::string text = "<svg role=\"img\" aria-label=\"The stages, and which reads which\" width=\"" +
                       to_string(left_ + width + 2) + "\" height=\"" + to_string(top(rows_ - 1) + height + 2) +
                       "\">\n<marker id=\"arrow\" markerWidth=\"8\" markerHeight=\"8\" refX=\"8\" refY=\"4\" "
                       "orient=\"auto\"><path d=\"M0 0L8 4L0 8z\"/></marker>\n";
    for (size_t row = 0; row < rows_; ++row) {
      for (const size_t source : entries_[row].sources) text += "<path d=\"" + edge(source, row) + "\"/>\n";
      text += box(row);
    }
    return text + "</svg>\n";
  }

 private:
  static constexpr int width = 230, height = 44, gap = 24;
  static constexpr size_t max_name_length = 24;

  static int top(size_t row) { return 1 + static_cast<int>(row) * (height + gap); }
  static std::string point(int x, int y) { return " " + to_string(x) + " " + to_string(y); }
  static int reach(size_t from, size_t to) {
    return from + 1 == to ? 0 : std::min(10 + 22 * std::abs(static_cast<int>(to) - static_cast<int>(from)), 200);
  }

  std::string edge(size_t from, size_t to) const {
    if (from + 1 == to) return "M" + point(left_ + width / 2, top(from) + height) + "v" + to_string(gap);
    const int start = top(from) + 2 * height / 3;
    const int end = top(to) + height / 3;
    const int bend = left_ - reach(from, to);
    return "M" + point(left_, start) + "C" + point(bend, start) + point(bend, end) + point(left_, end);
  }

  /// Cuts between characters.
  static std::string shortened(const std::string& label) {
    std::string name = plain_text(label);
    size_t characters = 0;
    const auto cut =
        std::ranges::find_if(name, [&](char c) { return (c & 0xC0) != 0x80 && ++characters >= max_name_length; });
    return cut == name.end() ? name : std::string(name.begin(), cut) + "\u2026";
  }

  std::string box(size_t row) const {
    const Entry& entry = entries_[row];
    const bool has_alert = std::ranges::any_of(entry.facts, &Fact::needs_attention);
    const auto number = [](int value) { return "\"" + to_string(value) + "\""; };
    return link_to(row) + "<g transform=\"translate(" + point(left_, top(row)) + ")\"><title>" + markup(entry.name) +
           "</title><rect rx=\"6\" width=" + number(width) + " height=" + number(height) +
           "/><text x=\"10\" y=\"19\">" + markup(shortened(entry.name)) + "</text><text x=\"10\" y=\"35\">" +
           markup(entry.role + (entry.caption.empty() ? "" : ", " + entry.caption)) + "</text>" +
           (has_alert ? "<circle r=\"4\" cy=\"14\" cx=" + number(width - 13) + "/>" : "") + "</g></a>\n";
  }

  const std::vector<Entry>& entries_;
  size_t rows_;
  int left_ = 1;
};

std::string findings_section(const Report& report) {
  std::string items;
  for (const auto& [fact, entry] : findings_of(report)) {
    items += "<li>";
    if (entry != nullptr)
      items += link_to(static_cast<size_t>(entry - report.entries.data())) + markup(entry->name) + "</a>, ";
    items += markup(fact->topic + ": " + fact->text) + "</li>\n";
  }
  return items.empty() ? "" : "<section class=\"findings\"><h2>Worth a look</h2><ul>\n" + items + "</ul></section>\n";
}

std::string card(const Entry& entry, size_t number) {
  std::string text = "<section id=\"s" + to_string(number) + "\"" + hue_of(number) + "><h3>" + markup(entry.name) +
                     " <small>" + markup(entry.role) + "</small></h3><small>" + markup(entry.place) + "</small><dl>\n";
  for (const Fact& fact : entry.facts) {
    const std::string style = fact.needs_attention ? " class=\"alert\">" : ">";
    text += "<dt" + style + markup(fact.topic) + "</dt><dd" + style + markup(fact.text) + "</dd>\n";
  }
  return text + "</dl></section>\n";
}

std::string indent_of(const NestLine& line) { return std::string(2 * static_cast<size_t>(line.depth), ' '); }

}  // namespace

std::string to_text(const Report& report) {
  std::string text;
  const auto add = [&](const std::string& line) { text += plain_text(line) + "\n"; };
  add("Pipeline " + report.name);
  for (const std::string& premise : report.premises) add(premise);
  const std::vector<Highlight> findings = findings_of(report);
  if (!findings.empty()) text += "\nWorth a look\n";
  for (const auto& [fact, entry] : findings)
    add("  " + (entry != nullptr ? entry->name + ", " : "") + fact->topic + ": " + fact->text);
  for (const Entry& entry : report.entries) {
    text += "\n";
    add(entry.name + " (" + entry.role + (entry.place.empty() ? "" : ", " + entry.place) + ")");
    size_t widest = std::string_view("vectorized").size();
    for (const Fact& fact : entry.facts) widest = std::max(widest, fact.topic.size());
    for (const Fact& fact : entry.facts)
      add("  " + fact.topic + std::string(widest + 2 - fact.topic.size(), ' ') + fact.text);
  }
  text += "\nLoops, with the most iterations of each\n";
  for (const NestLine& line : report.nest)
    add("  " + indent_of(line) + line.keyword + (line.text.empty() ? "" : " " + line.text));
  return text;
}

std::string to_html(const Report& report) {
  std::string page = head + ("<title>" + markup(report.name)) + "</title>\n<h1>" + markup(report.name) + "</h1>\n";
  for (const std::string& premise : report.premises) page += "<p>" + markup(premise) + "</p>\n";
  page += findings_section(report);
  page += "<div class=\"beside\"><section><h2>Stages</h2>\n" + Graph(report).svg() +
          "</section>\n<section><h2>Loops, with the most iterations of each</h2><pre>\n";
  for (const NestLine& line : report.nest)
    page +=
        indent_of(line) + link_to(line.entry) + "<b>" + markup(line.keyword) + "</b> " + markup(line.text) + "</a>\n";
  page += "</pre></section></div>\n<div class=\"cards\">\n";
  for (size_t i = 0; i < report.entries.size(); ++i) page += card(report.entries[i], i);
  return page + "</div>\n</html>\n";
}

}  // namespace weft::ir::explain
