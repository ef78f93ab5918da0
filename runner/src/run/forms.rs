//! Each step's plain and checked form, or the reason why the adapter cannot run it.

use std::collections::BTreeSet;

use shadecheck_instrument::Check;

use super::focus::Fired;
use super::instrumenter::{Instrumentation, instrument_all, plain_input};
use super::sequence::RunKind;
use super::{Context, Phase};
use crate::base::Stop;
use crate::gpu::{Linked, Linker};
use crate::plan::{Plan, PlannedStep};
use crate::vocabulary::Tool;

/// What makes values depend on instrumentation, as rounding does. It is looked for then, even if it is switched off.
pub(super) const AUDITED: [Check; 2] = [Check::StorageRace, Check::UnwrittenRead];
/// What keeps a shader from doing harm when its values are not its own.
const GUARDS: [Check; 5] = [
    Check::OutOfBounds,
    Check::DescriptorOutOfBounds,
    Check::AddressOutOfBounds,
    Check::TexelOutOfBounds,
    Check::RunawayLoop,
];

/// A test's steps, in each form that its runs execute.
pub(super) struct Forms<'a> {
    plan: &'a Plan<'a>,
    linker: Linker<'a>,
    plain: Vec<Linked>,
    /// The checked forms that have been made, the usual one first.
    checked: Vec<(Instrumentation, Vec<Linked>)>,
    pub first_run: RunKind,
}

impl<'a> Forms<'a> {
    /// `own_checks` are those that the case asks for, before any option.
    pub fn new<'b: 'a>(plan: &'a Plan, own_checks: &BTreeSet<Check>, context: &mut Context<'b>) -> Result<Self, Stop> {
        let (case, options) = (plan.case, context.tools.options);
        if options.trace {
            context.tools.find(Tool::SpirvVal)?;
        }
        context.verdict.switched_off =
            Check::defaults().union(own_checks).filter(|check| !case.checks.contains(check)).copied().collect();
        let mut forms = Self::plain(plan, context)?;
        // Most shaders have no fault, so unless coverage is wanted the checked run only screens.
        let usual = if options.coverage { RunKind::Checked } else { RunKind::Screening };
        if options.trace {
            forms.instrument(&forms.instrumentation(RunKind::Checked, &Fired::default()), context)?;
        }
        let wanted = forms.instrumentation(usual, &Fired::default());
        let steps = forms.instrument(&wanted, context)?;
        let lists_records = case.steps.iter().any(|step| !step.records.is_empty());
        if lists_records || steps.iter().any(Linked::has_checks) {
            forms.first_run = usual;
        } else if steps.iter().any(|step| step.checked.iter().any(Option::is_some)) {
            forms.first_run = RunKind::Proof;
        }
        forms.checked.push((wanted, steps));
        Ok(forms)
    }

    fn plain<'b: 'a>(plan: &'a Plan, context: &Context<'b>) -> Result<Self, Stop> {
        let mut linker = Linker::new(context.gpu, context.tools, plan);
        let link_plain = |step: &PlannedStep| {
            let inputs = step.stages.iter().map(|stage| plain_input(plan.case, step, &stage.kernel));
            linker.link(step, inputs.collect::<Result<_, _>>()?)
        };
        let plain = plan.steps.iter().map(link_plain).collect::<Result<_, _>>()?;
        Ok(Self { plan, linker, plain, checked: Vec::new(), first_run: RunKind::Plain })
    }

    /// The steps as a [search for NaNs](super::nan_search) runs them.
    pub fn with_replaceable_nans<'b: 'a>(plan: &'a Plan, context: &mut Context<'b>) -> Result<Vec<Linked>, Stop> {
        let checks = GUARDS.into_iter().chain([Check::NonFinite]).collect();
        let wanted = Instrumentation {
            checks,
            screens: true,
            fired: Fired::default(),
            can_replace_nans: true,
            proves_every_step: false,
        };
        Self::plain(plan, context)?.instrument(&wanted, context)
    }

    pub fn for_run(&mut self, kind: RunKind, fired: &Fired, context: &mut Context) -> Result<&[Linked], Stop> {
        let steps = match kind {
            RunKind::Plain | RunKind::PlainAsFarAs(_) => &self.plain,
            RunKind::Proof => &self.checked[0].1,
            RunKind::Screening | RunKind::Checked | RunKind::ProofAsFarAs(_) | RunKind::Audit => {
                let wanted = self.instrumentation(kind, fired);
                let known = self.checked.iter().position(|(own, _)| *own == wanted);
                if known.is_none() {
                    (context.progress)(Phase::Preparing);
                    let steps = self.instrument(&wanted, context)?;
                    self.checked.push((wanted, steps));
                }
                &self.checked[known.unwrap_or(self.checked.len() - 1)].1
            }
        };
        Ok(if let RunKind::PlainAsFarAs(last) | RunKind::ProofAsFarAs(last) = kind { &steps[..last] } else { steps })
    }

    fn instrumentation(&self, kind: RunKind, fired: &Fired) -> Instrumentation {
        let audited = AUDITED.into_iter().filter(|_| kind == RunKind::Audit);
        let screens = matches!(kind, RunKind::Screening | RunKind::ProofAsFarAs(_));
        Instrumentation {
            checks: self.plan.case.checks.iter().copied().chain(audited).collect(),
            screens,
            fired: if screens { fired.clone() } else { fired.without_sites() },
            can_replace_nans: false,
            proves_every_step: matches!(kind, RunKind::ProofAsFarAs(_) | RunKind::Audit),
        }
    }

    fn instrument(&mut self, wanted: &Instrumentation, context: &mut Context) -> Result<Vec<Linked>, Stop> {
        instrument_all(self.plan, &self.plain, wanted, &mut self.linker, context)
    }
}
