# For .github/workflows/ in a project whose `make` builds firmware.elf, with `gate` copied to ci/.
# The runner needs sonde on its PATH: see docs/install.md.
name: instructions
on: pull_request

jobs:
  gate:
    runs-on: ubuntu-latest
    steps:
      - run: sudo apt-get update && sudo apt-get install -y gcc-arm-none-eabi qemu-system-arm lcov
      - uses: actions/checkout@v4
        with: {path: before, ref: "${{ github.base_ref }}"}
      - uses: actions/checkout@v4
        with: {path: after}
      - run: make -C before && make -C after
      - run: after/ci/gate before/firmware.elf after/firmware.elf
      # The toolchain's libraries have lines too, but genhtml cannot find their sources.
      - run: |
          lcov --extract coverage.info "$PWD/after/*" --output-file own.info
          genhtml own.info --output-directory coverage
        if: always()
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: profile
          path: |
            *.sonde
            report.txt
            coverage/
