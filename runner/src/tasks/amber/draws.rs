//! A draw as a graphics pipeline and the command that runs it.

use itertools::Itertools;

use super::script::{Script, refusal, refuse_any};
use super::spelling::{self, blend_factor, blend_operation, comparison, float, stencil_operation, switch};
use crate::base::{Problem, Stop};
use crate::case::Drawn;
use crate::format::ProvokingVertex;
use crate::plan::{Attribute, Draw, PlannedStep, ResourceId};
use crate::vocabulary::Scalar;
use crate::vocabulary::graphics::{
    BlendComponent, BlendFactor, ColorWrites, FrontFace, IndexFormat, PolygonMode, StencilFaceState, Topology,
    VertexStepMode,
};

impl Script<'_> {
    pub fn draw(&mut self, number: usize, step: &PlannedStep, draw: &Draw) -> Result<(), Stop> {
        let Draw { spec, attachments, state, range, .. } = draw;
        self.require_expressible(draw)?;
        let mut lines = Vec::new();
        if spec.is_fullscreen || spec.is_nothing {
            lines.push(self.attach_fullscreen()?);
        }
        for stage in &step.stages {
            lines.push(self.attach(&stage.kernel, &spec.span)?);
        }
        lines.push(format!("FRAMEBUFFER_SIZE {} {}", attachments.size[0], attachments.size[1]));
        lines.extend(self.bind_attachments(draw)?);
        let is_drawn = !spec.is_nothing && !range.is_empty() && !spec.instances.is_empty();
        if is_drawn {
            lines.extend(self.bind_all(step)?);
            lines.extend(self.bind_vertices(draw)?);
            lines.extend(self.fixed_function(draw));
        }
        let pipeline = self.pipeline("graphics", &format!("step{number}"), &lines);
        self.clear(&pipeline, draw)?;
        if is_drawn {
            let (indexed, first) = if draw.index.is_some() { (" INDEXED", 0) } else { ("", range.start) };
            self.command(format!(
                "RUN {pipeline} DRAW_ARRAY AS {}{indexed} START_IDX {first} COUNT {} START_INSTANCE {} INSTANCE_COUNT {}",
                spelling::topology(state.topology),
                range.len(),
                spec.instances.start,
                spec.instances.len()
            ));
        }
        Ok(())
    }

    fn require_expressible(&self, draw @ Draw { spec, attachments, state, .. }: &Draw) -> Result<(), Problem> {
        let ([width, height], rules) = (attachments.size, &state.rasterization);
        let views = attachments.colors.iter().map(|it| &it.view).chain(attachments.depth.iter().map(|it| &it.view));
        let sizes = views.map(|view| self.plan.resources.textures[view.texture.0].size);
        let parts = state.targets.iter().filter_map(|target| target.blend).flat_map(|blend| [blend.color, blend.alpha]);
        let mut factors = parts.flat_map(|part| [part.src_factor, part.dst_factor]);
        let blends_a_constant = factors.any(|it| matches!(it, BlendFactor::Constant | BlendFactor::OneMinusConstant));
        let masks_channels = state.targets.iter().any(|target| target.write_mask != ColorWrites::ALL);
        let samples_are_masked = rules.sample_mask.trailing_ones() < state.samples;
        let rows = [
            (matches!(spec.drawn, Drawn::Meshes(_) | Drawn::MeshesIndirect(_)), "a mesh draw"),
            (matches!(spec.drawn, Drawn::VerticesIndirect(_)), "an indirect draw"),
            (attachments.layers > 1 || state.view_mask != 0, "a draw to several layers"),
            (sizes.into_iter().any(|size| size != [width, height, 1]), "attachments of different sizes"),
            (
                !state.locations.iter().copied().eq(0..state.locations.len() as u32),
                "a gap among the colour attachments",
            ),
            (
                attachments.colors.iter().map(|it| it.resolve.is_some()).unique().count() > 1,
                "a resolve of only some attachments",
            ),
            (attachments.depth.as_ref().is_some_and(|it| it.resolve.is_some()), "a resolve of depth"),
            (attachments.depth.as_ref().is_some_and(|it| it.is_read_only), "a depth attachment that is also bound"),
            (draw.area() != [0, 0, width, height], "an `area`"),
            (draw.scissor() != [0, 0, width, height], "a `scissor`"),
            (state.primitive.cull_mode.is_some(), "`cull`"),
            (state.primitive.front_face != FrontFace::Ccw, "a clockwise `front_face`"),
            (rules.clips_from_minus_one || rules.clips_depth.is_some(), "this clipping of depths"),
            (rules.provoking_vertex == ProvokingVertex::Last, "`provoking_vertex`"),
            (rules.line_width != 1.0 || rules.line_mode.is_some(), "`line_width` or `line_mode`"),
            (rules.alpha_to_coverage || samples_are_masked, "`alpha_to_coverage` or `sample_mask`"),
            (masks_channels, "a colour attachment's `write_mask`"),
            (!state.targets.iter().map(|target| target.blend).all_equal(), "attachments that blend differently"),
            (blends_a_constant && spec.blend_constant != [0.0; 4], "a blend's `constant`"),
        ];
        refuse_any(&spec.span, &rows)
    }

    fn bind_attachments(&mut self, Draw { spec, attachments, .. }: &Draw) -> Result<Vec<String>, Problem> {
        let mut lines = Vec::from_iter(attachments.colors.is_empty().then(|| self.unused_color(attachments.samples)));
        for (location, color) in attachments.colors.iter().enumerate() {
            let name = self.whole_image(&color.view, &spec.span)?;
            lines.push(format!("BIND BUFFER {name} AS color LOCATION {location}"));
        }
        let resolves = attachments.colors.iter().filter_map(|color| Some((color.resolve.as_ref()?, "resolve")));
        for (view, role) in resolves.chain(attachments.depth.iter().map(|depth| (&depth.view, "depth_stencil"))) {
            lines.push(format!("BIND BUFFER {} AS {role}", self.whole_image(view, &spec.span)?));
        }
        Ok(lines)
    }

    fn bind_vertices(&mut self, draw @ Draw { spec, state, range, .. }: &Draw) -> Result<Vec<String>, Problem> {
        let mut lines = Vec::new();
        for &Attribute { location, buffer, format, offset, stride, step } in &state.attributes {
            let format = spelling::vulkan_format(format.in_vulkan().number).filter(|_| stride > 0);
            let format = format.ok_or_else(|| refusal(&spec.span, "this attribute's format, or a stride of 0"))?;
            let (name, rate) =
                (self.buffer(buffer)?.name, if step == VertexStepMode::Vertex { "vertex" } else { "instance" });
            lines.push(format!(
                "VERTEX_DATA {name} LOCATION {location} RATE {rate} FORMAT {format} OFFSET {offset} STRIDE {stride}"
            ));
        }
        // Amber wants a vertex buffer, and holds a draw's count to the elements of the first.
        let needed = if draw.index.is_some() { 1 } else { range.end as usize };
        let first =
            state.attributes.first().map(|it| Ok((it.buffer, self.buffer(it.buffer)?.element_bytes))).transpose()?;
        if first
            .is_none_or(|(id, element_bytes)| self.plan.resources.buffers[id.0].bytes.len() / element_bytes < needed)
        {
            let location =
                (0..).find(|&free| state.attributes.iter().all(|it| it.location != free)).unwrap_or_default();
            let (name, count) = (self.name_like("unused"), needed.max(spec.instances.end as usize));
            self.declarations += &format!("BUFFER {name} DATA_TYPE float SIZE {count} FILL 0.0\n");
            lines.insert(0, format!("VERTEX_DATA {name} LOCATION {location} RATE instance"));
        }
        lines.extend(self.indices(draw)?.map(|name| format!("INDEX_DATA {name}")));
        Ok(lines)
    }

    /// Declares just those that are drawn, with the base vertex added. Amber reads them before any step runs.
    fn indices(&mut self, Draw { spec, state, index, range, .. }: &Draw) -> Result<Option<String>, Problem> {
        let Some((id, format)) = *index else { return Ok(None) };
        let (buffer, scalar) =
            (&self.plan.resources.buffers[id.0], if format == IndexFormat::Uint16 { Scalar::U16 } else { Scalar::U32 });
        let given = range.clone().map(|at| scalar.read(&buffer.bytes, at as usize * scalar.size()));
        let restarts = state.topology.is_strip() && given.clone().any(|index| i128::from(index) == scalar.range().1);
        let rows = [
            (self.written.contains(&ResourceId::Buffer(id.0)), "indices that an earlier step writes"),
            (restarts, "a strip that restarts"),
        ];
        refuse_any(&spec.span, &rows)?;
        let bytes: Vec<u8> =
            given.flat_map(|index| (index as u32).wrapping_add_signed(spec.base_vertex).to_le_bytes()).collect();
        Ok(Some(self.declare_buffer(&format!("{}_drawn", buffer.name), Scalar::U32, &bytes)))
    }

    fn fixed_function(&mut self, draw @ Draw { spec, state, .. }: &Draw) -> Vec<String> {
        let [x, y, width, height, near, far] = draw.vulkan_viewport().map(|value| float(value.into()));
        let mut lines = vec![format!("VIEWPORT {x} {y} SIZE {width} {height} MIN_DEPTH {near} MAX_DEPTH {far}")];
        lines.extend(
            (state.topology == Topology::PatchList).then(|| format!("PATCH_CONTROL_POINTS {}", state.patch_vertices)),
        );
        if state.primitive.polygon_mode != PolygonMode::Fill {
            self.require_feature("fillModeNonSolid");
            lines.push(format!("POLYGON_MODE {}", crate::vocabulary::graphics::spelling(state.primitive.polygon_mode)));
        }
        if let Some(blend) = state.targets.first().and_then(|target| target.blend) {
            state.blends_second_source().then(|| self.require_feature("dualSrcBlend"));
            let part = |of: &str, BlendComponent { src_factor, dst_factor, operation }| {
                let ([source, destination], operation) =
                    ([src_factor, dst_factor].map(blend_factor), blend_operation(operation));
                format!("  SRC_{of}_FACTOR {source}\n  DST_{of}_FACTOR {destination}\n  {of}_OP {operation}\n")
            };
            lines.push(format!("BLEND\n{}{}END", part("COLOR", blend.color), part("ALPHA", blend.alpha)));
        }
        let Some(tests) = &state.depth_stencil else { return lines };
        if let Some(compare) = tests.depth_compare {
            let (clamps, bias) = (state.primitive.unclipped_depth, tests.bias);
            clamps.then(|| self.require_feature("depthClamp"));
            (bias.clamp != 0.0).then(|| self.require_feature("depthBiasClamp"));
            let [constant, clamp, slope] =
                [bias.constant.into(), bias.clamp.into(), bias.slope_scale.into()].map(float);
            let bias = if bias.is_enabled() {
                format!("  BIAS constant {constant} clamp {clamp} slope {slope}\n")
            } else {
                String::new()
            };
            let (writes, compare, clamps) =
                (switch(tests.depth_write_enabled == Some(true)), comparison(compare), switch(clamps));
            lines.push(format!(
                "DEPTH\n  TEST on\n  WRITE {writes}\n  COMPARE_OP {compare}\n  CLAMP {clamps}\n{bias}END"
            ));
        }
        let (stencil, reference) = (&tests.stencil, spec.stencil.as_ref().map_or(0, |stencil| stencil.value.reference));
        let face = |(side, StencilFaceState { compare, fail_op, depth_fail_op, pass_op })| {
            let [fail, pass, depth_fail] = [fail_op, pass_op, depth_fail_op].map(stencil_operation);
            format!(
                "STENCIL {side}\n  TEST on\n  FAIL_OP {fail}\n  PASS_OP {pass}\n  DEPTH_FAIL_OP {depth_fail}\n  COMPARE_OP {}\n  \
                 COMPARE_MASK {}\n  WRITE_MASK {}\n  REFERENCE {reference}\nEND",
                comparison(compare),
                stencil.read_mask,
                stencil.write_mask
            )
        };
        lines.extend(
            [("front", stencil.front), ("back", stencil.back)].map(face).into_iter().filter(|_| stencil.is_enabled()),
        );
        lines
    }
}
