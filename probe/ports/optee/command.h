/*
 * The one command that the port adds to a trusted application. Its parameters are:
 *
 *     0  value, in and out   a: enum sonde_optee_request; b: set if there may be more to copy
 *     1  value, out          a: SONDE_OPTEE_COMMAND, to show who answered; b: the instance's number
 *     2  memory, out         what was copied
 */
#ifndef SONDE_PORTS_OPTEE_COMMAND_H
#define SONDE_PORTS_OPTEE_COMMAND_H

#define SONDE_OPTEE_COMMAND 0x736f6e64U

enum sonde_optee_request {
    SONDE_OPTEE_IDENTIFY, /* copies nothing */
    SONDE_OPTEE_COPY,
    SONDE_OPTEE_FINISH, /* copies, and ends the recording unless another session is open */
};

#endif
