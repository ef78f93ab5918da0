#version 450
// One triangle over the whole target, at the depth that is pushed.
layout(push_constant) uniform Push { float depth; };
layout(location = 0) flat out int corner;
void main() {
    corner = gl_VertexIndex;
    gl_Position = vec4((gl_VertexIndex % 3 & 1) * 4 - 1, (gl_VertexIndex % 3 & 2) * 2 - 1, depth, 1);
}
