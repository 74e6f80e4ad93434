/* Runs a script in Duktape, and prints what its function work(ROUNDS) returns. */
#include <duktape.h>

#include <stdio.h>
#include <stdlib.h>

int main(int count, char **arguments)
{
    static char script[1 << 16];
    FILE *file = count == 3 ? fopen(arguments[1], "r") : NULL;
    if (!file) {
        fprintf(stderr, "usage: %s SCRIPT ROUNDS\n", arguments[0]);
        return EXIT_FAILURE;
    }

    size_t size = fread(script, 1, sizeof(script), file);
    fclose(file);

    duk_context *context = duk_create_heap_default();
    duk_eval_lstring_noresult(context, script, size);
    duk_get_global_string(context, "work");
    duk_push_int(context, (int)strtol(arguments[2], NULL, 10));
    duk_call(context, 1);
    puts(duk_to_string(context, -1));
    duk_destroy_heap(context);
    return EXIT_SUCCESS;
}
