/* System calls with arguments of each kind. It prints the port of its client. */
#include <arpa/inet.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

int main(void)
{
    char long_path[400] = "";
    memset(long_path, 'x', sizeof(long_path) - 1);

    /* The page with this path is not yet in memory as the call starts. */
    int file = openat(AT_FDCWD, "made \"here\"", O_RDWR | O_CREAT, 0640);
    if (write(file, "untouched", 10) != 10)
        return 1;
    syscall(SYS_unlinkat, AT_FDCWD, mmap(NULL, 4096, PROT_READ, MAP_PRIVATE, file, 0), 0);
    syscall(SYS_unlinkat, AT_FDCWD, (char *)8, 0);
    syscall(SYS_unlinkat, file, long_path, 0);
    syscall(SYS_renameat2, AT_FDCWD, "from", AT_FDCWD, "to", 0);

    struct sockaddr_in address = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}};
    struct sockaddr_un local = {AF_UNIX, "no-socket"};
    socklen_t size = sizeof(address);
    int server = socket(AF_INET, SOCK_STREAM, 0);
    int client = socket(AF_INET, SOCK_STREAM, 0);
    if (bind(server, (void *)&address, size) || listen(server, 1) ||
        getsockname(server, (void *)&address, &size) || connect(client, (void *)&address, size) ||
        accept4(server, (void *)&address, &size, 0) < 0 ||
        !connect(socket(AF_UNIX, SOCK_STREAM, 0), (void *)&local, sizeof(local)))
        return 1;

    printf("%d\n", ntohs(address.sin_port));
    return 0;
}
