#include <weft/loop.hpp>

namespace weft::ir::loop {

std::vector<weft_argument_info> argument_infos(const Module& module) {
  std::vector<weft_argument_info> infos;
  for (const auto& [variable, storage, layout] : module.arguments) {
    if (variable) {
      infos.push_back(
          {variable->variable->name.c_str(), WEFT_SCALAR_ARGUMENT, static_cast<int32_t>(variable->type), 0, 0, 0});
    } else {
      infos.push_back({storage->name.c_str(), is_writable(*storage) ? WEFT_OUTPUT_ARGUMENT : WEFT_INPUT_ARGUMENT,
                       static_cast<int32_t>(storage->type), storage->rank, layout.any_stride, layout.interleaved});
    }
  }
  return infos;
}

}  // namespace weft::ir::loop
