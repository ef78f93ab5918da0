//! References from NumPy files and from programs.

use crate::support::{Suite, copy, fails, passes};

fn npy(descr: &str, is_column_major: bool, shape: &str, values: &[u8]) -> Vec<u8> {
    let order = if is_column_major { "True" } else { "False" };
    let header = format!("{{'descr': '{descr}', 'fortran_order': {order}, 'shape': {shape}, }}\n");
    [b"\x93NUMPY\x02\x00", &(header.len() as u32).to_le_bytes()[..], header.as_bytes(), values].concat()
}

#[test]
fn an_array_is_read_in_row_major_order_however_it_is_stored() {
    let suite = Suite::new();
    let singles = [1.0_f32, 2.0, 3.0, 4.0, 5.0, 0.1].map(f32::to_le_bytes).concat();
    let doubles = [1.0_f64, 4.0, 2.0, 5.0, 3.0, 0.1].map(f64::to_be_bytes).concat();
    suite
        .write("cases/single.npy", npy("<f4", false, "(6,)", &singles))
        .write("cases/double.NPY", npy(">f8", true, "(2, 3)", &doubles));
    suite
        .write("cases/short.npy", npy("<f4", false, "(7,)", &singles))
        .write("cases/raw.npy", &singles)
        .write("cases/text.npy", npy("<U1", false, "(6,)", &singles));
    let expecting = |ty: &str, file: &str| {
        copy(ty, "[1, 2, 3, 4, 5, 6]", &format!("expect.dst.file = '{file}'"))
            .replace("5, 6]", if ty == "f32" { "5, 0.1]" } else { "5, 6]" })
    };
    let padded = copy("vec3f", "DATA, 2", "expect.dst.equals = [[1, 2, 3], [4, 5, 0.1]]")
        .replace("data = DATA, 2", "file = 'double.NPY'");
    let texture = "texture.t = { format = 'rg32float', size = [3, 1], file = 'single.npy' }\nallow_unused = true\nstep = [{ idle = true, expect.t.file = 'double.NPY' }]";
    let rows = [
        ("single", expecting("f32", "single.npy"), passes()),
        ("double", expecting("f32", "double.NPY"), passes()),
        ("padded", padded, passes()),
        ("texture", texture.to_owned(), passes()),
        ("other-type", expecting("u32", "single.npy"), fails("invalid").saying("it holds f32, where u32 is needed")),
        (
            "other-length",
            copy("f32", "[1, 2]", "expect.dst.file = 'single.npy'"),
            fails("invalid").saying("6 values, where 2"),
        ),
        ("short", expecting("f32", "short.npy"), fails("invalid").saying("promises 28 bytes")),
        ("raw", expecting("f32", "raw.npy"), fails("invalid").saying("no NumPy array")),
        ("text", expecting("f32", "text.npy"), fails("invalid").saying("<U1")),
    ];
    suite.judge(&[], &rows);
}

fn by_program(words: &str) -> String {
    copy("f32", "[1, 2]", &format!("expect.dst.program = [{words}, '{{inputs}}', '{{output}}']"))
}

#[test]
fn a_program_runs_once_on_the_buffers_as_the_step_found_them() {
    let suite = Suite::new();
    suite.script("pick", "echo \"$1\" >>calls; cp \"$2/$1.npy\" \"$3\"");
    let rows = [
        ("after", by_program("'./pick', 'src'"), passes()),
        ("before", by_program("'./pick', 'dst'"), fails("mismatch")),
    ];
    suite.judge(&["-j", "1", "--repeat", "2"], &rows);
    assert_eq!(suite.read("cases/calls"), "src\ndst\n");
    suite.case("idle", by_program("'./pick', 'dst'").replace("dispatch = [2]", "dispatch = [0]"));
    suite.run(&["--filter", "idle"]).has("idle", fails("mismatch").saying("never written"));
    suite.case("swept", format!("sweep.NAME = ['src']\n{}", by_program("'./pick', '= NAME'")));
    suite.run(&["--filter", "swept"]).exits(0);
}

#[test]
fn a_program_that_gives_no_reference_fails_the_case_and_not_the_driver() {
    let suite = Suite::new();
    suite
        .script("failing", "cp \"$1/src.npy\" \"$2\"; echo 'no such layer' >&2; exit 3")
        .script("idle", "echo thinking")
        .script("hanging", "sleep 60");
    let rows = [
        ("failing", by_program("'./failing'"), fails("invalid").saying("no such layer").saying("failing.toml:")),
        ("idle", by_program("'./idle'"), fails("invalid").saying("wrote nothing").saying("thinking")),
        ("absent", by_program("'no-such-program'"), fails("invalid").saying("cannot run no-such-program")),
        (
            "hanging",
            format!("timeout = 3\n{}", by_program("'./hanging'")),
            fails("timeout").saying("the reference of `dst`").with("/run", serde_json::Value::Null),
        ),
        ("no-output", copy("f32", "[1]", "expect.dst.program = ['true']"), fails("invalid").saying("`{output}`")),
        (
            "function",
            copy("f32", "[1]", "expect.dst.function = 'f'"),
            crate::support::status("skip").saying("cargo test"),
        ),
    ];
    suite.judge(&[], &rows);
}
