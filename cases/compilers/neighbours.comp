#version 450
#extension GL_GOOGLE_include_directive : require
layout(local_size_x = 3) in;
layout(binding = 0) readonly buffer Src { uint src[]; };
layout(binding = 1) buffer Dst { uint dst[]; };

#include "next.glsl"

void main() {
    uint i = gl_GlobalInvocationID.x;
    uint value = next(i);
    dst[i] = value;
}
