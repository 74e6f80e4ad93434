O ?= .
CFLAGS += -O2 -Wall -Wextra -Werror -I../ta -I$(TEEC_EXPORT)/include
LDADD += -L$(TEEC_EXPORT)/lib -lteec

ifdef SONDE_SOURCE
include $(SONDE_SOURCE)/ports/optee/client.mk
endif

$(O)/client: main.c ../ta/sealer.h
	$(CROSS_COMPILE)gcc $(CFLAGS) $< $(LDADD) -o $@
