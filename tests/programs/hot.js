// Spins in one JavaScript function, until half a second of CPU time is used.
function hotLoop(seed) {
    for (let turn = 0; turn < 1000000; turn++) seed = (seed * 31 + turn) | 0;
    return seed;
}

for (let seed = 0; process.cpuUsage().user < 500000;) seed = hotLoop(seed);
