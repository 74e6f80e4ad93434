// Builds, sorts and serialises objects.
function round(seed) {
    var items = [];
    for (var i = 0; i < 500; i++) {
        seed = (seed * 16807) % 2147483647;
        items.push({ id: i, score: seed % 1000, name: "item " + (seed % 9973), tags: [i, seed] });
    }
    items.sort(function (a, b) { return a.score - b.score || a.id - b.id; });
    return JSON.parse(JSON.stringify(items)).length;
}

function work(rounds) {
    var total = 0;
    for (var i = 1; i <= rounds; i++)
        total += round(i);
    return total + " objects";
}
