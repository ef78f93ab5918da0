//! What checks cost on the device.

use crate::measure::{Bench, medians, show};

const HEAD: &str = "#version 450
layout(local_size_x = 16, local_size_y = 16) in;
layout(binding = 0) readonly buffer A { float a[]; };
layout(binding = 1) readonly buffer B { float b[]; };
layout(binding = 2) buffer C { float c[]; };
const uint N = 512;
";

const NAIVE: &str = "void main() {
    uvec2 id = gl_GlobalInvocationID.xy;
    float sum = 0;
    for (uint k = 0; k < N; k++) sum += a[id.y * N + k] * b[k * N + id.x];
    c[id.y * N + id.x] = sum;
}";

const TILED: &str = "shared float left[16][16], right[16][16];
void main() {
    uvec2 id = gl_GlobalInvocationID.xy, own = gl_LocalInvocationID.xy;
    float sum = 0;
    for (uint tile = 0; tile < N; tile += 16) {
        left[own.y][own.x] = a[id.y * N + tile + own.x];
        right[own.y][own.x] = b[(tile + own.y) * N + id.x];
        barrier();
        for (uint k = 0; k < 16; k++) sum += left[own.y][k] * right[k][own.x];
        barrier();
    }
    c[id.y * N + id.x] = sum;
}";

/// With one barrier a tile, any read shares its round with writes.
const DOUBLE_BUFFERED: &str = "shared float left[2][16][16], right[2][16][16];
void main() {
    uvec2 id = gl_GlobalInvocationID.xy, own = gl_LocalInvocationID.xy;
    float sum = 0;
    for (uint tile = 0, side = 0; tile < N; tile += 16, side ^= 1) {
        left[side][own.y][own.x] = a[id.y * N + tile + own.x];
        right[side][own.y][own.x] = b[(tile + own.y) * N + id.x];
        barrier();
        for (uint k = 0; k < 16; k++) sum += left[side][own.y][k] * right[side][k][own.x];
    }
    c[id.y * N + id.x] = sum;
}";

/// The same with both tiles and both sides in one flat array.
const FLAT: &str = "shared float tiles[1024];
void main() {
    uvec2 id = gl_GlobalInvocationID.xy, own = gl_LocalInvocationID.xy;
    float sum = 0;
    uint buffer_number = 0;
    for (uint tile = 0; tile < N; tile += 16) {
        uint left = buffer_number * 512, right = left + 256;
        tiles[left + own.y * 16 + own.x] = a[id.y * N + tile + own.x];
        tiles[right + own.y * 16 + own.x] = b[(tile + own.y) * N + id.x];
        barrier();
        for (uint k = 0; k < 16; k++) sum += tiles[left + own.y * 16 + k] * tiles[right + k * 16 + own.x];
        buffer_number = 1 - buffer_number;
    }
    c[id.y * N + id.x] = sum;
}";

/// It loads the next tile while it works on this one, and takes the side from the tile's number.
const PREFETCHING: &str = "shared float left[512], right[512];
void main() {
    uvec2 id = gl_GlobalInvocationID.xy, own = gl_LocalInvocationID.xy;
    uint slot = gl_LocalInvocationIndex;
    float sum = 0;
    left[slot] = a[id.y * N + own.x];
    right[slot] = b[own.y * N + id.x];
    barrier();
    for (uint tile = 0; tile < N / 16; tile++) {
        uint now = tile % 2, next = (tile + 1) % 2;
        if (tile + 1 < N / 16) {
            left[next * 256 + slot] = a[id.y * N + (tile + 1) * 16 + own.x];
            right[next * 256 + slot] = b[((tile + 1) * 16 + own.y) * N + id.x];
        }
        for (uint k = 0; k < 16; k++) sum += left[now * 256 + own.y * 16 + k] * right[now * 256 + k * 16 + own.x];
        barrier();
    }
    c[id.y * N + id.x] = sum;
}";

const PRODUCTS: [(&str, &str); 5] = [
    ("naive", NAIVE),
    ("tiled", TILED),
    ("double-buffered", DOUBLE_BUFFERED),
    ("flat double-buffered", FLAT),
    ("prefetching double-buffered", PREFETCHING),
];

const RESOURCES: &str =
    "buffer.a = { len = 262144, fill = 1 }\nbuffer.b = { len = 262144, fill = 2 }\nbuffer.c.len = 262144";
/// Dispatches beyond the first. The time that they add leaves starting and compiling out.
const MORE: usize = 2;
const ROUNDS: usize = 3;

const VALIDATION: [(&str, &str); 2] =
    [("VK_INSTANCE_LAYERS", "VK_LAYER_KHRONOS_validation"), ("VK_LAYER_GPUAV_ENABLE", "1")];

/// The loader goes on in silence without a layer that it cannot load, so the layer is asked for a sign of life.
fn has_validation_layers(bench: &Bench) -> bool {
    let log = [
        ("VK_LAYER_DEBUG_ACTION", "VK_DBG_LAYER_ACTION_LOG_MSG"),
        ("VK_LAYER_REPORT_FLAGS", "info"),
        ("VK_LAYER_LOG_FILENAME", "layer.log"),
    ];
    _ = bench.shadecheck("adapters").envs(VALIDATION).envs(log).status();
    std::fs::read_to_string(bench.path("layer.log")).is_ok_and(|log| log.contains("Validation Information"))
}

pub fn matrix_products(bench: &Bench) {
    for (name, body) in PRODUCTS {
        bench.write("product.spv", bench.compile(&format!("{HEAD}{body}")));
        let each = |checks: &str, record: &str, environment: &[(&str, &str)]| {
            let mut commands = [("one.toml", 0), ("more.toml", MORE)].map(|(file, more)| {
                let steps = "{ dispatch = [32, 32] }, ".repeat(more);
                let last = format!("{{ dispatch = [32, 32], expect.c.all = 1024, record = [{record}] }}");
                let shader = "timeout = 600\nshader.main.file = 'product.spv'";
                bench.write(file, format!("{shader}\n{RESOURCES}\nstep = [{steps}{last}]"));
                bench.shadecheck(&format!("run {file} --no-skips --checks {checks}"))
            });
            commands.iter_mut().for_each(|command| _ = command.envs(environment.iter().copied()));
            let costs = medians(ROUNDS, &mut commands);
            (costs[1].seconds - costs[0].seconds) / MORE as f64
        };
        let plain = each("none", "", &[]);
        let compared = |how: &str, seconds: f64| {
            show(&format!("{name} product, {how}"), format!("{seconds:.3} s, {:.2} times", seconds / plain))
        };
        compared("plain", plain);
        // A checked test has a plain run too.
        compared("default checks", each("default", "", &[]) - plain);
        // With a record listed there is a checked run even if no site is left.
        let listed = |check: &str| format!("{{ kind = '{check}', optional = true }}");
        if body == NAIVE {
            compared("default checks, a record listed", each("default", &listed("out-of-bounds"), &[]) - plain);
        } else {
            compared("workgroup-race alone", each("workgroup-race", &listed("workgroup-race"), &[]) - plain);
        }
        match has_validation_layers(bench) {
            true => compared("GPU-assisted validation", each("none", "", &VALIDATION)),
            false => println!("  the validation layers are not installed"),
        }
    }
}
