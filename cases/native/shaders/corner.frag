#version 450
layout(location = 0) flat in int corner;
layout(location = 0) out int seen;
void main() { seen = corner; }
