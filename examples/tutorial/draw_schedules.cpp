// Draws schedules.svg, from traces of the blur of lesson 2. With a file's name, it checks that file instead.
#include <weft/cpu.hpp>

#include <fstream>
#include <iostream>
#include <map>
#include <sstream>

using namespace weft;

namespace {

const Var x{"x"}, y{"y"}, outer_x{"outer_x"}, outer_y{"outer_y"};
using Stage2 = Func<uint16_t, 2>;
constexpr int side = 8, cell = 15, panel_width = 170;

/// When a point was first stored, counting the stores of both Funcs, and how often.
struct Stores {
  int first = 0, count = 0;
};
using Grid = std::map<std::pair<int, int>, Stores>;

struct Trace {
  Grid across, out;
  int stores = 0;
};

Trace trace_of(void (*schedule)(const Stage2& across, const Stage2& out)) {
  const Input<uint16_t, 2> src{"src"};
  const Stage2 across{"across"}, out{"out"};
  across(x, y) = (src(x, y) + src(x + 1, y) + src(x + 2, y)) / 3;
  out(x, y) = (across(x, y) + across(x, y + 1) + across(x, y + 2)) / 3;
  schedule(across.trace_stores(), out.trace_stores());

  Trace trace;
  Context context;
  context.set_max_threads(1).set_tracer([&](const weft_trace_event& event) {
    Grid& grid = std::string_view(event.label) == "out" ? trace.out : trace.across;
    ++grid.try_emplace({event.coordinates[0], event.coordinates[1]}, Stores{trace.stores++}).first->second.count;
  });
  jit<Cpu>(Pipeline{"blur", inputs(src), outputs(out)})(context, Buffer<uint16_t, 2>(side + 2, side + 2),
                                                        Buffer<uint16_t, 2>(side, side));
  return trace;
}

void draw_text(std::ostream& svg, int left, int top, const std::string& text, const char* style = "") {
  svg << "<text x='" << left << "' y='" << top << "'" << style << ">" << text << "</text>\n";
}

/// Early points are pale, and late ones dark.
void draw_grid(std::ostream& svg, const Grid& grid, int stores, int left, int top) {
  for (const auto& [point, own] : grid) {
    const int column = left + point.first * cell, row = top + point.second * cell,
              lightness = 95 - 65 * own.first / stores;
    svg << "<path d='M" << column << ' ' << row << "h14v14h-14z' fill='hsl(210,70%," << lightness << "%)'/>\n";
    if (own.count > 1)
      draw_text(svg, column + 3, row + 12, std::to_string(own.count), lightness < 55 ? " fill='white'" : "");
  }
}

std::string picture() {
  const std::vector<std::pair<const char*, Trace>> panels{
      {"For each point", trace_of([](const Stage2& across, const Stage2& out) { across.compute_at(out, x); })},
      {"Stored", trace_of([](const Stage2& across, const Stage2&) { across.compute_root(); })},
      {"Sliding", trace_of([](const Stage2& across, const Stage2& out) { across.store_root().compute_at(out, y); })},
      {"Sliding in strips", trace_of([](const Stage2& across, const Stage2& out) {
         out.split(y, outer_y, y, 4).parallel(outer_y);
         across.store_at(out, outer_y).compute_at(out, y);
       })},
      {"In tiles", trace_of([](const Stage2& across, const Stage2& out) {
         across.compute_at(out.tile(x, y, outer_x, outer_y, x, y, 4, 4), outer_x);
       })}};
  std::ostringstream svg;
  svg << "<svg xmlns='http://www.w3.org/2000/svg' width='900' height='350' font-family='sans-serif' font-size='13'>\n"
      << "<rect width='100%' height='100%' fill='white'/>\n";
  draw_text(svg, 10, 110, "across");
  draw_text(svg, 10, 265, "out");
  for (int left = 70; const auto& [title, trace] : panels) {
    draw_text(svg, left, 20, title, " font-weight='bold'");
    draw_grid(svg, trace.across, trace.stores, left, 30);
    draw_grid(svg, trace.out, trace.stores, left, 200);
    draw_text(svg, left, 340, std::to_string(trace.stores - side * side) + " points of across");
    left += panel_width;
  }
  return svg.str() + "</svg>\n";
}

}  // namespace

int main(int argc, char** argv) {
  if (argc < 2) return std::cout << picture() ? 0 : 1;
  std::ostringstream kept;
  kept << std::ifstream(argv[1]).rdbuf();
  if (kept.str() == picture()) return 0;
  std::cerr << "Run: " << argv[0] << " > " << argv[1] << '\n';
  return 1;
}
