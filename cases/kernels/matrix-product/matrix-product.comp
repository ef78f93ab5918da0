#version 450
// The product of two 6 by 6 matrices, in tiles of 4 by 4.

// Each of these switches is turned off by one case, to plant a fault.
#ifndef LOAD_BARRIER
#define LOAD_BARRIER true
#endif
#ifndef REUSE_BARRIER
#define REUSE_BARRIER true
#endif
#ifndef LOAD_GUARD
#define LOAD_GUARD true
#endif
#ifndef STORE_GUARD
#define STORE_GUARD true
#endif
#ifndef ZEROED_SUM
#define ZEROED_SUM true
#endif
#ifndef IDLE_INVOCATIONS
#define IDLE_INVOCATIONS true
#endif

const uint N = 6, TILE = 4;
layout(local_size_x = TILE, local_size_y = TILE) in;
layout(binding = 0) readonly buffer A { float a[]; };
layout(binding = 1) readonly buffer B { float b[]; };
layout(binding = 2) writeonly buffer C { float c[]; };
shared float a_tile[TILE][TILE], b_tile[TILE][TILE];

void main() {
    uint x = gl_LocalInvocationID.x, y = gl_LocalInvocationID.y;
    uint column = gl_GlobalInvocationID.x, row = gl_GlobalInvocationID.y;
    bool is_inside = row < N && column < N;
    if (!IDLE_INVOCATIONS && !is_inside) return;
    float sum;
    if (ZEROED_SUM) sum = 0;
    for (uint start = 0; start < N; start += TILE) {
        bool has_a = !LOAD_GUARD || (row < N && start + x < N);
        bool has_b = start + y < N && column < N;
        a_tile[y][x] = has_a ? a[row * N + start + x] : 0;
        b_tile[y][x] = has_b ? b[(start + y) * N + column] : 0;
        if (LOAD_BARRIER) barrier();
        for (uint k = 0; k < TILE; k++) {
            sum += a_tile[y][k] * b_tile[k][x];
        }
        if (REUSE_BARRIER) barrier();
    }
    if (!STORE_GUARD || is_inside) c[row * N + column] = sum;
}
