//! A program written against format 1's release. It names every documented item of that release with its type.
//!
//! `ci/try-released` compiles it against the release, and `cargo test` against this tree. Only add to it.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::{Debug, Display};
use std::hash::Hash;

use serde::Serialize;
use serde::de::DeserializeOwned;
use shadecheck_instrument::{
    Access, Argument, Check, Counted, Counter, Descriptor, Detail, Error, Flags, Format, Instrumented, Launch,
    Location, Message, Observer, Operation, Options, Record, RecordBuffer, Site, SiteTable, Slot, Texel, UncheckedSite,
    Witness, instrument, instrument_observed,
};

/// Compiles only if the type has these fields, of these types.
macro_rules! has_fields {
    ($owner:ty { $($field:ident: $ty:ty),* $(,)? }) => {
        const _: () = { $(let _: fn(&$owner) -> &$ty = |owner| &owner.$field;)* };
    };
}

/// Compiles only if each type has all the traits.
macro_rules! have_traits {
    ($($ty:ty),*: $($bounds:tt)*) => {
        const _: () = {
            const fn require<T: Send + Sync + $($bounds)*>() {}
            $(require::<$ty>();)*
        };
    };
}

has_fields!(Options {
    checks: BTreeSet<Check>,
    entry: Option<String>,
    descriptor_counts: BTreeMap<Slot, u32>,
    loop_limit: u32,
    shifts_are_defined: bool,
    variables_start_at_zero: bool,
    coverage: bool,
    screening: bool,
});
has_fields!(Instrumented { words: Vec<u32>, table: SiteTable });
has_fields!(SiteTable {
    record_buffer: Option<Slot>,
    sites: Vec<Site>,
    unchecked: Vec<UncheckedSite>,
    counters: Vec<Counter>,
    flags: Flags,
});
has_fields!(Site {
    kind: Check,
    access: Option<Access>,
    operation: Option<Operation>,
    location: Option<Location>,
    instruction: String,
    format: Option<Format>,
});
has_fields!(UncheckedSite { kind: Check, location: Option<Location>, instruction: String, reason: String });
has_fields!(Counter { len: u32, counts: Counted });
has_fields!(Flags { spirv_version: String, capabilities: Vec<String>, extensions: Vec<String> });
has_fields!(Format { text: String, arguments: Vec<Argument> });
has_fields!(Argument { components: u32, is_float: bool, is_signed: bool, is_wide: bool });
has_fields!(RecordBuffer { words: Vec<u32>, total_words: u32, left_out: BTreeSet<Check> });
has_fields!(Record {
    site: usize,
    count: u64,
    invocation: [u32; 3],
    witness: Option<Witness>,
    rivals: Vec<usize>,
    messages: Vec<Message>,
});
has_fields!(Witness { sequence: u32, detail: Detail });
has_fields!(Message { invocation: [u32; 3], sequence: u32, text: String });
has_fields!(Texel { coordinate: Vec<i32>, size: Vec<u32>, is_layered: bool, level: (i32, u32), sample: (i32, u32) });

have_traits!(Check, Access, Operation, Slot: Copy + Debug + Ord + Hash + Serialize + DeserializeOwned);
have_traits!(Location: Clone + Debug + Ord + Hash + Serialize + DeserializeOwned);
have_traits!(Site, UncheckedSite, Counter, Counted, Format: Clone + Debug + Eq + Serialize + DeserializeOwned);
have_traits!(SiteTable, Flags: Clone + Debug + Default + Eq + Serialize + DeserializeOwned);
have_traits!(Argument: Copy + Debug + Eq + Serialize + DeserializeOwned);
have_traits!(Options, Record, Witness, Message, Detail, Texel: Clone + Debug + Eq);
have_traits!(Descriptor: Copy + Debug + Eq);
have_traits!(Instrumented, RecordBuffer: Clone + Debug);
have_traits!(Check: Display);
have_traits!(Error: std::error::Error);

type Outcome<T> = Result<T, Error>;

const _: fn(&'static str) -> ! = shadecheck::main;
const _: fn(std::path::PathBuf) -> ! = shadecheck::main;
const _: fn(&[u32], &Options) -> Outcome<Instrumented> = instrument;
const _: fn(&[u32], &Options, &mut Observer) -> Outcome<Instrumented> = instrument_observed;
const _: fn(&[u32]) -> Outcome<Flags> = Flags::of;
const _: fn(&SiteTable, Launch) -> RecordBuffer = SiteTable::prepare;
const _: fn(&SiteTable, Launch, &[Record]) -> RecordBuffer = SiteTable::prepare_replay;
const _: fn(&SiteTable, &RecordBuffer, &[u32]) -> Outcome<Vec<Record>> = SiteTable::decode;
const _: fn(&SiteTable, &[u32]) -> Vec<Check> = |table, after| table.overrun(after).collect();
const _: fn(&Counter, &[u32]) -> Vec<u64> = |counter, after| counter.counts(after).collect();
const _: fn(String, u32, u32) -> Location = |file, line, column| Location { file, line, column };
const _: fn(u32, u32) -> Slot = |set, binding| Slot { set, binding };
const _: [fn(String) -> Error; 2] = [Error::Malformed, Error::Limit];
const _: fn(&'static str) -> Error = Error::DamagedRecords;
const _: fn(&'static str, String) -> Error = |pass, message| Error::BrokenByPass { pass, message };
const _: fn(Vec<Location>) -> Counted = Counted::Lines;
const _: fn(Location) -> Counted = Counted::Arms;
const _: fn(i128, u32) -> Detail = |index, length| Detail::Index { index, length };
const _: fn(Texel) -> Detail = Detail::Texel;
const _: fn(u32) -> Detail = |index| Detail::Divergent { index };
const _: fn(u32, u32) -> Detail = |arrived, invocations| Detail::Barrier { arrived, invocations };
const _: Detail = Detail::None;
const _: fn(usize, u64, u64) -> Descriptor = |identity, offset, bytes| Descriptor::Buffer { identity, offset, bytes };
const _: fn([u32; 3], u32, u32) -> Descriptor = |size, levels, samples| Descriptor::Texture { size, levels, samples };

#[test]
fn checks_keep_their_names_their_order_and_their_defaults() {
    let released = [
        (Check::OutOfBounds, "out-of-bounds"),
        (Check::DescriptorOutOfBounds, "descriptor-out-of-bounds"),
        (Check::TexelOutOfBounds, "texel-out-of-bounds"),
        (Check::NonUniformIndex, "non-uniform-index"),
        (Check::WorkgroupRace, "workgroup-race"),
        (Check::UninitializedRead, "uninitialized-read"),
        (Check::DivergentBarrier, "divergent-barrier"),
        (Check::UndefinedArithmetic, "undefined-arithmetic"),
        (Check::RunawayLoop, "runaway-loop"),
        (Check::Unreachable, "unreachable"),
        (Check::StorageRace, "storage-race"),
        (Check::NonFinite, "non-finite"),
        (Check::Print, "print"),
    ];
    for (position, (check, name)) in released.into_iter().enumerate() {
        assert_eq!((check as usize, check.name(), Check::ALL[position]), (position, name, check));
        assert_eq!(Check::defaults().contains(&check), !["storage-race", "non-finite"].contains(&name));
        assert_eq!(check.is_fatal(), ["divergent-barrier", "runaway-loop", "unreachable"].contains(&name));
    }
}

#[test]
fn accesses_and_operations_keep_their_names() {
    assert!(Access::ALL.starts_with(&[Access::Read, Access::Write, Access::Atomic]));
    assert_eq!([0, 1, 2].map(|position| Access::ALL[position].name()), ["read", "write", "atomic"]);
    assert!(Operation::ALL.starts_with(&[Operation::Divide, Operation::Shift, Operation::Convert]));
    assert_eq!([0, 1, 2].map(|position| Operation::ALL[position].name()), ["divide", "shift", "convert"]);
}

#[test]
fn a_launch_and_options_keep_their_defaults() {
    let launch = Launch::new([4, 1, 1], &|_| vec![Descriptor::Sampler]);
    assert_eq!((launch.extent, launch.workgroup_size), ([4_u32, 1, 1], [1_u32; 3]));
    assert_eq!((launch.message_words, launch.max_words), (1_u32 << 14, 1_u32 << 26));
    assert_eq!((launch.bound)(Slot { set: 0, binding: 0 }), [Descriptor::Sampler]);

    let options = Options::new(Check::defaults());
    assert_eq!((options.loop_limit, options.screening, options.coverage), (1_000_000, false, false));
    let mut observer = |_pass: &'static str, _module: Option<&[u32]>| Err::<(), String>("never asked".into());
    assert!(matches!(instrument_observed(&[], &options, &mut observer), Err(Error::Malformed(_))));
}
