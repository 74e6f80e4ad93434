capture_files += files(
  'names.c',
  'requirements.c',
  'syscall_catalog.c',
  'syscall_events.c',
  'syscalls.c',
  'totals.c',
)

bpf = get_option('bpf').require(
  host_machine.cpu_family() in ['x86_64', 'aarch64'],
  error_message: 'the BPF programs know x86-64 and AArch64',
)
libbpf = found['libbpf']
clang = found['clang']
bpftool = found['bpftool']

bpf_lacks = []
foreach need : ['libbpf', 'clang', 'bpftool']
  if bpf.disabled() or not found[need].found()
    bpf_lacks += packages[need]
  endif
endforeach
config.set_quoted('BPF_LACKS', ', '.join(bpf_lacks))

if bpf_lacks.length() > 0
  capture_files += files('bpf_tracer_absent.c')
  subdir_done()
endif

# Nothing links this. It keeps the stand-in from falling behind its header.
static_library(
  'without_bpf',
  'bpf_tracer_absent.c',
  include_directories: include_directories('../..'),
  build_by_default: get_option('tests'),
)

# <linux/bpf.h> needs <asm/types.h>, which Debian keeps in a folder for each processor.
multiarch = run_command(compiler.cmd_array(), '-print-multiarch', check: false).stdout().strip()
compiled = custom_target(
  input: 'bpf/programs.bpf.c',
  output: 'programs.debug.o',
  depfile: 'programs.d',
  command: [
    clang, '--target=bpf', '-mcpu=v3', '-ffreestanding', '-O2', '-g', '-Wall',
    '-DHOST_' + host_machine.cpu_family(),
    '-I' + meson.project_source_root() / 'src',
    '-idirafter', libbpf.get_variable('includedir'),
    '-idirafter', meson.get_external_property('sys_root', '') + '/usr/include' / multiarch,
    '-ffile-prefix-map=' + meson.project_source_root() + '/=',
    '-MD', '-MF', '@DEPFILE@', '-c', '@INPUT@', '-o', '@OUTPUT@',
  ],
)

# Linking keeps the BTF and drops the DWARF.
linked = custom_target(
  input: compiled,
  output: 'programs.o',
  command: [bpftool, 'gen', 'object', '@OUTPUT@', '@INPUT@'],
)
skeleton = custom_target(
  input: linked,
  output: 'programs.skel.h',
  command: [bpftool, 'gen', 'skeleton', '@INPUT@', 'name', 'programs'],
  capture: true,
)

capture_dependencies += libbpf
capture_files += [files('bpf_tracer.c'), skeleton]
