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
  stand_in_files += files('http_server_absent.c')
else
  library_files += files('http_server_absent.c')
endif
