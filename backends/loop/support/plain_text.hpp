#pragma once

#include <string>
#include <string_view>

namespace weft::ir::loop {

/// A label as printable UTF-8 on one line. Each byte that is a control, or is not valid UTF-8, is spelled "\xNN".
std::string plain_text(std::string_view label);

}  // namespace weft::ir::loop
