//! The schema of a `[[step]]`, but for its draw.

use serde_json::{Value, json};
use shadecheck_instrument::{Access, Operation};

use super::{
    anything, by_name, check, either, flag, graphics, integer, joined, list, named, number, one_or_many, scalar, table,
    text,
};
use crate::verdict::Relation;

pub(super) fn step() -> Value {
    let indirect =
        table([("indirect", "The buffer that holds the three counts", text()), ("offset", "In bytes", integer())]);
    let copy = table([("from", "A buffer or a texture", text()), ("to", "Another of its size", text())]);
    let own = table([
        ("dispatch", "Workgroups along x, y and z", either([list(integer()), indirect])),
        ("copy", "Copies one resource to another", copy),
        ("idle", "Does nothing, and so only holds expectations", flag()),
        ("completes", "Asserts only that the step neither crashes nor hangs", flag()),
        ("shader", "Which shader, where there is a choice", text()),
        ("entry", "Which entry point, where there is a choice", text()),
        ("bind", "Resources by variable, or by \"SET.BINDING\"", binds()),
        ("push", "Push constants, by member", anything()),
        ("push_buffer", "A buffer whose first contents are the push constants", text()),
        ("constants", "Overrides and specialization constants, by name or id", by_name(anything())),
        ("subgroup_size", "The size of a subgroup in both runs; a skip where it cannot be had", integer()),
        ("expect", "What a resource, or a part such as \"dst[2..4]\", must hold", by_name(one_or_many(expectation()))),
        ("record", "Faults that the checked run must find", list(record())),
    ]);
    joined(own, graphics::draw_keys())
}

fn binds() -> Value {
    let range = table([
        ("buffer", "A buffer's name", text()),
        ("offset", "In bytes", integer()),
        ("size", "In bytes", integer()),
    ]);
    let view = joined(graphics::view(), table([("sampler", "For a combined image sampler", text())]));
    let bound = one_or_many(either([text(), range, view]));
    let mut all = by_name(bound.clone());
    // Without quotes, `bind.0.1` is a table within a table.
    all["patternProperties"] = json!({ "^[0-9]+$": by_name(bound) });
    all
}

fn expectation() -> Value {
    let within = table([
        ("ulp", "Units in the last place", integer()),
        ("abs", "The difference", number()),
        ("rel", "The difference, relative to the expected value", number()),
        ("rmse", "The root of the mean squared difference, over the whole target", number()),
        ("histogram", "The earth mover's distance between each channel's histograms", number()),
    ]);
    table([
        ("equals", "The values, shaped like `data`; \"any\" matches anything", anything()),
        ("all", "One value for every scalar or element", anything()),
        ("same_as", "Another target", text()),
        ("unchanged", "What it held when the step began", flag()),
        ("file", "A file of raw bytes, or a PNG", text()),
        ("golden", "A file that --bless writes", flag()),
        ("within", "Bounds, of which any one suffices", within),
        ("is", "How each value must stand to its reference", named(Relation::ALL, Relation::name)),
        ("unordered", "The elements may come in any order", flag()),
        ("bits", "Compares bit for bit", flag()),
        ("type", "Views the buffer as a packed array of this type", scalar()),
    ])
}

fn record() -> Value {
    let numbers = ["vertex", "instance", "index", "length", "mip", "layer", "sample"].map(|key| (key, integer()));
    let vectors = ["invocation", "pixel", "coordinate", "size"].map(|key| (key, one_or_many(integer())));
    let witness = numbers.into_iter().chain(vectors);
    let own = table([
        ("kind", "The check", check()),
        ("optional", "Permits the record to be absent", flag()),
        ("shader", "Selects sites in this shader", text()),
        ("file", "Selects sites in the file whose path ends so", text()),
        ("at", "Selects lines that contain this text", text()),
        ("line", "Selects a line, from 1 within the shader's text", integer()),
        ("other_line", "Selects the other side of a race", integer()),
        ("access", "Selects a kind of access", named(Access::ALL, Access::name)),
        ("operation", "Selects a kind of arithmetic", named(Operation::ALL, Operation::name)),
        ("count", "The number of faulting executions", integer()),
        ("text", "One of the messages printed", text()),
    ]);
    joined(own, table(witness.map(|(key, value)| (key, "Of the first fault of the lowest invocation", value))))
}
