//! Showing one item, from a snapshot.

use botq_engine::{page_of, slot_of};
use botq_protocol::admin::{GetItem, ItemFile, ItemInfo, ReadItemFile};
use botq_protocol::{Code, Refusal};

use super::{Call, Perform, Service, item_info};

impl Perform<GetItem> for Service {
    async fn perform(
        &self,
        _: Call<'_>,
        GetItem { queue, id }: GetItem,
    ) -> Result<ItemInfo, Refusal> {
        let handle = self.directory.get(&queue)?;
        let (number, now) = handle.ask(|actor, now| Ok((actor.queue.number(), now.wall))).await?;
        let info = self.read_queue(number, move |mut reader| {
            let page = reader.page(page_of(id))?;
            let item = page.items().get(slot_of(id)).and_then(Option::as_ref);
            item.map(|item| {
                item_info::in_full(&mut reader, id, item, page.history(slot_of(id))?, now)
            })
            .transpose()
        });
        info.await?.ok_or_else(|| {
            Refusal::new(Code::NotFound, format!("the queue {queue:?} has no item {id}"))
        })
    }
}

impl Perform<ReadItemFile> for Service {
    async fn perform(&self, _: Call<'_>, read: ReadItemFile) -> Result<ItemFile, Refusal> {
        Err(Refusal::new(Code::NotFound, format!("item {} has no file {}", read.id, read.file)))
    }
}
