/*
 * A small key-value server, with a client in a second thread. A few of its requests take thousands
 * of times as long as the rest. docs/walkthroughs.md finds out why.
 */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#define REQUESTS 40000
#define LONGEST_REQUEST 64
#define KEPT __attribute__((noinline))

struct entry {
    struct entry *next;
    char key[LONGEST_REQUEST];
};

static struct entry **buckets;
static size_t bucket_count;
static size_t entry_count;

static inline struct entry **bucket_of(const char *key)
{
    size_t hash = 5381;

    for (; *key; key++)
        hash = hash * 33 + (unsigned char)*key;
    return &buckets[hash % bucket_count];
}

static inline void link_entry(struct entry *entry)
{
    struct entry **bucket = bucket_of(entry->key);

    entry->next = *bucket;
    *bucket = entry;
}

static KEPT void grow_table(void)
{
    struct entry **old = buckets;
    size_t old_count = bucket_count;

    bucket_count = 2 * old_count + 1;
    buckets = calloc(bucket_count, sizeof(struct entry *));
    if (!buckets)
        abort();

    for (size_t i = 0; i < old_count; i++) {
        for (struct entry *entry = old[i], *next; entry; entry = next) {
            next = entry->next;
            link_entry(entry);
        }
    }
    free(old);
}

static KEPT int look_up(const char *key)
{
    for (const struct entry *entry = *bucket_of(key); entry; entry = entry->next) {
        if (strcmp(entry->key, key) == 0)
            return 1;
    }
    return 0;
}

static KEPT void insert(const char *key)
{
    struct entry *entry = malloc(sizeof(*entry));
    if (!entry)
        abort();

    snprintf(entry->key, sizeof(entry->key), "%s", key);
    link_entry(entry);
    entry_count++;
}

/* Returns whether the key was there. */
KEPT int handle_request(const char *request)
{
    const char *key = request + strlen("GET ");
    int was_there = look_up(key);

    if (!was_there && *request == 'S') {
        if (entry_count == bucket_count)
            grow_table();
        insert(key);
    }
    return was_there;
}

static void *run_client(void *connection)
{
    for (int number = 0; number < REQUESTS; number++) {
        char request[LONGEST_REQUEST];
        char reply;
        int length =
            snprintf(request, sizeof(request), "%s user:%d", number % 8 ? "SET" : "GET", number);

        if (write(*(int *)connection, request, (size_t)length) < 0 ||
            read(*(int *)connection, &reply, 1) != 1)
            break;
    }
    close(*(int *)connection);
    return NULL;
}

int main(void)
{
    char request[LONGEST_REQUEST];
    pthread_t client;
    int ends[2];

    if (socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends) != 0 ||
        pthread_create(&client, NULL, run_client, &ends[1]) != 0)
        return EXIT_FAILURE;

    grow_table();
    for (ssize_t length; (length = read(ends[0], request, sizeof(request) - 1)) > 0;) {
        request[length] = '\0';
        if (write(ends[0], handle_request(request) ? "1" : "0", 1) != 1)
            return EXIT_FAILURE;
    }
    return pthread_join(client, NULL);
}
