library_files += files(
    'disassembly.c',
    'exception_frame.c',
    'given.c',
    'image.c',
    'inflated.c',
    'library.c',
    'kernel.c',
    'lines.c',
    'list.c',
    'namer.c',
    'names.c',
    'overlap.c',
    'placement.c',
    'sections.c',
    'stubs.c',
    'table.c',
    'thumb.c',
    'unmasking.c',
    'unwind.c',
)

zydis = compiler.find_library('Zydis', has_headers: 'Zydis/Zydis.h', required: get_option('zydis'))
capstone = compiler.find_library('capstone', has_headers: 'capstone/capstone.h', required: get_option('capstone'))
libdeflate = dependency('libdeflate', required: get_option('libdeflate'))
library_dependencies += [zydis, capstone, libdeflate]
config.set10('HAVE_CAPSTONE', capstone.found())
config.set10('HAVE_LIBDEFLATE', libdeflate.found())
config.set10('HAVE_ZYDIS', zydis.found())
