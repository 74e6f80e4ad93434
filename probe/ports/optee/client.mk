# Makes a client save the traces of its trusted applications. Include this in a Makefile that
# links with $(LDADD), as OP-TEE's samples do; any other can add $(SONDE_LDADD) to its link.
SONDE_LDADD := $(abspath $(dir $(lastword $(MAKEFILE_LIST))))/client.c \
	-I$(TEEC_EXPORT)/include -L$(TEEC_EXPORT)/lib -lteec -pthread \
	-Wl,--wrap=TEEC_OpenSession,--wrap=TEEC_InvokeCommand,--wrap=TEEC_CloseSession

LDADD += $(SONDE_LDADD)
