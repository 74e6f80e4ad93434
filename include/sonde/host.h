/* For the untrusted application that hosts an enclave. Link with -lsonde-host. */
#ifndef SONDE_HOST_H
#define SONDE_HOST_H

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

/*
 * Maps the region of the recorder that started this program, to be passed with its size to
 * sonde_enclave_attach(). Returns null with errno set: to ENOENT if there is no recorder.
 */
void *sonde_host_region(size_t *size);

/*
 * Appends bytes from sonde_enclave_copy_out() to a file, which is private to its owner if it is
 * new. Returns 0, or -1 with errno set.
 */
int sonde_host_append(const char *path, const void *bytes, size_t size);

#ifdef __cplusplus
}
#endif

#endif
