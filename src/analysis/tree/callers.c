#include "analysis/tree/callers.h"

/* An edge, as seen from one of its ends. */
struct neighbour {
    enum caller_role role;
    uint32_t function; /* at the other end */
    uint64_t calls;
    uint64_t total;
    uint64_t self; /* of the function that is called */
    bool knows_calls;
};

static int compare_neighbours(const void *left, const void *right)
{
    const struct neighbour *a = left;
    const struct neighbour *b = right;

    if (a->role != b->role)
        return COMPARE(a->role, b->role);
    if (a->total != b->total)
        return COMPARE(b->total, a->total);
    return a->self != b->self ? COMPARE(b->self, a->self) : COMPARE(a->function, b->function);
}

static void put_neighbour(struct result *result, const struct track_type *type,
                          const struct neighbour *neighbour, uint64_t whole)
{
    static const char *const roles[] = {
        [ROLE_CALLER] = "caller", [ROLE_SELF] = "self", [ROLE_CALLEE] = "callee"};
    struct cell name =
        cell_if(neighbour->function != NO_CALLER, cell_function(neighbour->function));
    struct cell calls = cell_count(neighbour->calls);

    if (!name.is_known)
        name.text = type->capabilities & HAS_INLINING ? "[not known]" : "[no caller]";

    /* All of a recursive call's time is in the total of the outermost call already. */
    bool is_recursive = !neighbour->total && neighbour->self;
    struct cell total = cell_amount(neighbour->total, type->unit);
    struct cell share = cell_share((double)neighbour->total, (double)whole);
    total.text = is_recursive ? "recursive" : NULL;

    result_add_row(result);
    result_put(result, NULL, "", cell_text(roles[neighbour->role]));
    result_put(result, "name", "function", name);
    result_put(result, "calls", NULL, cell_if(neighbour->knows_calls, calls));
    result_put(result, "total", "total", total);
    result_put(result, NULL, "share", cell_if(!is_recursive, share));
    result_put(result, "self", "self", cell_amount(neighbour->self, type->unit));
    result_put(result, NULL, "calls", cell_if(neighbour->calls, calls));
}

struct result callers_query(const struct profile *profile, const call_edge_list *edges,
                            const struct row *row, unsigned roles)
{
    struct result result = {profile->catalog, "* name"};
    AUTO_FREE VECTOR(struct neighbour) neighbours = {0};

    vector_push(&neighbours, (struct neighbour){ROLE_SELF, row->function, row->calls, row->self,
                                                row->self, row->knows_calls});
    vector_each(edge, edges) {
        if (edge->callee == row->function)
            vector_push(&neighbours,
                        (struct neighbour){ROLE_CALLER, edge->caller, edge->calls, edge->of_callee,
                                           edge->self, edge->knows_calls});
        if (edge->caller == row->function)
            vector_push(&neighbours,
                        (struct neighbour){ROLE_CALLEE, edge->callee, edge->calls, edge->of_caller,
                                           edge->self, edge->knows_calls});
    }

    vector_sort(&neighbours, compare_neighbours);
    vector_each(neighbour, &neighbours) {
        if (roles & neighbour->role)
            put_neighbour(&result, profile->type, neighbour, row->total);
    }
    return result;
}
