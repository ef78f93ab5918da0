//! `shadecheck::main` as Cargo runs it. This program plays both parts: started with [`FOLDER`] set
//! it is a user's test target, and otherwise it tests one.

#[allow(dead_code, reason = "it is shared with the tests of the command line")]
#[path = "command_line/support.rs"]
mod support;

use std::process::Command;

use libtest_mimic::{Arguments, Trial};

use crate::support::{Ended, NEEDS_DXC, NO_DXC, Suite, copy, fails, passes, seven, without_drivers};

const FOLDER: &str = "SUITE_UNDER_TEST";
const WITH_FUNCTIONS: &str = "SUITE_HAS_FUNCTIONS";

macro_rules! trials {
    ($($test:ident),* $(,)?) => {
        vec![$(Trial::test(stringify!($test), || {
            $test();
            Ok(())
        })),*]
    };
}

fn main() {
    if let Some(folder) = std::env::var_os(FOLDER) {
        if std::env::var_os(WITH_FUNCTIONS).is_some() {
            let scaled = |inputs: &shadecheck::Inputs| {
                inputs.buffer::<f32>("src").iter().map(|&x| f64::from(x) * inputs.sweep::<f64>("K")).collect()
            };
            shadecheck::Suite::new(folder)
                .function("scaled", scaled)
                .function::<f32>("fatal", |_| std::process::abort())
                .main();
        }
        shadecheck::main(folder);
    }
    let trials = trials![
        listing_needs_no_driver,
        each_case_is_one_test,
        libtests_filters_choose_cases,
        options_come_from_variables,
        a_bad_variable_is_an_error,
        having_no_adapter_fails,
        skipping_everything_fails_unless_filtered,
        a_folder_without_cases_fails,
        a_registered_function_is_a_reference
    ];
    libtest_mimic::run(&Arguments::from_args(), trials).exit()
}

fn suite() -> Suite {
    let suite = Suite::new();
    suite.settings(NO_DXC).case("good", seven(7)).case("group/bad", seven(8)).case("skipped", NEEDS_DXC);
    suite.case("varied", format!("variant.a = {{}}\nvariant.b = {{}}\n{}", seven(7)));
    suite
}

fn target(suite: &Suite, arguments: &[&str]) -> Command {
    let mut command = suite.program(std::env::current_exe().unwrap());
    command.env(FOLDER, "cases").args(["--color", "never"]).args(arguments);
    command
}

fn listing_needs_no_driver() {
    let suite = suite();
    suite.case("broken", "= =");
    let mut command = target(&suite, &["--list", "--format", "terse"]);
    let listed = Ended::of(without_drivers(&mut command).env("SHADECHECK_BACKEND", "vulkan"));
    let names = ["broken", "good", "group/bad", "skipped", "varied::a", "varied::b"];
    assert_eq!(listed.exits(0).text, names.map(|name| format!("{name}: test\n")).concat());
}

fn each_case_is_one_test() {
    let ended = Ended::of(&mut target(&suite(), &[]));
    ended.exits(101).prints("3 passed; 1 failed; 1 ignored").prints("FAIL group/bad").prints("expected 8");
}

fn libtests_filters_choose_cases() {
    let suite = suite();
    for (arguments, counts) in [
        (&["varied"][..], "2 passed; 0 failed; 0 ignored"),
        (&["--exact", "varied::a", "--nocapture"], "1 passed; 0 failed; 0 ignored"),
        (&["--skip", "bad"], "3 passed; 0 failed; 1 ignored"),
        (&["no-such-test"], "0 passed; 0 failed"),
    ] {
        Ended::of(&mut target(&suite, arguments)).exits(0).prints(counts);
    }
}

fn options_come_from_variables() {
    let suite = suite();
    suite.case("golden", copy("u32", "[1]", "expect.dst.golden = true"));
    Ended::of(target(&suite, &["golden"]).env("SHADECHECK_BLESS", "0")).exits(101);
    assert!(!suite.path("expected").exists());
    let variables = [("BLESS", "1"), ("NO_SKIPS", "true"), ("JSON", "out.json"), ("JUNIT", "out.xml")];
    Ended::of(target(&suite, &[]).envs(variables.map(|(name, value)| (format!("SHADECHECK_{name}"), value))))
        .reading(&suite.path("out.json"))
        .exits(101)
        .prints("4 passed; 2 failed; 0 ignored")
        .has("golden", passes())
        .has("group/bad", fails("mismatch"));
    assert!(suite.path("expected/golden.1.dst.txt").exists());
    assert_eq!(suite.read("out.xml").matches("<testcase ").count(), 6);
    Ended::of(target(&suite, &[]).env("SHADECHECK_FILTER", "varied")).exits(0).prints("2 passed; 0 failed");
}

fn a_bad_variable_is_an_error() {
    Ended::of(target(&suite(), &["good"]).env("SHADECHECK_OPTIMIZE", "fastest")).exits(2).prints("fastest");
}

fn having_no_adapter_fails() {
    let suite = suite();
    let ended = Ended::of(without_drivers(&mut target(&suite, &["good"])).env("SHADECHECK_BACKEND", "vulkan"));
    ended.exits(101).prints("0 passed; 1 failed").prints("adapter");
}

fn skipping_everything_fails_unless_filtered() {
    let suite = Suite::new();
    suite.settings(NO_DXC).case("skipped", NEEDS_DXC);
    Ended::of(&mut target(&suite, &[])).exits(101).prints("every test was skipped");
    Ended::of(&mut target(&suite, &["--exact", "skipped"])).exits(0).prints("1 ignored");
}

fn a_folder_without_cases_fails() {
    let suite = Suite::new();
    Ended::of(&mut target(&suite, &[])).exits(101).prints("cannot read cases");
    Ended::of(&mut target(suite.settings(""), &[])).exits(101).prints("no case");
}

fn a_registered_function_is_a_reference() {
    let suite = Suite::new();
    let case = |ty: &str, name: &str| {
        format!("sweep.K = [1, 2]\nrepeat = '= K'\n{}", copy(ty, "[1, 2]", &format!("expect.dst.function = '{name}'")))
    };
    suite
        .case("a", case("f32", "scaled"))
        .case("typed", case("u32", "scaled"))
        .case("misspelt", case("f32", "scale"))
        .case("fatal", case("f32", "fatal"));
    Ended::of(target(&suite, &[]).env(WITH_FUNCTIONS, "1").env("SHADECHECK_JSON", "out.json"))
        .reading(&suite.path("out.json"))
        .exits(101)
        .has("a::K=1", passes())
        .has("a::K=2", fails("mismatch").saying("expected 4.0"))
        .has("typed::K=1", fails("invalid").saying("the buffer `src` holds u32, not f32"))
        .has("misspelt::K=1", fails("invalid").saying("did you mean `scaled`"))
        .has("fatal::K=1", fails("invalid").saying("computing the reference"));
}
