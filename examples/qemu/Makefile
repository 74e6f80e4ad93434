# Builds both versions of the firmware in the current folder: make -f path/to/Makefile
SOURCE := $(dir $(lastword $(MAKEFILE_LIST)))firmware.c
FLAGS := -mcpu=cortex-m4 -mthumb -O2 -g -Wall -Wextra -ffreestanding -nostdlib -e reset \
	-Wl,--section-start=.vectors=0,-Ttext=0x10000,-Tbss=0x20000000

all: before.elf after.elf

before.elf: $(SOURCE)
	arm-none-eabi-gcc $(FLAGS) -o $@ $<

after.elf: $(SOURCE)
	arm-none-eabi-gcc $(FLAGS) -DSAVE_RAM -o $@ $<
