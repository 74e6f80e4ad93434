commands = [
  'annotate', 'archive', 'callers', 'diff', 'dump', 'export', 'import', 'info', 'push', 'replay', 'report',
  'slowest', 'tree', 'view', 'waits',
]
if get_option('capture')
  commands += ['bench', 'cc', 'control', 'doctor', 'record', 'top']
endif
pages = ['sonde.1']
foreach command : commands
  pages += 'sonde-' + command + '.1'
endforeach

# They are made from the program's help, so a cross build needs an emulator.
emulator = meson.get_external_property('emulator', '')
if meson.can_run_host_binaries() or emulator != ''
  custom_target(
    'man pages',
    output: pages,
    command: [find_program('python3'), files('manual.py'), sonde, '@OUTDIR@', '@OUTPUT@'],
    env: {'ASAN_OPTIONS': 'detect_leaks=0', 'EMULATOR': emulator},
    install: true,
    install_dir: get_option('mandir') / 'man1',
  )
endif

data = get_option('datadir')
install_data('sonde.bash', rename: 'sonde', install_dir: data / 'bash-completion/completions')

# Debian's zsh looks in the first of these for packages, and in the second under /usr/local.
zsh_folder = get_option('prefix') == '/usr' ? 'zsh/vendor-completions' : 'zsh/site-functions'
install_data('sonde.zsh', rename: '_sonde', install_dir: data / zsh_folder)

install_data('../README.md', '../LICENSE', install_dir: data / 'doc/sonde')
install_subdir('../docs', install_dir: data / 'doc/sonde')
install_subdir('../examples', install_dir: data / 'doc/sonde')

if not get_option('capture')
  subdir_done()
endif

pkgconfig = import('pkgconfig')
pkgconfig.generate(
  name: 'sonde-probe',
  description: 'Headers for a program that sonde profiles, and the probe as source',
  variables: {'sourcedir': '${prefix}' / probe_source_dir},
)
pkgconfig.generate(
  host_library,
  name: 'sonde-host',
  description: 'For the host application of an enclave that sonde profiles',
)
