//! `reduce` on two real bugs of the old driver. These take longest, and tests start in the order of their names.

use std::fmt::Write;

use crate::LDEXP;
use crate::real_bugs::{suite, words};
use crate::support::{fails, passes, seven};

/// The crash's exponent and its result each pass through a long chain of stores, loads and branches.
fn buried_ldexp() -> String {
    let mut chains = [String::new(), String::new()];
    for (side, chain) in chains.iter_mut().enumerate() {
        for n in (0..50).map(|link| 50 * side + link) {
            _ = write!(
                chain,
                "%a{n} = OpLoad %i32 %at_power\n%b{n} = OpSLessThan %bool %a{n} %second
OpSelectionMerge %m{n} None\nOpBranchConditional %b{n} %t{n} %m{n}\n%t{n} = OpLabel
%c{n} = OpLoad %f32 %at_value\n%d{n} = OpExtInst %f32 %glsl Sin %c{n}\n%e{n} = OpConvertFToS %i32 %d{n}
OpStore %at_power %e{n}\nOpBranch %m{n}\n%m{n} = OpLabel\n"
            );
        }
    }
    LDEXP
        .replace("%f32 = OpTypeFloat", "%bool = OpTypeBool\n%f32 = OpTypeFloat")
        .replace("   %value = OpLoad", &format!("{}%value = OpLoad", chains[0]))
        .replace("OpReturn", &format!("{}OpReturn", chains[1]))
}

#[test]
fn a_crash_is_reduced_to_under_a_fifth() {
    let suite = suite();
    suite.case("buried", buried_ldexp());
    let ended = suite.call(&words("reduce cases/buried.toml -o small --driver old.json --good new.json"));
    let [from, to] = ["from", "to"].map(|line| ended.exits(0).size(line, "instructions"));
    assert!(from >= 1000 && to < from / 5, "{}", ended.text);
    assert!(suite.read("small/shader-1.spvasm").contains("Ldexp"));
    suite.run(&words("small --driver old.json")).has("case", fails("crash"));
    suite.run(&words("small --driver new.json")).has("case", passes());
}

#[test]
fn a_wrong_value_is_reduced_against_the_good_driver_with_no_fault_brought_in() {
    let suite = suite();
    suite.call(&words("reduce cases/loop.toml -o small --driver old.json --good new.json")).exits(0);
    assert!(!suite.read("small/shader-1.spvasm").contains("OpBitwiseXor"));
    suite.run(&words("small --driver old.json")).has("case", fails("mismatch").not_saying("never written"));
    suite
        .run(&words("small --driver new.json --checks all"))
        .has("case", passes().with("/records", serde_json::json!([])));

    suite.case("wrong-everywhere", seven(8));
    suite
        .call(&words("reduce cases/wrong-everywhere.toml -o none --driver old.json --good new.json"))
        .exits(2)
        .prints("good side");
}
