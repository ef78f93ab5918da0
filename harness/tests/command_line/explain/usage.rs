//! Choosing the value, and what is said when there is none.

use super::{BAD_SIDE, COS_AS_SIN, FOUR_VALUES, kernel, miscompiled};
use crate::support::{Suite, fails, passes, seven};

const WAVES: &str = "void main() { uint i = gl_LocalInvocationIndex; dst[i] = cos(src[i]); }";

fn expecting(expectation: &str) -> String {
    kernel(4, WAVES, &FOUR_VALUES.replace("dispatch = [1]", &format!("dispatch = [1], {expectation}")))
}

#[test]
fn the_default_is_the_worst_value_that_fails_or_else_the_worst_that_differs() {
    let failing = expecting("expect.'dst[0..3]' = { equals = [0.969, 0.878, 0.54], within.abs = 0.01 }");
    miscompiled(COS_AS_SIN, &failing).explain_both(&[]).gives("/value/at", "dst[0]").blames_cos();
    for case in [expecting("completes = true"), expecting("expect.dst.golden = true"), kernel(4, WAVES, FOUR_VALUES)] {
        let suite = miscompiled(COS_AS_SIN, &case);
        suite.explain_both(&[]).gives("/value/at", "dst[3]").gives("/value/expected", ()).blames_cos();
        suite.explain_both(&["--at", "dst[1..3]"]).gives("/value/at", "dst[1]");
        assert!(!suite.path("cases/expected").exists());
    }
}

#[test]
fn with_nothing_to_explain_the_cause_is_none() {
    let suite = miscompiled("cat", &seven(7));
    suite.explain_both(&[]).exits(1).gives("/cause", "none").prints("The two sides write the same values");
    suite.explain(&[]).exits(1).gives("/cause", "none").prints("Name a value with --at");
    suite.case("it", seven(8)).explain_both(&[]).exits(1).gives("/cause", "none").prints("`out` is 7 on both sides");
}

#[test]
fn of_a_sweep_the_first_test_that_fails_is_explained() {
    let case = format!("sweep.N = [7, 8, 9]\n{}", seven(7).replace("equals = 7", "equals = '= N'"));
    Suite::new().case("it", case).explain(&[]).exits(0).gives("/name", "it::N=8").prints("This is the test it::N=8");
}

#[test]
fn a_wrong_question_is_refused_with_its_cause() {
    let suite = Suite::new();
    suite.case("it", kernel(4, WAVES, FOUR_VALUES));
    for (arguments, cause) in [
        (["--at", "dts[0]"], "did you mean `dst`?"),
        (["--at", "dst[4]"], "reaches past the end"),
        (["--at", "dst["], "is not a target"),
        (["--step", "2"], "the case's steps are 1 to 1"),
        (["--good", "absent.json"], "there is no driver manifest"),
        (["--good-tools", "absent"], "cannot read this folder"),
        (["--tools", "."], "there is no program in this folder"),
        (["--html", "cases/it.toml"], "would replace cases/it.toml"),
    ] {
        suite.explain(&arguments).exits(2).prints(cause);
    }
    suite.case("it", kernel(4, "void main() { nonsense; }", FOUR_VALUES)).explain(&[]).exits(2).prints("nonsense");
    suite.call(&["explain", "cases"]).exits(2).prints("name one case file");
}

#[test]
fn run_takes_tools_from_a_folder_and_ends_a_mismatch_with_the_command_that_explains_it() {
    let case = expecting("expect.'dst[0]' = { equals = 0.969, within.abs = 0.01 }");
    let suite = miscompiled(COS_AS_SIN, &case);
    suite.run(&["--optimize", "performance"]).has("it", passes());
    let ended = suite.run(&BAD_SIDE);
    let command = "shadecheck explain cases/it.toml --optimize performance --tools cases/wrong";
    ended.has("it", fails("mismatch").with("/explain", command)).prints(&format!("explain  {command}\n"));
    suite.call(&command.split(' ').skip(1).collect::<Vec<_>>()).exits(0).prints("cause: wrong-operation");
}
