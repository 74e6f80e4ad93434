# Builds the example's two sides into ./client, with what the port's fragments add to each.
sm = -application
include $(SONDE_SOURCE)/ports/optee/client.mk
ifndef UNTRACED
include $(SONDE_SOURCE)/ports/optee/sub.mk
endif

here := $(dir $(firstword $(MAKEFILE_LIST)))
example := $(SONDE_SOURCE)/../examples/enclaves
flags := -g -Wall -Wextra -Werror -I. -I$(example)/optee/ta

client:
	for name in tee_client_api tee_internal_api arm_user_sysreg; do \
		ln -sf $(here)stand_in.h $$name.h; done
	gcc $(flags) '-D__unused=__attribute__((unused))' $(cppflags$(sm)) $(cflags$(sm)) \
		$(cppflags-$(sonde-glue)-y) -c $(srcs-y) $(example)/optee/ta/sealer.c $(example)/work.c
	gcc $(flags) -c $(here)stand_in.c
	ar rc libteec.a stand_in.o
	rm stand_in.o
	gcc $(flags) $(example)/optee/client/main.c -L. $(LDADD) *.o \
		$(addprefix -Xlinker ,$(link-ldflags$(sm))) -o $@
