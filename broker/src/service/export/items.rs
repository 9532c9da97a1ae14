//! Items as a table or as lines. A table takes two readings: the first finds its columns.

use std::ops::{ControlFlow, Range};
use std::sync::Arc;

use botq_engine::Criteria;
use botq_protocol::admin::ItemInfo;
use botq_protocol::{Code, Refusal};
use botq_tables::DataColumns;

use super::download::Pipe;
use super::output::{OUTCOME_COLUMNS, Output, Shape, outcome_cells};
use crate::actors::QueueHandle;
use crate::service::import::blocking;
use crate::service::walk::{Found, Visited, Walk};
use crate::service::{Service, item_info};

const STEP_BYTES: usize = 4 * 1024 * 1024;
const FIRST_COLUMNS: [&str; 2] = ["id", "key"];
const LAST_COLUMNS: [&str; 3] = ["priority", "tags", "added"];

/// The first matches among `ids`, up to `limit`.
pub struct Items {
    pub queue: QueueHandle,
    pub criteria: Arc<Criteria>,
    pub ids: Range<u64>,
    pub limit: usize,
}

/// One reading of the items.
struct Reading {
    walk: Walk,
    left: usize,
}

impl Items {
    fn read(&self, ids: Range<u64>) -> Reading {
        let mut walk = Walk::new(self.queue.clone(), self.criteria.clone());
        walk.ids = ids;
        Reading { walk, left: self.limit }
    }

    pub async fn write(
        self,
        service: &Service,
        shape: Shape,
        pipe: &mut Pipe,
    ) -> Result<(), Refusal> {
        let (columns, ids) = match shape.is_table() {
            true => self.find_columns(service, pipe).await?,
            false => (DataColumns::default(), self.ids.clone()),
        };
        let names = columns.names();
        let header = [
            botq_tables::beside(names, &FIRST_COLUMNS),
            names.to_vec(),
            botq_tables::beside(names, &[&OUTCOME_COLUMNS[..], &LAST_COLUMNS].concat()),
        ];
        let mut output = blocking(move || Output::new(shape, &header.concat())).await?;
        let (mut reading, columns) = (self.read(ids), Arc::new(columns));
        while let Some(items) = reading.next(service).await? {
            let columns = columns.clone();
            output = blocking(move || {
                items.iter().try_for_each(|item| write_item(&mut output, &columns, item))?;
                Ok(output)
            })
            .await?;
            output.send(pipe).await?;
        }
        output.finish(pipe).await
    }

    /// And the ids among which the matches lie.
    async fn find_columns(
        &self,
        service: &Service,
        pipe: &Pipe,
    ) -> Result<(DataColumns, Range<u64>), Refusal> {
        let (mut reading, mut columns, mut ids) =
            (self.read(self.ids.clone()), DataColumns::default(), None);
        while let Some(items) = reading.next(service).await? {
            if let (Some(first), Some(last)) = (items.first(), items.last()) {
                ids.get_or_insert(first.id..0).end = last.id + 1;
            }
            columns = blocking(move || {
                items.iter().try_for_each(|item| columns.widen(&item.data_bytes()?))?;
                Ok(columns)
            })
            .await?;
            pipe.send(Vec::new()).await?;
        }
        Ok((columns, ids.unwrap_or_default()))
    }
}

impl Reading {
    async fn next(&mut self, service: &Service) -> Result<Option<Vec<ItemInfo>>, Refusal> {
        if self.walk.is_done() || self.left == 0 {
            return Ok(None);
        }
        let (mut items, _) = self.walk.step(service, (Vec::new(), 0), gather).await?;
        items.truncate(self.left);
        self.left -= items.len();
        Ok(Some(items))
    }
}

fn gather((items, bytes): &mut (Vec<ItemInfo>, usize), found: Found<'_>) -> Visited {
    if *bytes >= STEP_BYTES {
        return Ok(ControlFlow::Break(()));
    }
    let Found { id, item, now, reader, mut history } = found;
    let info = item_info::in_brief(reader, id, item, history.read()?, now)?;
    *bytes += item_info::most_bytes(&info);
    items.push(info);
    Ok(ControlFlow::Continue(()))
}

fn write_item(output: &mut Output, columns: &DataColumns, item: &ItemInfo) -> Result<(), Refusal> {
    if !output.is_table() {
        return output.write_json(item);
    }
    let data = item.data_bytes()?;
    let fields = columns.cells(&data).ok_or_else(|| {
        let message = format!(
            "item {} has a field that none had when the export began; export again, or as jsonl",
            item.id
        );
        Refusal::new(Code::Conflict, message)
    })?;
    let first = [item.id.to_string(), item.key.clone().unwrap_or_default()];
    let last = [item.priority.to_string(), item.tags.join("; "), item.added.to_string()];
    let outcome = outcome_cells(item)?;
    let own = outcome.iter().chain(&last).map(String::as_str);
    output.write_row(
        first.iter().map(String::as_str).chain(fields.iter().map(AsRef::as_ref)).chain(own),
    )
}
