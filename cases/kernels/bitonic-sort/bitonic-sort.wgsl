// A bitonic sort of 32 keys.

// Each of these switches is turned off by one case, to plant a fault.
override load_barrier = true;
override step_barrier = true;
override pair_guard = true;

const SIZE = 32u;
@group(0) @binding(0) var<storage> src: array<u32>;
@group(0) @binding(1) var<storage, read_write> dst: array<u32>;
var<workgroup> keys: array<u32, SIZE>;

@compute @workgroup_size(SIZE)
fn main(@builtin(local_invocation_index) me: u32) {
    keys[me] = src[me];
    if load_barrier { workgroupBarrier(); }
    for (var run = 2u; run <= SIZE; run *= 2) {
        for (var gap = run / 2; gap > 0; gap /= 2) {
            let partner = me ^ gap;
            if !pair_guard || me < partner {
                let pair = vec2(keys[me], keys[partner]);
                let ordered = select(pair.yx, pair, (pair.x < pair.y) == ((me & run) == 0));
                keys[me] = ordered.x; keys[partner] = ordered.y;
            }
            if step_barrier { workgroupBarrier(); }
        }
    }
    dst[me] = keys[me];
}
