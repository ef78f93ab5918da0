#version 450
// The positive values of a stream, in their order, a block of 16 at a time.

// Each of these switches is turned off by one case, to plant a fault.
#ifndef FLAG_BARRIER
#define FLAG_BARRIER true
#endif
#ifndef REUSE_BARRIER
#define REUSE_BARRIER true
#endif
#ifndef KEEP_GUARD
#define KEEP_GUARD true
#endif

const uint SIZE = 16;
layout(local_size_x = SIZE) in;
layout(binding = 0) readonly buffer Src { int src[]; };
layout(binding = 1) writeonly buffer Dst { int dst[]; };
shared uint flags[SIZE];

void main() {
    uint me = gl_LocalInvocationIndex, written = 0;
    for (uint start = 0; start < src.length(); start += SIZE) {
        int value = src[start + me];
        flags[me] = value > 0 ? 1 : 0;
        if (FLAG_BARRIER) barrier();
        uint place = written;
        for (uint other = 0; other < SIZE; other++) {
            uint flag = flags[other];
            if (other < me) place += flag;
            written += flag;
        }
        if (!KEEP_GUARD || value > 0) {
            if (place < dst.length()) dst[place] = value;
        }
        if (REUSE_BARRIER) barrier();
    }
}
