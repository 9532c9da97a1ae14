//! When to flush, so that the callers whom one commit answered share the next.

use std::time::{Duration, Instant};

/// With fewer callers, a quick commit is better spent on the first of them while the others are on their way.
const CROWD: usize = 8;
/// A look takes a few microseconds if it finds nothing.
const MOST_LOOKS: u32 = 8;
/// From here on a commit takes longer than a busy bot needs for its next call.
const SLOW_COMMIT: Duration = Duration::from_micros(800);
const LONGEST_WAIT: Duration = Duration::from_millis(1);

/// Busy bots call again as soon as they have their replies. A flush made before those calls are read
/// splits the bots into two groups that take turns, and each group pays for a whole commit.
#[derive(Default)]
pub struct Returns {
    answered: usize,
    /// Calls since the last flush, and since the last answers.
    unflushed: usize,
    returned: usize,
    looks: u32,
    /// A running mean, so that one stall does not make the disk count as slow.
    commit_time: Duration,
    /// On a slow disk: until then, waiting costs those who are here less than it saves the others.
    worth_until: Option<Instant>,
    /// Whether a caller was back in such time after the last commit, and after the one before.
    is_prompt: bool,
    was_prompt: bool,
}

impl Returns {
    pub fn note_answered(&mut self, callers: usize, commit_time: Duration) {
        (self.answered, self.returned) = (callers, 0);
        self.commit_time = (self.commit_time * 7 + commit_time.min(2 * LONGEST_WAIT)) / 8;
        let is_slow = self.commit_time >= SLOW_COMMIT;
        self.worth_until = is_slow.then(|| Instant::now() + self.commit_time / 2);
        self.was_prompt = std::mem::take(&mut self.is_prompt);
    }

    pub fn note_arrival(&mut self) {
        self.unflushed += 1;
        self.returned += 1;
        if self.returned == 1 {
            self.is_prompt = self.is_worth_waiting();
        }
    }

    /// A second one keeps a quick disk busy while the actor is, but would split a crowd.
    pub fn most_flushes(&self) -> u64 {
        if self.answered < CROWD && self.worth_until.is_none() { 2 } else { 1 }
    }

    /// Whether to look at the sockets once more, which never sleeps, rather than flush now.
    pub fn look_again(&mut self) -> bool {
        let is_crowd_due = self.answered >= CROWD && (1..self.answered).contains(&self.unflushed);
        if is_crowd_due && self.looks < MOST_LOOKS {
            self.looks += 1;
            return true;
        }
        let are_due = self.was_prompt && self.unflushed > 0 && self.returned < self.answered;
        if are_due && self.is_worth_waiting() {
            // A bot on this machine may need this very core.
            std::thread::yield_now();
            return true;
        }
        (self.unflushed, self.looks) = (0, 0);
        false
    }

    fn is_worth_waiting(&self) -> bool {
        self.worth_until.is_some_and(|until| Instant::now() < until)
    }
}
