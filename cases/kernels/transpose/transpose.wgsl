// The transpose of a matrix of 6 rows and 7 columns, through tiles of 4 by 4.

// Each of these switches is turned off by one case, to plant a fault.
override load_guard = true;
override load_barrier = true;
override column_guard = true;
override row_guard = true;

const ROWS = 6u;
const COLUMNS = 7u;
const TILE = 4u;
@group(0) @binding(0) var<storage> src: array<u32>;
@group(0) @binding(1) var<storage, read_write> dst: array<u32>;
var<workgroup> tile: array<array<u32, TILE + 1>, TILE>;

@compute @workgroup_size(TILE, TILE)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_id) me: vec3u) {
    let source = group.xy * TILE + me.xy;
    if !load_guard || all(source < vec2(COLUMNS, ROWS)) {
        tile[me.y][me.x] = src[source.y * COLUMNS + source.x];
    }
    if load_barrier { workgroupBarrier(); }
    let place = group.yx * TILE + me.xy;
    if (!column_guard || place.x < ROWS) && (!row_guard || place.y < COLUMNS) {
        dst[place.y * ROWS + place.x] = tile[me.x][me.y];
    }
}
