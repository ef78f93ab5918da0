//! Generated shaders with no faults: checking them finds nothing and changes nothing.

use serde_json::json;

use crate::support::{Random, Row, Suite, passes};

const SEEDS: u64 = 3;
/// Of the workgroup, and of each array.
const SIZE: u32 = 8;

#[derive(Clone, Copy)]
enum Language {
    Glsl,
    Wgsl,
}

/// What may be written at a place without making a fault.
#[derive(Clone, Copy)]
struct Scope {
    depth: u32,
    in_loop: bool,
    in_helper: bool,
}

/// One seed gives the same program in both languages.
struct Generator {
    language: Language,
    random: Random,
    loops: u32,
}

impl Generator {
    fn below(&mut self, end: u32) -> u32 {
        self.random.below(end)
    }

    fn pick(&mut self, choices: &[&'static str]) -> &'static str {
        choices[self.below(choices.len() as u32) as usize]
    }

    fn either<T>(&self, glsl: T, wgsl: T) -> T {
        match self.language {
            Language::Glsl => glsl,
            Language::Wgsl => wgsl,
        }
    }

    /// [`SIZE`], in a form that keeps the driver from unrolling a loop, which is slow.
    fn size(&self) -> &'static str {
        self.either("uint(src.length())", "arrayLength(&src)")
    }

    /// Never a constant, which WGSL would refuse if it overflowed.
    fn value(&mut self, depth: u32) -> String {
        if depth == 0 {
            return self.pick(&["a", "b", "me"]).to_owned();
        }
        let [x, y] = [(); 2].map(|()| self.value(depth - 1));
        match self.below(8) {
            0 => format!("({x} {} ({y} | 1u))", self.pick(&["/", "%"])),
            1 => format!("({x} {} ({y} & 31u))", self.pick(&["<<", ">>"])),
            2 => format!("own[{x} % {SIZE}u]"),
            3 => format!("tile[{x} % {SIZE}u]"),
            4 => format!("src[{x} % {SIZE}u]"),
            5 => self.either(
                format!("(({y} & 1u) != 0u ? {x} / ({y} & 1u) : me)"),
                format!("select(me, {x} / ({y} & 1u), ({y} & 1u) != 0u)"),
            ),
            _ => format!("(({x} {} {y}) + {}u)", self.pick(&["+", "-", "*", "^"]), self.below(1000)),
        }
    }

    fn condition(&mut self) -> String {
        let (x, y) = (self.value(0), self.value(1));
        format!("(({x} & 2u) == 0u {} ({y} % 3u) != 0u)", self.pick(&["&&", "||"]))
    }

    /// The head of a loop, and its counter.
    fn counting_to(&mut self, end: &str) -> (String, String) {
        self.loops += 1;
        let (i, keyword) = (format!("i{}", self.loops), self.either("uint", "var"));
        (format!("for ({keyword} {i} = 0u; {i} < {end}; {i}++)"), i)
    }

    fn block(&mut self, scope: Scope) -> String {
        (0..2).map(|_| self.statement(scope) + "\n").collect()
    }

    fn statement(&mut self, scope: Scope) -> String {
        let (value, inner) = (self.value(1), Scope { depth: scope.depth.saturating_sub(1), ..scope });
        match if scope.depth == 0 { self.below(4) } else { 3 + self.below(4) } {
            0 => format!("own[{} % {SIZE}u] += {value};", self.value(0)),
            1 if scope.in_loop => format!("if {} {{ {}; }}", self.condition(), self.pick(&["break", "continue"])),
            2 if scope.in_helper => format!("if {} {{ return {value}; }}", self.condition()),
            4 => format!("if {} {{\n{}}} else {{\n{}}}", self.condition(), self.block(inner), self.statement(inner)),
            5 => {
                let (head, i) = self.counting_to("1u + me % 3u");
                format!("{head} {{\nb += {i};\n{}}}", self.block(Scope { in_loop: true, ..inner }))
            }
            6 => {
                let arms = ["case 0u", "case 2u", "default"]
                    .map(|label| format!("{label}: {{\n{}\nbreak;\n}}\n", self.statement(inner)));
                format!("switch ({value} % 4u) {{\n{}}}", arms.concat())
            }
            _ => format!("{} += {value};", self.pick(&["a", "b"])),
        }
    }

    /// The variables of a function that is given `x` and `y`. Each is set, but not where it is declared.
    fn variables(&mut self) -> String {
        let declared = self.either(
            format!("uint a, b, own[{SIZE}];"),
            format!("var a: u32; var b: u32; var own: array<u32, {SIZE}>;"),
        );
        let (head, i) = self.counting_to(self.size());
        format!(
            "{declared}\nif (x < y) {{ a = x; b = y; }} else {{ a = y; b = x; }}\n{head} {{ own[{i}] = x + {i}; }}\n"
        )
    }

    /// `tile` is written only between two barriers that all invocations come to, and each writes its own slot.
    fn shader(&mut self) -> String {
        let mut text = self.either(
            format!(
                "#version 450
layout(local_size_x = {SIZE}) in;
layout(binding = 0) readonly buffer Src {{ uint src[]; }};
layout(binding = 1) buffer Dst {{ uint dst[]; }};
shared uint tile[{SIZE}];
uint me;\n"
            ),
            format!(
                "@group(0) @binding(0) var<storage> src: array<u32>;
@group(0) @binding(1) var<storage, read_write> dst: array<u32>;
var<workgroup> tile: array<u32, {SIZE}>;
var<private> me: u32;\n"
            ),
        );
        let head = self.either("uint helper(uint x, uint y)", "fn helper(x: u32, y: u32) -> u32");
        let body = self.variables() + &self.statement(Scope { depth: 1, in_loop: false, in_helper: true });
        text += &format!("{head} {{\n{body}\nreturn a ^ b ^ own[a % {SIZE}u];\n}}\n");
        text += &self.either(
            "void main() {\nuint x = gl_GlobalInvocationID.x;\nme = gl_LocalInvocationIndex;\nuint y = src[me];\n"
                .to_owned(),
            format!(
                "@compute @workgroup_size({SIZE}) fn main(@builtin(global_invocation_id) id: vec3u) {{
let x = id.x;\nme = x % {SIZE}u;\nlet y = src[me];\n"
            ),
        );
        let scope = Scope { depth: 2, in_loop: false, in_helper: false };
        let (variables, barrier) = (self.variables(), self.either("barrier();", "workgroupBarrier();"));
        let ((rounds, _), body, turn) =
            (self.counting_to(&format!("{} / 4u", self.size())), self.statement(scope), self.below(SIZE));
        text + &format!(
            "{variables}tile[me] = y;\n{barrier}
{rounds} {{
{body}
a += tile[(me + 1u) % {SIZE}u];
{barrier}\ntile[(me + {turn}u) % {SIZE}u] = a ^ b;\n{barrier}
}}
dst[x] = helper(a + own[me], b) + tile[b % {SIZE}u];
}}\n"
        )
    }
}

fn case(language: Language, seed: u64) -> String {
    let mut generator = Generator { language, random: Random(seed), loops: 0 };
    format!(
        "shader.main.{} = '''\n{}'''
buffer.src = {{ len = {SIZE}, random = {{ seed = {seed}, min = 0, max = 1000000 }} }}
buffer.dst.len = {}
step = [{{ dispatch = [2], expect.dst.golden = true }}]
",
        generator.either("glsl", "wgsl"),
        generator.shader(),
        2 * SIZE
    )
}

#[test]
fn checks_find_nothing_and_change_nothing_in_generated_shaders() {
    let row = |name: String, text| -> Row {
        (name.leak(), text, passes().with("/records", json!([])).with("/unchecked", json!([])))
    };
    let pair = |seed| {
        [
            row(format!("glsl-{seed}"), case(Language::Glsl, seed)),
            row(format!("wgsl-{seed}"), case(Language::Wgsl, seed)),
        ]
    };
    let (suite, rows): (_, Vec<_>) = (Suite::new(), (1..=SEEDS).flat_map(pair).collect());
    suite.judge(&["--checks", "all", "--trace", "--no-skips", "--bless"], &rows).exits(0);
    suite.run(&["--checks", "none"]).exits(0);
    let all: String = rows.iter().map(|row| row.1.as_str()).collect();
    for construct in ["switch", "b += i", "&&", "||", "select("] {
        assert!(all.contains(construct), "no seed gives {construct:?}");
    }
    for seed in 1..=SEEDS {
        let [glsl, wgsl] = ["glsl", "wgsl"].map(|it| suite.read(&format!("expected/{it}-{seed}.1.dst.txt")));
        assert_eq!(glsl, wgsl, "{}", case(Language::Glsl, seed));
    }
}
