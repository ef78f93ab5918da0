//! Filling and comparing a large buffer.

use crate::measure::{Bench, fastest, medians, show};

const MIB: usize = 256;
/// Comparisons beyond the first. The time that they add leaves filling out.
const MORE: usize = 16;

/// In two ranges, since Vulkan promises only 128 MiB for one binding.
fn case(expectations: &str) -> String {
    let half = MIB << 19;
    let step = |offset| {
        format!(
            "[[step]]\ndispatch = [128, 1024]\nbind.values = {{ buffer = 'all', offset = {offset}, size = {half} }}\n"
        )
    };
    format!(
        "shader.main.wgsl = '''
@group(0) @binding(0) var<storage, read_write> values: array<f32>;
@compute @workgroup_size(256)
fn main(@builtin(global_invocation_id) id: vec3u) {{ values[id.y * 32768 + id.x] += 1; }}'''
buffer.all = {{ type = 'f32', len = {}, fill = 1 }}\n{}{}expect.all = [{expectations}]",
        MIB << 18,
        step(0),
        step(half)
    )
}

pub fn large_buffer(bench: &Bench) {
    for (how, expectation) in [("exact", "{ all = 2 }, "), ("within a bound", "{ all = 2.0001, within.abs = 0.001 }, ")]
    {
        bench.write("one.toml", case(expectation));
        bench.write("more.toml", case(&expectation.repeat(1 + MORE)));
        let runs = ["one.toml", "one.toml --checks none", "more.toml --checks none"];
        let costs = medians(3, &mut runs.map(|run| bench.shadecheck(&format!("run {run}"))));
        let (whole, each) = (costs[0], (costs[2].seconds - costs[1].seconds) / MORE as f64);
        let peak = format!(
            "{:.2} s, peak {:.0} MiB, {:.2} times its size",
            whole.seconds,
            whole.peak_mib,
            whole.peak_mib / MIB as f64
        );
        show(&format!("256 MiB, {how}: the whole test"), peak);
        show(&format!("256 MiB, {how}: reading back and comparing"), format!("{each:.3} s"));
    }
    // Last, or this process's memory would count towards the peaks above.
    let (a, mut b) = (vec![1_u8; MIB << 20], vec![2_u8; MIB << 20]);
    let floor = fastest(|| {
        b.copy_from_slice(&a);
        std::hint::black_box(&b) == &a
    });
    show("copying 256 MiB and comparing it, in memory", format!("{floor:.3} s"));
}
