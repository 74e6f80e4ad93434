/* Stands in for libFuzzer: runs the target on each file that it is given, once. */
#include "fuzz.h"
#include "os/files.h"

int main(int count, char **paths)
{
    for (int i = 1; i < count; i++) {
        byte_buffer contents = {0};
        struct error error;
        if (!file_load(paths[i], SIZE_MAX, &contents, &error))
            return EXIT_FAILURE;

        puts(paths[i]);
        fflush(stdout);
        LLVMFuzzerTestOneInput(contents.items, contents.count);
        vector_free(&contents);
    }
    return EXIT_SUCCESS;
}
