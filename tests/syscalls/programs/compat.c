/* A 32-bit x86 program that needs no 32-bit library. In 64 bits, these numbers are other calls. */
enum {
    EXIT = 1,
    CHDIR = 12,
    GETPID = 20,
    SOCKET = 359
};

static void call(int number, const void *argument)
{
    __asm__ volatile("int $0x80" : "+a"(number) : "b"(argument), "c"(0), "d"(0) : "memory");
}

void _start(void)
{
    for (int i = 0; i < 5; i++)
        call(GETPID, 0);
    call(CHDIR, "/no/such/folder");
    call(SOCKET, (const void *)-1);
    call(EXIT, 0);
}
