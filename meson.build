project(
  'sonde',
  'c',
  version: '0.1.0',
  license: 'MIT',
  meson_version: '>= 1.0',
  default_options: ['c_std=gnu11', 'warning_level=2', 'optimization=2', 'debug=true'],
)

compiler = meson.get_compiler('c')
add_project_arguments(
  '-D_GNU_SOURCE',
  compiler.get_supported_arguments(
    '-Wshadow',
    '-Wvla',
    '-Wformat=2',
    '-Wundef',
    '-Wno-format-truncation',
    '-Wno-missing-field-initializers',
  ),
  language: 'c',
)

public_includes = include_directories('include')
probe_library_dir = get_option('libdir') / 'sonde'
probe_source_dir = get_option('datadir') / 'sonde/probe'

if get_option('capture')
  subdir('probe')
  install_subdir('include/sonde', install_dir: get_option('includedir'))
endif
subdir('src')

sonde = executable('sonde', cli_files, dependencies: libsonde, install: true)

subdir('packaging')

if get_option('tests')
  assert(get_option('capture'), 'the test tools need -Dcapture=true')
  subdir('tests')
endif
