// An explanation in words, before it is laid out. Its strings hold users' labels as they were given.
#pragma once

#include <string>
#include <vector>

namespace weft::ir::explain {

struct Fact {
  std::string topic, text;
  bool needs_attention = false;
};

/// A Func, an Input or a constant Buffer.
struct Entry {
  std::string name;
  std::string role;   // "output", "inlined"
  std::string place;  // in the user's source
  std::vector<Fact> facts = {};

  // For the graph, which leaves out what is inlined.
  bool is_inlined = false;
  std::string caption = {};
  std::vector<size_t> sources = {};  // the entries that it reads, which come before it
};

struct NestLine {
  int depth = 0;
  std::string keyword, text;
  size_t entry = 0;
  bool operator==(const NestLine&) const = default;
};

struct Report {
  std::string name;
  std::vector<std::string> premises;  // what the figures rest on
  std::vector<Fact> findings;         // about the call as a whole
  std::vector<Entry> entries;
  std::vector<NestLine> nest;
};

std::string to_text(const Report& report);
std::string to_html(const Report& report);

}  // namespace weft::ir::explain
