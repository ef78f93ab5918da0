//! `[[allow]]`, and what a listed race covers.

use crate::support::{Suite, fails, passes};

const WAIVER: &str = "[[allow]]\nkind = 'out-of-bounds'\nat = 'select('\nwhy = 'it is dropped'\n";

fn reading_before_the_start(more: &str) -> String {
    format!(
        "shader.main.wgsl = '''
@group(0) @binding(0) var<storage, read_write> dst: array<u32>;
@compute @workgroup_size(1) fn main(@builtin(local_invocation_index) i: u32) {{
    dst[i] = select(7u, dst[i - 1], i > 0);
    {more}
}}'''
buffer.dst.data = [0]
step = [{{ dispatch = [1], expect.dst.all = 7 }}]\n"
    )
}

#[test]
fn a_waiver_covers_its_own_sites_and_asserts_nothing() {
    let waived = |more| reading_before_the_start(more) + WAIVER;
    let rows = [
        ("waived", waived(""), passes().with("/waived/0/why", "it is dropped").with("/waived/0/count", 1)),
        ("absent", waived("").replace("i - 1", "i"), passes()),
        ("another", waived("dst[i + 1] = 0;"), fails("record").with("/records/0/access", "write")),
        ("wrong-value", waived("dst[i] = 8;"), fails("mismatch")),
        ("no-reason", waived("").replace("why = 'it is dropped'", ""), fails("invalid").saying("why")),
        ("fatal", waived("").replace("out-of-bounds", "runaway-loop"), fails("invalid").saying("cannot be waived")),
    ];
    Suite::new().judge(&[], &rows);
}

#[test]
fn a_suite_can_waive_records_and_add_checks() {
    let suite = Suite::new();
    suite.settings(&format!("also_checks = ['non-finite']\n{WAIVER}"));
    let infinite = reading_before_the_start("").replace("(7u,", "(bitcast<u32>(1 / f32(dst[i])),");
    let rows = [
        ("waived", reading_before_the_start(""), passes().with("/waived/0/kind", "out-of-bounds")),
        ("infinite", infinite, fails("record").with("/records/0/kind", "non-finite")),
    ];
    suite.judge(&[], &rows);
}

#[test]
fn a_listed_race_covers_no_other_conflict_of_its_site() {
    let listing = |at: &str| {
        format!(
            "shader.main.wgsl = '''
var<workgroup> cells: array<u32, 2>;
@group(0) @binding(0) var<storage, read_write> dst: array<u32, 4>;
@compute @workgroup_size(4) fn main(@builtin(local_invocation_index) i: u32) {{
    if i == 0 {{ cells[0] = 1; }}
    if i == 1 {{ cells[1] = 2; }}
    if i > 1 {{ dst[i] = cells[i - 2]; }}
}}'''
buffer.dst = {{}}
step = [{{ dispatch = [1], record = [{{ kind = 'workgroup-race', at = '{at}' }}] }}]"
        )
    };
    let waiving = |at: &str| format!("\n[[allow]]\nkind = 'workgroup-race'\nat = '{at}'\nwhy = 'either value will do'");
    let waived = listing("").replace("record = [{ kind = 'workgroup-race', at = '' }]", "completes = true")
        + &waiving("= 1;")
        + &waiving("= 2;");
    let rows = [
        ("waived-by-the-writers", waived, passes()),
        ("one-writer", listing("cells[0] ="), fails("record")),
        ("the-reader", listing("dst[i]"), passes()),
    ];
    Suite::new().judge(&[], &rows);
}

#[test]
fn reducing_refuses_a_record_that_a_waived_one_could_replace() {
    let suite = Suite::new();
    suite.case("both", reading_before_the_start("dst[i + 1] = 0;") + WAIVER);
    suite.call(&["reduce", "cases/both.toml", "-o", "small"]).prints("is also waived");
    assert!(!suite.path("small/cases").exists());
}
