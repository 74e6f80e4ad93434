/*
 * A CMSIS-DAP probe with the chip behind it. Preloaded into OpenOCD, these functions stand in for
 * hidapi's. The chip runs only when the probe is spoken to, and then catches up with the clock.
 */
#include "chip.h"

#include <string.h>
#include <wchar.h>

#define PACKET_SIZE 64
#define FASTEST_BAUD 12000000

enum command {
    DAP_INFO = 0x00,
    DAP_CONNECT = 0x02,
    DAP_TRANSFER = 0x05,
    DAP_PINS = 0x10,
    DAP_SWO_BAUD = 0x19,
    DAP_SWO_CONTROL = 0x1a,
    DAP_SWO_STATUS = 0x1b,
    DAP_SWO_DATA = 0x1c,
};

struct hid_device_info {
    const char *path;
    unsigned short vendor_id;
    unsigned short product_id;
    const wchar_t *serial_number;
    unsigned short release_number;
    const wchar_t *manufacturer_string;
    const wchar_t *product_string;
    unsigned short usage_page;
    unsigned short usage;
    int interface_number;
    struct hid_device_info *next;
};

static uint8_t reply[PACKET_SIZE];
static bool has_reply;
static uint32_t baud;
static bool is_listening;

/* The debug port, and its memory ports. */
static uint32_t dp_control, dp_select, dp_last_read, ap_controls[256], ap_addresses[256];

static uint32_t buffer_size(void)
{
    return has_fault("full-speed") ? SMALL_BUFFER_SIZE : 1U << 20;
}

static uint32_t word_at(const uint8_t *bytes)
{
    uint32_t word;

    memcpy(&word, bytes, sizeof(word));
    return word;
}

static void put_word(uint8_t *bytes, uint32_t word)
{
    memcpy(bytes, &word, sizeof(word));
}

static uint32_t access_memory(uint32_t address, unsigned size, bool is_read, uint32_t value)
{
    variant_map_port(dp_select >> 24, &address);
    if (is_read)
        return bus_read(address & ~3U);

    bus_write(address, value >> 8 * (address & 3), size);
    return 0;
}

static uint32_t access_memory_port(unsigned offset, bool is_read, uint32_t value)
{
    enum {
        CSW = 0x00,
        TAR = 0x04,
        DRW = 0x0c,
        BD0 = 0x10,
        BD3 = 0x1c,
        IDR = 0xfc
    };
    enum {
        CSW_SIZE = 0x03,
        CSW_INCREMENT = 0x10,
        CSW_PACKED = 0x20
    };
    uint32_t *control = &ap_controls[dp_select >> 24];
    uint32_t *address = &ap_addresses[dp_select >> 24];
    unsigned size = 1U << (*control & CSW_SIZE);

    if (offset == CSW)
        return *control = is_read ? *control : value & ~(uint32_t)CSW_PACKED;
    if (offset == TAR)
        return *address = is_read ? *address : value;
    if (offset >= BD0 && offset <= BD3)
        return access_memory((*address & ~15U) + offset - BD0, 4, is_read, value);
    if (offset != DRW)
        return offset == IDR ? 0x24770011 : 0;

    value = access_memory(*address, size, is_read, value);
    *address += *control & CSW_INCREMENT ? size : 0;
    return value;
}

static uint32_t access_port(unsigned request, uint32_t value)
{
    enum {
        IDCODE = 0x0,
        CTRL_STAT = 0x4,
        SELECT = 0x8,
        POWER_REQUESTS = 0x50000000
    };
    bool is_read = request & 2;
    unsigned offset = request & 0xc;

    if (request & 1) {
        value = variant_map_port(dp_select >> 24, &(uint32_t){0})
                    ? access_memory_port((dp_select & 0xf0) | offset, is_read, value)
                    : 0;
        return dp_last_read = is_read ? value : dp_last_read;
    }
    if (offset == CTRL_STAT) {
        dp_control = is_read ? dp_control : value & POWER_REQUESTS;
        return dp_control | dp_control << 1;
    }
    if (offset == SELECT && !is_read)
        dp_select = value;
    return offset == IDCODE ? variant->port_id : dp_last_read;
}

static void transfer(const uint8_t *request)
{
    const uint8_t *next = request + 3;
    uint8_t *output = reply + 3;

    for (unsigned i = 0; i < request[2]; i++) {
        bool is_read = *next & 2;
        uint32_t value = access_port(*next, is_read ? 0 : word_at(next + 1));
        if (is_read)
            put_word(output, value);
        output += is_read ? 4 : 0;
        next += is_read ? 1 : 5;
    }
    reply[1] = request[2];
    reply[2] = 1;
}

static void describe(unsigned item)
{
    enum {
        VERSION = 0x04,
        CAPABILITIES = 0xf0,
        SWO_BUFFER = 0xfd,
        PACKETS = 0xfe,
        SIZE = 0xff
    };
    enum {
        HAS_SWD = 1,
        HAS_SWO_UART = 4
    };

    reply[1] = item == VERSION || item == SWO_BUFFER ? 4 : item == SIZE ? 2 : item >= CAPABILITIES;
    if (item == VERSION)
        memcpy(reply + 2, "1.2", 4);
    else if (item == CAPABILITIES)
        reply[2] = HAS_SWD | (has_fault("no-swo") ? 0 : HAS_SWO_UART);
    else
        put_word(reply + 2, item == SWO_BUFFER ? buffer_size()
                            : item == SIZE     ? PACKET_SIZE
                                               : item == PACKETS);
}

static void answer(const uint8_t *request)
{
    switch (request[0]) {
    case DAP_INFO:
        describe(request[1]);
        break;
    case DAP_CONNECT:
        reply[1] = 1;
        break;
    case DAP_TRANSFER:
        transfer(request);
        break;
    case DAP_PINS:
        reply[1] = 0x80;
        break;
    case DAP_SWO_BAUD:
        baud = word_at(request + 1);
        baud = baud <= (has_fault("slow-probe") ? 1000000 : FASTEST_BAUD) ? baud : 0;
        put_word(reply + 1, baud);
        break;
    case DAP_SWO_CONTROL:
        is_listening = request[1];
        trace_listen(is_listening ? baud : 0);
        break;
    case DAP_SWO_STATUS:
        reply[1] = is_listening;
        put_word(reply + 2, trace_waiting());
        break;
    case DAP_SWO_DATA:
        reply[1] = is_listening;
        while (reply[2] < request[1] && reply[2] < PACKET_SIZE - 4 && trace_waiting())
            reply[4 + reply[2]++] = trace_take();
        break;
    default:
        break;
    }
}

int hid_write(void *device, const uint8_t *report, size_t size)
{
    (void)device;
    if (!usb_is_plugged())
        return -1;

    usb_await_frame();
    if (report[1] != DAP_INFO && (report[1] != DAP_SWO_DATA || has_fault("full-speed")))
        core_catch_up();
    memset(reply, 0, sizeof(reply));
    reply[0] = report[1];
    answer(report + 1);
    has_reply = true;
    return (int)size;
}

int hid_read_timeout(void *device, uint8_t *data, size_t size, int milliseconds)
{
    (void)device, (void)milliseconds;
    if (!has_reply || size < sizeof(reply))
        return 0;

    memcpy(data, reply, sizeof(reply));
    has_reply = false;
    return sizeof(reply);
}

struct hid_device_info *hid_enumerate(unsigned short vendor, unsigned short product)
{
    static struct hid_device_info probe = {
        .path = "simulated",
        .vendor_id = 0x1209,
        .product_id = 0x0001,
        .serial_number = L"1",
        .product_string = L"Simulated CMSIS-DAP",
    };
    (void)vendor, (void)product;
    return has_fault("no-probe") ? NULL : &probe;
}

void *hid_open_path(const char *path)
{
    (void)path;
    usb_plug_in(buffer_size());
    return reply;
}

void hid_close(void *device)
{
    (void)device;
    usb_unplug();
}

const wchar_t *hid_error(void *device)
{
    (void)device;
    return L"No such device";
}

void hid_free_enumeration(struct hid_device_info *devices)
{
    (void)devices;
}

int hid_init(void)
{
    return 0;
}

int hid_exit(void)
{
    return 0;
}
