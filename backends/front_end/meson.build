front_end_settings = {'dependencies': weft_dep, 'gnu_symbol_visibility': 'hidden', 'pic': true}
front_end_lib = static_library('weft-front-end', 'definitions.cpp', kwargs: front_end_settings)
schedule_source_lib = static_library(
  'weft-schedule-source',
  'source.cpp',
  'source_names.cpp',
  include_directories: backends_include,
  kwargs: front_end_settings,
)
