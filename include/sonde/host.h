/* For the untrusted application that hosts an enclave. Link with -lsonde-host. */
#ifndef SONDE_HOST_H
#define SONDE_HOST_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/*
 * Maps the region of the recorder that started this program, to be passed with its size to
 * sonde_enclave_attach(). Returns null with errno set: to ENOENT if there is no recorder.
 */
void *sonde_host_region(size_t *size);

/*
 * The OCALL of the SGX and Open Enclave ports, which only their enclaves call. It gives them all
 * one mapping of the region, or zeros if there is none, and says whether an enclave may read this
 * processor's time-stamp counter. It preserves errno, and is safe from any thread.
 */
void sonde_host_share_region(uint64_t *address, uint64_t *size, uint64_t *has_clock);

/*
 * Appends bytes from sonde_enclave_copy_out() to a file, which is private to its owner if it is
 * new. Returns 0, or -1 with errno set.
 */
int sonde_host_append(const char *path, const void *bytes, size_t size);

#ifdef __cplusplus
}
#endif

#endif
