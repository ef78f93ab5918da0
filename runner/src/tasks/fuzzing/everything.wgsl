enable f16;
enable wgpu_debug_printf;
struct Item { place: vec3f, turn: mat2x3f, tags: array<i32, 2>, half: vec2h }
struct List { count: u32, items: array<Item> }
@group(0) @binding(0) var<storage, read_write> list: List;
@group(0) @binding(1) var<storage, read_write> words: array<u32>;
@group(0) @binding(2) var<uniform> fixed: mat2x2f;
@group(1) @binding(0) var picture: texture_2d<f32>;
@group(1) @binding(1) var nearest: sampler;
@group(1) @binding(2) var volume: texture_storage_3d<r32uint, write>;
var<immediate> amount: vec2f;
var<workgroup> tile: array<u32, 4>;
override scale = 1;

@compute @workgroup_size(1) fn buffers() { list.items[words[0]].place.x = fixed[0].x * amount.x * f32(scale); }
@compute @workgroup_size(1) fn textures() { textureStore(volume, vec3u(), vec4u(textureLoad(picture, vec2u(), 0))); }
@compute @workgroup_size(4) fn faults(@builtin(local_invocation_index) i: u32) {
    for (var k = 0u; k < words[i]; k++) { tile[k] += i; workgroupBarrier(); }
    debugPrintf("%u %x %8.2f", i, tile[0], textureLoad(picture, vec2u(i), i).x / amount.y);
}
@vertex fn corner(@location(0) at: vec2f) -> @builtin(position) vec4f { return vec4f(at, 0, 1); }
@fragment fn paint() -> @location(0) vec4f { return textureSample(picture, nearest, vec2f()); }
