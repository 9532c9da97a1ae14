//! Small stored notes of what rules have touched, each of which holds until a time.

use botq_protocol::{Refusal, Time};
use botq_store::{Documents, Write};
use serde::{Deserialize, Serialize};

use crate::actors::commit;
use crate::service::Service;

const MARKS: Documents<Mark> = Documents::new("mark");
const MARKS_PER_STEP: usize = 2000;

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Mark {
    pub made: Time,
    pub until: Time,
    /// How many rules led to it.
    pub depth: u8,
}

impl Mark {
    pub fn put(self, name: &str) -> Write {
        MARKS.put(name, &self)
    }
}

impl Service {
    /// The mark, if it still held at `time`.
    pub(super) fn mark(&self, name: &str, time: Time) -> Result<Option<Mark>, Refusal> {
        let mark = MARKS.get(&*self.store.disk(), name);
        let mark = mark.inspect_err(|fault| self.store.committer().fail(fault.clone()))?;
        Ok(mark.filter(|mark| time <= mark.until))
    }

    /// Deletes the next few that ended before `time`, and gives the name after which to go on.
    pub(super) async fn sweep_marks(
        &self,
        after: String,
        time: Time,
    ) -> Result<Option<String>, Refusal> {
        let read =
            self.read(move |disk| MARKS.after(&*disk, &after).take(MARKS_PER_STEP).collect());
        let mut marks: Vec<(String, Mark)> = read.await?;
        let ended = marks.iter().filter(|(_, mark)| mark.until < time);
        commit(self.store.committer(), ended.map(|(name, _)| MARKS.delete(name)).collect()).await?;
        Ok((marks.len() == MARKS_PER_STEP).then(|| marks.swap_remove(MARKS_PER_STEP - 1).0))
    }
}
