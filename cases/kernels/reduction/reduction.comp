#version 450
// The sum of each block of 32 values, by halving.

// Each of these switches is turned off by one case, to plant a fault.
#ifndef LOAD_GUARD
#define LOAD_GUARD true
#endif
#ifndef PADDING
#define PADDING true
#endif
#ifndef LOAD_BARRIER
#define LOAD_BARRIER true
#endif
#ifndef STEP_BARRIER
#define STEP_BARRIER true
#endif
#ifndef UNIFORM_BARRIER
#define UNIFORM_BARRIER true
#endif
#ifndef LEADER_GUARD
#define LEADER_GUARD true
#endif

const uint SIZE = 32;
layout(local_size_x = SIZE) in;
layout(binding = 0) readonly buffer Src { int src[]; };
layout(binding = 1) writeonly buffer Dst { int dst[]; };
shared int partial[SIZE];

void main() {
    uint me = gl_LocalInvocationIndex, id = gl_GlobalInvocationID.x;
    if (!LOAD_GUARD || id < src.length()) {
        partial[me] = src[id];
    } else if (PADDING) {
        partial[me] = 0;
    }
    if (LOAD_BARRIER) barrier();
    for (uint stride = SIZE / 2; stride > 0; stride /= 2) {
        if (me < stride) {
            partial[me] += partial[me + stride];
        }
        if (STEP_BARRIER && (UNIFORM_BARRIER || me < stride)) barrier();
    }
    if (!LEADER_GUARD || me == 0) dst[gl_WorkGroupID.x] = partial[0];
}
