#pragma once

#include <string>
#include <vector>

namespace bench {

/// Runs a program to its end, and gives what it printed. Throws if it fails.
std::string output_of(std::vector<std::string> command);

}  // namespace bench
