#include "report.hpp"

#include <algorithm>
#include <cmath>
#include <fstream>
#include <iomanip>
#include <span>
#include <sstream>

namespace bench {
namespace {

using Row = std::vector<std::string>;
using Measure = double Times::*;

constexpr auto absent = "-";

/// The first row is the heading, and the first column is the names.
std::string table(std::vector<Row> rows) {
  std::vector<size_t> widths(rows[0].size());
  for (const Row& row : rows) {
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  Row rule;
  for (const size_t width : widths) rule.push_back(std::string(width - 1, '-') + (rule.empty() ? "-" : ":"));
  rows.insert(rows.begin() + 1, rule);
  std::ostringstream text;
  for (Row& row : rows) {
    row.resize(widths.size());
    for (size_t i = 0; i < row.size(); ++i) {
      text << "| " << (i == 0 ? std::left : std::right) << std::setw(static_cast<int>(widths[i])) << row[i] << ' ';
    }
    text << "|\n";
  }
  return text.str();
}

double speed_up(const WorkloadResult& result, Measure measure) {
  return (*result.halide).*measure / result.weft.*measure;
}

void add_comparison(Row& row, const WorkloadResult& result, Measure measure, int digits) {
  row.push_back(fixed(result.weft.*measure * 1e3, digits));
  row.push_back(result.halide ? fixed((*result.halide).*measure * 1e3, digits) : absent);
  row.push_back(result.halide ? fixed(speed_up(result, measure), 2) : absent);
}

std::string mean_speed_up(const std::vector<WorkloadResult>& results, Measure measure) {
  double total = 0;
  for (const WorkloadResult& result : results) {
    if (!result.halide) return absent;
    total += std::log(speed_up(result, measure));
  }
  return fixed(std::exp(total / static_cast<double>(results.size())), 2);
}

using Rescheduled = std::optional<Times> WorkloadResult::*;

/// By geometric mean, the time with each workload's own schedule over that with another, or on another backend.
std::string speed_of(std::span<const WorkloadResult> results, Rescheduled other) {
  double total = 0;
  for (const WorkloadResult& result : results) {
    const std::optional<Times>& times = result.*other;
    if (!times) return absent;
    total += std::log(result.weft.run / times->run);
  }
  return fixed(std::exp(total / static_cast<double>(results.size())), 2);
}

void add_other_schedules(Row& row, std::span<const WorkloadResult> results) {
  for (const Rescheduled other : {&WorkloadResult::automatic, &WorkloadResult::tuned, &WorkloadResult::portable})
    row.push_back(speed_of(results, other));
}

std::string workload_table(const char* heading, const std::vector<WorkloadResult>& results) {
  std::vector<Row> rows{{heading, "Run, ms", "Halide", "Ratio", "JIT, ms", "Halide", "Ratio", "Automatic", "Tuned",
                         "Portable", "Weft's rate", "Of the machine's"}};
  for (const WorkloadResult& result : results) {
    Row row{result.name};
    add_comparison(row, result, &Times::run, 3);
    add_comparison(row, result, &Times::compile, 0);
    add_other_schedules(row, {&result, 1});
    row.push_back(fixed(result.rate / 1e9, 1) + (result.is_arithmetic ? " GFLOPS" : " GB/s"));
    row.push_back(fixed(100 * result.rate / result.machine_rate, 0) + "% of " + fixed(result.machine_rate / 1e9, 0));
    rows.push_back(row);
  }
  rows.push_back(
      {"geometric mean", "", "", mean_speed_up(results, &Times::run), "", "", mean_speed_up(results, &Times::compile)});
  add_other_schedules(rows.back(), results);
  return table(rows);
}

/// Comparisons that have no place in the table.
std::string remarks(const Report& report) {
  const auto find = [&](const std::string& name) -> const WorkloadResult* {
    const auto found = std::ranges::find(report.workloads, name, &WorkloadResult::name);
    return found == report.workloads.end() ? nullptr : &*found;
  };
  std::string text;
  for (const WorkloadResult& result : report.workloads) {
    if (!result.openblas) continue;
    text += "- " + result.name + ": OpenBLAS takes " + fixed(result.openblas->run * 1e3, 3) + " ms, so Weft runs at " +
            fixed(result.openblas->run / result.weft.run, 2) + " times its speed.\n";
  }
  const WorkloadResult* async = find("scans_async");
  const WorkloadResult* serial = find("scans_serial");
  if (async != nullptr && serial != nullptr) {
    text += "- scans: `async()` makes Weft " + fixed(serial->weft.run / async->weft.run, 2) + " times as fast";
    if (async->halide && serial->halide) text += ", and Halide " + fixed(serial->halide->run / async->halide->run, 2);
    text += ".\n";
  }
  return text;
}

std::string tiny_table(const TinyResult& weft, const std::optional<TinyResult>& halide) {
  const auto row = [&](const char* name, double TinyResult::* measure, double scale) -> Row {
    return {name, fixed(weft.*measure * scale, 1), halide ? fixed((*halide).*measure * scale, 1) : absent,
            halide ? fixed((*halide).*measure / weft.*measure, 2) : absent};
  };
  return table({{"A tiny pipeline", "Weft", "Halide", "Ratio"},
                row("From process start to a first result, ms", &TinyResult::start_up, 1e3),
                row("One call, ns", &TinyResult::call, 1e9)});
}

// The chart has a row for each workload, and a panel of bars for each measure.
constexpr int row_height = 22;
constexpr int top_margin = 34;
constexpr int names_width = 110;
constexpr int panel_width = 330;

void draw_text(std::ostream& svg, double x, int y, const std::string& text, const char* style = "") {
  svg << "<text x='" << fixed(x, 1) << "' y='" << y << "'" << style << ">" << text << "</text>\n";
}

void draw_panel(std::ostream& svg, const std::vector<WorkloadResult>& results, Measure measure, int left,
                const std::string& title) {
  double largest = 1;
  for (const WorkloadResult& result : results) largest = std::max(largest, speed_up(result, measure));
  const double unit = (panel_width - 60) / largest;
  draw_text(svg, left, top_margin - 14, title, " font-weight='bold'");
  int y = top_margin;
  for (const WorkloadResult& result : results) {
    const double ratio = speed_up(result, measure);
    svg << "<rect x='" << left << "' y='" << y + 3 << "' width='" << fixed(ratio * unit, 1) << "' height='"
        << row_height - 6 << "' fill='" << (ratio < 1 ? "#d9822b" : "#4c8dd6") << "'/>\n";
    draw_text(svg, left + std::max(ratio, 1.0) * unit + 5, y + 16, fixed(ratio, 2));
    y += row_height;
  }
  svg << "<path d='M" << fixed(left + unit, 1) << ' ' << top_margin << 'V' << y << "' stroke='black'/>\n";
  draw_text(svg, left + unit, y + 15, "Halide", " text-anchor='middle'");
}

std::string to_svg(const std::vector<WorkloadResult>& results) {
  std::ostringstream svg;
  svg << "<svg xmlns='http://www.w3.org/2000/svg' width='" << names_width + 2 * panel_width << "' height='"
      << top_margin + (results.size() + 1) * row_height + 4 << "' font-family='sans-serif' font-size='13'>\n"
      << "<rect width='100%' height='100%' fill='white'/>\n";
  int y = top_margin;
  for (const WorkloadResult& result : results) {
    draw_text(svg, names_width - 8, y + 16, result.name, " text-anchor='end'");
    y += row_height;
  }
  draw_panel(svg, results, &Times::run, names_width, "Weft's speed when running");
  draw_panel(svg, results, &Times::compile, names_width + panel_width, "Weft's speed when compiling");
  svg << "</svg>\n";
  return svg.str();
}

void write_file(const std::filesystem::path& path, const std::string& text) {
  std::ofstream file(path);
  if (!(file << text).flush()) throw std::runtime_error("cannot write " + path.string());
}

}  // namespace

std::string fixed(double value, int digits) {
  std::ostringstream text;
  text << std::fixed << std::setprecision(digits) << value;
  return text.str();
}

std::string to_markdown(const Report& report) {
  std::string text;
  for (const std::string& line : report.setting) text += "- " + line + "\n";
  for (const bool is_tuned_for : {true, false}) {
    std::vector<WorkloadResult> part = report.workloads;
    std::erase_if(part, [&](const WorkloadResult& result) { return result.is_tuned_for != is_tuned_for; });
    if (!part.empty()) text += "\n" + workload_table(is_tuned_for ? "Weft's schedules" : "Halide's schedules", part);
  }
  if (const std::string more = remarks(report); !more.empty()) text += "\n" + more;
  if (report.weft_tiny) text += "\n" + tiny_table(*report.weft_tiny, report.halide_tiny);
  if (!report.overheads.empty()) text += "\n```\n" + report.overheads + "```\n";
  return text;
}

void write_docs(const Report& report, const std::filesystem::path& directory) {
  const std::string opening = "<!-- begin: written by bench/run -->\n";
  const std::string closing = "<!-- end: written by bench/run -->\n";
  const std::filesystem::path path = directory / "performance.md";
  std::ostringstream old;
  old << std::ifstream(path).rdbuf();
  const std::string page = old.str();
  const size_t begin = page.find(opening);
  const size_t end = page.find(closing, begin);
  if (end == std::string::npos) throw std::runtime_error(path.string() + " lacks the lines\n" + opening + closing);

  write_file(directory / "performance.svg", to_svg(report.workloads));
  write_file(path, page.substr(0, begin) + opening + "\n![Weft's speed beside Halide's](performance.svg)\n\n" +
                       to_markdown(report) + "\n" + page.substr(end));
}

}  // namespace bench
