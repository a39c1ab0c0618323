vulkan_lib = static_library(
  'weft-vulkan',
  'backend.cpp',
  has_vulkan ? 'spirv.cpp' : [],
  cpp_args: '-DWEFT_HAS_VULKAN=@0@'.format(has_vulkan.to_int()),
  kwargs: llvm_settings,
)
