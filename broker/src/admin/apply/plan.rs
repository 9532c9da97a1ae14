//! From a file and the broker's present state to the steps between them, all checked.

use std::collections::BTreeMap;

use anyhow::Result;
use botq_protocol::admin::{Filter, ListQueues, ListViews, QueueInfo};
use botq_protocol::{Code, Settings};
use serde::Deserialize;
use toml::Spanned;

use super::Apply;
use super::step::{Call, Step};
use crate::admin::Admin;
use crate::cli::toml_file::TomlFile;
use crate::service::check_name;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Wanted {
    queues: BTreeMap<Spanned<String>, Settings>,
    views: BTreeMap<Spanned<String>, Filter>,
}

pub struct Plan {
    /// Deletions come last, so that a run that is cut short has lost nothing.
    pub steps: Vec<Step>,
    /// How many queues and views stay, although the file does not name them.
    pub unnamed: usize,
}

impl Apply {
    pub(super) async fn plan(&self, file: &TomlFile, admin: &Admin) -> Result<Plan> {
        let wanted: Wanted = file.parse()?;
        if wanted.queues.is_empty() && wanted.views.is_empty() {
            return Err(file.error(0, "the file names nothing; add a table such as [queues.jobs]"));
        }
        let (mut queues, mut views) = (all_queues(admin).await?, all_views(admin).await?);
        let mut steps = Vec::new();
        for (name, settings) in &wanted.queues {
            let (offset, name) = (name.span().start, name.get_ref());
            check_name("queue", name)
                .and_then(|()| Settings::default().patched(&settings.to_patch()))
                .map_err(|why| file.error(offset, format_args!("queue {name:?}: {why}")))?;
            let has = queues.remove(name).map(|queue| queue.settings);
            steps.extend(Step::towards(name, has, settings, Call::PutQueue));
        }
        for (name, filter) in &wanted.views {
            let (offset, name) = (name.span().start, name.get_ref());
            let call = Call::SaveView(Box::new(filter.clone()));
            let Some(step) = Step::towards(name, views.remove(name), filter, call) else {
                continue;
            };
            step.send(admin, true).await.map_err(|why| match why.code() {
                Some(Code::Invalid | Code::LimitExceeded) => {
                    file.error(offset, format_args!("view {name:?}: {why}"))
                }
                _ => why.into(),
            })?;
            steps.push(step);
        }
        if !self.prune {
            return Ok(Plan { steps, unnamed: queues.len() + views.len() });
        }
        steps.extend(views.keys().map(|name| Step::new(name, Call::DeleteView)));
        for QueueInfo { name, counts, .. } in queues.into_values() {
            let step = Step::new(&name, Call::DeleteQueue { force: self.force, counts });
            step.send(admin, true).await?;
            steps.push(step);
        }
        Ok(Plan { steps, unnamed: 0 })
    }
}

async fn all_queues(admin: &Admin) -> Result<BTreeMap<String, QueueInfo>> {
    let (mut queues, mut next) = (BTreeMap::new(), Some(None));
    while let Some(cursor) = next {
        let page = admin.client.call(ListQueues { cursor }).await?;
        queues.extend(page.queues.into_iter().map(|queue| (queue.name.clone(), queue)));
        next = page.next.map(Some);
    }
    Ok(queues)
}

async fn all_views(admin: &Admin) -> Result<BTreeMap<String, Filter>> {
    let (mut views, mut next) = (BTreeMap::new(), Some(None));
    while let Some(cursor) = next {
        let page = admin.client.call(ListViews { cursor }).await?;
        views.extend(page.views.into_iter().map(|view| (view.name, view.filter)));
        next = page.next.map(Some);
    }
    Ok(views)
}
