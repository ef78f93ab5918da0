//! The usual ways to write a double buffer are proved to have no race, and a slip in any of them is still found.

use serde_json::Value;

use crate::support::{Suite, passes, records};

/// Each has the tile's declaration, what comes before the loop, and one turn of it.
const SPELLINGS: &[(&str, &str, &str)] = &[
    ("tile[2][4]", "uint side = 0;", "tile[side][i] = sum; barrier(); sum += tile[side][k]; side ^= 1;"),
    ("tile[8]", "uint side = 0;", "tile[side * 4 + i] = sum; barrier(); sum += tile[side * 4 + k]; side = 1 - side;"),
    (
        "tile[10]",
        "uint side = 0;",
        "tile[i + 5 * side] = sum; barrier(); sum += tile[k + 5 * side]; side = (side + 1) % 2;",
    ),
    ("tile[8]", "", "uint base = (n / 4 % 2) << 2; tile[base + i] = sum; barrier(); sum += tile[base + k];"),
    ("tile[10]", "uint base = 0;", "tile[base + i] = sum; barrier(); sum += tile[base + k]; base = 5 - base;"),
    (
        "tile[16]",
        "uint side = 0;",
        "tile[side * 4 + i] = sum; tile[8 + side * 4 + i] = 1; barrier(); sum += tile[side * 4 + k] * tile[8 + side * 4 + k]; side ^= 1;",
    ),
    (
        "tile[8]",
        "uint now = 0; tile[now * 4 + i] = 1; barrier();",
        "uint next = now ^ 1; if (n < 12) tile[next * 4 + i] = sum; sum += tile[now * 4 + k]; barrier(); now = next;",
    ),
];

fn source((tile, before, turn): (&str, &str, &str)) -> String {
    format!(
        "#version 450
layout(local_size_x = 4) in;
layout(binding = 0) buffer Dst {{ uint dst[4]; }};
shared uint {tile};
void main() {{
    uint i = gl_LocalInvocationIndex, k = dst[i] & 3, sum = 0;
    {before}
    for (uint n = 0; n < 16; n += 4) {{ {turn} }}
    dst[i] = sum;
}}"
    )
}

#[test]
fn each_spelling_is_proved() {
    let suite = Suite::new();
    for &spelling in SPELLINGS {
        suite.write("a.comp", source(spelling));
        suite
            .call(&["instrument", "a.comp", "-o", "a.spv", "--checks", "workgroup-race", "--sites", "a.json"])
            .exits(0);
        let table: Value = serde_json::from_str(&suite.read("a.json")).unwrap();
        assert_eq!(table["sites"].as_array().map(Vec::len), Some(0), "{spelling:?}");
    }
}

#[test]
fn each_spelling_races_with_its_barrier_in_only_some_turns_or_its_sides_too_close() {
    let case = |source: String| {
        format!(
            "shader.main.glsl = '''\n{source}'''\nbuffer.dst.data = [1, 3, 0, 2]\nstep = [{{ dispatch = [1], completes = true }}]"
        )
    };
    let mut rows = Vec::new();
    for (number, &(tile, before, turn)) in SPELLINGS.iter().enumerate() {
        let mut add = |slip: &str, turn: &str, wanted| {
            rows.push((&*format!("{number}-{slip}").leak(), case(source((tile, before, turn))), wanted))
        };
        add("none", turn, passes());
        add("skipped", &turn.replace("barrier();", "if (n != 4) barrier();"), records("workgroup-race"));
        let overlapping =
            turn.replace("* 4", "* 3").replace("5 ", "3 ").replace("<< 2", "<< 1").replace("^= 1", "^= 0");
        add("overlapping", &overlapping, records("workgroup-race"));
    }
    Suite::new().judge(&["--checks", "workgroup-race"], &rows);
}
