//! Results as JUnit XML, with a suite for each adapter.

use std::collections::BTreeMap;
use std::time::Duration;

use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestRerun, TestSuite};
use shadecheck_runner::Named;

use super::{details, printable};
use crate::results::{Results, Status, TestResult};

pub fn junit(results: &Results) -> Result<String, String> {
    let mut suites = BTreeMap::new();
    for result in &results.tests {
        suites
            .entry(&result.adapter)
            .or_insert_with(|| TestSuite::new(result.adapter.to_string()))
            .add_test_case(test_case(result));
    }
    let mut report = Report::new("shadecheck");
    report.add_test_suites(suites.into_values());
    report.to_string().map_err(|error| error.to_string())
}

fn test_case(result: &TestResult) -> TestCase {
    let headline = printable(result.message.lines().next().unwrap_or_default());
    let symptom = result.symptom.map_or("not-run", |symptom| symptom.name());
    let mut status = match result.status {
        Status::Pass | Status::Flaky => TestCaseStatus::success(),
        Status::Fail => TestCaseStatus::non_success(NonSuccessKind::Failure),
        Status::NotRun => TestCaseStatus::non_success(NonSuccessKind::Error),
        Status::Skip | Status::KnownFailure => TestCaseStatus::skipped(),
    };
    if result.status == Status::Flaky {
        let mut earlier = TestRerun::new(NonSuccessKind::Failure);
        earlier.set_type(symptom).set_message(&headline).set_description(details(result));
        status.add_rerun(earlier);
    }
    status.set_message(headline).set_description(details(result));
    if result.status != Status::Skip {
        status.set_type(symptom);
    }
    let mut case = TestCase::new(printable(&result.name), status);
    case.set_classname(format!("{} {}", result.adapter.driver, result.adapter.version).trim_end());
    case.set_time(Duration::from_secs_f64(result.seconds));
    case
}
