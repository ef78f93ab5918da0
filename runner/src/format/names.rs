//! The values that are one of a list of names. Each says what a message calls it.

use shadecheck_instrument::{Access, Check, Operation};

use super::form::form;
use super::{BlendPreset, Cull, DrawPreset, LineMode, OfAdapter, ProvokingVertex, schema};
use crate::base::{Kind, Named, Parsed, Problem, Symptom, Value};
use crate::vocabulary::graphics::{self, AddressMode, SamplerBorderColor, from_spelling, spelling, spellings};
use crate::vocabulary::{Backend, CompilerOutput, Feature, Listing, Optimize, Relation, Scalar, Stage, Tool};

fn read_name<T: Copy>(value: &Value, what: &str, options: &[(&str, T)]) -> Parsed<T> {
    let name = value.string()?;
    let unknown = || Problem::unknown(&value.span, what, &name, options.iter().map(|(known, _)| known));
    options.iter().find(|(known, _)| *known == name).map(|&(_, option)| option).ok_or_else(unknown)
}

/// Takes a list of names, each beside its value. Of several names for one value, the first is written.
macro_rules! listed {
    ($ty:ty, $what:literal, $options:expr) => {
        form!($ty,
            schema: schema::one_of($options.iter().map(|&(name, _)| name)),
            read: |value| read_name(value, $what, &$options),
            write: |own| Kind::Text($options.iter().find(|(_, option)| option == own).map_or("", |&(name,_)| name).to_owned()),
        );
    };
}

macro_rules! named {
    ($($ty:ty => $what:literal,)*) => {$(
        listed!($ty, $what, <$ty>::ALL.iter().map(|&option| (option.name(), option)).collect::<Vec<_>>());
    )*};
}

/// For wgpu's types, which go by WebGPU's names.
macro_rules! spelt {
    ($($ty:ty => $what:literal,)*) => {$(
        form!($ty,
            schema: schema::one_of(spellings::<Self>().iter().copied()),
            read: |value| {
                let name = value.string()?;
                from_spelling(&name).map_err(|misspelt| Problem::unknown(&value.span, $what, &name, misspelt.known))
            },
            write: |own| Kind::Text(spelling(own)),
        );
    )*};
}

named! {
    Access => "access",
    Backend => "backend",
    BlendPreset => "blend",
    Check => "check",
    CompilerOutput => "output", Cull => "face",
    DrawPreset => "draw",
    Feature => "feature",
    LineMode => "line mode",
    Listing => "output",
    OfAdapter => "value of an adapter",
    Operation => "operation",
    Optimize => "optimization level",
    ProvokingVertex => "provoking vertex",
    Relation => "relation",
    Scalar => "type",
    Stage => "stage",
    Tool => "tool",
    graphics::Topology => "topology",
}

spelt! {
    graphics::BlendFactor => "blend factor",
    graphics::BlendOperation => "blend operation",
    graphics::CompareFunction => "comparison",
    graphics::FilterMode => "filter",
    graphics::FrontFace => "winding",
    graphics::PolygonMode => "polygon mode",
    graphics::StencilOperation => "stencil operation",
    graphics::TextureViewDimension => "dimension",
    graphics::VertexStepMode => "step",
}

const ADDRESS_MODES: [(&str, AddressMode); 6] = [
    ("clamp", AddressMode::ClampToEdge),
    ("clamp-to-edge", AddressMode::ClampToEdge),
    ("repeat", AddressMode::Repeat),
    ("mirror", AddressMode::MirrorRepeat),
    ("mirror-repeat", AddressMode::MirrorRepeat),
    ("clamp-to-border", AddressMode::ClampToBorder),
];
const BORDERS: [(&str, SamplerBorderColor); 3] = [
    ("transparent-black", SamplerBorderColor::TransparentBlack),
    ("opaque-black", SamplerBorderColor::OpaqueBlack),
    ("opaque-white", SamplerBorderColor::OpaqueWhite),
];

listed!(AddressMode, "address mode", ADDRESS_MODES);
listed!(SamplerBorderColor, "border", BORDERS);
listed!(
    Symptom,
    "symptom of a known failure",
    Symptom::OF_A_TEST.iter().map(|&symptom| (symptom.name(), symptom)).collect::<Vec<_>>()
);

macro_rules! formats {
    ($($ty:ty => $what:literal,)*) => {$(
        form!($ty,
            schema: schema::one_of(Self::names()),
            read: |value| {
                let name = value.string()?;
                Self::named(&name).ok_or_else(|| Problem::unknown(&value.span, $what, &name, Self::names()))
            },
            write: |format| Kind::Text(spelling(format)),
        );
    )*};
}

formats! {
    crate::vocabulary::AttributeFormat => "vertex format",
    crate::vocabulary::Format => "format",
}
