global-incdirs-y += .
srcs-y += sealer.c $(abspath ../../work.c)

ifdef SONDE_SOURCE
include $(SONDE_SOURCE)/ports/optee/sub.mk
endif
