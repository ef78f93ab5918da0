//! The schemas of textures, samplers and draws.

use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{anything, by_name, either, flag, integer, joined, list, number, one_of, one_or_many, table, text};
use crate::case::sampler::{ADDRESS_MODES, BORDERS};
use crate::gpu::vocabulary::{
    BlendFactor, BlendOperation, CompareFunction, FilterMode, FrontFace, PolygonMode, PrimitiveTopology,
    StencilOperation, TextureViewDimension, VertexFormat, VertexStepMode, spellings, texture_format_names,
};

fn spelt<T: DeserializeOwned>() -> Value {
    one_of(spellings::<T>())
}

pub(super) fn texture() -> Value {
    let contents = table([
        ("fill", "One texel for all", anything()),
        ("data", "Rows of texels, top first", anything()),
        ("file", "A PNG, or raw bytes", text()),
    ]);
    let shape = table([
        ("format", "In WebGPU's spelling", one_of(texture_format_names())),
        ("size", "Width, height, and depth or layers", list(integer())),
        ("dimension", "Where the shader does not say it", spelt::<TextureViewDimension>()),
        ("mips", "The number of levels", integer()),
        ("samples", "Samples in a texel", integer()),
        ("mip", "Contents for single levels, by number", by_name(contents.clone())),
        ("stencil", "The first stencil value", integer()),
    ]);
    joined(shape, contents)
}

pub(super) fn sampler() -> Value {
    table([
        ("filter", "All three filters", spelt::<FilterMode>()),
        ("mag_filter", "For magnifying", spelt::<FilterMode>()),
        ("min_filter", "For minifying", spelt::<FilterMode>()),
        ("mip_filter", "Between levels", spelt::<FilterMode>()),
        ("address", "One mode, or one for each axis", one_or_many(one_of(ADDRESS_MODES.iter().map(|it| it.0)))),
        ("border", "The colour for clamp-to-border", one_of(BORDERS.iter().map(|it| it.0))),
        ("lod", "The least and the greatest level", list(number())),
        ("compare", "Makes it a comparison sampler", spelt::<CompareFunction>()),
    ])
}

pub(super) fn view() -> Value {
    table([
        ("texture", "A texture's name", text()),
        ("mip", "One level, or the first and the one past the last", one_or_many(integer())),
        ("layer", "One layer", integer()),
    ])
}

pub(super) fn draw_keys() -> Value {
    let stage = either([text(), table([("shader", "Its name", text()), ("entry", "Its entry point", text())])]);
    table([
        ("draw", "What is drawn", either([one_of(["fullscreen", "nothing"]), draw()])),
        ("vertex", "The vertex shader or entry point, where there is a choice", stage.clone()),
        ("fragment", "The fragment shader or entry point, where there is a choice", stage),
        ("attributes", "Vertex inputs", list(attribute())),
        ("color", "Colour attachments", one_or_many(either([text(), color()]))),
        ("depth", "The depth and stencil attachment", either([text(), depth()])),
        ("stencil", "The stencil test", stencil()),
        ("clear", "What the attachments are cleared to", anything()),
        ("blend", "For every colour attachment", blend()),
        ("cull", "The faces that are dropped", one_of(["none", "front", "back"])),
        ("front_face", "The winding of a front face", spelt::<FrontFace>()),
        ("polygon", "How a triangle is drawn", spelt::<PolygonMode>()),
        ("flip_y", "Makes clip-space Y point down, as in raw Vulkan", flag()),
        ("viewport", "x, y, width, height, and perhaps two depths", list(number())),
        ("scissor", "x, y, width and height", list(integer())),
        ("size", "Width and height, for a draw with no attachment", list(integer())),
    ])
}

fn draw() -> Value {
    table([
        ("vertices", "How many vertices, or indices", integer()),
        ("instances", "1 by default", integer()),
        ("topology", "triangle-list by default", spelt::<PrimitiveTopology>()),
        ("index", "A buffer of indices", text()),
        ("first_vertex", "The first vertex, or index", integer()),
        ("first_instance", "The first instance", integer()),
        ("base_vertex", "Added to each index", integer()),
        ("attributes", "Vertex inputs", list(attribute())),
    ])
}

fn attribute() -> Value {
    table([
        ("location", "The shader's input", integer()),
        ("buffer", "A buffer's name", text()),
        ("format", "In WebGPU's spelling", spelt::<VertexFormat>()),
        ("offset", "In bytes", integer()),
        ("stride", "In bytes", integer()),
        ("step", "What moves it on", spelt::<VertexStepMode>()),
    ])
}

fn color() -> Value {
    let own = table([
        ("resolve", "The texture that its samples are resolved to", text()),
        ("clear", "A texel", anything()),
        ("blend", "For this attachment", blend()),
        ("write_mask", "Some of the letters of \"rgba\"", text()),
    ]);
    joined(view(), own)
}

fn depth() -> Value {
    let bias = table([
        ("constant", "In the format's least steps", integer()),
        ("slope", "A factor of the slope", number()),
        ("clamp", "The greatest bias", number()),
    ]);
    let own = table([
        ("compare", "less by default", spelt::<CompareFunction>()),
        ("write", "true by default", flag()),
        ("bias", "Added to each depth", bias),
        ("clamp", "Clamps depths in place of clipping", flag()),
        ("clear", "What it is cleared to", anything()),
    ]);
    joined(view(), own)
}

fn stencil() -> Value {
    let face = table([
        ("compare", "always by default", spelt::<CompareFunction>()),
        ("pass", "When both tests pass", spelt::<StencilOperation>()),
        ("fail", "When the stencil test fails", spelt::<StencilOperation>()),
        ("depth_fail", "When only the depth test fails", spelt::<StencilOperation>()),
    ]);
    let own = table([
        ("reference", "The value to compare with", integer()),
        ("read_mask", "255 by default", integer()),
        ("write_mask", "255 by default", integer()),
        ("back", "For back faces, where they differ", face.clone()),
    ]);
    joined(own, face)
}

fn blend() -> Value {
    let component = table([
        ("src", "The new colour's factor", spelt::<BlendFactor>()),
        ("dst", "The old colour's factor", spelt::<BlendFactor>()),
        ("op", "add by default", spelt::<BlendOperation>()),
    ]);
    let state = table([
        ("color", "For r, g and b", component.clone()),
        ("alpha", "As `color` by default", component),
        ("constant", "r, g, b and a, for factors that name the constant", list(number())),
    ]);
    either([one_of(["none", "alpha", "premultiplied", "add"]), state])
}
