# Builds the firmware and the simulated probe in the current folder: make -f path/to/Makefile
HERE := $(dir $(lastword $(MAKEFILE_LIST)))
FIRMWARE := $(HERE)firmware

ARM_FLAGS := -mcpu=cortex-m4 -mthumb -O2 -g -Wall -Wextra -ffreestanding -nostdlib \
	-I$(FIRMWARE) -T$(FIRMWARE)/stm32f4.ld -Wl,--build-id,--no-warn-rwx-segments
BOARD := $(FIRMWARE)/board.c $(FIRMWARE)/stm32f4.ld $(wildcard $(FIRMWARE)/*.h)

all: kem.elf probe.so

kem.elf: $(addprefix $(FIRMWARE)/,main.c keccak.c ntt.c poly.S) $(BOARD)
	arm-none-eabi-gcc $(ARM_FLAGS) -o $@ $(filter %.c %.S,$^) -lgcc

# Any other firmware of one file.
%.elf: %.c $(BOARD)
	arm-none-eabi-gcc $(ARM_FLAGS) -o $@ $(filter %.c,$^) -lgcc

%.bin: %.elf
	arm-none-eabi-objcopy -O binary $< $@

probe.so: $(wildcard $(HERE)simulator/*.[ch])
	$(CC) -O2 -g -Wall -Wextra -shared -fPIC -Wl,-Bsymbolic -o $@ $(filter %.c,$^) -lunicorn -lm
