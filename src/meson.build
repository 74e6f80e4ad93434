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
config.set10('IS_STATIC', is_static)
config.set_quoted('HOST_CPU', host_machine.cpu_family())
foreach name, ends : places
  config.set_quoted(name, run_command(relative_path, ends, check: true).stdout().strip())
endforeach

# What reads goes in one library, and what records in another that uses it.
library_files = []
capture_files = []

# What takes the place of a feature in a build that lacks it, for those that this build has.
stand_in_files = []

# Each need, and the feature that it serves. Those with no feature are required.
needs = {'libelf': '', 'libdw': '', 'iberty': '', 'unistring': '', 'libzstd': '', 'zlib': ''}
needs += {'liblzma': ''}
needs += {'zydis': 'zydis', 'capstone': 'capstone', 'libdeflate': 'libdeflate'}
needs += {'libmicrohttpd': 'serve', 'libcurl': 'push'}
if get_option('capture')
  needs += {'ncursesw': '', 'libseccomp': '', 'libbpf': 'bpf', 'clang': 'bpf', 'bpftool': 'bpf'}
endif

# The libraries that are not found by pkg-config: the name to link, and a header.
plain_libraries = {
  'iberty': ['iberty', []],
  'unistring': ['unistring', 'unistr.h'],
  'zydis': ['Zydis', 'Zydis/Zydis.h'],
  'capstone': ['capstone', 'capstone/capstone.h'],
}

found = {}
missing = []
foreach need, feature : needs
  is_required = feature == '' or get_option(feature).enabled()
  search = feature != '' and get_option(feature).disabled() ? get_option(feature) : false
  if need in ['clang', 'bpftool']
    part = find_program(need, '/usr/sbin' / need, native: true, required: search)
  elif need in plain_libraries
    library = plain_libraries[need]
    part = compiler.find_library(library[0], has_headers: library[1], required: search)
  else
    part = dependency(need, version: need == 'libbpf' ? '>= 1.0' : [], required: search)
  endif

  found += {need: part}
  config.set_quoted('PACKAGES_' + need.to_upper(), packages[need])
  if not part.found() and is_required
    missing += packages[need]
  elif not part.found()
    message('For the feature', feature + ', install', packages[need])
  endif
endforeach
if missing.length() > 0
  error('install these packages:\n  ' + '\n  '.join(missing))
endif

library_dependencies = [dependency('threads'), compiler.find_library('m', static: false)]
foreach need : ['libdw', 'libelf', 'iberty', 'unistring', 'libzstd', 'zlib', 'liblzma']
  library_dependencies += found[need]
endforeach

subdir('base')
subdir('os')
subdir('model')
subdir('symbols')
subdir('file')
subdir('decode')
subdir('input')
subdir('analysis')
subdir('views')
subdir('push')
if get_option('capture')
  capture_dependencies = [found['ncursesw'], found['libseccomp']]
  subdir('instrument')
  subdir('capture')
  subdir('bench')
endif
subdir('cli')

configure_file(output: 'config.h', configuration: config)
library_includes = [include_directories('.', '../probe'), public_includes]

# Nothing links this. It keeps the stand-ins from falling behind their headers, and shows them to
# the linters.
if stand_in_files.length() > 0
  static_library(
    'stand-ins',
    stand_in_files,
    include_directories: library_includes,
    dependencies: library_dependencies,
    build_by_default: get_option('tests'),
  )
endif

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
