//! What is proved gets no check, so each proof is held to the same shader with its numbers hidden.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::support::{Ended, Random, Suite, passes, records};

/// A GLSL case in two variants. In `hidden`, `K(n)` adds a zero from a buffer, so nothing can be proved.
fn case(keys: &str, declarations: &str, body: &str) -> String {
    format!(
        "{keys}
shader.main.glsl = '''
#version 450
layout(local_size_x = 4, local_size_y = 2) in;
layout(binding = 0) buffer Data {{ uint zero; uint sums[8]; }};
#if HIDES
#define K(n) (n + zero)
#else
#define K(n) (n)
#endif
{declarations}
uint same(uint n) {{ return n; }}
void raise(inout uint n) {{ n += K(3u); }}
void main() {{
    uint x = K(gl_LocalInvocationID.x), y = K(gl_LocalInvocationID.y), sum = zero, n;
{body}
    sums[gl_LocalInvocationIndex] = sum;
}}
'''
buffer.Data.fill = 0
variant.open.defines.HIDES = 0
variant.hidden.defines.HIDES = 1
step = [{{ dispatch = [1], completes = true }}]"
    )
}

fn number(random: &mut Random, end: u32) -> String {
    format!("K({}u)", random.below(end))
}

fn index(random: &mut Random, leaves: &[&str], depth: u32) -> String {
    if depth == 0 {
        return leaves[random.below(leaves.len() as u32) as usize].to_owned();
    }
    let inner = index(random, leaves, depth - 1);
    match random.below(8) {
        0 => format!("({inner} {} K({}u))", ["/", "%"][random.below(2) as usize], 1 + random.below(10)),
        1 => format!("({inner} {} {})", ["<<", ">>"][random.below(2) as usize], number(random, 3)),
        2 => format!("same({inner})"),
        3 | 4 => format!("({inner} {} {})", ["+", "-", "|", "^"][random.below(4) as usize], index(random, leaves, 0)),
        _ => format!("({inner} {} {})", ["+", "-", "*", "&", "|"][random.below(5) as usize], number(random, 6)),
    }
}

/// A loop over `n`, some of whose turns change the counter behind its back.
fn counted_loop(random: &mut Random, body: &str) -> String {
    let first = number(random, 3);
    let test = ["<", "<="][random.below(2) as usize];
    let end = 5 + random.below(5);
    let step = 1 + random.below(3);
    let upset = ["", "", "", "if (n == 4u) raise(n);", "if (x == 1u) n++;"][random.below(5) as usize];
    format!("for (n = {first}; n {test} K({end}u); n += K({step}u)) {{ {upset} {body} }}")
}

/// `fields` of each record of the test `name`, which must be the same in both variants.
#[track_caller]
fn agreed_records(ended: &Ended, name: &str, fields: &[&str]) -> BTreeSet<String> {
    let [open, hidden] = ["open", "hidden"].map(|variant| {
        let test = ended.test(&format!("{name}::{variant}"));
        assert!(test["status"] == "pass" || test["symptom"] == "record", "{test}");
        let summary = |record: &Value| fields.iter().map(|field| format!("{} ", record[field])).collect::<String>();
        test["records"].as_array().unwrap().iter().map(summary).collect::<BTreeSet<String>>()
    });
    assert_eq!(open, hidden, "{name}");
    open
}

#[test]
fn an_index_that_is_proved_in_range_never_leaves_it() {
    const LINES: usize = 24;
    let suite = Suite::new();
    for seed in 0..3 {
        let random = &mut Random(seed);
        let line = |number: usize| match number % 3 {
            0 => format!("sum += table[{}];\n", index(random, &["x", "y"], 3)),
            1 => format!("n = x; if (y == 1u) n = {}; sum += table[n];\n", index(random, &["x", "y"], 2)),
            _ => {
                let access = format!("sum += table[{}];", index(random, &["n"], number as u32 % 2));
                counted_loop(random, &access) + "\n"
            }
        };
        let body: String = (0..LINES).map(line).collect();
        let table = "const uint table[8] = { 1, 2, 3, 4, 5, 6, 7, 8 };";
        suite.case(&seed.to_string(), case("checks = ['out-of-bounds']", table, &body));
    }
    let ended = suite.run(&[]);
    for seed in 0..3 {
        let faults = agreed_records(&ended, &seed.to_string(), &["line", "count", "index", "invocation"]).len();
        assert!((2..LINES - 2).contains(&faults), "{faults}");
    }
}

#[test]
fn slots_that_are_proved_apart_never_meet() {
    let suite = Suite::new();
    let factors: Vec<(u32, u32)> = [1, 2].into_iter().flat_map(|x| [0, 1, 3, 4].map(|y| (x, y))).collect();
    for (of_x, of_y) in &factors {
        let body = format!("tile[x * K({of_x}u) + y * K({of_y}u) + K(1u)] = sum;");
        suite.case(&format!("{of_x}-{of_y}"), case("checks = ['workgroup-race']", "shared uint tile[16];", &body));
    }
    let ended = suite.run(&[]);
    for (of_x, of_y) in factors {
        let slots: BTreeSet<u32> = (0..4).flat_map(|x| [x * of_x, x * of_x + of_y]).collect();
        let records = agreed_records(&ended, &format!("{of_x}-{of_y}"), &["kind", "line"]);
        assert_eq!(records.is_empty(), slots.len() == 8, "{of_x} x + {of_y} y");
    }
}

#[test]
fn loops_that_are_proved_short_never_reach_the_limit() {
    let suite = Suite::new();
    // Five turns, each with three of the inner loop, make twenty iterations.
    let nested = "for (n = K(0u); n < K(5u); n++) for (uint m = K(1u); m <= K(3u); m++) sum += m;";
    for limit in [20, 21, 22, 40] {
        suite.case(&limit.to_string(), case(&format!("loop_limit = {limit}"), "", nested));
    }
    let ended = suite.run(&[]);
    for limit in [20, 21, 22, 40] {
        assert_eq!(agreed_records(&ended, &limit.to_string(), &["kind"]).is_empty(), limit > 20, "{limit}");
    }
}

/// A loop that writes one half of `tile` and reads one, with its barriers and changes of side in any order.
fn double_buffer(random: &mut Random) -> String {
    let mut pick = |options: &[&'static str]| options[random.below(options.len() as u32) as usize];
    let sides = ["side % K(2u)", "side & K(1u)", "(side ^ K(1u)) & K(1u)", "(side + K(3u)) % K(2u)", "n & K(1u)"];
    let changes =
        ["side ^= K(1u);", "side = K(1u) - side;", "side += K(2u);", "if (n == 1u) side ^= K(1u);", "raise(side);"];
    let mut parts = vec![
        format!("tile[{}][gl_LocalInvocationIndex] = sum;", pick(&sides)),
        format!("sum += tile[{}][zero];", pick(&sides)),
        pick(&["barrier();", "barrier();", "barrier();", "if (n != 2u) barrier();"]).to_owned(),
        pick(&changes[..2]).to_owned(),
        pick(&[["", "", "", "", "barrier();"], changes].concat()).to_owned(),
    ];
    let before = pick(&["", "barrier();"]);
    let turn: String =
        (1..=parts.len() as u32).rev().map(|left| parts.remove(random.below(left) as usize) + "\n").collect();
    format!("uint side = {}; {before} for (n = K(0u); n < 4u + zero; n += K(1u)) {{\n{turn}}}", number(random, 2))
}

#[test]
fn halves_that_are_proved_apart_never_meet() {
    const SEEDS: u64 = 16;
    let suite = Suite::new();
    for seed in 0..SEEDS {
        let body = double_buffer(&mut Random(seed));
        suite.case(&seed.to_string(), case("checks = ['workgroup-race']", "shared uint tile[2][8];", &body));
    }
    let ended = suite.run(&[]);
    let racing = (0..SEEDS).filter(|seed| !agreed_records(&ended, &seed.to_string(), &["kind"]).is_empty()).count();
    assert!((3..SEEDS as usize - 3).contains(&racing), "{racing}");
}

#[test]
fn a_side_that_is_proved_to_be_0_or_1_never_leaves_its_pair() {
    let suite = Suite::new();
    let rows = [
        (0, "side ^= K(1u)", false),
        (1, "side = K(1u) - side", false),
        (2, "side ^= K(1u)", true),
        (0, "side ^= K(2u)", true),
        (0, "side ^= K(1u); side++", true),
    ];
    for (number, (first, change, _)) in rows.iter().enumerate() {
        let body = format!("uint side = K({first}u); for (n = 0; n < 3; n++) {{ sum += pair[side]; {change}; }}");
        suite.case(&number.to_string(), case("checks = ['out-of-bounds']", "const uint pair[2] = { 1, 2 };", &body));
    }
    let ended = suite.run(&[]);
    for (number, (_, change, leaves)) in rows.iter().enumerate() {
        assert_eq!(agreed_records(&ended, &number.to_string(), &["count"]).len(), usize::from(*leaves), "{change}");
    }
}

#[test]
fn a_buffers_size_and_the_push_constants_prove_only_what_holds_in_every_step() {
    let case = |steps: &[&str]| {
        let step = |keys: &&str| format!("[[step]]\ncompletes = true\n{keys}\n");
        "allow_unused = true
shader.main.glsl = '''#version 450
layout(local_size_x = 4) in;
layout(binding = 0) buffer Data { uint header; uint items[]; };
layout(push_constant) uniform Push { int shift; uvec2 pair; };
void main() { uvec2 whole = pair; items[gl_GlobalInvocationID.x + shift + whole.y] = 1; }'''
buffer.nine = { type = 'u32', len = 9, fill = 0 }
buffer.eight = { type = 'u32', len = 8, fill = 0 }
"
        .to_owned()
            + &steps.iter().map(step).collect::<String>()
    };
    let step = |workgroups: u32, buffer: &str, shift: i32, second: u32| {
        format!("dispatch = [{workgroups}]\nbind.Data = '{buffer}'\npush = {{ shift = {shift}, pair = [0, {second}] }}")
    };
    let fits = step(1, "nine", 2, 2);
    let after_one_that_fits = |other: &str| case(&[&fits, other]);
    let overrun = || records("out-of-bounds").with("/step", 2);
    let rows = [
        ("fits", case(&[&fits]), passes()),
        ("alone", case(&[&step(1, "nine", 2, 3)]), records("out-of-bounds")),
        ("shorter", after_one_that_fits(&step(1, "eight", 2, 2)), overrun()),
        ("scalar", after_one_that_fits(&step(1, "nine", 3, 2)), overrun()),
        ("vector", after_one_that_fits(&step(1, "nine", 2, 3)), overrun()),
        ("negative", case(&[&step(1, "nine", -1, 0)]), records("out-of-bounds")),
        ("wider", after_one_that_fits(&step(2, "nine", 2, 2)), overrun()),
    ];
    let suite = Suite::new();
    suite.judge(&[], &rows);
}

#[test]
fn a_comparison_that_is_proved_has_the_result_that_it_would_have_had() {
    let suite = Suite::new();
    for seed in 0..4 {
        let random = &mut Random(seed);
        let line = |number: u32| {
            let [left, right] = [2, 1].map(|depth| index(random, &["x", "y", "K(3u)", "K(gl_NumWorkGroups.x)"], depth));
            let comparison = ["<", "<=", ">", ">=", "==", "!="][number as usize % 6];
            format!("if ({left} {comparison} {right}) sum += table[8 + zero];\n")
        };
        let body: String = (0..30).map(line).collect();
        suite.case(&seed.to_string(), case("checks = ['out-of-bounds']", "const uint table[2] = { 1, 2 };", &body));
    }
    let ended = suite.run(&[]);
    for seed in 0..4 {
        let taken = agreed_records(&ended, &seed.to_string(), &["line", "count", "invocation"]).len();
        assert!((8..28).contains(&taken), "{taken}");
    }
}

#[test]
fn a_branch_on_a_push_constant_or_on_the_grid_is_checked_in_each_step_that_takes_it() {
    let case = |steps: &[(u32, u32)]| {
        let step = |(workgroups, mode): &(u32, u32)| {
            format!("[[step]]\ndispatch = [{workgroups}]\npush.mode = {mode}\ncompletes = true\n")
        };
        "shader.main.glsl = '''#version 450
layout(binding = 0) buffer Data { uint far; uint items[2]; };
layout(push_constant) uniform Push { uint mode; };
void main() {
    if (mode != 0) items[0] = items[1] / mode;
    if ((mode & 2) != 0 || gl_NumWorkGroups.x == 3) items[far] = 1;
}'''
buffer.Data.data = { far = 2, items = [0, 0] }
"
        .to_owned()
            + &steps.iter().map(step).collect::<String>()
    };
    let rows = [
        ("never", case(&[(1, 0), (2, 0)]), passes()),
        ("mode", case(&[(1, 2)]), records("out-of-bounds")),
        ("later-mode", case(&[(1, 1), (1, 3)]), records("out-of-bounds").with("/step", 2)),
        ("later-grid", case(&[(1, 0), (3, 0)]), records("out-of-bounds").with("/step", 2)),
    ];
    Suite::new().judge(&[], &rows);
}

#[test]
fn a_decided_branch_hides_no_nan() {
    let case = "shader.main.glsl = '''#version 450
layout(binding = 0) buffer Data { float large; uint items[2]; };
layout(push_constant) uniform Push { uint mode; };
void main() {
    float weight = 1.0;
    if (mode == 0) weight = 0.0;
    items[isnan(exp(large) * weight) ? 2 : 0] = 1;
}'''
buffer.Data.data = { large = 100, items = [0, 0] }
step = [{ dispatch = [1], push.mode = 0, completes = true }]";
    Suite::new().judge(&[], &[("nan", case.to_owned(), records("out-of-bounds"))]);
}
