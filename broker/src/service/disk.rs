use botq_protocol::{Code, Refusal};
use botq_store::Space;
use indicatif::HumanBytes;

use super::Service;

impl Service {
    /// For whatever brings new data in. It costs no system call.
    pub fn check_disk(&self) -> Result<(), Refusal> {
        self.check_disk_for(0)
    }

    /// As if `bytes` more were written already.
    pub(super) fn check_disk_for(&self, bytes: u64) -> Result<(), Refusal> {
        let Space { free, reserve } = self.store.space();
        // Requests that are not answered yet will go to the journal, and again to a blob file.
        let promised = 2 * self.requests.used() as u64 + bytes;
        if free.saturating_sub(promised) > reserve {
            return Ok(());
        }
        self.store.ask_for_room();
        let message = format!(
            "the broker's disk has {} free, too little to take more and keep its reserve of {}; \
             free some space, delete items or queues (if their room does not come back, stop the \
             broker and run `botq admin compact`), or lower `botq serve --disk-reserve`",
            HumanBytes(free),
            HumanBytes(reserve)
        );
        Err(Refusal::new(Code::DiskFull, message))
    }
}
