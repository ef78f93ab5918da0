//! How time and memory grow with ten times the work.

use crate::measure::{Bench, cost_with_status, show};

const MAIN: &str =
    "@group(0) @binding(0) var<storage, read_write> dst: array<u32>;\n@compute @workgroup_size(1) fn main()";
const DISPATCH: &str = "buffer.dst.data = [0]\nstep = [{ dispatch = [1], completes = true }]";

struct Workload {
    what: &'static str,
    smaller: usize,
    /// Writes a suite of this size in the folder `suite`, and gives the arguments that run it.
    write: fn(&Bench, usize) -> &'static str,
    exit_code: i32,
}

const WORKLOADS: [Workload; 7] = [
    Workload { what: "faulty sites in a shader", smaller: 30, write: faulty_sites, exit_code: 1 },
    Workload { what: "the same accesses with no checks", smaller: 30, write: unchecked_sites, exit_code: 0 },
    Workload { what: "call steps over one library", smaller: 30, write: calls, exit_code: 0 },
    Workload { what: "functions in a WESL file", smaller: 2000, write: wesl_functions, exit_code: 0 },
    Workload { what: "functions in WGSL with # lines", smaller: 2000, write: functions_with_directives, exit_code: 0 },
    Workload {
        what: "cases, with --json naming an existing file",
        smaller: 100,
        write: cases_and_a_file,
        exit_code: 0,
    },
    Workload { what: "levels in a diamond of includes", smaller: 3, write: diamond, exit_code: 1 },
];

pub fn ten_times_the_work(bench: &Bench) {
    for Workload { what, smaller, write, exit_code } in WORKLOADS {
        let [small, large] = [smaller, 10 * smaller].map(|size| {
            _ = std::fs::remove_dir_all(bench.path("suite"));
            let runs = (0..3).map(|_| {
                let (cost, status) = cost_with_status(&mut bench.shadecheck(write(bench, size)));
                assert_eq!(status.code(), Some(exit_code), "{size} {what}");
                cost
            });
            runs.min_by(|a, b| a.cpu_seconds.total_cmp(&b.cpu_seconds)).unwrap()
        });
        let time = format!(
            "{:.2} to {:.2} s ({:.1}x)",
            small.cpu_seconds,
            large.cpu_seconds,
            large.cpu_seconds / small.cpu_seconds
        );
        let memory =
            format!("{:.0} to {:.0} MiB ({:.1}x)", small.peak_mib, large.peak_mib, large.peak_mib / small.peak_mib);
        show(&format!("{smaller} to {} {what}", 10 * smaller), format!("{time}, {memory}"));
    }
}

fn lines(count: usize, line: impl Fn(usize) -> String) -> String {
    (0..count).map(|number| line(number) + "\n").collect()
}

fn write_shader(bench: &Bench, file: &str, text: String, rest: &str) -> &'static str {
    bench.write(&format!("suite/{file}"), text);
    bench.write("suite/case.toml", format!("shader.main.file = '{file}'\n{rest}"));
    "run suite/case.toml"
}

fn faulty_sites(bench: &Bench, count: usize) -> &'static str {
    let stores = lines(count, |number| format!("dst[{}] = {number};", number + 1));
    write_shader(bench, "a.wgsl", format!("{MAIN} {{\n{stores}}}"), DISPATCH)
}

/// What the driver takes for the shader alone.
fn unchecked_sites(bench: &Bench, count: usize) -> &'static str {
    faulty_sites(bench, count);
    "run suite/case.toml --checks none"
}

fn functions(count: usize) -> String {
    lines(count, |number| format!("fn add_{number}(x: u32) -> u32 {{ return x + {number}; }}"))
}

fn calls(bench: &Bench, count: usize) -> &'static str {
    let steps =
        lines(count, |number| format!("[[step]]\ncall = 'add_{number}'\nexpect.result.equals = [{}]", number + 1));
    write_shader(bench, "library.wgsl", functions(count), &format!("buffer.x.data = [1]\n{steps}"))
}

fn wesl_functions(bench: &Bench, count: usize) -> &'static str {
    write_shader(bench, "a.wesl", format!("{}{MAIN} {{ dst[0] = add_1(2); }}", functions(count)), DISPATCH)
}

fn functions_with_directives(bench: &Bench, count: usize) -> &'static str {
    let text = format!("#define TWO 2\n{}{MAIN} {{ dst[0] = add_1(TWO); }}", functions(count));
    write_shader(bench, "a.wgsl", text, DISPATCH)
}

fn cases_and_a_file(bench: &Bench, count: usize) -> &'static str {
    for number in 0..count {
        bench.write(&format!("suite/cases/{number}.wgsl"), format!("{MAIN} {{ dst[0] = {number}; }}"));
        bench.write(&format!("suite/cases/{number}.toml"), format!("shader.main.file = '{number}.wgsl'\n{DISPATCH}"));
    }
    bench.write("suite/cases/notes.json", "{}");
    "run suite/cases --checks none --json suite/cases/notes.json"
}

/// Each file includes the next twice. The shallow one has a fault, and the deep one is refused.
fn diamond(bench: &Bench, levels: usize) -> &'static str {
    for level in 0..levels {
        bench.write(&format!("suite/{level}.wgsl"), format!("#include \"{}.wgsl\"\n", level + 1).repeat(2));
    }
    bench.write(&format!("suite/{levels}.wgsl"), "// The last.\n");
    write_shader(bench, "a.wgsl", format!("#include \"0.wgsl\"\n{MAIN} {{ dst[1] = 1; }}"), DISPATCH)
}
