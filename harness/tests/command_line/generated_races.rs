//! Generated shaders race in workgroup memory just when a model on the host says that they do.
//!
//! Accesses that are proved safe get no check, so a wrong proof would be a false pass.

use crate::support::{Random, Row, Suite, fails, passes};

const SEEDS: u64 = 24;
/// A driver takes about a tenth of a second to compile each.
const MAX_ACCESSES: usize = 3;

/// An index, and its value for the invocation at `x` and `y` of a workgroup that is 2 wide.
type Index = (&'static str, fn(u32, u32) -> u32);

const INDICES: &[Index] = &[
    ("id.x", |x, _| x),
    ("id.y", |_, y| y),
    ("copy.x", |x, _| x),
    ("swapped.x", |_, y| y),
    ("swapped.y", |x, _| x),
    ("index", |x, y| 2 * y + x),
    ("changed", |x, _| 1 - x),
    ("id.x + counts[0]", |x, _| x),
    ("0", |_, _| 0),
];

enum Statement {
    Access {
        writes: bool,
        at: [Index; 2],
    },
    Barrier,
    /// The numbers come from a buffer, so the instrumenter does not know them.
    Repeat(u32, Vec<Statement>),
    Choose(bool, [Vec<Statement>; 2]),
    Call(Vec<Statement>),
}

/// Most accesses use one of two slots, so that a race turns on a single barrier or index.
fn block(random: &mut Random, slots: &[[Index; 2]; 2], depth: u32) -> Vec<Statement> {
    let statement = |random: &mut Random| match random.below(if depth == 0 { 5 } else { 9 }) {
        0 => Statement::Access { writes: true, at: slots[0] },
        1 | 2 => Statement::Access { writes: random.below(4) == 0, at: slots[1] },
        3 | 4 => Statement::Barrier,
        5 | 6 => Statement::Repeat(random.below(4), block(random, slots, depth - 1)),
        7 => Statement::Choose(random.below(2) == 0, [(); 2].map(|()| block(random, slots, depth - 1))),
        _ => Statement::Call(block(random, slots, depth - 1)),
    };
    (0..2 + random.below(3)).map(|_| statement(random)).collect()
}

/// As a driver sees them, with calls inlined.
fn accesses(block: &[Statement]) -> usize {
    let each = block.iter().map(|statement| match statement {
        Statement::Access { .. } => 1,
        Statement::Barrier => 0,
        Statement::Repeat(_, body) => accesses(body),
        Statement::Choose(_, arms) => accesses(&arms[0]) + accesses(&arms[1]),
        Statement::Call(body) => 2 * accesses(body),
    });
    each.sum()
}

struct Touch {
    round: u32,
    writes: bool,
    at: [Index; 2],
}

fn follow(block: &[Statement], round: &mut u32, touches: &mut Vec<Touch>) {
    for statement in block {
        match statement {
            &Statement::Access { writes, at } => touches.push(Touch { round: *round, writes, at }),
            Statement::Barrier => *round += 1,
            Statement::Repeat(times, body) => (0..*times).for_each(|_| follow(body, round, touches)),
            Statement::Choose(is_first, arms) => follow(&arms[usize::from(!is_first)], round, touches),
            Statement::Call(body) => (0..2).for_each(|_| follow(body, round, touches)),
        }
    }
}

fn races(program: &[Statement], height: u32) -> bool {
    let mut touches = Vec::new();
    follow(program, &mut 0, &mut touches);
    let each = || touches.iter().flat_map(|touch| (0..2 * height).map(move |who| (touch, who)));
    let cell = |touch: &Touch, who: u32| touch.at.map(|index| index.1(who % 2, who / 2));
    each().any(|(a, first)| {
        each().any(|(b, second)| a.writes && a.round == b.round && first != second && cell(a, first) == cell(b, second))
    })
}

const VARIABLES: &str = "var copy = id; let swapped = id.yx; var changed = id.x; changed = 1 - changed;";

fn text(block: &[Statement], functions: &mut Vec<String>) -> String {
    let mut line = |statement: &Statement| match statement {
        Statement::Access { writes: true, at } => format!("tile[{}][{}] = sum;\n", at[0].0, at[1].0),
        Statement::Access { at, .. } => format!("sum += tile[{}][{}];\n", at[0].0, at[1].0),
        Statement::Barrier => "workgroupBarrier();\n".to_owned(),
        Statement::Repeat(times, body) => {
            format!("for (var i = 0u; i < counts[{times}]; i++) {{\n{}}}\n", text(body, functions))
        }
        Statement::Choose(is_first, arms) => {
            let [first, second] = arms.each_ref().map(|arm| text(arm, functions));
            format!("if counts[{}] == 1 {{\n{first}}} else {{\n{second}}}\n", u32::from(*is_first))
        }
        Statement::Call(body) => {
            let (body, number) = (text(body, functions), functions.len());
            functions.push(format!("fn f{number}(id: vec3u, index: u32) {{\n{VARIABLES}\n{body}}}\n"));
            format!("f{number}(id, index);\n").repeat(2)
        }
    };
    block.iter().map(&mut line).collect()
}

fn row(seed: u64, must_race: bool) -> Row {
    let mut random = Random(seed);
    let (program, height) = loop {
        let slots = [(); 2].map(|()| [(); 2].map(|()| INDICES[random.below(INDICES.len() as u32) as usize]));
        let (program, height) = (block(&mut random, &slots, 2), 1 + random.below(2));
        let first_alone = [Statement::Access { writes: true, at: slots[0] }];
        // A write that races with itself is too easy to be more than a few of them.
        let is_telling = seed.is_multiple_of(8) || !races(&first_alone, height);
        if (2..=MAX_ACCESSES).contains(&accesses(&program)) && is_telling && races(&program, height) == must_race {
            break (program, height);
        }
    };
    let mut functions = Vec::new();
    let body = text(&program, &mut functions);
    let case = format!(
        "shader.main.wgsl = '''
@group(0) @binding(0) var<storage> counts: array<u32, 4>;
@group(0) @binding(1) var<storage, read_write> sums: array<u32, 4>;
var<workgroup> tile: array<array<u32, 4>, 4>;
var<private> sum: u32;
{}@compute @workgroup_size(2, {height})
fn main(@builtin(local_invocation_id) id: vec3u, @builtin(local_invocation_index) index: u32) {{
{VARIABLES}\n{body}sums[index] = sum + counts[0];\n}}'''
buffer.counts.data = [0, 1, 2, 3]
buffer.sums = {{}}
step = [{{ dispatch = [1], expect.'sums[0]'.equals = 0 }}]",
        functions.concat()
    );
    let wanted = if must_race { fails("record").with("/records/0/kind", "workgroup-race") } else { passes() };
    (format!("seed-{seed}").leak(), case, wanted)
}

#[test]
fn a_generated_shader_has_a_record_just_when_it_races() {
    let rows: Vec<Row> = (0..SEEDS).map(|seed| row(seed, !seed.is_multiple_of(3))).collect();
    Suite::new().judge(&["--checks", "workgroup-race"], &rows);
}
