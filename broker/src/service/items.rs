//! Showing one item or one of its files, from a snapshot.

use botq_engine::{Change, Fault, Item, history, page_of, slot_of};
use botq_protocol::admin::{GetItem, ItemFile, ItemInfo, ReadItemFile};
use botq_protocol::{Code, Refusal, Time, json};
use botq_store::Reader;

use super::{Call, Perform, Service, item_info};

impl Service {
    async fn read_item<T, F>(&self, queue: &str, id: u64, read: F) -> Result<T, Refusal>
    where
        T: Send + 'static,
        F: FnOnce(&mut Reader, &Item, Vec<Change>, Time) -> Result<T, Fault> + Send + 'static,
    {
        let handle = self.directory.get(queue)?;
        let (number, now) = handle.ask(|actor, now| Ok((actor.queue.number(), now.wall))).await?;
        let found = self.read_queue(number, move |mut reader| {
            let page = reader.page(page_of(id))?;
            let item = page.items().get(slot_of(id)).and_then(Option::as_ref);
            item.map(|item| read(&mut reader, item, page.history(slot_of(id))?, now)).transpose()
        });
        found.await?.ok_or_else(|| {
            Refusal::new(Code::NotFound, format!("the queue {queue:?} has no item {id}"))
        })
    }
}

impl Perform<GetItem> for Service {
    async fn perform(
        &self,
        call: Call<'_>,
        GetItem { queue, id }: GetItem,
    ) -> Result<ItemInfo, Refusal> {
        let read = self.read_item(&queue, id, move |reader, item, changes, now| {
            item_info::in_full(reader, id, item, changes, now)
        });
        let mut info = read.await?;
        let children = info.children.iter_mut().map(|child| &mut child.queue);
        for queue in children.chain(info.parent.as_mut().map(|parent| &mut parent.queue)) {
            queue.take_if(|queue| !call.caller.sees(queue));
        }
        Ok(info)
    }
}

impl Perform<ReadItemFile> for Service {
    async fn perform(&self, _: Call<'_>, read: ReadItemFile) -> Result<ItemFile, Refusal> {
        let ReadItemFile { queue, id, file } = read;
        let read = self.read_item(&queue, id, move |reader, _, changes, _| {
            let found = history::files(&changes).into_iter().find(|(info, _)| info.file == file);
            let Some((info, body)) = found else { return Ok(None) };
            Ok(Some(ItemFile {
                name: info.name,
                data_base64: reader.with_data(id, body, json::base64)?,
            }))
        });
        read.await?.ok_or_else(|| {
            Refusal::new(
                Code::NotFound,
                format!("item {id} has no file {file}; `item show` lists its files"),
            )
        })
    }
}
