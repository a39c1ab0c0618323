#include "driver/dump.hpp"

#include "loop/support/files.hpp"

#include <map>
#include <mutex>

namespace weft::ir::driver {

namespace {

int count_use(const std::string& prefix) {
  static std::mutex mutex;
  static std::map<std::string, int> uses;
  const std::lock_guard lock(mutex);
  return ++uses[prefix];
}

}  // namespace

Dump::Dump(std::string_view pipeline_name) {
  const std::string directory = environment("WEFT_DUMP_DIR");
  if (directory.empty()) return;
  prefix_ = directory + "/" + plain_name(pipeline_name);
  if (const int use = count_use(prefix_); use > 1) prefix_ += "-" + std::to_string(use);
}

void Dump::write(std::string_view suffix, std::string_view text) {
  ++files_;
  PendingFile(prefix_ + (files_ < 10 ? ".0" : ".") + std::to_string(files_) + "-" + std::string(suffix), text).commit();
}

bool verifies_each_pass() {
  const std::string value = environment("WEFT_VERIFY_PASSES");
  return !value.empty() && value != "0";
}

}  // namespace weft::ir::driver
