// nlohmann::json builds a document, and takes it through text, CBOR and a patch.
#include "workload.h"

#include <nlohmann/json.hpp>

using nlohmann::json;

static json make_document(long seed)
{
    json items = json::array();

    for (int i = 0; i < 500; i++) {
        seed = seed * 16807 % 2147483647;
        items.push_back({{"id", i},
                         {"score", static_cast<double>(seed % 1000) / 7},
                         {"name", "item " + std::to_string(seed % 9973)},
                         {"tags", {i, seed}}});
    }
    return items;
}

void workload(int rounds)
{
    for (int round = 1; round <= rounds; round++) {
        json document = make_document(round);
        json copy = json::from_cbor(json::to_cbor(json::parse(document.dump(2))));

        copy[round % 500]["name"] = "changed";
        if (document.patch(json::diff(document, copy)) != copy)
            std::abort();
    }
}
