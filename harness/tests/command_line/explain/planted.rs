//! Planting a fault in one side, and what `explain` must then say.

use serde_json::Value;

use crate::support::{Ended, Suite};

pub const COS_AS_SIN: &str = "sed 's/ Cos / Sin /'";
pub const BAD_SIDE: [&str; 4] = ["--tools", "cases/wrong", "--optimize", "performance"];

/// A suite whose one case is `cases/it.toml`, and whose optimiser passes each module's disassembly through `filter`.
pub fn miscompiled(filter: &str, case: &str) -> Suite {
    let script = format!(
        r#"[ "$1" = --version ] && {{ echo stand-in 1.0; exit; }}
spirv-dis --raw-id input.spv > input.spvasm
version=$(sed -n 's/^; Version: //p' input.spvasm)
{filter} < input.spvasm | spirv-as --preserve-numeric-ids --target-env "spv$version" -o optimized.spv -"#
    );
    let suite = Suite::new();
    suite.script("wrong/spirv-opt", &script).case("it", case);
    suite
}

/// A case with one GLSL kernel of `invocations`, which has the floats `src` and `dst`. `rest` completes it.
pub fn kernel(invocations: u32, code: &str, rest: &str) -> String {
    format!(
        "shader.main.glsl = '''
#version 450
#extension GL_KHR_shader_subgroup_arithmetic : enable
layout(local_size_x = {invocations}) in;
layout(binding = 0) readonly buffer Src {{ float src[]; }};
layout(binding = 1) buffer Dst {{ float dst[]; }};
{code}
'''
{rest}"
    )
}

/// For [`kernel`]: one workgroup, four values, and no expectation.
pub const FOUR_VALUES: &str =
    "buffer.src.data = [0.25, 0.5, 1, 2]\nbuffer.dst = { len = 4, fill = 0 }\nstep = [{ dispatch = [1] }]";

impl Suite {
    pub fn explain(&self, arguments: &[&str]) -> Ended {
        self.with_results(self.command(&["explain", "cases/it.toml"]).args(arguments))
    }

    pub fn explain_alone(&self, arguments: &[&str]) -> Ended {
        self.explain(&[&BAD_SIDE, arguments].concat())
    }

    pub fn explain_both(&self, arguments: &[&str]) -> Ended {
        self.explain_alone(&[&["--good-optimize", "none"], arguments].concat())
    }
}

impl Ended {
    #[track_caller]
    pub fn gives(&self, pointer: &str, wanted: impl Into<Value>) -> &Self {
        assert_eq!(
            self.results.pointer(pointer).unwrap_or(&Value::Null),
            &wanted.into(),
            "{pointer} of\n{}",
            self.text
        );
        self
    }

    /// `source` is a part of the line.
    #[track_caller]
    pub fn blames(&self, cause: &str, source: &str) -> &Self {
        self.gives("/cause", cause).exits(0);
        assert!(
            self.results["source"].as_str().is_some_and(|line| line.contains(source)),
            "{source:?} in\n{}",
            self.text
        );
        self
    }

    #[track_caller]
    pub fn blames_cos(&self) -> &Self {
        self.blames("wrong-operation", "cos(").gives("/operation", "Cos")
    }

    /// Each is a part of a line of the path, in order.
    #[track_caller]
    pub fn passes_through(&self, sources: &[&str]) -> &Self {
        let mut path = self.results["path"].as_array().unwrap().iter().map(|it| it["source"].as_str().unwrap());
        for source in sources {
            assert!(path.any(|line| line.contains(source)), "{source:?} is not on the way in\n{}", self.text);
        }
        self
    }
}
