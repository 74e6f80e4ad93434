library_files += files(
  'debug_sections.c',
  'debuginfod.c',
  'disassembly.c',
  'exception_frame.c',
  'exclusion.c',
  'frame_index.c',
  'given_images.c',
  'go_binary.c',
  'go_table.c',
  'image.c',
  'image_cache.c',
  'inlining.c',
  'jit_code.c',
  'kernel.c',
  'late_lines.c',
  'lines.c',
  'list.c',
  'load_bias.c',
  'mini_debug.c',
  'names.c',
  'needed.c',
  'overlap.c',
  'scopes.c',
  'sections.c',
  'stubs.c',
  'symbolizer.c',
  'table.c',
  'thread_root.c',
  'thumb.c',
  'unmasking.c',
  'unwind.c',
  'unwind_table.c',
)

library_dependencies += [found['zydis'], found['libdeflate']]
library_dependencies += is_static ? found['capstone'] : dependency('dl')
foreach need : ['capstone', 'libdeflate', 'zydis']
  config.set10('HAVE_' + need.to_upper(), found[need].found())
endforeach
