// Records must name this file, not the one that includes it.
uint next(uint i) {
    return src[i + 1];
}
