//! Going through the commands of one batch of a submission: counting and listing them, and describing those that are wanted.

use std::sync::Arc;

use ash::vk;

use super::describe::{Invocation, require_copyable, require_within_the_limit};
use super::log::{Command, LoggedDraw};
use super::needs::Event;
use crate::layer::objects::Objects;
use crate::layer::session::{self, Tally};
use crate::layer::support::Refusal;
use crate::spool::{Counts, Draw, Listed, Operation, Targets, View, Work};

/// Where in the batch a command is.
#[derive(Default)]
struct Context<'a> {
    targets: Option<&'a Targets>,
    labels: Vec<Arc<str>>,
}

impl<'a> Context<'a> {
    fn follow(&mut self, command: &'a Command) {
        match command {
            Command::Subpass(targets) => self.targets = Some(targets),
            Command::BeginLabel(label) => self.labels.push(label.clone()),
            Command::EndLabel => _ = self.labels.pop(),
            _ => {}
        }
    }

    fn labels(&self) -> Vec<String> {
        self.labels.iter().map(|label| label.to_string()).collect()
    }
}

fn invocation_of(command: &Command) -> Option<&Invocation> {
    match command {
        Command::Dispatch(dispatch) => Some(&dispatch.invocation),
        Command::Draw(draw) => Some(&draw.invocation),
        _ => None,
    }
}

/// Counts one submission of `commands`, and gives the order of the first. Each of the others has the next number.
pub(super) fn count(commands: &[&Command], objects: &Objects) -> u64 {
    let (session, mut context) = (session::current(), Context::default());
    session.tally(|tally| {
        for &command in commands {
            context.follow(command);
            match command {
                Command::Dispatch(_) => tally.summary.dispatches += 1,
                Command::Draw(_) => tally.summary.draws += 1,
                Command::Subpass(_) => tally.passes += 1,
                _ => {}
            }
            if let Some(invocation) = invocation_of(command).filter(|_| session.settings.only_lists) {
                let targets = context.targets.filter(|_| matches!(command, Command::Draw(_)));
                let listed = Listed {
                    name: invocation.pipeline.name.to_string(),
                    work: counts_in_words(&invocation.counts),
                    frame: tally.frame(),
                    pass: targets.map(|targets| (tally.passes, target_in_words(targets, objects))),
                    labels: context.labels(),
                    submissions: 0,
                };
                tally.summary.listed.entry(invocation.position).or_insert(listed).submissions += 1;
            }
        }
        tally.latest_order += commands.len() as u64;
        tally.latest_order - commands.len() as u64
    })
}

fn counts_in_words(counts: &Result<Counts, Refusal>) -> String {
    match counts {
        Ok(Counts::Direct(words)) => match words[..] {
            [_, _, _] => format!("{words:?}"),
            [vertices, 1, ..] => format!("{vertices} vertices"),
            _ => format!("{} vertices x {}", words[0], words[1]),
        },
        Ok(Counts::Indirect { .. }) => "indirect".to_owned(),
        Err(_) => "other".to_owned(),
    }
}

fn target_in_words(targets: &Targets, objects: &Objects) -> String {
    let Some(image) = targets.views().next().and_then(|view| objects.images.get(&view.image)) else {
        return "none".to_owned();
    };
    let name =
        image.described.name.clone().unwrap_or_else(|| format!("{:?}", vk::Format::from_raw(image.described.format)));
    format!("{name} {}x{}", targets.area[2], targets.area[3])
}

/// Whether the options choose it, and it can be captured only with its submission.
fn is_wanted(command: &Command, tally: &Tally) -> bool {
    let session = session::current();
    match (command, invocation_of(command)) {
        (Command::Dispatch(dispatch), _) if !dispatch.is_deferred => false,
        (_, Some(it)) => it.is_chosen() && tally.taken_of(it.pipeline.identity()) < session.settings.each,
        (_, None) => false,
    }
}

/// All that `commands` do, if any of it is wanted. Those that are chosen count as taken from here on, and their pipelines are given.
pub(super) fn events(commands: &[&Command], first_order: u64, objects: &Objects) -> (Vec<Event>, Vec<u64>) {
    let session = session::current();
    let takes_all = session.takes_this_frame();
    if !takes_all && !session.tally(|tally| commands.iter().any(|command| is_wanted(command, tally))) {
        return Default::default();
    }
    let (mut events, mut taken, mut context) = (Vec::new(), Vec::new(), Context::default());
    for (order, &command) in (first_order..).zip(commands) {
        context.follow(command);
        if let Command::Discard(view, area) = command
            && let Some([width, height, _]) =
                objects.images.get(&view.image).map(|it| it.described.level_size(view.levels.start))
            && area.is_none_or(|area| area == [0, 0, width, height])
        {
            events.push(Event::Discard(view.clone()));
        }
        let Some((name, work)) = work_of(command, &context, objects) else { continue };
        let invocation = invocation_of(command);
        let is_wanted = session.tally(|tally| is_wanted(command, tally));
        let work = work.and_then(|work| {
            require_copyable(&work, objects)?;
            if is_wanted { require_within_the_limit(&work, objects) } else { Ok(()) }.map(|()| work)
        });
        // Data that only moves between buffers matters only to what uses it.
        let is_part_of_frame = takes_all
            && !matches!(
                work,
                Ok(Work::CopyBytes { .. } | Work::SetBytes { .. } | Work::Unsupported { to: Some(_), .. })
            );
        let is_chosen = is_wanted || is_part_of_frame;
        match work {
            Ok(work) => {
                if let Some(invocation) = invocation.filter(|_| is_wanted) {
                    session.tally(|tally| *tally.taken.entry(invocation.pipeline.identity()).or_default() += 1);
                    taken.push(invocation.pipeline.identity());
                }
                let position = invocation.map(|it| it.position);
                let labels = context.labels();
                events.push(Event::Operation(Operation { name, position, order, is_chosen, labels, work }));
            }
            Err(why) if is_chosen => session.tally(|tally| tally.refuse(&name, &why)),
            Err(_) => {}
        }
    }
    (events, taken)
}

/// With its name. Absent for a command that changes no contents.
fn work_of(command: &Command, context: &Context, objects: &Objects) -> Option<(String, Result<Work, Refusal>)> {
    let work = match command {
        Command::Dispatch(dispatch) => {
            let invocation = &dispatch.invocation;
            invocation.counts.clone().and_then(|counts| Ok(Work::Dispatch(invocation.program(objects)?, counts)))
        }
        Command::Draw(draw) => draw_of(draw, context.targets, objects),
        Command::Other(name, work) => return Some(((*name).to_owned(), Ok((**work).clone()))),
        &Command::ClearAttachment { aspects, color, rectangle, value } => {
            let targets = context.targets?;
            let is_color = aspects == vk::ImageAspectFlags::COLOR;
            let view = if is_color { targets.colors.get(color as usize)? } else { &targets.depth };
            let mut view = view.clone().map(|view| View { aspects: view.aspects & aspects.as_raw(), ..view })?;
            if targets.view_mask == 0 {
                let first = view.layers.start + rectangle.base_array_layer;
                view.layers = first..first + rectangle.layer_count;
            }
            let area = Some(crate::layer::vulkan::states::area_of(rectangle.rect));
            return (view.aspects != 0).then(|| ("clear".to_owned(), Ok(Work::Clear { view, area, value })));
        }
        _ => return None,
    };
    Some((invocation_of(command)?.pipeline.name.to_string(), work))
}

fn draw_of(draw: &LoggedDraw, targets: Option<&Targets>, objects: &Objects) -> Result<Work, Refusal> {
    let LoggedDraw { invocation: invocation @ Invocation { bound, pipeline, counts, .. }, is_indexed, draw_index } =
        draw;
    let (counts, program) = (counts.clone()?, invocation.program(objects)?);
    let mut states = bound.states.0.clone();
    states.extend(pipeline.code.as_ref()?.states.0.clone());
    let has_vertices = program.stages.iter().any(|stage| stage.kind == vk::ShaderStageFlags::VERTEX.as_raw());
    let attributes = states.get(&(vk::DynamicState::VERTEX_INPUT_EXT.as_raw(), 0)).filter(|_| has_vertices);
    // Other bindings may be left over from earlier draws.
    let bindings = attributes.into_iter().flat_map(|words| words.chunks(6)).map(|attribute| attribute[1]);
    Ok(Work::Draw(Box::new(Draw {
        program,
        targets: targets.ok_or("its render pass is not known")?.clone(),
        vertex_buffers: bindings.filter_map(|binding| Some((binding, *bound.vertex_buffers.get(&binding)?))).collect(),
        indices: is_indexed.then(|| bound.indices.ok_or("its index buffer is null or sparse")).transpose()?,
        states: states.into_iter().collect(),
        counts,
        draw_index: *draw_index,
    })))
}

/// Notes the layouts that `commands` leave images in, on a queue of `own_family`.
pub(super) fn follow_layouts(commands: &[&Command], own_family: Option<u32>, objects: &mut Objects) {
    for command in commands {
        let (view, layout) = match command {
            Command::Transition(view, layout) => (view, *layout),
            Command::Handover { view, layout, family } if Some(*family) == own_family => (view, *layout),
            // It has contents, but nothing may touch it until it is acquired.
            Command::Handover { view, .. } => (view, vk::ImageLayout::PREINITIALIZED),
            _ => continue,
        };
        objects.images.get_mut(&view.image).into_iter().for_each(|image| image.set_layout(view, layout));
    }
}
