//! `expect.TARGET`: a reference, and how closely to match it.

use crate::base::{At, Parsed, Problem};
use crate::data::{Overall, Rule, Tolerance};
use crate::format::{self, Keys, OneOrMany, Reference, Target, Within, keys};
use crate::vocabulary::{Relation, Scalar};

#[derive(Clone, Debug)]
pub(crate) struct ExpectationSpec {
    pub target: Target,
    pub reference: Reference,
    pub rule: Rule,
    pub scalar: Option<Scalar>,
}

impl ExpectationSpec {
    pub(super) fn all_of(target: &At<String>, tables: OneOrMany<format::Expectation>) -> Parsed<Vec<Self>> {
        let all = tables.0.into_iter().map(|table| Self::new(target, table)).collect::<Parsed<Vec<_>>>()?;
        let goldens = all.iter().filter(|spec| matches!(spec.reference, Reference::Golden(_)));
        let mut types = goldens.map(|spec| spec.scalar);
        if types.next().is_some_and(|first| types.any(|other| other != first)) {
            return Err(target.problem("a target has one golden file in a step, and so one `type` for it"));
        }
        Ok(all)
    }

    fn new(target: &At<String>, table: format::Expectation) -> Parsed<Self> {
        let format::Expectation { reference, within, outliers, unordered, bits, scalar, is, written } = table;
        let reference = written.needs(reference)?;
        let mut rule = within.as_ref().map_or(Ok(Rule::default()), bounded_by)?;
        rule.relation = is.unwrap_or_default();
        if rule.relation != Relation::Equal {
            let mut exclusive = keys![is, unordered];
            exclusive.extend(matches!(reference, Reference::Golden(_)).then(|| reference.key()));
            written.at_most_one(&exclusive)?;
        }
        if rule.overall.is_some() || !matches!(rule.relation, Relation::Equal | Relation::Different) {
            written.at_most_one(&keys![within, is, unordered, bits])?;
        }
        if bits {
            written.at_most_one(&keys![bits, within])?;
        }
        // Turning a zero's sign or a NaN's payload is a change.
        rule.bits = bits || (matches!(reference, Reference::Unchanged(_)) && rule.within.is_none());
        rule.unordered = unordered;
        if unordered {
            written.at_most_one(&keys![outliers, unordered])?;
        }
        if let Some(outliers) = outliers.as_ref().filter(|_| rule.overall.is_some()) {
            return Err(
                outliers.problem("`outliers` goes with `ulp`, `abs` or `rel`, and not with a bound on the whole")
            );
        }
        rule.outliers = outliers.map_or(0, |count| count.value);
        if let Reference::Program(words) = &reference
            && !words.value.iter().skip(1).any(|word| word.contains("{output}"))
        {
            return Err(
                words.problem("a `program` is a list of the program and its arguments, one of which has `{output}`")
            );
        }
        Ok(Self { target: Target::parse(target)?, reference, rule, scalar })
    }
}

fn bounded_by(within: &Within) -> Parsed<Rule> {
    let &Within { ulp, abs, rel, edges, rmse, nmse, histogram, ref written } = within;
    if let Some(overall) = rmse.map(Overall::Rmse).or(nmse.map(Overall::Nmse)).or(histogram.map(Overall::Histogram)) {
        written.at_most_one(Within::names())?;
        return Ok(Rule { overall: Some(overall), ..Rule::default() });
    }
    let tolerance = Tolerance { ulp, abs, rel };
    if tolerance == Tolerance::default() && edges.is_none() {
        return Err(Problem::new(
            &written.span,
            "`within` needs `ulp`, `abs`, `rel` or `edges`, or else `rmse`, `nmse` or `histogram`",
        ));
    }
    Ok(Rule {
        within: Some(tolerance).filter(|it| *it != Tolerance::default()),
        edges: edges.unwrap_or(0),
        ..Rule::default()
    })
}
