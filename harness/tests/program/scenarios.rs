//! What the program can be asked to do. A scenario's pipeline is named after it, unless it has several.

use shadecheck_layer::spool::{DATA, SETTINGS_VARIABLE, Settings};

use super::commands::Commands;
use super::gpu::{Buffer, Gpu};
use super::kernel::{Binding, Kernel};

const SCALE: &str = "
layout(constant_id = 0) const uint FACTOR = 1;
layout(binding = 0) readonly buffer Src { uint src[]; };
layout(binding = 1) buffer Dst { uint dst[]; };
layout(push_constant) uniform Push { uint addend; };
void main() { dst[gl_WorkGroupID.x] = src[gl_WorkGroupID.x] * FACTOR + addend; }";

const FETCH: &str = "#extension GL_EXT_buffer_reference : require
layout(buffer_reference, buffer_reference_align = 4) buffer Words { uint words[]; };
layout(binding = 1) buffer Dst { uint dst[]; };
layout(push_constant) uniform Push { Words source; };
void main() { dst[gl_WorkGroupID.x] = source.words[gl_WorkGroupID.x]++; }";

const THIRD: &str = "
layout(binding = 0) readonly buffer Src { uint src[]; };
layout(binding = 1) buffer Dst { float dst[]; };
void main() { dst[gl_WorkGroupID.x] = float(src[gl_WorkGroupID.x]) / 3; }";

/// It has an address, and beside it a number that it makes no pointer of.
const NUMBER: &str = "#extension GL_EXT_buffer_reference : require
#extension GL_EXT_buffer_reference_uvec2 : require
layout(buffer_reference, buffer_reference_align = 4) buffer Words { uint words[]; };
layout(push_constant) uniform Push { uvec2 target, seed; };
void main() { Words(target).words[0] = seed.x * 3; }";

/// A recurrence, so that no optimiser can replace the loop with a formula.
const LOOP: &str = "
layout(binding = 0) readonly buffer Last { uint last; };
layout(binding = 1) buffer Result { uvec2 result[]; };
void main() {
    uint turns = 0, mixed = 1;
    for (; turns < last; turns++) mixed = (mixed * 5 + 1) ^ (mixed >> 7);
    result[gl_WorkGroupID.x] = uvec2(turns, mixed);
}";

/// In words, the most that a device may want a range's offset to be a multiple of.
const ALIGNED: u64 = 64;
/// What fills 4 MiB around the two words that a kernel uses.
pub const SECRET: u32 = u32::from_le_bytes(*b"hush");
const SECRET_WORDS: u64 = 1 << 20;
/// The tests' faulty layer picks on a dispatch of this size.
const FAULTY_WORKGROUPS: u32 = 13;

pub fn play(gpu: &Gpu, name: &str) {
    let written = match name {
        "written" => scale(gpu, name, Binding::Written),
        "template" => scale(gpu, name, Binding::Template),
        "pushed" => scale(gpu, name, Binding::Pushed),
        "pushed_template" => scale(gpu, name, Binding::PushedTemplate),
        "ranges" => ranges(gpu, name, Binding::Written),
        "dynamic" => ranges(gpu, name, Binding::Dynamic),
        "in_place" => in_place(gpu, name),
        "indirect" => indirect(gpu, name),
        "secondary" => secondary(gpu, name),
        "resubmitted" => resubmitted(gpu, name),
        "threads" => threads(gpu),
        "sequence" => sequence(gpu),
        "floats" => floats(gpu, name),
        "address" => fetch(gpu, name, Some((gpu.buffer(&[5, 6, 7, 8]), 2))),
        "past_the_end" => fetch(gpu, name, Some((gpu.buffer_before(&[5, 6, 7, 8], &[12345]), 3))),
        "amid_secrets" => fetch(gpu, name, Some((amid_secrets(gpu), SECRET_WORDS / 2))),
        "number" => number(gpu, name),
        "full_disk" => fill_the_disk(),
        "second_queue" => return gpu.submit_to_a_second_queue(),
        "asleep" => loop {
            println!("asleep");
            std::thread::park();
        },
        "crash" => fetch(gpu, name, None),
        "from_a_base" => from_a_base(gpu, name),
        "large" => large(gpu, name),
        "long_loop" => looping(gpu, name, 70_000, 1, 1),
        "hang" => looping(gpu, name, u32::MAX, 65_535, 1),
        "many" => looping(gpu, name, 1_000, 64, 2_000),
        "lost" => lose_the_device(gpu, name),
        "exit" => std::process::exit(42),
        _ => super::drawings::draw(gpu, name),
    };
    println!("{name}: {written:?}");
}

fn tenfold(gpu: &Gpu, name: &str, binding: Binding) -> Kernel {
    Kernel::new(gpu, name, SCALE, 10, binding)
}

fn source_and_target(gpu: &Gpu) -> [Buffer; 2] {
    [gpu.buffer(&[1, 2, 3, 4]), gpu.buffer(&[0; 4])]
}

fn scale(gpu: &Gpu, name: &str, binding: Binding) -> Vec<u32> {
    let (kernel, buffers) = (tenfold(gpu, name, binding), source_and_target(gpu));
    Commands::primary(gpu).bind(&kernel, buffers.map(Buffer::whole)).push(&kernel, &[5]).dispatch(4).run();
    buffers[1].read()
}

fn ranges(gpu: &Gpu, name: &str, binding: Binding) -> Vec<u32> {
    let (kernel, all) = (tenfold(gpu, name, binding), gpu.buffer(&Vec::from_iter(0..1000)));
    let ranges = [all.range(ALIGNED, 4), all.range(3 * ALIGNED, 4)];
    Commands::primary(gpu).bind(&kernel, ranges).push(&kernel, &[5]).dispatch(4).run();
    all.read()[3 * ALIGNED as usize..][..4].to_vec()
}

fn in_place(gpu: &Gpu, name: &str) -> Vec<u32> {
    let (kernel, all) = (tenfold(gpu, name, Binding::Written), gpu.buffer(&Vec::from_iter(0..1000)));
    let ranges = [all.range(ALIGNED, 6), all.range(ALIGNED, 4)];
    Commands::primary(gpu).bind(&kernel, ranges).push(&kernel, &[5]).dispatch(4).run();
    all.read()[ALIGNED as usize..][..6].to_vec()
}

/// The counts are written by the device, so they cannot be known when the commands are submitted.
fn indirect(gpu: &Gpu, name: &str) -> Vec<u32> {
    let counter = Kernel::new(gpu, "counter", SCALE, 1, Binding::Written);
    let [wanted, counts] = [gpu.buffer(&[9, 3, 1, 1]), gpu.buffer(&[0; 4])];
    let (kernel, buffers) = (tenfold(gpu, name, Binding::Written), source_and_target(gpu));
    let commands = Commands::primary(gpu);
    commands.bind(&counter, [wanted.whole(), counts.whole()]).push(&counter, &[0]).dispatch(4);
    commands.bind(&kernel, buffers.map(Buffer::whole)).push(&kernel, &[5]).dispatch_indirect(counts, 1).run();
    buffers[1].read()
}

fn secondary(gpu: &Gpu, name: &str) -> Vec<u32> {
    let (kernel, buffers) = (tenfold(gpu, name, Binding::Written), source_and_target(gpu));
    let inner =
        Commands::secondary(gpu).bind(&kernel, buffers.map(Buffer::whole)).push(&kernel, &[5]).dispatch(4).end();
    Commands::primary(gpu).execute(inner).run();
    buffers[1].read()
}

fn resubmitted(gpu: &Gpu, name: &str) -> Vec<u32> {
    let (kernel, values) = (tenfold(gpu, name, Binding::Written), gpu.buffer(&[1, 2]));
    let commands = Commands::primary(gpu).bind(&kernel, [values.whole(); 2]).push(&kernel, &[5]).dispatch(2).end();
    (0..3).for_each(|_| gpu.run(commands).unwrap());
    values.read()
}

fn threads(gpu: &Gpu) -> Vec<u32> {
    let work = |factor: u32| {
        let kernel = Kernel::new(gpu, &format!("thread_{factor}"), SCALE, factor, Binding::Written);
        let buffers = source_and_target(gpu);
        for _ in 0..20 {
            Commands::primary(gpu).bind(&kernel, buffers.map(Buffer::whole)).push(&kernel, &[0]).dispatch(4).run();
        }
        buffers[1].read()[0]
    };
    std::thread::scope(|scope| {
        [2, 3, 4, 5].map(|factor| scope.spawn(move || work(factor))).map(|thread| thread.join().unwrap()).to_vec()
    })
}

/// Two pipelines take turns on one buffer, and each dispatch adds its position.
fn sequence(gpu: &Gpu) -> Vec<u32> {
    let kernels = [Kernel::new(gpu, "double", SCALE, 2, Binding::Written), tenfold(gpu, "tenfold", Binding::Written)];
    let (commands, values) = (Commands::primary(gpu), gpu.buffer(&[1, 2]));
    for (position, kernel) in (1..=5).zip(kernels.iter().cycle()) {
        commands.bind(kernel, [values.whole(); 2]).push(kernel, &[position]).dispatch(2);
    }
    commands.run();
    values.read()
}

fn floats(gpu: &Gpu, name: &str) -> Vec<u32> {
    let (kernel, buffers) = (Kernel::new(gpu, name, THIRD, 0, Binding::Written), source_and_target(gpu));
    Commands::primary(gpu).bind(&kernel, buffers.map(Buffer::whole)).dispatch(4).run();
    buffers[1].read()
}

/// Reads two words from an offset in a buffer, or else from the null address.
fn fetch(gpu: &Gpu, name: &str, source: Option<(Buffer, u64)>) -> Vec<u32> {
    let (kernel, target) = (Kernel::new(gpu, name, FETCH, 0, Binding::Written), gpu.buffer(&[0; 2]));
    let address = source.map_or([0; 2], |(buffer, offset)| gpu.address(buffer, offset));
    Commands::primary(gpu).bind(&kernel, [target.whole(); 2]).push(&kernel, &address).dispatch(2).run();
    target.read()
}

fn amid_secrets(gpu: &Gpu) -> Buffer {
    let half = vec![SECRET; SECRET_WORDS as usize / 2];
    gpu.buffer(&[&half[..], &[7, 8], &half].concat())
}

fn number(gpu: &Gpu, name: &str) -> Vec<u32> {
    let (kernel, [target, unrelated]) = (Kernel::new(gpu, name, NUMBER, 0, Binding::Written), source_and_target(gpu));
    let push = [target, unrelated].map(|buffer| gpu.address(buffer, 0)).concat();
    Commands::primary(gpu).bind(&kernel, [target.whole(); 2]).push(&kernel, &push).dispatch(1).run();
    vec![target.read()[0].wrapping_sub(push[2].wrapping_mul(3))]
}

/// Leads the files that the recording layer will write next to a device that has no room.
fn fill_the_disk() -> Vec<u32> {
    let settings: Settings = serde_json::from_str(&std::env::var(SETTINGS_VARIABLE).unwrap()).unwrap();
    let folder =
        settings.spool.read_dir().unwrap().map(|entry| entry.unwrap().path()).find(|path| path.is_dir()).unwrap();
    (1..4).for_each(|order| {
        std::os::unix::fs::symlink("/dev/full", folder.join(format!("{order}.{DATA}.part"))).unwrap()
    });
    Vec::new()
}

fn from_a_base(gpu: &Gpu, name: &str) -> Vec<u32> {
    let (kernel, buffers) = (tenfold(gpu, name, Binding::Written), source_and_target(gpu));
    let commands = Commands::primary(gpu);
    commands
        .bind(&kernel, buffers.map(Buffer::whole))
        .push(&kernel, &[5])
        .dispatch_from(1, 1)
        .dispatch_from(3, 1)
        .run();
    buffers[1].read()
}

/// Three dispatches that each bind 1.5 MiB to read, and a word to write.
fn large(gpu: &Gpu, name: &str) -> Vec<u32> {
    let (kernel, buffers) = (tenfold(gpu, name, Binding::Written), [gpu.buffer(&vec![1; 3 << 17]), gpu.buffer(&[0])]);
    let commands = Commands::primary(gpu);
    commands.bind(&kernel, buffers.map(Buffer::whole));
    (0..3).for_each(|addend| _ = commands.push(&kernel, &[addend]).dispatch(1));
    commands.run();
    buffers[1].read()
}

fn looping(gpu: &Gpu, name: &str, turns: u32, workgroups: u32, dispatches: usize) -> Vec<u32> {
    const IN_ONE_SUBMISSION: usize = 100;
    let kernel = Kernel::new(gpu, name, LOOP, 0, Binding::Written);
    let buffers = [gpu.buffer(&[turns]), gpu.buffer(&vec![0; 2 * workgroups as usize])];
    for first in (0..dispatches).step_by(IN_ONE_SUBMISSION) {
        let commands = Commands::primary(gpu);
        commands.bind(&kernel, buffers.map(Buffer::whole));
        (first..dispatches).take(IN_ONE_SUBMISSION).for_each(|_| _ = commands.dispatch(workgroups));
        commands.run();
    }
    buffers[1].read()[..2].to_vec()
}

fn lose_the_device(gpu: &Gpu, name: &str) -> ! {
    let kernel = tenfold(gpu, name, Binding::Written);
    let buffers = [3, 0].map(|word| gpu.buffer(&[word; FAULTY_WORKGROUPS as usize]).whole());
    let commands = Commands::primary(gpu).bind(&kernel, buffers).push(&kernel, &[5]).dispatch(FAULTY_WORKGROUPS).end();
    println!("{name}: {:?}", gpu.run(commands));
    // The loss is only feigned, and the driver must not be at work while the process ends.
    unsafe { gpu.device.device_wait_idle() }.unwrap();
    std::process::exit(3)
}
