// What the tests of `explain` and of the profiler share.
#pragma once

#include <weft/cpu.hpp>

#include "backends/cpu/support.hpp"

namespace weft::test {

inline const Var x{"x"}, y{"y"}, xi{"xi"}, yi{"yi"}, strip{"strip"};

/// Each label, and how a report spells it.
inline const std::vector<std::pair<std::string, std::string>> awkward_labels{
    {R"(say "it's")", R"(say "it's")"},
    {"</script><b>&amp;<!--", "</script><b>&amp;<!--"},
    {R"(back\slash\)", R"(back\slash\)"},
    {"line\nbreak\x1b[2J\x7f", R"(line\x0abreak\x1b[2J\x7f)"},
    {std::string("nul\0byte", 8), R"(nul\x00byte)"},
    {"bad\xff\xc0\xaf\xed\xa0\x80\xe2\x82", R"(bad\xff\xc0\xaf\xed\xa0\x80\xe2\x82)"},
    {"*/ #error %s%n {} /*", "*/ #error %s%n {} /*"},
    {"gr\u00fcn \u65e5 \U0001f9f5", "gr\u00fcn \u65e5 \U0001f9f5"},
};

/// The pipeline, its Input, its Funcs and a loop all have the label.
inline auto labelled(const std::string& label, const std::string& name) {
  const Input<float, 1> in{label};
  const Var v{label};
  Func<float, 1> inlined{label + "1"};
  Func<float, 1> stored{label + "2"};
  Func<float, 1> out{label + "3"};
  inlined(v) = in(v) + 1;
  stored(v) = inlined(v) * 2;
  out(v) = stored(v) + stored(v + 1);
  stored.compute_root();
  return Pipeline{name, inputs(in), outputs(out)};
}

struct Blur {
  Blur() {
    across(x, y) = edge(x - 1, y) + edge(x + 1, y);
    out(x, y) = across(x, y - 1) + across(x, y) + across(x, y + 1);
  }
  auto pipeline() const { return Pipeline{"blur", inputs(src), outputs(out)}; }

  Input<float, 2> src{"src"};
  Func<float, 2> edge = repeat_edge(src), across{"across"}, out{"out"};
};

}  // namespace weft::test
