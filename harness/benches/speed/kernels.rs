//! What a whole test of a large kernel costs: clean, with a record listed, and with a bug.

use std::process::Command;

use crate::measure::{Bench, cost_with_status, medians, show};

/// Each has two barriers, two loops and some ten indexed accesses.
const STAGES: usize = 24;

/// `slip` is added to one index, in the last stage.
pub fn kernel(slip: u32) -> String {
    let stage = |number: usize| {
        let slip = if number + 1 == STAGES { slip } else { 0 };
        format!(
            "for (uint row = i; row < rows; row += 64) tile[row] = src[row + {slip}] * scale[{number} % count] + sum[0];
            barrier();
            for (uint k = 0; k < count; k++) sum[k & 3] += tile[(i + k * {number}) % rows] * scale[k];
            barrier();\n"
        )
    };
    format!(
        "#version 450
        layout(local_size_x = 64) in;
        layout(binding = 0) readonly buffer Src {{ float src[]; }};
        layout(binding = 1) readonly buffer Scale {{ float scale[]; }};
        layout(binding = 2) buffer Dst {{ float dst[]; }};
        shared float tile[256];
        void main() {{
            uint i = gl_LocalInvocationIndex, rows = src.length(), count = scale.length();
            float sum[4] = {{ 0, 0, 0, 0 }};
            {}
            dst[gl_GlobalInvocationID.x] = sum[0] + sum[1] + sum[2] + sum[3];
        }}",
        (0..STAGES).map(stage).collect::<String>()
    )
}

fn test(bench: &Bench, name: &str, slip: u32, record: &str, checks: &str) -> Command {
    bench.write(&format!("{name}.spv"), bench.compile(&kernel(slip)));
    let buffers = "buffer = { src = { len = 256, fill = 1 }, scale = { len = 8, fill = 0 }, dst.len = 256 }";
    let step = format!("step = [{{ dispatch = [4], expect.dst.all = 0, record = [{record}] }}]");
    bench.write(&format!("{name}.toml"), format!("shader.main.file = '{name}.spv'\n{buffers}\n{step}"));
    bench.shadecheck(&format!("run {name}.toml --checks {checks}"))
}

pub fn large_kernel(bench: &Bench) {
    let mut commands = [
        test(bench, "plain", 0, "", "none"),
        test(bench, "clean", 0, "", "default"),
        test(bench, "listed", 0, "{ kind = 'out-of-bounds', optional = true }", "default"),
    ];
    let seconds: Vec<f64> = medians(3, &mut commands).iter().map(|cost| cost.cpu_seconds).collect();
    let compared = |what: &str, own: f64, other: f64| show(what, format!("{own:.2} s, {:.2} times", own / other));
    compared("clean, to --checks none", seconds[1], seconds[0]);
    compared("a record listed, to clean", seconds[2], seconds[1]);

    let mut faulty = test(bench, "faulty", 1, "", "default");
    let mut reports = [(); 3].map(|()| {
        let (cost, status) = cost_with_status(&mut faulty);
        assert_eq!(status.code(), Some(1), "{faulty:?}");
        cost.cpu_seconds
    });
    reports.sort_by(f64::total_cmp);
    compared("a bug, to clean", reports[1], seconds[1]);
}
