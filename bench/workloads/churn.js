// Objects, JSON, regular expressions and sorting, for about three seconds.

/** @typedef {{name: string, children: Tree[]}} Tree */

/**
 * @param {number} depth
 * @returns {Tree}
 */
function grow(depth) {
    const children = depth ? [grow(depth - 1), grow(depth - 1)] : [];
    return { name: `node ${Math.random()}`, children };
}

/**
 * @param {Tree} tree
 * @returns {string[]}
 */
function names(tree) {
    return [tree.name.replace(/\d{3}/g, "x"), ...tree.children.flatMap(names)];
}

for (const until = Date.now() + 3000; Date.now() < until;) {
    const sorted = names(JSON.parse(JSON.stringify(grow(11)))).sort((a, b) => a.length - b.length);
    new Map(sorted.map((name, index) => [name, index])).clear();
}
