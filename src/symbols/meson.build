library_files += files(
    'image.c',
    'library.c',
    'kernel.c',
    'lines.c',
    'list.c',
    'namer.c',
    'names.c',
    'placement.c',
    'table.c',
    'thumb.c',
    'unmasking.c',
    'unwind.c',
)

# Without it, skid on x86 is never more than probable.
zydis = compiler.find_library('Zydis', has_headers: 'Zydis/Zydis.h', required: false)
library_dependencies += zydis
config.set10('HAVE_ZYDIS', zydis.found())
