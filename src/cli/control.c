#include "capture/control.h"

#include "cli/command.h"
#include "cli/console.h"
#include "input/input.h"

static int send_request(const text_list *operands)
{
    const char *path = operands->count == 2 ? operands->items[0] : DEFAULT_RECORDING;
    bool is_well_formed = operands->count == 1 || operands->count == 2;
    struct error error;

    for (enum control_request request = 0; is_well_formed && request < CONTROL_REQUESTS;
         request++) {
        if (strcmp(*vector_last(operands), control_request_names[request]) != 0)
            continue;

        AUTO_FREE char *result = control_ask(path, request, &error);
        if (!result)
            return console_error(&error);
        if (*result)
            puts(result);
        return EXIT_SUCCESS;
    }

    error_set(&error, ERROR_USAGE, "name a file, and then pause, resume, snapshot or stop");
    return command_misused(&control_command, &error);
}

static int run_control(char **arguments)
{
    struct command_line line = {.command = &control_command};

    int status = command_parse(&line, arguments, OPERANDS_ANYWHERE);
    if (status == GO_ON)
        status = send_request(&line.parsed.operands);
    command_line_free(&line);
    return status;
}

static void explain_requests(void)
{
    printf("\nIt returns when the recorder that is writing FILE has done it:\n"
           "  pause, resume   stop and restart the taking of events\n"
           "  snapshot        save what there is so far as a numbered file, and print its name\n"
           "  stop            finish the file; the command runs on\n");
}

const struct command control_command = {
    .name = "control",
    .usage = "FILE pause|resume|snapshot|stop",
    .summary = "pause, resume, snapshot or stop a running recorder",
    .examples = "sonde control profile.sonde resume\n"
                "sonde control profile.sonde snapshot\n",
    .explain = explain_requests,
    .run = run_control,
};
