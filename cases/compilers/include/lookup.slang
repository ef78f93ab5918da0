// Records must name this file, not the one that includes it.
T lookup<T>(StructuredBuffer<T> table, uint i) {
    return table[i];
}
