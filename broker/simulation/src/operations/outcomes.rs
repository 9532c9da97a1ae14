//! What a holder says of its item.

use botq_protocol::{
    Action, Attachments, Completion, CompletionKind, End, Failure, FailureKind, File, FollowUp,
    Report, Return, Signal, Time, Update,
};

use crate::features::Features;
use crate::model::{BARRED_QUEUE, GONE_QUEUE, OTHER_QUEUE};
use crate::{Choices, samples};

pub const REPORTS: [&str; 3] = ["paid", "matched", "doubtful"];

pub fn action(choices: &mut Choices, features: Features, now: Time) -> Action {
    match choices.below(11) {
        0..7 => {}
        7 => return Action::Extend(choices.maybe(2, samples::span)),
        8 if features.people => {
            return choices
                .maybe(2, attachments)
                .map_or(Action::Start, |it| Action::Attach(it.into()));
        }
        _ => {
            return Action::Update(Box::new(Update {
                status: choices.maybe(2, samples::text),
                data: choices.maybe(2, samples::data),
                tags: choices.maybe(2, samples::tags),
                priority: choices.maybe(2, samples::priority),
            }));
        }
    }
    let children = if features.children { choices.pick(&[0, 0, 0, 0, 0, 1, 1, 2]) } else { 0 };
    let follow_ups = (0..children).map(|_| follow_up(choices, features, now)).collect();
    let attached = choices.maybe(4, attachments).filter(|_| features.people);
    end(choices, features, now).with(follow_ups, attached.unwrap_or_default())
}

fn end(choices: &mut Choices, features: Features, now: Time) -> End {
    match choices.below(12) {
        1 | 2 => End::Complete(completion(choices)),
        3..6 => {
            let kind = if choices.one_in(3) { FailureKind::Business } else { FailureKind::System };
            End::Fail(Failure { kind, reason: samples::text(choices) })
        }
        6 => End::Defer(samples::when(choices, now)),
        7 => End::Release,
        8 | 9 if features.people => End::AskApproval(samples::text(choices)),
        10 if features.people && choices.one_in(2) => End::Manual(samples::text(choices)),
        10 => End::Finish(completion(choices)),
        11 if features.children => End::Return(Return {
            until: samples::when(choices, now),
            reason: choices.maybe(2, samples::text),
            data: choices.maybe(2, samples::data),
        }),
        _ => End::Complete(Completion::default()),
    }
}

fn completion(choices: &mut Choices) -> Completion {
    Completion {
        kind: choices.pick(CompletionKind::ALL),
        result: choices.maybe(2, samples::data),
        code: choices.maybe(2, samples::text),
    }
}

fn follow_up(choices: &mut Choices, features: Features, now: Time) -> FollowUp {
    let queue = match choices.below(12) {
        0..3 => None,
        3 => Some(choices.pick(&["work", GONE_QUEUE, BARRED_QUEUE])),
        _ => Some(OTHER_QUEUE),
    };
    FollowUp { queue: queue.map(Into::into), item: features.item(choices, now) }
}

fn attachments(choices: &mut Choices) -> Attachments {
    let report = |choices: &mut Choices| Report {
        name: choices.pick(&REPORTS).into(),
        value: choices.maybe(2, samples::text),
    };
    let signal = |choices: &mut Choices| Signal {
        name: "odd".into(),
        message: Some(samples::text(choices)),
    };
    let file =
        |choices: &mut Choices| File { name: "screen.png".into(), data: samples::data(choices) };
    Attachments {
        reports: (0..choices.below(3)).map(|_| report(choices)).collect(),
        signals: Vec::from_iter(choices.maybe(3, signal)),
        files: Vec::from_iter(choices.maybe(3, file)),
    }
}
