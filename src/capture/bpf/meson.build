# How the sources' BPF programs are built, if they can be.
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

has_bpf = bpf_lacks.length() == 0
if not has_bpf
  subdir_done()
endif

# <linux/bpf.h> needs <asm/types.h>, which Debian keeps in a folder for each processor.
multiarch = run_command(compiler.cmd_array(), '-print-multiarch', check: false).stdout().strip()
bpf_compile = [
  clang, '--target=bpf', '-mcpu=v3', '-ffreestanding', '-O2', '-g', '-Wall',
  '-DHOST_' + host_machine.cpu_family(),
  '-I' + meson.project_source_root() / 'src',
  '-idirafter', libbpf.get_variable('includedir'),
  '-idirafter', meson.get_external_property('sys_root', '') + '/usr/include' / multiarch,
  '-ffile-prefix-map=' + meson.project_source_root() + '/=',
  '-MD', '-MF', '@DEPFILE@', '-c', '@INPUT@', '-o', '@OUTPUT@',
]

bpf_sources = {
  'programs': '../syscalls/bpf/programs.bpf.c',
  'trap_programs': '../calls/patching/bpf/traps.bpf.c',
  'watcher_programs': '../samples/bpf/watcher.bpf.c',
}

bpf_skeletons = {}
foreach name, source : bpf_sources
  compiled = custom_target(
    input: source,
    output: name + '.debug.o',
    depfile: name + '.d',
    command: bpf_compile,
  )

  # Linking keeps the BTF and drops the DWARF.
  linked = custom_target(
    input: compiled,
    output: name + '.o',
    command: [bpftool, 'gen', 'object', '@OUTPUT@', '@INPUT@'],
  )
  skeleton = custom_target(
    input: linked,
    output: name + '.skel.h',
    command: [bpftool, 'gen', 'skeleton', '@INPUT@', 'name', name],
    capture: true,
  )
  bpf_skeletons += {name: skeleton}
endforeach

capture_dependencies += libbpf
