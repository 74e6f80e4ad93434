/* SQLite fills, indexes, joins and changes tables in memory. */
#include "workload.h"

#include <sqlite3.h>

#include <stdio.h>
#include <stdlib.h>

static const char script[] =
    "CREATE TABLE items(id INTEGER PRIMARY KEY, owner INTEGER, name TEXT, price REAL);"
    "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 5000)"
    "    INSERT INTO items SELECT i, i * 7919 % 503, 'item ' || (i * 104729 % 9973), i % 97 * 0.25"
    "    FROM n;"
    "CREATE INDEX by_owner ON items(owner, name);"
    "SELECT owner, count(*), avg(price) FROM items GROUP BY owner ORDER BY 3 DESC;"
    "SELECT count(*) FROM items a JOIN items b ON a.owner = b.owner WHERE b.name LIKE '%12%';"
    "UPDATE items SET name = upper(name), price = price * 2 WHERE id % 3 = 0;"
    "DELETE FROM items WHERE price > 30;"
    "DROP TABLE items;";

/* Otherwise two threads would race to do it. */
__attribute__((constructor)) static void initialize(void)
{
    sqlite3_initialize();
}

void workload(int rounds)
{
    sqlite3 *database;
    int status = sqlite3_open(":memory:", &database);

    for (int round = 0; status == SQLITE_OK && round < rounds; round++)
        status = sqlite3_exec(database, script, NULL, NULL, NULL);
    if (status != SQLITE_OK) {
        fprintf(stderr, "%s\n", sqlite3_errmsg(database));
        abort();
    }
    sqlite3_close(database);
}
