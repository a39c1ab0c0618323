#pragma once

#include "weftc/command_line.hpp"

namespace weft::weftc {

/// `weftc run`, on the text of a script and its name for messages.
void run_script(const std::string& text, const std::string& name, const CommandLine& line);

}  // namespace weft::weftc
