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
    let texture = "texture.t = { format = 'r32float', size = [3, 2], file = 'single.npy' }\nallow_unused = true\nstep = [{ idle = true, expect.t.file = 'double.NPY' }]";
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

#[test]
fn integers_and_booleans_are_taken_where_their_values_fit() {
    let suite = Suite::new();
    let of_int64 = |values: [i64; 2]| npy("<i8", false, "(2,)", &values.map(i64::to_le_bytes).concat());
    suite.write("cases/small.npy", of_int64([1, 0])).write("cases/negative.npy", of_int64([1, -1]));
    suite
        .write("cases/odd.npy", of_int64([1, (1 << 24) + 1]))
        .write("cases/flags.npy", npy("|b1", false, "(2,)", &[1, 0]));
    suite.write("cases/halves.npy", npy("<u2", false, "(2,)", &[1, 0, 0, 0]));
    let expecting = |ty: &str, file: &str| copy(ty, "[1, 0]", &format!("expect.dst.file = '{file}.npy'"));
    let rows = [
        ("unsigned", expecting("u32", "small"), passes()),
        ("float", expecting("f32", "small"), passes()),
        ("flags", expecting("i32", "flags"), passes()),
        ("negative", expecting("u32", "negative"), fails("invalid").saying("is -1, which does not fit in u32")),
        ("inexact", expecting("f32", "odd"), fails("invalid").saying("16777217")),
        ("bits", expecting("f32", "halves"), fails("invalid").saying("it holds u16")),
    ];
    suite.judge(&[], &rows);
}

#[test]
fn a_transposed_array_and_an_archive_are_refused() {
    let suite = Suite::new();
    suite.write("cases/tall.npy", npy("|u1", false, "(4, 2)", &[0; 8])).write("cases/a.NPZ", b"PK\x03\x04....");
    let texture = |size: &str, contents: &str, reference: &str| {
        format!(
            "allow_unused = true\ntexture.t = {{ format = 'r8uint', size = {size}, {contents} }}\nstep = [{{ idle = true, expect.t.{reference} }}]"
        )
    };
    let archive = || fails("invalid").saying("`numpy.save`");
    let rows = [
        ("upright", texture("[2, 4]", "file = 'tall.npy'", "all = 0"), passes()),
        ("contents", texture("[4, 2]", "file = 'tall.npy'", "all = 0"), fails("invalid").saying("its shape is [4, 2]")),
        ("reference", texture("[4, 2]", "fill = 0", "file = 'tall.npy'"), fails("invalid").saying("transpose it")),
        ("texture", texture("[4, 2]", "file = 'a.NPZ'", "all = 0"), archive()),
        ("expected", texture("[4, 2]", "fill = 0", "file = 'a.NPZ'"), archive()),
        ("buffer", copy("u32", "[1, 2]", "completes = true").replace("data = [1, 2]", "file = 'a.NPZ'"), archive()),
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
        .script("hanging", "echo loading the model; sleep 60");
    let rows = [
        ("failing", by_program("'./failing'"), fails("invalid").saying("no such layer").saying("failing.toml:")),
        ("idle", by_program("'./idle'"), fails("invalid").saying("wrote nothing").saying("thinking")),
        ("absent", by_program("'no-such-program'"), fails("invalid").saying("cannot run no-such-program")),
        (
            "hanging",
            format!("timeout = 3\nknown_failure = [{{ symptom = 'timeout' }}]\n{}", by_program("'./hanging'")),
            fails("invalid").saying("the reference of `dst`").saying("loading the model").saying("hanging.toml:"),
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
