/* Which image an enclave is, read from its own ELF headers. */
#ifndef SONDE_ENCLAVE_IDENTITY_H
#define SONDE_ENCLAVE_IDENTITY_H

#include "../core/shared.h"

/*
 * Fills in the address as linked, the size and the build id of the module that starts at a loaded
 * ELF header. Returns false, and changes nothing, if the image has no build id that fits.
 */
SONDE_INTERNAL bool sonde_identity_read(const void *elf_header, struct sonde_module_notice *module);

#endif
