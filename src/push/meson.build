library_files += files('background_thread.c', 'pyroscope.c', 'sender.c', 'spool.c')

# Only its header is used: the library is loaded when it is needed, which a static program cannot do.
if found['libcurl'].found() and not is_static
  library_files += files('http.c')
  library_dependencies += found['libcurl'].partial_dependency(compile_args: true, includes: true)
  stand_in_files += files('http_absent.c')
else
  library_files += files('http_absent.c')
endif
