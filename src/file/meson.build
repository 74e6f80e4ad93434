library_files += files(
  'catalog_codec.c',
  'chunk.c',
  'chunk_order.c',
  'columns.c',
  'index.c',
  'packer.c',
  'raw.c',
  'reader.c',
  'ring.c',
  'section.c',
  'transcode.c',
  'writer.c',
)
