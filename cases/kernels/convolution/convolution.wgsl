// A binomial filter of 5 taps, over a tile with a halo.

// Each of these switches is turned off by one case, to plant a fault.
override edge_clamp = true;
override halo_guard = true;
override load_barrier = true;
override store_guard = true;

const SIZE = 16;
const RADIUS = 2;
const WEIGHTS = array(1.0, 4.0, 6.0, 4.0, 1.0);
@group(0) @binding(0) var<storage> src: array<f32>;
@group(0) @binding(1) var<storage, read_write> dst: array<f32>;
var<workgroup> tile: array<f32, SIZE + 2 * RADIUS>;

fn fetch(position: i32) -> f32 {
    let last = i32(arrayLength(&src)) - 1;
    return src[select(position, clamp(position, 0, last), edge_clamp)];
}

@compute @workgroup_size(SIZE)
fn main(@builtin(global_invocation_id) id: vec3u, @builtin(local_invocation_id) local: vec3u) {
    let me = i32(local.x);
    tile[me] = fetch(i32(id.x) - RADIUS);
    if !halo_guard || me < 2 * RADIUS {
        tile[me + SIZE] = fetch(i32(id.x) - RADIUS + SIZE);
    }
    if load_barrier { workgroupBarrier(); }
    var sum = 0.0;
    for (var tap = 0; tap <= 2 * RADIUS; tap++) {
        sum += WEIGHTS[tap] * tile[me + tap];
    }
    if !store_guard || id.x < arrayLength(&dst) {
        dst[id.x] = sum / 16;
    }
}
