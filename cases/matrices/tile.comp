#version 450
#pragma use_vulkan_memory_model
#extension GL_KHR_memory_scope_semantics : require
#extension GL_KHR_cooperative_matrix : require
#extension GL_EXT_shader_explicit_arithmetic_types : require
// Stages 8 by 8 values in workgroup memory, loads them as a matrix, doubles each, and stores it.

// Each of these is changed by one case, to plant a fault.
#ifndef STAGED_ROWS
#define STAGED_ROWS 8
#endif
#ifndef WAITS
#define WAITS true
#endif

layout(local_size_x_id = 0) in;
layout(binding = 0) buffer Doubled { float16_t doubled[]; };
layout(push_constant) uniform Rows { uint load_stride; uint store_stride; };
shared float16_t staged[64];

void main() {
    for (uint at = gl_LocalInvocationIndex; at < STAGED_ROWS * 8; at += gl_WorkGroupSize.x) {
        staged[at] = float16_t(at);
    }
    if (WAITS) barrier();
    coopmat<float16_t, gl_ScopeSubgroup, 8, 8, gl_MatrixUseAccumulator> tile;
    coopMatLoad(tile, staged, 0, load_stride, gl_CooperativeMatrixLayoutRowMajor);
    for (int element = 0; element < tile.length(); element++) {
        tile[element] *= float16_t(2);
    }
    coopMatStore(tile, doubled, 0, store_stride, gl_CooperativeMatrixLayoutRowMajor);
}
