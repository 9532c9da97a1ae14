//! Where a list of items goes on.

use std::fmt;
use std::ops::Range;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use botq_protocol::Refusal;

pub struct Cursor {
    pub queue: String,
    pub newest_first: bool,
    /// The next to be looked at.
    pub id: u64,
    /// In a list by attempt: which of that item's attempts comes next, if not its first.
    pub attempt: Option<usize>,
}

impl Cursor {
    pub fn first(queue: &str, newest_first: bool) -> Self {
        let id = if newest_first { u64::MAX } else { 1 };
        Self { queue: queue.into(), newest_first, id, attempt: None }
    }

    pub fn read(text: &str, newest_first: bool) -> Result<Self, Refusal> {
        let json = BASE64_URL_SAFE_NO_PAD.decode(text).unwrap_or_default();
        match serde_json::from_slice::<(_, bool, _, _)>(&json) {
            Ok((queue, order, id, attempt)) if order == newest_first => {
                Ok(Self { queue, newest_first, id, attempt })
            }
            Ok(_) => Err(Refusal::invalid("the cursor is from a list in the opposite order")),
            Err(_) => Err(Refusal::invalid("the cursor is not the `next` of a page")),
        }
    }

    pub fn check_queue(&self, queue: &str) -> Result<(), Refusal> {
        if self.queue != queue {
            return Err(Refusal::invalid("the cursor is from the list of another queue"));
        }
        Ok(())
    }

    /// Those still to be looked at.
    pub fn ids(&self) -> Range<u64> {
        if self.newest_first { 1..self.id.saturating_add(1) } else { self.id..u64::MAX }
    }

    /// At the near end of `ids`. `resume` is an id and one of its attempts.
    pub fn moved_to(self, ids: &Range<u64>, resume: Option<(u64, usize)>) -> Self {
        let id = if self.newest_first { ids.end - 1 } else { ids.start };
        let attempt = resume.filter(|(of, _)| *of == id).map(|(_, attempt)| attempt);
        Self { id, attempt, ..self }
    }
}

impl fmt::Display for Cursor {
    /// Fit for a URL as it is.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let json = serde_json::json!([self.queue, self.newest_first, self.id, self.attempt]);
        f.write_str(&BASE64_URL_SAFE_NO_PAD.encode(json.to_string()))
    }
}
