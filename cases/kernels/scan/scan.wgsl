// An inclusive prefix sum of each block of 16, by doubling strides.

// Each of these switches is turned off by one case, to plant a fault.
override load_barrier = true;
override read_barrier = true;
override write_barrier = true;
override stride_guard = true;

const SIZE = 16u;
@group(0) @binding(0) var<storage> src: array<u32>;
@group(0) @binding(1) var<storage, read_write> dst: array<u32>;
var<workgroup> sums: array<u32, SIZE>;

@compute @workgroup_size(SIZE)
fn main(@builtin(global_invocation_id) id: vec3u, @builtin(local_invocation_index) me: u32) {
    sums[me] = src[id.x];
    if load_barrier { workgroupBarrier(); }
    for (var stride = 1u; stride < SIZE; stride *= 2) {
        var left = 0u;
        if !stride_guard || me >= stride {
            left = sums[me - stride];
        }
        if read_barrier { workgroupBarrier(); }
        sums[me] += left;
        if write_barrier { workgroupBarrier(); }
    }
    dst[id.x] = sums[me];
}
