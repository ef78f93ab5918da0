// One stable pass of a radix sort, by the lowest two bits.

// Each of these switches is turned off by one case, to plant a fault.
override count_barrier = true;
override leader_guard = true;
override ranking = true;
override start_barrier = true;

const SIZE = 32u;
const DIGITS = 4u;
@group(0) @binding(0) var<storage> src: array<u32>;
@group(0) @binding(1) var<storage, read_write> dst: array<u32>;
var<workgroup> digits: array<u32, SIZE>;
var<workgroup> counts: array<atomic<u32>, DIGITS>;
var<workgroup> starts: array<u32, DIGITS>;

@compute @workgroup_size(SIZE)
fn main(@builtin(local_invocation_index) me: u32) {
    let key = src[me];
    let digit = key % DIGITS;
    digits[me] = digit;
    atomicAdd(&counts[digit], 1u);
    if count_barrier { workgroupBarrier(); }
    if !leader_guard || me == 0 {
        var start = 0u;
        for (var next = 0u; next < DIGITS; next++) {
            starts[next] = start;
            start += atomicLoad(&counts[next]);
        }
    }
    var rank = 0u;
    for (var other = 0u; ranking && other < me; other++) {
        rank += u32(digits[other] == digit);
    }
    if start_barrier { workgroupBarrier(); }
    let place = starts[digit] + rank;
    dst[place % SIZE] = key;
}
