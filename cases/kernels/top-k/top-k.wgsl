// The 4 greatest of 16 distinct scores, by one tournament each.

// Each of these switches is turned off by one case, to plant a fault.
override entry_barrier = true;
override match_barrier = true;
override leader_guard = true;
override reuse_barrier = true;

const SIZE = 16u;
const K = 4u;
@group(0) @binding(0) var<storage> src: array<u32>;
@group(0) @binding(1) var<storage, read_write> dst: array<u32>;
var<workgroup> best: array<u32, SIZE>;

@compute @workgroup_size(SIZE)
fn main(@builtin(local_invocation_index) me: u32) {
    var score = src[me];
    for (var place = 0u; place < K; place++) {
        best[me] = score;
        if entry_barrier { workgroupBarrier(); }
        for (var stride = SIZE / 2; stride > 0; stride /= 2) {
            if me < stride {
                best[me] = max(best[me], best[me + stride]);
            }
            if match_barrier { workgroupBarrier(); }
        }
        let winner = best[0];
        if score == winner {
            score = 0;
        }
        if !leader_guard || me == 0 {
            dst[place] = winner;
        }
        if reuse_barrier { workgroupBarrier(); }
    }
}
