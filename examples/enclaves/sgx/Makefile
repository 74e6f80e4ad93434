# make -f PATH/Makefile [SONDE=1] [SGX_MODE=HW]: builds in the current folder. The variables have
# the names that the SDK's samples use, and only the last lines are for sonde.

here := $(dir $(lastword $(MAKEFILE_LIST)))
vpath %.c $(here) $(here)..

SGX_SDK ?= /opt/intel/sgxsdk
SGX_MODE ?= SIM
SGX_EDGER8R := $(SGX_SDK)/bin/x64/sgx_edger8r
CFLAGS ?= -O2 -g

libraries := $(SGX_SDK)/lib64
common_flags := -Wall -Wextra -Werror -I. -I$(SGX_SDK)/include

# On hardware, the untrusted runtime is the system's.
ifneq ($(SGX_MODE),HW)
simulated := _sim
App_Link_Flags := -Wl,--disable-new-dtags,-rpath,$(libraries)
endif

App_Name := host
App_Link_Flags += -L$(libraries) -lsgx_urts$(simulated) -pthread

Enclave_Name := vault.so
Enclave_C_Objects := vault_t.o vault.o work.o
Enclave_C_Flags := $(common_flags) -I$(SGX_SDK)/include/tlibc -nostdinc -fpie -fvisibility=hidden
Enclave_Link_Flags := -nostdlib -static-pie -L$(libraries) \
    -Wl,--whole-archive,-lsgx_trts$(simulated),--no-whole-archive \
    -Wl,--start-group,-lsgx_tstdc,-lsgx_tcxx,-lsgx_tcrypto,-lsgx_tservice$(simulated),--end-group \
    -Wl,--entry=enclave_entry,--defsym=__ImageBase=0,--export-dynamic,-Bsymbolic \
    -Wl,--no-undefined,--gc-sections,-z,now,-z,noexecstack

.PHONY: all
all: $(App_Name) vault.signed.so

%_t.c %_t.h %_u.c %_u.h: $(here)%.edl
	$(SGX_EDGER8R) $<

host.o vault_u.o: %.o: %.c vault_u.h
	$(CC) $(CFLAGS) $(common_flags) -c $< -o $@

$(App_Name): host.o vault_u.o
	$(CC) $^ $(App_Link_Flags) -o $@

$(Enclave_C_Objects): %.o: %.c vault_t.h
	$(CC) $(CFLAGS) $(Enclave_C_Flags) -c $< -o $@

$(Enclave_Name): $(Enclave_C_Objects)
	$(CC) $^ $(Enclave_Link_Flags) -o $@

test-key.pem:
	openssl genrsa -3 -out $@ 3072

vault.signed.so: $(Enclave_Name) test-key.pem
	$(SGX_SDK)/bin/x64/sgx_sign sign -enclave $< -key test-key.pem -config $(here)vault.xml -out $@

SONDE_PROBE ?= $(or $(wildcard $(here)../../../probe), \
                    $(shell pkg-config --variable=sourcedir sonde-probe))
include $(SONDE_PROBE)/ports/sgx/sonde.mk
