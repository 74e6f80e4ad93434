library_files += files(
  'debug_sections.c',
  'disassembly.c',
  'exception_frame.c',
  'exclusion.c',
  'frame_index.c',
  'given_images.c',
  'image.c',
  'image_cache.c',
  'kernel.c',
  'late_lines.c',
  'lines.c',
  'list.c',
  'load_bias.c',
  'names.c',
  'overlap.c',
  'sections.c',
  'stubs.c',
  'symbolizer.c',
  'table.c',
  'thumb.c',
  'unmasking.c',
  'unwind.c',
)

zydis = compiler.find_library('Zydis', has_headers: 'Zydis/Zydis.h', required: get_option('zydis'))
capstone = compiler.find_library('capstone', has_headers: 'capstone/capstone.h', required: get_option('capstone'))
libdeflate = dependency('libdeflate', required: get_option('libdeflate'))
library_dependencies += [zydis, libdeflate, dependency('dl')]
config.set10('HAVE_CAPSTONE', capstone.found())
config.set10('HAVE_LIBDEFLATE', libdeflate.found())
config.set10('HAVE_ZYDIS', zydis.found())
