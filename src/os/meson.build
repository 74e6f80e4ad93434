library_files += files(
  'child.c',
  'compressed.c',
  'files.c',
  'heap.c',
  'outfile.c',
  'safe_path.c',
  'sockets.c',
  'text_file.c',
  'time.c',
  'workers.c',
)
