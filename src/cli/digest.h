/* The few lines that `sonde record` ends with: what matters most, and what to type next. */
#ifndef CLI_DIGEST_H
#define CLI_DIGEST_H

/*
 * Reads the finished recording back, and prints to standard error. Figures that would take long to
 * work out are left to the commands that it names. Prints nothing unless it is a regular file.
 */
void digest_print(const char *path);

#endif
