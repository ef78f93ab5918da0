//! A pipeline's `VIEWPORT`, `DEPTH`, `STENCIL` and `BLEND`.

use shadecheck_runner::format::{Bias, Blend, BlendPart, Depth, DrawState, ShortOr, Stencil, StencilFace};
use shadecheck_runner::graphics::{BlendOperation, CompareFunction, StencilOperation};

use super::tokens::Tokens;
use crate::import::Imported;

#[derive(Clone, Default)]
pub(super) struct State {
    /// What holds for every draw, whatever is attached.
    pub of_step: DrawState,
    pub tests_depth: bool,
    /// With no texture yet.
    pub depth: Depth,
    pub tests_stencil: bool,
    /// Front, then back. Each is all in its `front`.
    faces: [Stencil; 2],
}

impl State {
    pub fn new() -> Self {
        // Vulkan's Y points down.
        Self { of_step: DrawState { flip_y: true, ..DrawState::default() }, ..Self::default() }
    }

    pub fn parse_viewport(&mut self, tokens: &mut Tokens) -> Imported<()> {
        let [x, y] = tokens.several::<f32, 2>()?;
        let [width, height] = tokens.require("SIZE")?.several::<f32, 2>()?;
        let mut depths = [0.0, 1.0];
        while let Some(end) = ["MIN_DEPTH", "MAX_DEPTH"].iter().position(|word| tokens.accept(word)) {
            depths[end] = tokens.parse()?;
        }
        // A negative height turns Y up again.
        self.of_step.flip_y = height >= 0.0;
        self.of_step.viewport = Some([x, y.min(y + height), width, height.abs(), depths[0], depths[1]]);
        Ok(())
    }

    pub fn parse_depth(&mut self, tokens: &mut Tokens) -> Imported<()> {
        while let Some(word) = tokens.in_block()? {
            match word {
                "TEST" => self.tests_depth = tokens.switch()?,
                "WRITE" => self.depth.write = Some(tokens.switch()?),
                "CLAMP" => self.depth.clamp = tokens.switch()?,
                "COMPARE_OP" => self.depth.compare = Some(tokens.state()?),
                // No script can turn the bounds test on.
                "BOUNDS" => _ = (tokens.require("min")?.number()?, tokens.require("max")?.number()?),
                "BIAS" => {
                    let constant: f64 = tokens.require("constant")?.parse()?;
                    let clamp: f32 = tokens.require("clamp")?.parse()?;
                    let slope: f32 = tokens.require("slope")?.parse()?;
                    if f64::from(constant as i32) != constant {
                        return tokens.refuse("a depth bias whose constant is not whole");
                    }
                    if (constant, clamp, slope) != (0.0, 0.0, 0.0) {
                        self.depth.bias =
                            Some(Bias { constant: Some(constant as i32), slope: Some(slope), clamp: Some(clamp) });
                    }
                }
                _ => return tokens.unknown(word),
            }
        }
        Ok(())
    }

    pub fn parse_stencil(&mut self, tokens: &mut Tokens) -> Imported<()> {
        let which = tokens.word()?;
        while let Some(word) = tokens.in_block()? {
            if word == "TEST" {
                self.tests_stencil = tokens.switch()?;
                continue;
            }
            // Once for each face, and then to pass over the value.
            for (face, _) in self.faces.iter_mut().zip(["front", "back"]).filter(|(_, name)| which.contains(name)) {
                parse_stencil_option(face, word, &mut tokens.clone())?;
            }
            parse_stencil_option(&mut Stencil::default(), word, tokens)?;
        }
        Ok(())
    }

    /// wgpu has one pair of masks and one reference for both faces.
    pub fn stencil(&self, tokens: &Tokens) -> Imported<Stencil> {
        let numbers = |face: &Stencil| {
            (face.read_mask.unwrap_or(255), face.write_mask.unwrap_or(255), face.reference.unwrap_or(0))
        };
        // A face that always passes and writes nothing can take the other's.
        let mut active = self.faces.iter().filter(|face| !is_idle(face.front));
        let first = active.next();
        if first.zip(active.next()).is_some_and(|(front, back)| numbers(front) != numbers(back)) {
            return tokens.refuse("the two faces have different stencil masks or references");
        }
        let [front, back] = &self.faces;
        Ok(Stencil { front: front.front, back: Some(back.front), ..first.cloned().unwrap_or_default() })
    }

    pub fn parse_blend(&mut self, tokens: &mut Tokens) -> Imported<()> {
        let mut color = BlendPart::default();
        let mut alpha = BlendPart::default();
        while let Some(word) = tokens.in_block()? {
            let part = if word.contains("ALPHA") { &mut alpha } else { &mut color };
            match word {
                "SRC_COLOR_FACTOR" | "SRC_ALPHA_FACTOR" => part.src = Some(tokens.state()?),
                "DST_COLOR_FACTOR" | "DST_ALPHA_FACTOR" => part.dst = Some(tokens.state()?),
                "COLOR_OP" | "ALPHA_OP" => part.op = Some(tokens.state()?),
                _ => return tokens.unknown(word),
            }
        }
        // Vulkan ignores the factors of these.
        let [color, alpha] = [color, alpha].map(|part| match part.op {
            Some(BlendOperation::Min | BlendOperation::Max) => BlendPart { op: part.op, ..BlendPart::default() },
            _ => part,
        });
        self.of_step.blend = Some(ShortOr::Table(Blend { color, alpha: Some(alpha), constant: None }));
        Ok(())
    }
}

fn parse_stencil_option(face: &mut Stencil, word: &str, tokens: &mut Tokens) -> Imported<()> {
    match word {
        "FAIL_OP" => face.front.fail = Some(tokens.state()?),
        "PASS_OP" => face.front.pass = Some(tokens.state()?),
        "DEPTH_FAIL_OP" => face.front.depth_fail = Some(tokens.state()?),
        "COMPARE_OP" => face.front.compare = Some(tokens.state()?),
        "COMPARE_MASK" => face.read_mask = Some(tokens.parse()?),
        "WRITE_MASK" => face.write_mask = Some(tokens.parse()?),
        "REFERENCE" => face.reference = Some(tokens.parse()?),
        _ => return tokens.unknown(word),
    }
    Ok(())
}

fn is_idle(StencilFace { compare, pass, fail, depth_fail }: StencilFace) -> bool {
    compare.is_none_or(|test| test == CompareFunction::Always)
        && [pass, fail, depth_fail].into_iter().flatten().all(|operation| operation == StencilOperation::Keep)
}
