//! What changed between the results of two runs.

mod speed;

use std::collections::{BTreeMap, BTreeSet};

use shadecheck_instrument::Check;
use shadecheck_runner::{Adapter, Symptom};

use self::speed::{SpeedChange, changes_of_speed};
use crate::results::{Status, TestResult};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum Kind {
    Broke,
    /// It fails as before, but in more values, steps or places.
    #[strum(serialize = "changed for the worse")]
    Worse,
    /// It had a verdict, and now is absent, skipped or not run.
    Vanished,
    Fixed,
    Changed,
    New,
    #[strum(serialize = "much slower")]
    Slower,
    #[strum(serialize = "much faster")]
    Faster,
}

pub struct Change<'a> {
    pub kind: Kind,
    pub old: Option<&'a TestResult>,
    pub new: Option<&'a TestResult>,
    /// Present for a change of speed.
    pub speed: Option<SpeedChange>,
}

/// What a result says of the driver, from best to worst.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Health {
    Unknown,
    Good,
    Flaky,
    Bad,
}

fn health(result: &TestResult) -> Health {
    match result.status {
        Status::Fail if result.symptom == Some(Symptom::UnexpectedPass) => Health::Good,
        Status::Pass => Health::Good,
        Status::Flaky => Health::Flaky,
        Status::Fail | Status::KnownFailure => Health::Bad,
        Status::Skip | Status::NotRun => Health::Unknown,
    }
}

/// One run's results, by adapter and name.
type Run<'a> = BTreeMap<Adapter, BTreeMap<&'a str, &'a TestResult>>;

fn index(results: &[TestResult]) -> Run<'_> {
    let mut run = Run::new();
    for result in results {
        let kept = run.entry(result.adapter.clone()).or_default().entry(&result.name).or_insert(result);
        *kept = std::cmp::max_by_key(*kept, result, |result| health(result));
    }
    // The shards of one run may come from machines whose adapters differ a little.
    let mut merged = Run::new();
    for (adapter, mut tests) in run {
        let is_alike = |other: &Adapter| (other.backend, &other.driver) == (adapter.backend, &adapter.driver);
        match merged.iter_mut().find(|(other, own)| is_alike(other) && !tests.keys().any(|name| own.contains_key(name)))
        {
            Some((_, own)) => own.append(&mut tests),
            None => _ = merged.insert(adapter, tests),
        }
    }
    merged
}

/// Each adapter beside its likeliest counterpart. A driver's upgrade changes its version and often
/// the device's name, so likeness is given up a step at a time. As many on each side pair up by version.
fn paired<'a>(mut old: Vec<&'a Adapter>, mut new: Vec<&'a Adapter>) -> Vec<[Option<&'a Adapter>; 2]> {
    let likenesses: [fn(&Adapter, &Adapter) -> bool; 6] = [
        |a, b| a == b,
        |a, b| (a.backend, &a.name, &a.details) == (b.backend, &b.name, &b.details),
        |a, b| (a.backend, &a.driver, &a.version) == (b.backend, &b.driver, &b.version),
        |a, b| (a.backend, &a.driver, &a.name) == (b.backend, &b.driver, &b.name),
        |a, b| (a.backend, &a.driver) == (b.backend, &b.driver),
        |_, _| true,
    ];
    let by_version =
        |adapter: &&Adapter| adapter.version.split('.').map(|part| part.parse().ok()).collect::<Vec<Option<u64>>>();
    old.sort_by_key(by_version);
    new.sort_by_key(by_version);
    let mut pairs = Vec::new();
    for is_like in likenesses {
        for adapter in old.clone() {
            let alike =
                |all: &[&'a Adapter]| all.iter().copied().filter(|other| is_like(adapter, other)).collect::<Vec<_>>();
            let before = alike(&old);
            let after = alike(&new);
            if before.len() == after.len() {
                old.retain(|adapter| !before.contains(adapter));
                new.retain(|adapter| !after.contains(adapter));
                pairs.extend(before.into_iter().zip(after).map(|(old, new)| [Some(old), Some(new)]));
            }
        }
    }
    pairs.extend(
        old.into_iter()
            .map(|adapter| [Some(adapter), None])
            .chain(new.into_iter().map(|adapter| [None, Some(adapter)])),
    );
    pairs
}

/// How much of a test fails.
struct Extent<'a> {
    first_step: Option<usize>,
    steps: usize,
    /// Absent where a results file is too old to say.
    values: Option<u64>,
    /// The path and the value of the first that differ.
    first_values: Vec<(&'a str, &'a str)>,
    /// The step, the kind and the line of each fault.
    faults: BTreeSet<(usize, Check, Option<u32>)>,
}

impl<'a> Extent<'a> {
    fn of(result: &'a TestResult) -> Self {
        /// A result lists at most this many values of a target.
        const LISTED: usize = 8;
        let of_first_step = match (result.differing, result.differences.len()) {
            (0, listed) => (1..LISTED)
                .contains(&listed)
                .then_some(listed as u64)
                .or((result.symptom != Some(Symptom::Mismatch)).then_some(0)),
            (counted, _) => Some(counted.into()),
        };
        let of_later_steps: u64 = result.later_failures.iter().map(|later| u64::from(later.differing)).sum();
        // What follows the value is its distance, in words that may change.
        let value = |actual: &'a str| actual.split(':').next().unwrap_or(actual);
        let faults = result.records.iter().filter(|_| result.symptom == Some(Symptom::Record));
        Self {
            first_step: result.step,
            steps: 1 + result.later_failures.len(),
            values: of_first_step.map(|count| count + of_later_steps),
            first_values: result.differences.iter().map(|it| (&*it.at, value(&it.actual))).collect(),
            faults: faults.filter(|it| it.kind != Check::Print).map(|it| (it.step, it.kind, it.line)).collect(),
        }
    }

    fn change_to(&self, new: &Self) -> Option<Kind> {
        let values = self.values.zip(new.values);
        let has_more_values = values.map_or(new.first_values.len() > self.first_values.len(), |(old, new)| new > old);
        let is_alike = (self.first_step, self.steps, &self.first_values, &self.faults)
            == (new.first_step, new.steps, &new.first_values, &new.faults);
        if has_more_values || new.steps > self.steps || new.faults.len() > self.faults.len() {
            Some(Kind::Worse)
        } else {
            (!is_alike || values.is_some_and(|(old, new)| old != new)).then_some(Kind::Changed)
        }
    }
}

fn kind(old: Option<&TestResult>, new: Option<&TestResult>) -> Option<Kind> {
    let [before, after] = [old, new].map(|result| result.map_or(Health::Unknown, health));
    Some(match (before, after) {
        _ if old.map(TestResult::outcome) == new.map(TestResult::outcome) => {
            let (old, new) = old.zip(new).filter(|_| after == Health::Bad)?;
            return Extent::of(old).change_to(&Extent::of(new));
        }
        (Health::Good | Health::Flaky, Health::Bad) => Kind::Broke,
        (Health::Unknown, Health::Bad) if new.is_some_and(TestResult::is_bad) => Kind::Broke,
        (Health::Bad, Health::Bad)
            if [old, new].map(|result| result.is_some_and(TestResult::is_bad)) == [false, true] =>
        {
            Kind::Broke
        }
        (Health::Bad | Health::Flaky, Health::Good) => Kind::Fixed,
        (Health::Good | Health::Flaky | Health::Bad, Health::Unknown) => Kind::Vanished,
        _ if new.is_none() => Kind::Vanished,
        _ if old.is_none() => Kind::New,
        _ => Kind::Changed,
    })
}

pub fn changes<'a>(old: &'a [TestResult], new: &'a [TestResult]) -> Vec<Change<'a>> {
    let runs = [index(old), index(new)];
    let none = BTreeMap::new();
    let mut changes = Vec::new();
    for pair in paired(runs[0].keys().collect(), runs[1].keys().collect()) {
        let [old, new] = [0, 1].map(|side| pair[side].map_or(&none, |adapter| &runs[side][adapter]));
        for name in old.keys().chain(new.keys()).collect::<BTreeSet<_>>() {
            let old = old.get(name).copied();
            let new = new.get(name).copied();
            changes.extend(kind(old, new).map(|kind| Change { kind, old, new, speed: None }));
            changes.extend(old.zip(new).into_iter().flat_map(|(old, new)| changes_of_speed(old, new)).map(|speed| {
                Change {
                    kind: if speed.is_slower() { Kind::Slower } else { Kind::Faster },
                    old,
                    new,
                    speed: Some(speed),
                }
            }));
        }
    }
    changes.sort_by_key(|change| change.kind);
    changes
}
