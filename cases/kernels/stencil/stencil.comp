#version 450
// Three steps of heat flow over a plate of 6 by 6, whose rim is held fixed.

// Each of these switches is turned off by one case, to plant a fault.
#ifndef COUNTING
#define COUNTING true
#endif
#ifndef WRITE_BARRIER
#define WRITE_BARRIER true
#endif
#ifndef RIM_GUARD
#define RIM_GUARD true
#endif
#ifndef READ_BARRIER
#define READ_BARRIER true
#endif

const int SIDE = 6, STEPS = 3;
layout(local_size_x = SIDE, local_size_y = SIDE) in;
layout(binding = 0) readonly buffer Src { float src[]; };
layout(binding = 1) writeonly buffer Dst { float dst[]; };
shared float plate[SIDE][SIDE];

void main() {
    int x = int(gl_LocalInvocationID.x), y = int(gl_LocalInvocationID.y);
    bool is_inner = min(x, y) > 0 && max(x, y) < SIDE - 1;
    float heat = src[y * SIDE + x];
    for (int done = 0; done < STEPS; done += COUNTING ? 1 : 0) {
        plate[y][x] = heat;
        if (WRITE_BARRIER) barrier();
        if (!RIM_GUARD || is_inner) {
            heat = (plate[y][x - 1] + plate[y][x + 1] + plate[y - 1][x] + plate[y + 1][x]) / 4;
        }
        if (READ_BARRIER) barrier();
    }
    dst[y * SIDE + x] = heat;
}
