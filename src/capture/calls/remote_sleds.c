#include "capture/calls/remote_sleds.h"

#include "capture/procfs.h"
#include "core/sleds.h"
#include "os/files.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define LONGEST_SPAN (1U << 30)

bool remote_sleds_are_required(void)
{
    int status = 0;
    pid_t child = fork();

    if (child == 0) {
        void *page = mmap(NULL, 1, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

        prctl(PR_SET_DUMPABLE, 0);
        mprotect(page, 1, PROT_READ | PROT_WRITE | PROT_EXEC);
        _exit(EXIT_SUCCESS);
    }
    return child < 0 || TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) < 0 || WIFSIGNALED(status);
}

/* The kernel writes to read-only code for a debugger, and leaves its protection as it is. */
void remote_sleds_switch_on(pid_t pid, uid_t user, uint64_t note_address)
{
    AUTO_FREE char *path = text_format("/proc/%d/mem", pid);
    AUTO_CLOSE int memory = procfs_is_descendant(pid) ? open(path, O_RDWR | O_CLOEXEC) : -1;
    struct stat status;
    struct sonde_note note;
    if (memory < 0 || fstat(memory, &status) != 0 || status.st_uid != user ||
        pread(memory, &note, sizeof(note), (off_t)note_address) != sizeof(note) ||
        note.sled_span > LONGEST_SPAN)
        return;

    off_t start = (off_t)(note_address + (uint64_t)note.first_sled);
    AUTO_FREE unsigned char *code = memory_resize(NULL, 1 + note.sled_span, 1);
    if (pread(memory, code, note.sled_span, start) != note.sled_span)
        return;

#ifdef __x86_64__
    size_t count = sonde_switch_on_x86(code, &note);
#else
    size_t count = sonde_switch_on_arm(code, &note);
#endif

    /* The process watches the first sled, which lies in the first word. So that goes last. */
    size_t first = MIN(sizeof(uint32_t), note.sled_span);
    ssize_t rest = (ssize_t)(note.sled_span - first);
    if (count == note.sled_count &&
        pwrite(memory, code + first, (size_t)rest, start + (off_t)first) == rest)
        (void)!pwrite(memory, code, first, start);
}
