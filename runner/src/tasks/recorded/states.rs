//! A draw's fixed-function state, from Vulkan's numbers to a step's keys. What is the default in a case is left out.

use std::collections::HashMap;

use ash::vk::DynamicState as Key;
use itertools::Itertools;
use shadecheck_layer::spool::{SAMPLE_SHADING, StateKey};

use crate::format::{
    Bias, Blend, BlendPart, Cull, Depth, DrawState, LineMode, ProvokingVertex, ShortOr, Stencil, StencilFace, View,
};
use crate::vocabulary::graphics::{
    BlendFactor, BlendOperation, ColorWrites, CompareFunction, FrontFace, PolygonMode, StencilOperation, Topology,
};

/// Each of these lists is in the order of Vulkan's numbers.
const COMPARISONS: [CompareFunction; 8] = {
    use CompareFunction::{Always, Equal, Greater, GreaterEqual, Less, LessEqual, Never, NotEqual};
    [Never, Less, Equal, LessEqual, Greater, NotEqual, GreaterEqual, Always]
};
const STENCIL_OPERATIONS: [StencilOperation; 8] = {
    use StencilOperation::{DecrementClamp, DecrementWrap, IncrementClamp, IncrementWrap, Invert, Keep, Replace, Zero};
    [Keep, Zero, Replace, IncrementClamp, DecrementClamp, Invert, IncrementWrap, DecrementWrap]
};
const BLEND_OPERATIONS: [BlendOperation; 5] = {
    use BlendOperation::{Add, Max, Min, ReverseSubtract, Subtract};
    [Add, Subtract, ReverseSubtract, Min, Max]
};
/// The constant's alpha has no factors of its own in a case.
#[rustfmt::skip]
const BLEND_FACTORS: [BlendFactor; 19] = {
    use BlendFactor::*;
    [
        Zero, One, Src, OneMinusSrc, Dst, OneMinusDst, SrcAlpha, OneMinusSrcAlpha, DstAlpha, OneMinusDstAlpha, Constant,
        OneMinusConstant, Constant, OneMinusConstant, SrcAlphaSaturated, Src1, OneMinusSrc1, Src1Alpha, OneMinusSrc1Alpha,
    ]
};
const CONSTANT_COLOR_FACTORS: [u32; 2] = [10, 11];
const CONSTANT_ALPHA_FACTORS: [u32; 2] = [12, 13];

/// What no case can do, if its state is on.
const LACKING: [(Key, &str); 5] = [
    (Key::LOGIC_OP_ENABLE_EXT, "a logic operation"),
    (Key::DEPTH_BOUNDS_TEST_ENABLE, "a depth bounds test"),
    (Key::CONSERVATIVE_RASTERIZATION_MODE_EXT, "conservative rasterisation"),
    (Key::LINE_STIPPLE_ENABLE_EXT, "stippled lines"),
    (Key::ALPHA_TO_ONE_ENABLE_EXT, "alpha to one"),
];

pub(super) struct States<'a>(HashMap<StateKey, &'a [u32]>);

pub(super) fn lacks<T>(what: &str) -> Result<T, String> {
    Err(format!("a case cannot have {what}"))
}

fn nth<T: Copy>(all: &[T], number: u32, what: &str) -> Result<T, String> {
    all.get(number as usize).map_or_else(|| lacks(&format!("the {what} {number}")), |&it| Ok(it))
}

fn unless<T: PartialEq>(value: T, default: T) -> Option<T> {
    (value != default).then_some(value)
}

impl<'a> States<'a> {
    pub fn new(all: &'a [(StateKey, Vec<u32>)]) -> Self {
        Self(all.iter().map(|(key, words)| (*key, &words[..])).collect())
    }

    pub fn words(&self, key: Key, index: u32) -> &'a [u32] {
        self.0.get(&(key.as_raw(), index)).copied().unwrap_or_default()
    }

    /// Zero if it is not set.
    pub fn word(&self, key: Key) -> u32 {
        self.words(key, 0).first().copied().unwrap_or(0)
    }

    pub fn is_on(&self, key: Key) -> bool {
        self.word(key) != 0
    }

    fn floats<const N: usize>(&self, key: Key) -> Option<[f32; N]> {
        self.words(key, 0).try_into().ok().map(|words: [u32; N]| words.map(f32::from_bits))
    }

    pub fn stride(&self, binding: u32) -> u32 {
        self.words(Key::VERTEX_INPUT_BINDING_STRIDE, binding).first().copied().unwrap_or(0)
    }

    pub fn topology(&self) -> Result<Topology, String> {
        nth(<Topology as strum::VariantArray>::VARIANTS, self.word(Key::PRIMITIVE_TOPOLOGY), "topology")
    }

    /// All that needs no attachment and no shader. `area` is that of the pass.
    pub fn rasterization(&self, area: [u32; 4], samples: u32, may_draw_lines: bool) -> Result<DrawState, String> {
        if let Some((_, what)) = LACKING.iter().find(|(key, _)| self.is_on(*key)) {
            return lacks(what);
        } else if samples > 1 && self.is_on(Key::from_raw(SAMPLE_SHADING)) {
            return lacks("sample shading that its shader does not ask for");
        }
        let polygon = nth(
            &[PolygonMode::Fill, PolygonMode::Line, PolygonMode::Point],
            self.word(Key::POLYGON_MODE_EXT),
            "polygon mode",
        )?;
        let line_modes = [None, Some(LineMode::Rectangular), Some(LineMode::Bresenham), Some(LineMode::Smooth)];
        let has_lines = may_draw_lines || polygon == PolygonMode::Line;
        let scissor = self.words(Key::SCISSOR, 0).try_into().map_or(area, |own| crate::plan::intersection(own, area));
        let all_samples = (1 << samples) - 1;
        Ok(DrawState {
            flip_y: true,
            viewport: self.floats(Key::VIEWPORT),
            scissor: unless(scissor, area).map(Into::into),
            cull: unless(
                nth(&[Cull::None, Cull::Front, Cull::Back], self.word(Key::CULL_MODE), "cull mode")?,
                Cull::None,
            ),
            front_face: self.is_on(Key::FRONT_FACE).then_some(FrontFace::Cw),
            polygon: unless(polygon, PolygonMode::Fill),
            clip_depth: self.is_on(Key::DEPTH_CLIP_NEGATIVE_ONE_TO_ONE_EXT).then_some([-1, 1]),
            provoking_vertex: self.is_on(Key::PROVOKING_VERTEX_MODE_EXT).then_some(ProvokingVertex::Last),
            line_width: self.floats(Key::LINE_WIDTH).and_then(|[width]| unless(width, 1.0)).filter(|_| has_lines),
            line_mode: nth(&line_modes, self.word(Key::LINE_RASTERIZATION_MODE_EXT), "line mode")?
                .filter(|_| has_lines),
            alpha_to_coverage: self.is_on(Key::ALPHA_TO_COVERAGE_ENABLE_EXT),
            sample_mask: self
                .words(Key::SAMPLE_MASK_EXT, 0)
                .first()
                .and_then(|mask| unless(mask & all_samples, all_samples)),
            ..DrawState::default()
        })
    }

    pub fn clips_depth(&self) -> bool {
        self.words(Key::DEPTH_CLIP_ENABLE_EXT, 0)
            .first()
            .map_or(!self.is_on(Key::DEPTH_CLAMP_ENABLE_EXT), |&is_on| is_on != 0)
    }

    pub fn writes_depth(&self) -> bool {
        self.is_on(Key::DEPTH_TEST_ENABLE) && self.is_on(Key::DEPTH_WRITE_ENABLE)
    }

    pub fn depth(&self, view: View) -> Result<Depth, String> {
        let compare = match self.is_on(Key::DEPTH_TEST_ENABLE) {
            true => nth(&COMPARISONS, self.word(Key::DEPTH_COMPARE_OP), "comparison")?,
            false => CompareFunction::Always,
        };
        let bias = self.floats(Key::DEPTH_BIAS).filter(|all| self.is_on(Key::DEPTH_BIAS_ENABLE) && *all != [0.0; 3]);
        let bias = bias.map(|[constant, clamp, slope]| Bias {
            constant: unless(constant.round() as i32, 0),
            slope: unless(slope, 0.0),
            clamp: unless(clamp, 0.0),
        });
        let clamp = self.is_on(Key::DEPTH_CLAMP_ENABLE_EXT);
        let (compare, write) = (unless(compare, CompareFunction::Less), unless(self.writes_depth(), true));
        Ok(Depth { view, compare, write, bias, clamp, clip: unless(self.clips_depth(), !clamp), ..Depth::default() })
    }

    pub fn stencil(&self) -> Result<Stencil, String> {
        let face = |index| {
            let [fail, pass, depth_fail, compare] = self.words(Key::STENCIL_OP, index).try_into().unwrap_or_default();
            let operation = |number| {
                nth(&STENCIL_OPERATIONS, number, "stencil operation").map(|it| unless(it, StencilOperation::Keep))
            };
            let compare = unless(nth(&COMPARISONS, compare, "comparison")?, CompareFunction::Always);
            Ok::<_, String>(StencilFace {
                compare,
                pass: operation(pass)?,
                fail: operation(fail)?,
                depth_fail: operation(depth_fail)?,
            })
        };
        // Bit 0 of the cull mode drops front faces, and bit 1 back faces.
        let drawn = || (0..2).filter(|face| self.word(Key::CULL_MODE) >> face & 1 == 0);
        let of_both = |key, default| {
            let mut values = drawn().map(|face| self.words(key, face).first().map_or(default, |&word| word as u8));
            values
                .all_equal_value()
                .map(|it| unless(it, default))
                .or_else(|_| lacks("stencil masks or references that differ between front and back faces"))
        };
        Ok(Stencil {
            front: face(0)?,
            back: (self.words(Key::STENCIL_OP, 0) != self.words(Key::STENCIL_OP, 1)).then(|| face(1)).transpose()?,
            reference: of_both(Key::STENCIL_REFERENCE, 0)?,
            read_mask: of_both(Key::STENCIL_COMPARE_MASK, u8::MAX)?,
            write_mask: of_both(Key::STENCIL_WRITE_MASK, u8::MAX)?,
        })
    }

    pub fn write_mask(&self, location: u32) -> ColorWrites {
        let bits = self
            .words(Key::COLOR_WRITE_MASK_EXT, location)
            .first()
            .map_or(ColorWrites::ALL, |&it| ColorWrites::from_bits_truncate(it));
        if self.words(Key::COLOR_WRITE_ENABLE_EXT, location) == [0] { ColorWrites::empty() } else { bits }
    }

    pub fn blend(&self, location: u32) -> Result<Option<ShortOr<crate::format::BlendPreset, Blend>>, String> {
        let equation = self.words(Key::COLOR_BLEND_EQUATION_EXT, location).split_at_checked(3);
        let Some((color, alpha)) = equation.filter(|_| self.words(Key::COLOR_BLEND_ENABLE_EXT, location) == [1]) else {
            return Ok(None);
        };
        let part = |words: &[u32]| {
            let op = nth(&BLEND_OPERATIONS, words[2], "blend operation")?;
            let takes_factors = !matches!(op, BlendOperation::Min | BlendOperation::Max);
            let factor = |word| nth(&BLEND_FACTORS, word, "blend factor").map(|it| takes_factors.then_some(it));
            Ok::<_, String>(BlendPart {
                src: factor(words[0])?,
                dst: factor(words[1])?,
                op: unless(op, BlendOperation::Add),
            })
        };
        let has = |words: &[u32], factors: [u32; 2]| words[..2].iter().any(|word| factors.contains(word));
        let constant = match self.floats::<4>(Key::BLEND_CONSTANTS).unwrap_or_default() {
            _ if has(color, CONSTANT_ALPHA_FACTORS) && has(color, CONSTANT_COLOR_FACTORS) => {
                return lacks("a blend with both the constant's colour and its alpha");
            }
            [.., own] if has(color, CONSTANT_ALPHA_FACTORS) => Some([own; 4]),
            all => [color, alpha]
                .iter()
                .any(|it| has(it, CONSTANT_COLOR_FACTORS) || has(it, CONSTANT_ALPHA_FACTORS))
                .then_some(all),
        };
        Ok(Some(ShortOr::Table(Blend {
            color: part(color)?,
            alpha: (alpha != color).then(|| part(alpha)).transpose()?,
            constant,
        })))
    }
}
