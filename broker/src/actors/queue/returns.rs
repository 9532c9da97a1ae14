//! Letting the callers whom one commit answered share the next.

/// With fewer callers, a commit is better spent on the first of them while the others are on their way.
const CROWD: usize = 8;
/// A look takes a few microseconds if it finds nothing.
const MOST_LOOKS: u32 = 8;

/// Busy bots call again as soon as they have their replies. A flush made before those calls are read
/// splits the bots into two groups that take turns, and each group pays for a whole commit.
#[derive(Default)]
pub struct Returns {
    answered: usize,
    arrived: usize,
    looks: u32,
}

impl Returns {
    pub fn note_answered(&mut self, callers: usize) {
        self.answered = callers;
    }

    pub fn note_arrival(&mut self) {
        self.arrived += 1;
    }

    /// Whether to look at the sockets once more, which never sleeps, rather than flush now.
    pub fn look_again(&mut self) -> bool {
        let are_expected = self.answered >= CROWD && (1..self.answered).contains(&self.arrived);
        if are_expected && self.looks < MOST_LOOKS {
            self.looks += 1;
            return true;
        }
        (self.arrived, self.looks) = (0, 0);
        false
    }
}
