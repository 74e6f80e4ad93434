library_files += files(
  'child.c',
  'compressed.c',
  'files.c',
  'heap.c',
  'kept_files.c',
  'outfile.c',
  'safe_path.c',
  'sockets.c',
  'text_file.c',
  'time.c',
  'workers.c',
)

if found['libmicrohttpd'].found()
  library_files += files('http_server.c')
  library_dependencies += found['libmicrohttpd'].partial_dependency(compile_args: true)

  # Nothing links this. It lets the linters see the other build's file.
  static_library(
    'without_server',
    'http_server_absent.c',
    include_directories: include_directories('..'),
    build_by_default: get_option('tests'),
  )
else
  library_files += files('http_server_absent.c')
endif
