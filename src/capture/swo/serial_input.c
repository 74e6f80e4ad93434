#include "capture/swo/serial_input.h"

#include "capture/swo/trace_input.h"
#include "decode/coresight/rates.h"
#include "os/sockets.h"

/* Not <termios.h>, which knows only the traditional bauds. */
#include <asm/termbits.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#define READ_SIZE (64 * KIBIBYTE)
#define IDLE_TIME (100 * MILLISECOND)

/* How much of what is already waiting a flush takes, however fast more comes. */
#define MOST_READS_A_FLUSH 64

struct serial_input {
    struct capture capture;
    struct trace_input input;
    const char *name;
    int descriptor;
    bool is_paused;
    bool has_ended;

    bool is_serial;
    struct termios2 original;
};

static bool set_up_serial(struct serial_input *serial, uint64_t baud, struct error *error)
{
    struct termios2 mode = serial->original;

    mode.c_iflag = 0;
    mode.c_oflag = 0;
    mode.c_lflag = 0;
    mode.c_cflag = CS8 | CREAD | CLOCAL | BOTHER;
    mode.c_cc[VMIN] = 1;
    mode.c_cc[VTIME] = 0;
    if (baud)
        mode.c_ispeed = mode.c_ospeed = (speed_t)baud;

    if (ioctl(serial->descriptor, TCSETSF2, &mode) != 0)
        return error_set_system(error, "cannot set %s to %s", serial->name,
                                rates_figure(mode.c_ospeed, "baud").text);
    metadata_set(metadata_of(serial->input.catalog), METADATA_LINK, "{baud:as}", mode.c_ospeed,
                 rates_figure(mode.c_ospeed, "baud").text);
    return true;
}

static bool open_input(struct serial_input *serial, uint64_t baud, struct error *error)
{
    const char *name = serial->name;
    struct stat status;

    if (strchr(name, ':') && !strchr(name, '/') && stat(name, &status) != 0) {
        serial->descriptor = socket_connect_tcp(name, error);
        return serial->descriptor >= 0 ||
               error_advise(error, "start the debug probe's SWO server first, and check its port");
    }

    serial->descriptor = strcmp(name, "-") == 0
                             ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 1)
                             : open(name, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (serial->descriptor < 0) {
        error_set_system(error, "cannot open %s", name);
        return error->number == EACCES &&
               error_advise(error, "serial ports usually need membership of the group dialout");
    }

    serial->is_serial =
        strcmp(name, "-") != 0 && ioctl(serial->descriptor, TCGETS2, &serial->original) == 0;
    return !serial->is_serial || set_up_serial(serial, baud, error);
}

/* A FIFO that has had no writer yet reads as ended, but does not poll as ready. */
static enum step receive(struct serial_input *serial, struct error *error)
{
    byte_buffer *arrived = &serial->input.arrived;
    if (serial->has_ended)
        return STEP_END;
    if (poll(&(struct pollfd){serial->descriptor, POLLIN, 0}, 1, 0) <= 0)
        return STEP_IDLE;

    vector_reserve(arrived, READ_SIZE);
    ssize_t size = read(serial->descriptor, arrived->items + arrived->count, READ_SIZE);
    if (size < 0 && (errno == EAGAIN || errno == EINTR))
        return STEP_IDLE;
    if (size > 0) {
        arrived->count += serial->is_paused ? 0 : (size_t)size;
        return STEP_BUSY;
    }

    serial->has_ended = true;
    if (!size && !serial->is_serial)
        return STEP_END;

    error_set(error, ERROR_TARGET, "lost %s: %s", serial->name,
              size ? strerror(errno) : "it hung up");
    error_advise(error, "was it unplugged? What came before is kept");
    diagnostics_add_gaps(diagnostics_of(serial->input.catalog),
                         MESSAGE("input-lost", "the input was lost, which ended the recording"),
                         "check the cable, and record again", 1, 0);
    return STEP_FAILED;
}

static enum step step_serial(struct stream *stream, struct sink *sink, struct error *error)
{
    struct serial_input *serial = CONTAINER_OF(stream, struct serial_input, capture.stream);
    enum step step = receive(serial, error);

    return step == STEP_FAILED || trace_input_deliver(&serial->input, false, sink, error)
               ? step
               : STEP_FAILED;
}

static void pause_serial(struct capture *capture, bool paused)
{
    struct serial_input *serial = CONTAINER_OF(capture, struct serial_input, capture);

    serial->is_paused = paused;
    if (!paused)
        trace_input_mark_time(&serial->input);
}

static bool flush_serial(struct capture *capture, struct sink *sink, bool to_now,
                         struct error *error)
{
    enum step step = STEP_BUSY;

    for (size_t i = 0; to_now && step == STEP_BUSY && i < MOST_READS_A_FLUSH; i++)
        step = step_serial(&capture->stream, sink, error);
    return step != STEP_FAILED;
}

static bool stop_serial(struct capture *capture, struct sink *sink, struct error *error)
{
    struct serial_input *serial = CONTAINER_OF(capture, struct serial_input, capture);
    struct error later;

    bool ok = flush_serial(capture, sink, true, error);
    return trace_input_finish(&serial->input, sink, ok ? error : &later) && ok;
}

static bool verify_serial(struct capture *capture, struct error *error)
{
    const struct serial_input *serial = CONTAINER_OF(capture, struct serial_input, capture);
    const struct swo_decoder *decoder = serial->input.decoder;

    if (!decoder->bytes) {
        error_set(error, ERROR_TARGET, "%s was silent: not one byte came", serial->name);
        return error_advise(error, "check the wire from the SWO pin, and that the firmware or a "
                                   "debugger has turned on the TPIU, the ITM and PC sampling");
    }
    if (!demux_check_source(&decoder->demux, serial->name, error))
        return false;
    if (!swo_decoder_saw_noise(decoder))
        return true;

    error_set(error, ERROR_TARGET, "what came from %s is not trace: the baud is probably wrong",
              serial->name);
    return error_advise(error, "the pin's baud is the trace clock divided by TPIU_ACPR + 1, and %s",
                        serial->is_serial ? "--baud must match it"
                                          : "the debug probe must match it");
}

static void close_serial(struct stream *stream)
{
    struct serial_input *serial = CONTAINER_OF(stream, struct serial_input, capture.stream);

    if (serial->is_serial)
        ioctl(serial->descriptor, TCSETS2, &serial->original);
    if (serial->descriptor >= 0)
        close(serial->descriptor);
    trace_input_free(&serial->input);
    free(serial);
}

struct capture *serial_input_open(const struct swo_settings *settings,
                                  const struct capture_plan *plan, struct error *error)
{
    struct swo_rates rates;
    if (!swo_parse_rates(settings, &rates, error))
        return NULL;

    struct serial_input *serial = memory_new(struct serial_input);
    trace_input_start(&serial->input, settings->period ? UNIT_CYCLES : UNIT_SAMPLES, plan);
    serial->input.prints = settings->prints;
    serial->input.segment = (struct segment){
        .trace_id = settings->trace_id, .hertz = rates.cpu, .period = settings->period};
    serial->name = settings->input;
    serial->is_paused = plan->starts_paused;
    serial->capture = (struct capture){
        .stream = {.catalog = serial->input.catalog, .step = step_serial, .close = close_serial},
        .idle_time = IDLE_TIME,
        .pause = pause_serial,
        .flush = flush_serial,
        .stop = stop_serial,
        .verify = verify_serial,
    };
    if (!open_input(serial, rates.baud, error)) {
        close_serial(&serial->capture.stream);
        return NULL;
    }

    serial->capture.wakeup = serial->descriptor;
    return &serial->capture;
}
