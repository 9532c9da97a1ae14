//! Which of the rarer parts of a queue a run uses. A run with few of them goes deep into those, and
//! one with none shows that a plain queue is as it was.

use botq_protocol::{Flow, NewItem, OnApprovalTimeout, Rate, Settings, Share, Step, Time};

use crate::{Choices, samples};

/// The settings of a step change in a run, except that these two keep what they are named for.
pub const FOUR_EYES_STEP: &str = "check";
pub const UNREPEATABLE_STEP: &str = "pay";
const PROCESSES: [&[&str]; 4] = [
    &["read", FOUR_EYES_STEP, UNREPEATABLE_STEP, "file"],
    &["read", FOUR_EYES_STEP, "file"],
    &[UNREPEATABLE_STEP, FOUR_EYES_STEP, "file"],
    &["read", "file", UNREPEATABLE_STEP],
];
const SCHEMA: &str = r#"{"type": "integer", "maximum": 200}"#;

/// Of the data that runs use, only this is a small integer.
pub fn fits_schema(data: &[u8]) -> bool {
    data == b"111"
}

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Features {
    /// The queue has the first few of these steps.
    pub process: &'static [&'static str],
    /// Whether the queue's own `repeatable` is false all through the run.
    pub is_unrepeatable: bool,
    /// Reservations, approvals, manual work, samples and reports.
    pub people: bool,
    /// Follow-ups, returns and reprocessings.
    pub children: bool,
    /// How many different groups there are.
    pub groups: usize,
    pub limits: bool,
    /// `due` and `expires`.
    pub deadlines: bool,
    pub schema: bool,
}

impl Features {
    pub fn choose(choices: &mut Choices) -> Self {
        if choices.below(4) == 0 {
            return Self::default();
        }
        Self {
            process: choices.maybe(2, |choices| choices.pick(&PROCESSES)).unwrap_or_default(),
            is_unrepeatable: choices.one_in(6),
            people: !choices.one_in(3),
            children: choices.one_in(2),
            groups: choices.pick(&[0, 0, 0, 1, 3, 10]),
            limits: choices.one_in(4),
            deadlines: choices.one_in(3),
            schema: choices.one_in(6),
        }
    }

    /// Mostly with no fewer than `steps` steps, since the queue may refuse to lose one.
    pub fn settings(self, choices: &mut Choices, steps: usize) -> Settings {
        let mut settings = samples::settings(choices);
        let most = self.process.len();
        let count = choices.pick(&[steps.max(2), steps.max(3), most, steps.saturating_sub(1)]);
        let names = self.process.iter().take(count);
        settings.steps = (0..).zip(names).map(|(place, name)| step(choices, place, name)).collect();
        settings.repeatable = !self.is_unrepeatable;
        if self.people {
            settings.approval_timeout = choices.maybe(2, samples::span);
            settings.on_approval_timeout = choices.pick(OnApprovalTimeout::ALL);
            let shares = [0, 50, 50, 100, 100].map(|percent| Share(Share::WHOLE / 100 * percent));
            settings.sample = choices.maybe(2, |choices| choices.pick(&shares));
        }
        if self.limits {
            settings.max_locked = choices.maybe(2, |choices| choices.pick(&[1, 2, 5]));
            settings.max_rate = choices.maybe(2, |choices| Rate {
                count: choices.pick(&[1, 3, 10]),
                per: samples::span(choices),
            });
        }
        if self.schema && !choices.one_in(4) {
            settings.schema = Some(SCHEMA.parse().expect("JSON"));
        }
        settings
    }

    pub fn item(self, choices: &mut Choices, now: Time) -> NewItem {
        let mut flow = Flow::default();
        if self.groups > 0 && !choices.one_in(4) {
            flow.group = Some(format!("g{}", choices.below(self.groups)));
        }
        if self.deadlines {
            flow.due = choices.maybe(2, |choices| samples::when(choices, now));
            flow.expires = choices.maybe(3, |choices| samples::when(choices, now));
        }
        NewItem { flow: flow.boxed(), ..samples::item(choices, now) }
    }
}

fn step(choices: &mut Choices, place: usize, name: &str) -> Step {
    let repeatable = choices.pick(&[None, None, Some(true), Some(false)]);
    Step {
        name: name.into(),
        priority: choices.maybe(3, samples::priority),
        lease: choices.maybe(3, samples::span),
        attempts: choices.maybe(2, |choices| choices.pick(&[1, 2, 100])),
        repeatable: if name == UNREPEATABLE_STEP { Some(false) } else { repeatable },
        four_eyes: name == FOUR_EYES_STEP || place > 0 && choices.one_in(4),
        approval_timeout: choices.maybe(3, samples::span),
        on_approval_timeout: choices.maybe(3, |choices| choices.pick(OnApprovalTimeout::ALL)),
    }
}
