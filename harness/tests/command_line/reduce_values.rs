//! `reduce` of a wrong value, which a script in the place of `spirv-opt` plants on one side.

use crate::explain::planted::{BAD_SIDE, COS_AS_SIN, kernel, miscompiled};
use crate::support::{Ended, Suite, fails, passes};

const BURIED_COSINE: &str = "shared float partial[16];
void main() {
    uint i = gl_LocalInvocationIndex;
    float sum = 0;
    for (uint k = i; k < 64; k += 16) sum += src[k] * src[k];
    partial[i] = sum;
    barrier();
    for (uint step = 8; step > 0; step /= 2) {
        if (i < step) partial[i] += partial[i + step];
        barrier();
    }
    float angle = fract(sqrt(partial[0]) + src[i]);
    dst[i] = exp2(cos(angle)) * 3;
}";

/// Its golden file is the good side's.
fn suite(filter: &str) -> Suite {
    let rest = "buffer.src = { len = 64, random.seed = 1 }\nbuffer.dst.len = 16
step = [{ dispatch = [1], expect.dst = { golden = true, within.abs = 1e-4 } }]";
    let suite = miscompiled(filter, &kernel(16, BURIED_COSINE, rest));
    suite.run(&["--bless"]).exits(0);
    suite
}

fn reduce(suite: &Suite) -> Ended {
    suite.call(&[&["reduce", "cases/it.toml", "-o", "small", "--good-optimize", "none"], &BAD_SIDE[..]].concat())
}

#[test]
fn only_the_wrong_operation_is_left_with_its_line_and_its_operand() {
    let suite = suite(COS_AS_SIN);
    let ended = reduce(&suite);
    assert!(
        ended.exits(0).size("from", "instructions") > 150 && ended.size("to", "instructions") < 45,
        "{}",
        ended.text
    );
    let (module, readme) = (suite.read("small/shader-1.spvasm"), suite.read("small/README.txt"));
    assert!(module.contains(" Cos ") && module.contains("OpLine") && module.contains("LocalSize 1 1 1"), "{module}");
    assert!(!module.contains("Barrier") && !module.contains("partial"), "{module}");
    for part in ["--> cases/it.toml:19", "exp2(cos(angle))", "cause: wrong-operation", "amber -d"] {
        assert!(readme.contains(part), "{part:?} is not in {readme}");
    }
    suite.run(&["small/case.toml", "--tools", "cases/wrong"]).has("case", fails("mismatch"));
    suite.run(&["small/case.toml", "--checks", "all"]).has("case", passes());

    // The script has the module that the bad side's optimiser made.
    suite.call_line("import small/case.amber -o again").exits(0);
    suite.run(&["again"]).has("case", fails("mismatch"));
}

#[test]
fn a_side_that_only_rounds_otherwise_passes_the_reduced_case() {
    let suite = suite(COS_AS_SIN);
    reduce(&suite).exits(0);
    let golden = std::fs::read_dir(suite.path("small/expected")).unwrap().next().unwrap().unwrap().path();
    let text = std::fs::read_to_string(&golden).unwrap();
    let value = text.split_whitespace().last().unwrap();
    // Vulkan allows a cosine to be off by 2^-11.
    std::fs::write(golden, text.replace(value, &(value.parse::<f32>().unwrap() + 4e-4).to_string())).unwrap();
    suite.run(&["small/case.toml"]).has("case", passes());
}
