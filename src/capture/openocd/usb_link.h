/* How much trace a debug probe can pass on to the host, which may be far less than its baud. */
#ifndef CAPTURE_OPENOCD_USB_LINK_H
#define CAPTURE_OPENOCD_USB_LINK_H

#include "capture/openocd/openocd.h"

/* In bytes a second; 0 if no limit is known. Ask while there is no trace, which would slow it. */
uint64_t usb_link_capacity(struct openocd *openocd);

#endif
