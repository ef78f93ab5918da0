//! Suites of small tests.

use std::process::Stdio;

use crate::measure::{Bench, SHADECHECK, cost, medians, show};

const SMALL_TESTS: u32 = 200;
/// Replaced in the module, so that no two tests have the same shader.
const FACTOR: u32 = 0x1234_5678;

fn write_small_tests(bench: &Bench) -> Vec<String> {
    let module = bench.compile(&format!(
        "#version 450
layout(local_size_x = 16) in;
layout(binding = 0) buffer Src {{ uint src[]; }};
layout(binding = 1) buffer Dst {{ uint dst[]; }};
void main() {{ uint i = gl_GlobalInvocationID.x; dst[i] = src[i] * {FACTOR}u + i; }}"
    ));
    let write = |number: u32| {
        let factor = number + 3;
        let word = |own: &[u8; 4]| if *own == FACTOR.to_le_bytes() { factor.to_le_bytes() } else { *own };
        let module: Vec<u8> = module.as_chunks().0.iter().flat_map(word).collect();
        let expected: Vec<String> = (0..64).map(|i| ((i + 1) * factor + i).to_string()).collect();
        bench.write(&format!("cases/{number}.spv"), &module);
        let case = format!(
            "shader.main.file = '{number}.spv'\nbuffer.src = {{ len = 64, series.start = 1 }}\nbuffer.dst.len = 64
step = [{{ dispatch = [4], expect.dst.equals = [{}] }}]",
            expected.join(", ")
        );
        bench.write(&format!("cases/{number}.toml"), case);
        // Amber never finishes reading bytes that end in white space.
        let script = format!(
            "#!amber\nSHADER compute s SPIRV-HEX\n{}END
BUFFER src DATA_TYPE uint32 SIZE 64 SERIES_FROM 1 INC_BY 1\nBUFFER dst DATA_TYPE uint32 SIZE 64 FILL 0
PIPELINE compute p\nATTACH s\nBIND BUFFER src AS storage DESCRIPTOR_SET 0 BINDING 0
BIND BUFFER dst AS storage DESCRIPTOR_SET 0 BINDING 1\nEND\nRUN p 4 1 1\nEXPECT dst IDX 0 EQ {}\n",
            module.iter().map(|byte| format!("{byte:#04x}")).collect::<Vec<_>>().join(" "),
            expected.join(" ")
        );
        bench.write(&format!("{number}.amber"), script);
        format!("{number}.amber")
    };
    (0..SMALL_TESTS).map(write).collect()
}

pub fn small_tests(bench: &Bench) {
    let (scripts, has_amber) = (write_small_tests(bench), bench.has("amber"));
    for (what, rounds, path, scripts) in
        [("200 tests", 21, "cases", &scripts[..]), ("1 test", 21, "cases/0.toml", &scripts[..1])]
    {
        let options = ["--checks none", "--checks default", "--checks none --native", "--checks default --native"];
        let mut commands: Vec<_> = options.iter().map(|own| bench.shadecheck(&format!("run {path} {own}"))).collect();
        // Without `-d` Amber would run under the validation layers.
        commands.extend(has_amber.then(|| bench.command("amber", &format!("-d -q {}", scripts.join(" ")))));
        let costs = medians(rounds, &mut commands);
        for (how, own) in options.into_iter().chain(["Amber, one process"]).zip(&costs) {
            let ratio =
                costs.get(options.len()).map(|amber| format!(", {:.2} of Amber's", own.seconds / amber.seconds));
            show(&format!("{what}, {how}"), format!("{:.3} s{}", own.seconds, ratio.unwrap_or_default()));
        }
    }
    if bench.has("perf") {
        own_time(bench);
    }
}

/// Samples that fall in this executable. The C library's and the kernel's cannot be told from the driver's.
fn own_time(bench: &Bench) {
    const MILLISECONDS_A_SAMPLE: f64 = 0.2;
    const PARTS_OF_WGPU: [&str; 3] = ["wgpu", "gpu_allocator", "ash::"];
    for (how, checks) in [("--checks none", "none"), ("default checks", "default")] {
        let mut record = bench.command("perf", "record -q -e cpu-clock -c 200000 -o samples");
        cost(record.args([SHADECHECK, "run", "cases", "--checks", checks]));
        let listing = bench.command("perf", "script -i samples -F ip,sym,dso").stdout(Stdio::piped()).output().unwrap();
        let listing = String::from_utf8_lossy(&listing.stdout);
        let (in_wgpu, own): (Vec<&str>, Vec<&str>) = (listing.lines().filter(|line| line.contains(SHADECHECK)))
            .partition(|line| PARTS_OF_WGPU.iter().any(|name| line.contains(name)));
        let [own, in_wgpu] = [own, in_wgpu].map(|it| it.len() as f64 * MILLISECONDS_A_SAMPLE / f64::from(SMALL_TESTS));
        show(&format!("own processor time, {how}"), format!("{own:.2} ms a case, and {in_wgpu:.2} in wgpu"));
    }
}

pub fn many_cases(bench: &Bench) {
    for count in [1000, 10_000] {
        for number in 0..count {
            let case = format!(
                "shader.main.wgsl = '@group(0) @binding(0) var<storage, read_write> n: u32; \
                 @compute @workgroup_size(1) fn main() {{ n = {number}; }}'
buffer.n = {{}}\nstep = [{{ dispatch = [1], expect.n.equals = {number} }}]"
            );
            bench.write(&format!("{count}/cases/{}/{number}.toml", number / 100), case);
        }
        let list = medians(3, &mut [bench.shadecheck(&format!("run {count} --list"))])[0];
        let run = cost(&mut bench.shadecheck(&format!("run {count} --json results.json")));
        let (each, cpu) = (1e3 * run.seconds / f64::from(count), 1e3 * run.cpu_seconds / f64::from(count));
        let figures = format!(
            "{each:.2} ms a case ({cpu:.2} of CPU), peak {:.0} MiB; --list {:.2} s",
            run.peak_mib, list.seconds
        );
        show(&format!("{count} cases"), figures);
    }
}
