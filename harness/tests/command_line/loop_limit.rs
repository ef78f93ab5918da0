//! The loop limit of a case that sets none.

use crate::support::{Suite, fails, passes, status};

fn counting(until: &str, top: &str) -> String {
    format!(
        "{top}
shader.main.wgsl = '''@group(0) @binding(0) var<storage, read_write> n: u32;
@compute @workgroup_size(1) fn main() {{ var k = 0u; while k != n {{ k += 2; }} n = k / 2; }}'''
buffer.n.data = {until}
step = [{{ dispatch = [1], completes = true }}]"
    )
}

#[test]
fn a_long_loop_ends_by_itself_and_an_endless_one_is_stopped() {
    const TWICE_2_TO_THE_20: &str = "0x200000";
    let rows = [
        ("long", counting(TWICE_2_TO_THE_20, ""), passes().with("/records", serde_json::json!([]))),
        ("limited", counting(TWICE_2_TO_THE_20, "loop_limit = 1000000"), fails("record").saying("runaway-loop")),
        ("endless", counting("1", ""), fails("record").saying("runaway-loop").saying("set a higher `loop_limit`")),
    ];
    let suite = Suite::new();
    // lavapipe 22 ends every loop early by itself, and the result then says so.
    if suite.case("probe", counting("1", "")).run(&[]).test("probe")["unchecked"][0] == "runaway-loop" {
        suite.judge(
            &["--no-skips"],
            &rows.map(|(name, case, _)| (name, case, status("fail").saying("lacks long loops"))),
        );
    } else {
        suite.judge(&[], &rows);
    }
}
