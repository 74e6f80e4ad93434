library_files += files(
    'batcher.c',
    'catalog.c',
    'catalog_codec.c',
    'chunk.c',
    'columns.c',
    'event.c',
    'index.c',
    'packer.c',
    'reader.c',
    'ring.c',
    'section.c',
    'writer.c',
)
