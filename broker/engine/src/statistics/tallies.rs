//! Counts of reports, samples and refused follow-ups.

use std::collections::BTreeMap;

use botq_protocol::ReviewKind;
use botq_protocol::admin::{SampleCounts, SampleVerdict, Statistics};
use serde::{Deserialize, Serialize};

use crate::{Act, Attachment, Change, Item, Move, Place};

const REPORT_NAMES: usize = 256;

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tallies {
    reports: BTreeMap<String, u64>,
    other_reports: u64,
    samples: SampleCounts,
    refused_follow_ups: u64,
}

fn has_report(item: Option<&Item>, name: &str) -> bool {
    item.is_some_and(|item| item.flow().reports.iter().any(|report| report.name == name))
}

impl Tallies {
    /// Counts a change that is about to be applied to `item`. False if it counts for nothing.
    #[inline]
    pub fn observe(&mut self, item: Option<&Item>, change: &Change) -> bool {
        match change {
            Change::Ended { to: Place::Review(ReviewKind::Sample), .. } => self.samples.taken += 1,
            Change::Linked(link) if link.refusal().is_some() => self.refused_follow_ups += 1,
            Change::Acted(act) => return self.observe_act(item, act),
            Change::Attached { attachment, .. } => match &**attachment {
                Attachment::Report(report) if !has_report(item, &report.name) => {
                    *self.count_of(&report.name) += 1;
                }
                _ => return false,
            },
            _ => return false,
        }
        true
    }

    fn observe_act(&mut self, item: Option<&Item>, act: &Act) -> bool {
        match (act.verdict(), act.flow.as_deref()) {
            (Some(SampleVerdict::Right), _) => self.samples.right += 1,
            (Some(SampleVerdict::Wrong), _) => self.samples.wrong += 1,
            (None, Some(Move::Retry { reset_reports, .. })) => {
                let reports = item.iter().flat_map(|item| &item.flow().reports);
                for report in reports.filter(|report| reset_reports.contains(&report.name)) {
                    let count = self.count_of(&report.name);
                    *count = count.saturating_sub(1);
                }
            }
            _ => return false,
        }
        true
    }

    fn count_of(&mut self, name: &str) -> &mut u64 {
        match self.reports.len() < REPORT_NAMES || self.reports.contains_key(name) {
            true => self.reports.entry(name.into()).or_default(),
            false => &mut self.other_reports,
        }
    }

    /// Fills in its part of `others`.
    pub fn report(self, others: Statistics) -> Statistics {
        let Self { reports, other_reports, samples, refused_follow_ups } = self;
        Statistics { reports, other_reports, samples, refused_follow_ups, ..others }
    }
}
