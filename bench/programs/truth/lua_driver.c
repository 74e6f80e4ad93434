/* Lua builds trees, sorts tables, and formats and matches text. */
#include "workload.h"

#include <lauxlib.h>
#include <lualib.h>

static const char script[] = "local function grow(depth) "
                             "    return depth == 0 and {} or {grow(depth - 1), grow(depth - 1)} "
                             "end "
                             "local function size(tree) "
                             "    return tree[1] and 1 + size(tree[1]) + size(tree[2]) or 1 "
                             "end "
                             "for round = 1, ... do "
                             "    local seed, words, counts = round, {}, {} "
                             "    for i = 1, 1000 do "
                             "        seed = seed * 16807 % 2147483647 "
                             "        words[i] = string.format('w%d', seed % 499) "
                             "    end "
                             "    table.sort(words, function (a, b) return a < b end) "
                             "    for word in table.concat(words, ' '):gmatch('%w+') do "
                             "        counts[word:upper()] = (counts[word:upper()] or 0) + 1 "
                             "    end "
                             "    assert(size(grow(10)) == 2047) "
                             "end";

void workload(int rounds)
{
    lua_State *state = luaL_newstate();

    luaL_openlibs(state);
    if (luaL_loadstring(state, script) != LUA_OK)
        lua_error(state);
    lua_pushinteger(state, rounds);
    lua_call(state, 1, 0);
    lua_close(state);
}
