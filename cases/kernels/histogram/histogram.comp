#version 450
// A histogram of 8 bins, counted in each workgroup and then merged.

// Each of these switches is turned off by one case, to plant a fault.
#ifndef CLEARING
#define CLEARING true
#endif
#ifndef CLEAR_BARRIER
#define CLEAR_BARRIER true
#endif
#ifndef CLAMP
#define CLAMP true
#endif
#ifndef ATOMIC_COUNT
#define ATOMIC_COUNT true
#endif
#ifndef COUNT_BARRIER
#define COUNT_BARRIER true
#endif
#ifndef ATOMIC_MERGE
#define ATOMIC_MERGE true
#endif

const uint BINS = 8, BIN_WIDTH = 10;
layout(local_size_x = 32) in;
layout(binding = 0) readonly buffer Src { uint src[]; };
layout(binding = 1) buffer Totals { uint totals[]; };
shared uint bins[BINS];

void main() {
    uint me = gl_LocalInvocationIndex, id = gl_GlobalInvocationID.x;
    if (CLEARING && me < BINS) bins[me] = 0;
    if (CLEAR_BARRIER) barrier();
    if (id < src.length()) {
        uint bin = src[id] / BIN_WIDTH;
        if (CLAMP) bin = min(bin, BINS - 1);
        if (ATOMIC_COUNT) {
            atomicAdd(bins[bin], 1);
        } else {
            bins[bin]++;
        }
    }
    if (COUNT_BARRIER) barrier();
    if (me < BINS) {
        uint count = bins[me];
        if (ATOMIC_MERGE) {
            atomicAdd(totals[me], count);
        } else {
            totals[me] += count;
        }
    }
}
