// WEFT_DUMP_DIR: one numbered file for each pass of a compilation.
#pragma once

#include <string>
#include <string_view>

namespace weft::ir::driver {

/// Writes `NAME.01-loops.py` and so on. A process's later compilations of one name are `NAME-2`, `NAME-3`...
class Dump {
 public:
  explicit Dump(std::string_view pipeline_name);

  bool is_on() const { return !prefix_.empty(); }
  /// `suffix` is the pass and an extension.
  void write(std::string_view suffix, std::string_view text);

 private:
  std::string prefix_;
  int files_ = 0;
};

/// WEFT_VERIFY_PASSES: whether to verify after every pass, and not only where a language ends.
bool verifies_each_pass();

}  // namespace weft::ir::driver
