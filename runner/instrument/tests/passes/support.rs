//! Modules to instrument, and SPIRV-Tools to judge the output.

use std::io::Write;
use std::process::{Command, Stdio};

use shadecheck_instrument::{Check, Instrumented, Options, instrument};

/// A compute shader with a buffer of `{ uint at; uint values[]; }`, in parts that a test can set.
#[derive(Clone, Copy)]
pub struct Shader<'a> {
    /// Of SPIR-V 1.
    pub minor: u8,
    pub capabilities: &'a str,
    pub interface: &'a str,
    pub decorations: &'a str,
    pub globals: &'a str,
    /// The rest of `main`, in which `%at` is an index that only the host knows.
    pub body: &'a str,
    pub functions: &'a str,
}

/// Stores at an unknown index.
pub const STORE: Shader = Shader {
    minor: 3,
    capabilities: "",
    interface: "",
    decorations: "",
    globals: "",
    body: "%target = OpAccessChain %to_uint %data %uint_1 %at\nOpStore %target %uint_1",
    functions: "",
};

/// Gives each pass something to change.
pub const BUSY: Shader = Shader {
    globals: "%uint_4 = OpConstant %uint 4
        %table_type = OpTypeArray %uint %uint_4
        %to_table = OpTypePointer Private %table_type
        %to_private = OpTypePointer Private %uint
        %table = OpVariable %to_table Private
        %spare = OpVariable %to_private Private
        %takes_table = OpTypeFunction %uint %to_table %uint
        %uvec4 = OpTypeVector %uint 4
        %ones = OpConstantComposite %uvec4 %uint_1 %uint_1 %uint_1 %uint_1",
    body: "%slot = OpAccessChain %to_private %table %at
        OpCopyMemory %slot %spare
        %picked = OpFunctionCall %uint %pick %table %at
        %lane = OpVectorExtractDynamic %uint %ones %picked
        %counter = OpAccessChain %to_uint %data %uint_1 %lane
        %old = OpAtomicIAdd %uint %counter %uint_1 %uint_0 %uint_1",
    functions: "%pick = OpFunction %uint None %takes_table
        %from = OpFunctionParameter %to_table
        %index = OpFunctionParameter %uint
        %pick_start = OpLabel
        %element = OpAccessChain %to_private %from %index
        %value = OpLoad %uint %element
        OpReturnValue %value
        OpFunctionEnd",
    ..STORE
};

/// Fetches a texel of `%images[%at]`, an array of two at set 0, binding 1.
pub const FETCH: Shader = Shader {
    minor: 0,
    decorations: "OpDecorate %images DescriptorSet 0\nOpDecorate %images Binding 1",
    globals: "%uint_2 = OpConstant %uint 2
        %uvec2 = OpTypeVector %uint 2
        %uvec4 = OpTypeVector %uint 4
        %corner = OpConstantNull %uvec2
        %image = OpTypeImage %uint 2D 0 0 0 1 Unknown
        %pair = OpTypeArray %image %uint_2
        %to_pair = OpTypePointer UniformConstant %pair
        %to_image = OpTypePointer UniformConstant %image
        %images = OpVariable %to_pair UniformConstant",
    body: "%chain = OpAccessChain %to_image %images %at
        %loaded = OpLoad %image %chain
        %texel = OpImageFetch %uvec4 %loaded %corner Lod %uint_0",
    ..STORE
};

impl Shader<'_> {
    pub fn text(self) -> String {
        let Self { minor, capabilities, interface, decorations, globals, body, functions } = self;
        let (block, class) = if minor < 3 { ("BufferBlock", "Uniform") } else { ("Block", "StorageBuffer") };
        let listed = if minor < 4 { "" } else { "%data" };
        format!(
            "OpCapability Shader
            {capabilities}
            OpMemoryModel Logical GLSL450
            OpEntryPoint GLCompute %main \"main\" {listed} {interface}
            OpExecutionMode %main LocalSize 1 1 1
            OpDecorate %values ArrayStride 4
            OpDecorate %block {block}
            OpMemberDecorate %block 0 Offset 0
            OpMemberDecorate %block 1 Offset 4
            OpDecorate %data DescriptorSet 0
            OpDecorate %data Binding 0
            {decorations}
            %void = OpTypeVoid
            %signature = OpTypeFunction %void
            %uint = OpTypeInt 32 0
            %uint_0 = OpConstant %uint 0
            %uint_1 = OpConstant %uint 1
            %values = OpTypeRuntimeArray %uint
            %block = OpTypeStruct %uint %values
            %to_block = OpTypePointer {class} %block
            %to_uint = OpTypePointer {class} %uint
            %data = OpVariable %to_block {class}
            {globals}
            %main = OpFunction %void None %signature
            %start = OpLabel
            %to_at = OpAccessChain %to_uint %data %uint_0
            %at = OpLoad %uint %to_at
            {body}
            OpReturn
            OpFunctionEnd
            {functions}"
        )
    }

    pub fn words(self) -> Vec<u32> {
        assemble(&self.text(), self.minor)
    }

    pub fn checked(self) -> Instrumented {
        checked(&self.words())
    }
}

pub fn options() -> Options {
    Options::new([Check::OutOfBounds].into())
}

/// Instruments a module that has something to check, and requires the output to be valid.
#[track_caller]
pub fn checked(words: &[u32]) -> Instrumented {
    checked_with(words, &options())
}

#[track_caller]
pub fn checked_with(words: &[u32], options: &Options) -> Instrumented {
    let output = instrument(words, options).unwrap();
    assert!(!output.table.sites.is_empty());
    if let Err(message) = validate(&output.words) {
        panic!("{message}\n{}", disassemble(&output.words));
    }
    output
}

fn pipe(program: &str, arguments: &[&str], input: &[u8]) -> Result<Vec<u8>, String> {
    let mut command = Command::new(program);
    command.args(arguments).arg("-").stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().unwrap_or_else(|error| panic!("cannot run {program}: {error}"));
    child.stdin.take().unwrap().write_all(input).unwrap();
    let output = child.wait_with_output().unwrap();
    if output.status.success() { Ok(output.stdout) } else { Err(String::from_utf8_lossy(&output.stderr).into_owned()) }
}

fn bytes(words: &[u32]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_ne_bytes()).collect()
}

/// The module must be valid, so that nothing wrong with the output is the test's doing.
#[track_caller]
pub fn assemble(text: &str, minor: u8) -> Vec<u32> {
    let words = assemble_as_it_is(text, minor);
    assert_eq!(validate(&words), Ok(()), "{text}");
    words
}

#[track_caller]
pub fn assemble_as_it_is(text: &str, minor: u8) -> Vec<u32> {
    let bytes = pipe("spirv-as", &["--target-env", &format!("spv1.{minor}"), "-o", "-"], text.as_bytes()).unwrap();
    bytes.as_chunks().0.iter().copied().map(u32::from_ne_bytes).collect()
}

/// Holds a module to the oldest Vulkan that takes its version.
pub fn validate(words: &[u32]) -> Result<(), String> {
    let environment = match words[1].to_be_bytes()[2] {
        0 => "vulkan1.0",
        1..=3 => "vulkan1.1",
        4 | 5 => "vulkan1.2",
        _ => "vulkan1.3",
    };
    pipe("spirv-val", &["--target-env", environment], &bytes(words)).map(drop)
}

pub fn disassemble(words: &[u32]) -> String {
    String::from_utf8(pipe("spirv-dis", &["--no-header", "--no-indent"], &bytes(words)).unwrap()).unwrap()
}

/// The disassembled lines that contain `part`.
pub fn lines_with(words: &[u32], part: &str) -> Vec<String> {
    disassemble(words).lines().filter(|line| line.contains(part)).map(str::to_owned).collect()
}

/// A linear congruential generator, so that a failure repeats.
pub struct Random(pub u64);

impl Random {
    pub fn word(&mut self) -> u32 {
        self.0 = self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (self.0 >> 32) as u32
    }

    pub fn below(&mut self, end: usize) -> usize {
        self.word() as usize % end
    }

    /// Changes one of `words`, mostly to something plausible, which gets past the first checks.
    pub fn damage(&mut self, words: &mut [u32]) {
        let at = self.below(words.len());
        words[at] = match self.below(6) {
            0 => self.word(),
            1 => words[at] ^ (1 << self.below(32)),
            2 => words[self.below(words.len())],
            3 => u32::MAX,
            _ => self.word() % 48,
        };
    }
}
