//! `nmse` and `outliers`, and the figures by which they are chosen.

use crate::support::{Suite, copy, fails, passes};

fn floats(data: &str, keys: &str) -> String {
    copy("f32", data, &format!("expect.dst = {{ {keys} }}"))
}

fn texels(format: &str, contents: &str, keys: &str) -> String {
    format!(
        "allow_unused = true\ntexture.t = {{ format = '{format}', size = [3, 1], {contents} }}\nstep = [{{ idle = true, expect.t = {{ {keys} }} }}]"
    )
}

#[test]
fn nmse_is_the_squared_error_over_the_references_squares() {
    let rows = [
        ("at", floats("[3, 5]", "equals = [3, 4], within.nmse = 0.04"), passes()),
        (
            "above",
            floats("[3, 5]", "equals = [3, 4], within.nmse = 0.039"),
            fails("mismatch")
                .saying("NMSE of 4.000e-2")
                .saying("1 of 2 values differs")
                .saying("the worst is dst[1]")
                .saying("the RMSE is 7.071e-1"),
        ),
        (
            "unwritten-in-both",
            floats("[9, 1]", "equals = [1, 'bits:0xdeadbeef'], within.nmse = 1e-9")
                .replace("dispatch = [2]", "dispatch = [1]"),
            fails("mismatch"),
        ),
        ("zeros", floats("[0, 1e-9]", "all = 0, within.nmse = 1e9"), fails("mismatch")),
        ("infinite", floats("[inf, 5]", "equals = [inf, 1], within.nmse = 1"), fails("mismatch")),
        ("nan", floats("[nan, 1]", "equals = [1, 1], within.nmse = 1e9"), fails("mismatch")),
        (
            "unwritten",
            floats("[1, 1]", "all = 1, within.nmse = 1e99").replace("dispatch = [2]", "dispatch = [1]"),
            fails("mismatch").saying("`dst[1]` was never written"),
        ),
    ];
    Suite::new().judge(&[], &rows);
}

#[test]
fn outliers_are_counted_and_must_be_numbers_that_were_written() {
    let one = "all = 1, within.abs = 0.5, outliers = 1";
    let two_channels = "data = [[[1, 1, 1, 1], [9, 9, 1, 1], [1, 1, 1, 1]]]";
    let rows = [
        ("one", floats("[1, 1.5, 9]", one), passes()),
        (
            "two",
            floats("[1.5, 4, 9]", one),
            fails("mismatch").saying("the worst is dst[2]").saying("the RMSE is 4.941e0").saying("allows 1"),
        ),
        ("nan", floats("[1, 1, nan]", one), fails("mismatch").saying("is no outlier")),
        (
            "unwritten",
            floats("[1, 1, 1]", one).replace("dispatch = [3]", "dispatch = [2]"),
            fails("mismatch").saying("is no outlier"),
        ),
        ("one-texel", texels("rgba8uint", two_channels, one), passes()),
        (
            "two-texels",
            texels("rgba8uint", &two_channels.replace("1]]]", "7]]]"), one),
            fails("mismatch").saying("texels that differ: 2"),
        ),
        (
            "unwritten-texel",
            texels("r8uint", "", "all = 0xEF, outliers = 2"),
            fails("mismatch").saying("is no outlier"),
        ),
        ("all", floats("[9]", one), fails("invalid").saying("all of them could miss")),
        ("all-that-count", floats("[9, 9]", "equals = [1, 'any'], outliers = 1"), fails("invalid")),
        (
            "all-texels-that-count",
            texels("rg8uint", "fill = 1", "equals = [[[1, 2], [1, 2], 'any']], outliers = 2"),
            fails("invalid"),
        ),
        ("with-rmse", floats("[1, 1]", "all = 1, within.rmse = 1, outliers = 1"), fails("invalid")),
    ];
    Suite::new().judge(&[], &rows);
}
