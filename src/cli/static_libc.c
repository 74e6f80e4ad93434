/* Linked only into a static program. */
#include <nss.h>

/*
 * A static glibc loads the modules that /etc/nsswitch.conf names, and with them the machine's own
 * libc.so, which crashes unless it is the same release. These sources are built in.
 */
__attribute__((constructor)) static void use_built_in_name_services(void)
{
    __nss_configure_lookup("passwd", "files");
    __nss_configure_lookup("group", "files");
    __nss_configure_lookup("initgroups", "files");
    __nss_configure_lookup("hosts", "files dns");
}
