/*
 * A secure world on QEMU's virt board. Its code, stack and the probe's state are in secure RAM. It
 * has no clock: events go out, and the recorder's counter comes in, through normal RAM.
 */
#include "../work.h"

#include <sonde/enclave.h>

#define SECURE_RAM 0x0e000000
#define SECURE_RAM_SIZE (16 << 20)
#define REGION 0x44000000 /* 64 MiB into normal RAM */
#define REGION_SIZE (4 << 20)
#define ROUNDS 5000

/* start.S ends the emulator with this status. */
SONDE_NO_TRACE int secure_main(void)
{
    static uint64_t memory[SONDE_ENCLAVE_MEMORY(1) / sizeof(uint64_t)];
    static struct sonde_enclave_port port;
    uint32_t state = 1;

    port.memory = memory;
    port.memory_size = sizeof(memory);
    port.enclave = (const void *)SECURE_RAM;
    port.enclave_size = SECURE_RAM_SIZE;

    enum sonde_enclave_result result;
    do {
        result = sonde_enclave_attach(&port, (void *)REGION, REGION_SIZE);
    } while (result == SONDE_ENCLAVE_NO_RECORDER);

    for (int round = 0; round < ROUNDS; round++)
        state = seal(state);
    sonde_enclave_stop();
    return state ? (int)result : -1;
}
