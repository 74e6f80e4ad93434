project(
  'sonde',
  'c',
  version: '0.1.0',
  license: 'MIT',
  meson_version: '>= 1.0',
  default_options: [
    'c_std=gnu11',
    'warning_level=2',
    'optimization=2',
    'debug=true',
    'pkgconfig.relocatable=true',
  ],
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

# What to install for each need, as a message says it.
packages = {}
foreach line : import('fs').read('packaging/build-packages.txt').strip().split('\n')
  if not line.startswith('#')
    names = line.split()
    packages += {names[0]: '@0@ (Fedora: @1@; Arch: @2@)'.format(names[1], names[2], names[3])}
  endif
endforeach

is_static = get_option('prefer_static')
public_includes = include_directories('include')
probe_library_dir = get_option('libdir') / 'sonde'
probe_source_dir = get_option('datadir') / 'sonde/probe'

if get_option('capture')
  subdir('probe')
  install_subdir('include/sonde', install_dir: get_option('includedir'))
endif
subdir('src')

link_arguments = is_static ? ['-static'] : []
if get_option('b_sanitize') != 'none'
  # With less to load and relocate, each of the tests' runs starts a third sooner.
  link_arguments += '-no-pie'
  link_arguments += compiler.get_supported_link_arguments('-static-libasan', '-static-libubsan')
endif

sonde = executable(
  'sonde',
  cli_files,
  dependencies: libsonde,
  link_args: link_arguments,
  install: true,
)

# The program acts on the name that it is run by: see src/cli/compiler_names.c.
if get_option('capture')
  archivers = ['gcc-ar', 'gcc-ranlib', 'llvm-ar', 'llvm-ranlib']
  foreach tool : ['gcc', 'g++', 'clang', 'clang++', 'cc', 'c++'] + archivers
    custom_target(
      output: 'sonde-' + tool,
      command: ['ln', '-sf', 'sonde', '@OUTPUT@'],
      depends: sonde,
      build_by_default: true,
    )
    install_symlink('sonde-' + tool, pointing_to: 'sonde', install_dir: get_option('bindir'))
  endforeach
endif

subdir('packaging')

if get_option('tests')
  assert(get_option('capture'), 'the test tools need -Dcapture=true')
  subdir('tests')
endif
