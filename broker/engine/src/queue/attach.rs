//! Reports, signals and files.

use botq_protocol::admin::EventType;
use botq_protocol::{Attachments, File, Headers, Refusal, limits};
use hashbrown::HashSet;

use super::Queue;
use crate::{Attachment, Change, Error, Fault, Now, Records};

impl<R: Records> Queue<R> {
    pub(super) fn check_attachments(&mut self, id: u64, given: &Attachments) -> Result<(), Error> {
        let flow = self.records.indexed_item(id)?.flow();
        let what = "the number of the item's reports, signals and files";
        Refusal::check_limit(what, flow.attachments + given.len(), limits::ATTACHMENTS)?;
        let names: HashSet<_> =
            flow.reports.iter().chain(&given.reports).map(|it| &it.name).collect();
        Ok(Refusal::check_limit(
            "the number of the item's report names",
            names.len(),
            limits::REPORTS,
        )?)
    }

    pub(super) fn attach(&mut self, id: u64, given: Attachments, now: Now) -> Result<(), Fault> {
        let Attachments { reports, signals, files } = given;
        let mut all: Vec<_> = reports.into_iter().map(Attachment::Report).collect();
        if !signals.is_empty() {
            let bot = self.holder(id)?;
            for signal in signals {
                let event = self.event(EventType::ItemSignal, id, now.wall).by(&*bot);
                self.announce(event.with("name", &*signal.name).with("bot", &*bot));
                all.push(Attachment::Signal(signal));
            }
        }
        for File { name, data } in files {
            let body = Some(self.records.put_blob(id, &data, &Headers::new())?);
            all.push(Attachment::File { name, body, bytes: data.len() as u64 });
        }
        all.into_iter().map(Box::new).try_for_each(|attachment| {
            self.apply(id, Change::Attached { at: now.wall, attachment }, now)
        })
    }
}
