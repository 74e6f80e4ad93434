# make -f PATH/Makefile [SGX_MODE=HW]: builds in the current folder, with probes, and with the Open
# Enclave SDK that pkg-config finds.

here := $(dir $(lastword $(MAKEFILE_LIST)))
vpath %.c $(here) $(here)..
vpath vault.c $(here)../sgx

CC := clang
CFLAGS ?= -O2 -g
warnings := -Wall -Wextra -Werror

SONDE_PROBE ?= $(or $(wildcard $(here)../../../probe), \
                    $(shell pkg-config --variable=sourcedir sonde-probe))
sonde_include := $(or $(wildcard $(SONDE_PROBE)/../include), \
                      $(shell pkg-config --variable=includedir sonde-probe))

sdk := $(shell pkg-config oeenclave-clang --variable=prefix)
sdk_include := $(shell pkg-config oeenclave-clang --variable=includedir)
enclave_flags := $(warnings) -I. $(shell pkg-config oeenclave-clang --cflags)
enclave_libraries := $(shell pkg-config oeenclave-clang --libs) \
                     $(shell pkg-config oeenclave-clang --variable=mbedtlslibs)
host_flags := $(warnings) -I. $(shell pkg-config oehost-clang --cflags) \
              $(if $(filter HW,$(SGX_MODE)),-DON_HARDWARE)

.PHONY: all
all: host vault.signed.so

%_t.c %_t.h %_u.c %_u.h: $(here)%.edl
	$(sdk)/bin/oeedger8r $< --search-path $(sdk_include) \
	    --search-path $(sdk_include)/openenclave/edl/sgx --search-path $(SONDE_PROBE)/ports/sgx

host.o vault_u.o: %.o: %.c vault_u.h
	$(CC) $(CFLAGS) $(host_flags) -c $< -o $@

sonde_host.o: $(SONDE_PROBE)/host/host.c
	$(CC) $(CFLAGS) $(warnings) -idirafter $(sonde_include) -c $< -o $@

host: host.o vault_u.o sonde_host.o
	$(CC) $^ $(shell pkg-config oehost-clang --libs) -o $@

vault_t.o vault.o work.o: %.o: %.c vault_t.h
	$(CC) $(CFLAGS) $(enclave_flags) -finstrument-functions-after-inlining -c $< -o $@

sonde_enclave.o: $(SONDE_PROBE)/ports/openenclave/enclave.c
	$(CC) $(CFLAGS) $(enclave_flags) -idirafter $(sonde_include) -c $< -o $@

vault.so: vault_t.o vault.o work.o sonde_enclave.o
	$(CC) $^ $(enclave_libraries) -o $@

test-key.pem:
	openssl genrsa -3 -out $@ 3072

vault.signed.so: vault.so test-key.pem
	$(sdk)/bin/oesign sign -e $< -k test-key.pem -c $(here)vault.conf -o $@
