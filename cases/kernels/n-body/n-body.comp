#version 450
// The pull of 32 bodies on each other, a tile of 16 at a time.

// Each of these switches is turned off by one case, to plant a fault.
#ifndef ZEROED_PULL
#define ZEROED_PULL true
#endif
#ifndef LOAD_BARRIER
#define LOAD_BARRIER true
#endif
#ifndef REUSE_BARRIER
#define REUSE_BARRIER true
#endif
#ifndef SOFTENING
#define SOFTENING true
#endif

const uint SIZE = 16;
layout(local_size_x = SIZE) in;
// A position, then a mass.
layout(binding = 0) readonly buffer Bodies { vec4 bodies[]; };
layout(binding = 1) writeonly buffer Pulls { vec3 pulls[]; };
shared vec4 tile[SIZE];

void main() {
    uint me = gl_LocalInvocationIndex, id = gl_GlobalInvocationID.x;
    vec3 position = bodies[id].xyz, pull;
    if (ZEROED_PULL) pull = vec3(0);
    for (uint start = 0; start < bodies.length(); start += SIZE) {
        tile[me] = bodies[start + me];
        if (LOAD_BARRIER) barrier();
        for (uint other = 0; other < SIZE; other++) {
            vec4 body = tile[other];
            vec3 towards = body.xyz - position;
            float nearness = inversesqrt(dot(towards, towards) + (SOFTENING ? 0.25 : 0.0));
            pull += towards * (body.w * nearness * nearness * nearness);
        }
        if (REUSE_BARRIER) barrier();
    }
    pulls[id] = pull;
}
