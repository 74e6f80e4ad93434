#include "patcher.h"

#include "process.h"

#include <sys/auxv.h>
#include <sys/socket.h>
#include <sys/un.h>

/* Should the recorder have been stopped, the program goes on without it. */
#define MOST_SECONDS 60

void sonde_patcher_call(void)
{
    static const long patience[2] = {MOST_SECONDS, 0};
    static struct sockaddr_un address = {AF_UNIX};
    static sonde_flag has_called;
    const char *name =
        flag_swap(&has_called, 0, 1) ? sonde_process_variable("SONDE_PATCHER=") : NULL;
    if (!name || getauxval(AT_SECURE) || !sonde_process_has_filters(&name))
        return;

    size_t length = 1;
    for (; *name && length < sizeof(address.sun_path); length++)
        address.sun_path[length] = *name++;

    char answer;
    long link = system_call(SYS_socket, AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, 0);
    if (link < 0)
        return;

    sonde_system_call(SYS_setsockopt, link, SOL_SOCKET, SO_RCVTIMEO, (long)patience,
                      sizeof(patience), 0);
    if (system_call(SYS_connect, link, (long)&address,
                    (long)(offsetof(struct sockaddr_un, sun_path) + length), 0) == 0) {
        while (system_call(SYS_read, link, (long)&answer, 1, 0) == -EINTR)
            continue;
    }
    system_call(SYS_close, link, 0, 0, 0);
}
