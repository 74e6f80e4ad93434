# For a Makefile that follows the Intel SGX SDK's samples. Include this at its END, and import
# sonde.edl in the enclave's EDL file. Then `make SONDE=1` builds an enclave with probes, and plain
# `make` one without.
#
#   SONDE_THREADS   how many TCSs can be recorded; 64 by default
#   SONDE_FLAGS     how the enclave's code is instrumented

sonde_port := $(abspath $(dir $(lastword $(MAKEFILE_LIST))))
sonde_probe := $(abspath $(sonde_port)/../..)

# In the source tree, or installed. After the SDK's folders, since it may be /usr/include.
sonde_header := $(firstword $(wildcard $(sonde_probe)/../include/sonde/enclave.h \
                                       $(sonde_probe)/../../../include/sonde/enclave.h))
SONDE_INCLUDE ?= $(if $(sonde_header),-idirafter $(abspath $(dir $(sonde_header))/..))

SONDE_THREADS ?= 64

ifeq ($(findstring clang,$(shell $(CC) --version)),)
SONDE_FLAGS ?= -finstrument-functions -finstrument-functions-exclude-file-list=/libcxx/,/tlibc/
else
SONDE_FLAGS ?= -finstrument-functions-after-inlining
endif

# The rules above have already taken the plain name as a prerequisite.
SGX_EDGER8R += --search-path $(sonde_port)

$(App_Name): sonde_host.o

sonde_host.o: $(sonde_probe)/host/host.c
	$(CC) $(filter -m32 -m64,$(SGX_COMMON_FLAGS)) -O2 -fPIC $(SONDE_INCLUDE) -c $< -o $@

ifeq ($(SONDE),1)
sonde_stamp := .sonde-threads-$(SONDE_THREADS)
sonde_enclave_flags := $(filter -m32 -m64,$(SGX_COMMON_FLAGS)) $(Enclave_C_Flags)

Enclave_C_Flags += $(SONDE_FLAGS)
Enclave_Cpp_Flags += $(SONDE_FLAGS)
Enclave_Link_Flags += -Wl,--build-id

$(Enclave_Name): sonde_enclave.o

sonde_enclave.o: $(sonde_port)/enclave.c $(sonde_stamp)
	$(CC) $(sonde_enclave_flags) -O2 -g -DSONDE_ENCLAVE_THREADS=$(SONDE_THREADS) \
	    $(SONDE_INCLUDE) -c $< -o $@
else
sonde_stamp := .sonde-off
endif

# Changing SONDE builds the enclave again, so that no probe is left in one that is to be shipped.
$(Enclave_C_Objects) $(Enclave_Cpp_Objects) $(wildcard *_t.o */*_t.o): $(sonde_stamp)

$(sonde_stamp):
	@rm -f .sonde-off .sonde-threads-*
	@touch $@

.PHONY: sonde_clean
clean: sonde_clean
sonde_clean:
	@rm -f sonde_host.o sonde_enclave.o .sonde-off .sonde-threads-*
