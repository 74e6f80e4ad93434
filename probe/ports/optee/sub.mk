# Traces a trusted application. Include this in its top sub.mk; docs/optee.md has the settings.
SONDE_BUFFER ?= 262144
SONDE_ADAPTIVE ?= n
SONDE_FREQUENT ?= 1000
SONDE_SHORT ?= 10

# Only a core with CFG_FTRACE_SUPPORT lets applications read the counter. Whatever is built with
# such a core's kit reads it already, so this adds no way to be killed.
SONDE_COUNTER ?= $(if $(filter y-ta_arm%,$(CFG_FTRACE_SUPPORT)-$(sm)),y,n)

sonde-port := $(abspath $(dir $(lastword $(MAKEFILE_LIST))))
sonde-probe := $(abspath $(sonde-port)/../..)

# Beside the probe in sonde's own tree, or under the prefix once installed.
sonde-headers := $(wildcard $(addsuffix /include/sonde,$(sonde-probe)/.. $(sonde-probe)/../../..))
SONDE_INCLUDE ?= $(abspath $(dir $(firstword $(sonde-headers))))

sonde-glue := $(sonde-port)/application.c
srcs-y += $(sonde-probe)/enclave/whole.c $(sonde-glue)

# Last, since it may be /usr/include.
cppflags$(sm) += -idirafter $(SONDE_INCLUDE)

# The kit's own entry never returns, so it would seem to run from one command to the next.
cflags$(sm) += -finstrument-functions
cxxflags$(sm) += -finstrument-functions
cflags-remove-$(link-out-dir$(sm))/user_ta_header.o += -finstrument-functions
cflags-remove-$(sonde-glue)-y += -finstrument-functions

link-ldflags$(sm) += $(foreach entry,Create OpenSession CloseSession InvokeCommand, \
	--wrap=TA_$(entry)EntryPoint)

cppflags-$(sonde-glue)-y += -DSONDE_BUFFER=$(SONDE_BUFFER)
ifeq ($(SONDE_ADAPTIVE),y)
cppflags-$(sonde-glue)-y += -DSONDE_FREQUENT=$(SONDE_FREQUENT) -DSONDE_SHORT=$(SONDE_SHORT)
else ifneq ($(SONDE_ADAPTIVE),n)
$(error SONDE_ADAPTIVE is y or n)
endif

ifeq ($(SONDE_COUNTER),y)
cppflags-$(sonde-glue)-y += -DSONDE_COUNTER
else ifneq ($(SONDE_COUNTER),n)
$(error SONDE_COUNTER is y or n)
endif
