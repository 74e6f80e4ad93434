/* Page faults take a fifth of a short report's time, and huge pages save most of them. */
#ifndef OS_HEAP_H
#define OS_HEAP_H

/* Puts the next tens of megabytes of the heap in huge pages. Call it before any thread starts. */
void heap_use_huge_pages(void);

#endif
