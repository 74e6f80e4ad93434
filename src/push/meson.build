library_files += files('background_thread.c', 'pyroscope.c', 'sender.c', 'spool.c')

# Only its header is used: the library is loaded when it is needed, which a static program cannot do.
if found['libcurl'].found() and not is_static
  library_files += files('http.c')
  library_dependencies += found['libcurl'].partial_dependency(compile_args: true, includes: true)

  # Nothing links this. It lets the linters see the other build's file.
  static_library(
    'without_curl',
    'http_absent.c',
    include_directories: include_directories('..'),
    build_by_default: get_option('tests'),
  )
else
  library_files += files('http_absent.c')
endif
