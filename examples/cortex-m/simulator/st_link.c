/* An ST-Link V2-1 with the chip behind it. These functions stand in for libusb's. */
#include "chip.h"

#include <string.h>
#include <sys/types.h>

#define VENDOR 0x0483
#define PRODUCT 0x374b
#define VERSION (2 << 12 | 37 << 6 | 26)
#define ENDPOINT_IN 0x80
#define TRACE_ENDPOINT 0x82
#define STATUS_OK 0x80
#define NO_DEVICE (-4)

#define DCRSR 0xe000edf4U
#define DCRDR 0xe000edf8U
#define REGISTER_WRITE (1U << 16)

enum st_link_command {
    GET_VERSION = 0xf1,
    DEBUG_COMMAND = 0xf2,
    GET_MODE = 0xf5,
    GET_VOLTAGE = 0xf7,
};

enum st_link_debug_command {
    READ_32 = 0x07,
    WRITE_32 = 0x08,
    READ_8 = 0x0c,
    WRITE_8 = 0x0d,
    READ_IDS = 0x31,
    RESET = 0x32,
    READ_REGISTER = 0x33,
    WRITE_REGISTER = 0x34,
    WRITE_WORD = 0x35,
    READ_WORD = 0x36,
    DRIVE_RESET = 0x3c,
    START_TRACE = 0x40,
    STOP_TRACE = 0x41,
    COUNT_TRACE = 0x42,
    READ_16 = 0x47,
    WRITE_16 = 0x48,
};

/* As far as it is used. */
struct libusb_transfer {
    void *handle;
    uint8_t flags;
    uint8_t endpoint;
    uint8_t type;
    unsigned timeout;
    int status;
    int length;
    int actual_length;
    void (*callback)(struct libusb_transfer *transfer);
    void *user_data;
    uint8_t *buffer;
};

static uint8_t reply[8192];
static bool is_in_reset;

/* Of a write whose data comes next; the width is 0 if there is none. */
static uint32_t write_address;
static unsigned write_width;

static uint32_t number_at(const uint8_t *bytes, size_t size)
{
    uint32_t number = 0;

    memcpy(&number, bytes, size);
    return number;
}

static void put_reply(size_t offset, uint32_t word)
{
    memcpy(reply + offset, &word, sizeof(word));
}

static void read_memory(uint32_t address, uint32_t size)
{
    for (uint32_t at = address, word = 0; at - address < size && size <= sizeof(reply); at++) {
        word = at == address || at % 4 == 0 ? bus_read(at & ~3U) : word;
        reply[at - address] = (uint8_t)(word >> 8 * (at % 4));
    }
}

static void debug(const uint8_t *request)
{
    uint32_t address = number_at(request + 2, 4);

    reply[0] = STATUS_OK;
    switch (request[1]) {
    case READ_8:
    case READ_16:
    case READ_32:
        read_memory(address, number_at(request + 6, 2));
        break;
    case WRITE_8:
    case WRITE_16:
    case WRITE_32:
        write_address = address;
        write_width = request[1] == WRITE_8 ? 1 : request[1] == WRITE_16 ? 2 : 4;
        break;
    case READ_IDS:
        put_reply(4, variant->port_id);
        break;
    case READ_REGISTER:
        bus_write(DCRSR, request[2], 4);
        put_reply(4, bus_read(DCRDR));
        break;
    case WRITE_REGISTER:
        bus_write(DCRDR, number_at(request + 3, 4), 4);
        bus_write(DCRSR, request[2] | REGISTER_WRITE, 4);
        break;
    case READ_WORD:
        put_reply(4, bus_read(address));
        break;
    case WRITE_WORD:
        bus_write(address, number_at(request + 6, 4), 4);
        break;
    case RESET:
        core_reset();
        break;
    case DRIVE_RESET:
        if (is_in_reset || request[2] != 1)
            core_reset();
        is_in_reset = !request[2];
        break;
    case START_TRACE:
    case STOP_TRACE:
        trace_listen(request[1] == START_TRACE ? number_at(request + 4, 4) : 0);
        break;
    case COUNT_TRACE:
        put_reply(0, trace_waiting());
        break;
    default:
        break;
    }
}

static void take_command(const uint8_t *request)
{
    if (!is_in_reset)
        core_catch_up();

    memset(reply, 0, 16);
    if (request[0] == GET_VERSION) {
        put_reply(0, VERSION >> 8 | (VERSION & 0xff) << 8 | VENDOR << 16);
        put_reply(4, PRODUCT);
    } else if (request[0] == GET_MODE) {
        reply[0] = 1; /* mass storage, which needs no leaving */
    } else if (request[0] == GET_VOLTAGE) {
        put_reply(0, 1200);
        put_reply(4, 1650);
    } else if (request[0] == DEBUG_COMMAND) {
        debug(request);
    }
}

int libusb_bulk_transfer(void *handle, uint8_t endpoint, uint8_t *data, int size, int *done,
                         unsigned timeout)
{
    (void)handle, (void)timeout;
    if (!usb_is_plugged() || (size_t)size > sizeof(reply))
        return NO_DEVICE;

    if (endpoint == TRACE_ENDPOINT) {
        for (int i = 0; i < size && trace_waiting(); i++)
            data[i] = trace_take();
    } else if (endpoint & ENDPOINT_IN) {
        memcpy(data, reply, (size_t)size);
    } else if (write_width) {
        for (unsigned i = 0; i + write_width <= (unsigned)size; i += write_width)
            bus_write(write_address + i, number_at(data + i, write_width), write_width);
        write_width = 0;
    } else {
        take_command(data);
    }
    *done = size;
    return 0;
}

int libusb_submit_transfer(struct libusb_transfer *transfer)
{
    int failure = libusb_bulk_transfer(transfer->handle, transfer->endpoint, transfer->buffer,
                                       transfer->length, &transfer->actual_length, 0);

    /* The real library frees it, and would look for a device behind the handle. */
    transfer->handle = NULL;
    transfer->status = 0;
    if (!failure)
        transfer->callback(transfer);
    return failure;
}

ssize_t libusb_get_device_list(void *context, void ***list)
{
    static void *devices[] = {reply, NULL};

    (void)context;
    *list = devices;
    return !has_fault("no-probe");
}

int libusb_get_device_descriptor(void *device, uint8_t descriptor[18])
{
    (void)device;
    memset(descriptor, 0, 18);
    memcpy(descriptor + 8, (uint16_t[]){VENDOR, PRODUCT}, 4);
    return 0;
}

int libusb_open(void *device, void **handle)
{
    *handle = device;
    usb_plug_in(SMALL_BUFFER_SIZE);
    return 0;
}

void libusb_close(void *handle)
{
    (void)handle;
    usb_unplug();
}

void *libusb_get_device(void *handle)
{
    return handle;
}

/* These take arguments, of which they need none. */
#define ANSWER(name, result) \
    int name(void)           \
    {                        \
        return result;       \
    }

ANSWER(libusb_init, 0)
ANSWER(libusb_exit, 0)
ANSWER(libusb_free_device_list, 0)
ANSWER(libusb_claim_interface, 0)
ANSWER(libusb_release_interface, 0)
ANSWER(libusb_get_configuration, NO_DEVICE)
ANSWER(libusb_get_config_descriptor, NO_DEVICE)
ANSWER(libusb_get_string_descriptor_ascii, NO_DEVICE)
