//! Which lanes get a try, when there are more of them than places.

use std::collections::HashMap;
use std::time::Duration;

use botq_protocol::Time;

use super::Lanes;
use super::courier::LONGEST_BACKOFF;

/// Each try holds a descriptor. The broker's own lanes, whose names start with `/`, need no place.
const PLACES: usize = 32;
/// A lane whose last try failed leaves the other places to the receivers that answer.
const PLACES_AFTER_A_SETBACK: usize = 24;

/// Of the lanes that have a job, waiting or under way.
#[derive(Default)]
pub struct Turns {
    latest: HashMap<String, Turn>,
    given: u64,
}

#[derive(Clone, Copy, Default)]
struct Turn {
    number: u64,
    is_under_way: bool,
    is_set_back: bool,
}

impl Turns {
    /// Takes the first job of idle lanes where it is due, starting with the lane that was served
    /// longest ago. Also tells how long it is until another job is due.
    pub fn take_due(&mut self, lanes: &mut Lanes, now: Time) -> (Vec<(String, u64)>, Duration) {
        self.latest.retain(|lane, turn| turn.is_under_way || lanes.contains_key(lane));
        let (mut ready, mut pause) = (Vec::new(), Duration::MAX);
        for (lane, jobs) in lanes.iter_mut() {
            let turn = self.latest.get(lane).copied().unwrap_or_default();
            let Some(&(time, id)) = jobs.first().filter(|_| !turn.is_under_way) else { continue };
            // A longer wait means that the clock was set back.
            if time <= now || time > now + LONGEST_BACKOFF {
                ready.push((turn, lane, jobs, id));
            } else {
                pause = pause.min(time.since(now).into());
            }
        }
        ready.sort_by_key(|(turn, ..)| turn.number);
        let mut taken = self.latest.values().filter(|turn| turn.is_under_way).count();
        let mut due = Vec::new();
        for (turn, lane, jobs, id) in ready {
            let places = if turn.is_set_back { PLACES_AFTER_A_SETBACK } else { PLACES };
            if taken < places || lane.starts_with('/') {
                (taken, self.given) = (taken + 1, self.given + 1);
                let turn = Turn { number: self.given, is_under_way: true, ..turn };
                self.latest.insert(lane.clone(), turn);
                jobs.pop_first();
                due.push((lane.clone(), id));
            }
        }
        lanes.retain(|_, jobs| !jobs.is_empty());
        (due, pause)
    }

    pub fn end(&mut self, lane: &str, is_set_back: bool) {
        if let Some(turn) = self.latest.get_mut(lane) {
            (turn.is_under_way, turn.is_set_back) = (false, is_set_back);
        }
    }
}
