# The program finds the probe's files by these paths, so that an installation can be moved.
relative_path = [find_program('realpath'), '--canonicalize-missing', '--relative-to']
installed_program_dir = get_option('prefix') / get_option('bindir')
places = {
  'SOURCE_FROM_BUILD': [meson.project_build_root(), meson.project_source_root()],
  'LIBRARIES_FROM_PROGRAM': [installed_program_dir, get_option('prefix') / probe_library_dir],
  'INCLUDES_FROM_PROGRAM': [installed_program_dir, get_option('prefix') / get_option('includedir')],
  'SOURCES_FROM_PROGRAM': [installed_program_dir, get_option('prefix') / probe_source_dir],
}

config = configuration_data()
config.set_quoted('SONDE_VERSION', meson.project_version())
config.set_quoted('HOST_CPU', host_machine.cpu_family())
foreach name, ends : places
  config.set_quoted(name, run_command(relative_path, ends, check: true).stdout().strip())
endforeach

# What reads goes in one library, and what records in another that uses it.
library_files = []
capture_files = []
library_dependencies = [
  dependency('libelf'),
  dependency('libdw'),
  dependency('libzstd'),
  dependency('zlib'),
  dependency('threads'),
  compiler.find_library('iberty'),
  compiler.find_library('m'),
]

subdir('base')
subdir('os')
subdir('model')
subdir('symbols')
subdir('file')
subdir('decode')
subdir('input')
subdir('analysis')
subdir('views')
if get_option('capture')
  capture_dependencies = [dependency('ncursesw')]
  subdir('instrument')
  subdir('capture')
  subdir('bench')
endif
subdir('cli')

configure_file(output: 'config.h', configuration: config)
library_includes = [include_directories('.', '../probe'), public_includes]

# Linked whole, so that a build without capture fails if any part of this needs some.
libsonde = declare_dependency(
  link_whole: static_library(
    'sonde-reading',
    library_files,
    include_directories: library_includes,
    dependencies: library_dependencies,
  ),
  include_directories: library_includes,
  dependencies: library_dependencies,
)

if get_option('capture')
  libsonde = declare_dependency(
    link_with: static_library(
      'sonde-capture',
      capture_files,
      include_directories: library_includes,
      dependencies: [library_dependencies, capture_dependencies],
    ),
    dependencies: [libsonde, capture_dependencies],
  )
endif
