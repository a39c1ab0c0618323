#include <weft/detail/library.hpp>

#include "loop/support/files.hpp"

#include <algorithm>
#include <list>
#include <set>

namespace weft {

std::vector<Target> detail::parse_targets(std::string_view list) {
  std::vector<Target> targets;
  for (size_t start = 0; start <= list.size();) {
    const size_t end = std::min(list.find(',', start), list.size());
    std::string_view name = list.substr(start, end - start);
    while (name.starts_with(' ')) name.remove_prefix(1);
    const Target target(name);
    if (std::ranges::find(targets, target) == targets.end()) targets.push_back(target);
    if (target.architecture() != targets.front().architecture()) {
      throw Error(Errc::bad_argument, "one object cannot hold code for both x86-64 and AArch64, as \"" +
                                          std::string(list) + "\" asks: write one for each");
    }
    start = end + 1;
  }
  std::ranges::sort(targets, std::greater{}, [](const Target& one) { return std::pair(one.isa(), one.is_host()); });
  return targets;
}

void detail::write_libraries(std::span<const Library> libraries, const std::string& directory) {
  std::set<std::string> names;
  std::list<ir::PendingFile> files;
  for (const Library& library : libraries) {
    if (!names.insert(library.name).second) {
      throw Error(Errc::bad_argument, "two pipelines are named \"" + library.name + "\", and would share their files");
    }
    files.emplace_back(std::filesystem::path(directory) / (library.name + library.extension), library.object);
    if (!library.header.empty())
      files.emplace_back(std::filesystem::path(directory) / (library.name + ".h"), library.header);
  }
  for (ir::PendingFile& file : files) file.commit();
}

}  // namespace weft
