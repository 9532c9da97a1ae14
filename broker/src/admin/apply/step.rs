//! One change to a queue or a view.

use std::collections::BTreeMap;

use botq_client::Result;
use botq_protocol::admin::{Counts, DeleteQueue, DeleteView, Filter, PutQueue, SaveView};
use serde::Serialize;
use serde_json::Value;

use crate::admin::{Admin, describe_counts};
use crate::cli::text::escape;

#[derive(Serialize)]
pub struct Step {
    /// `create`, `update` or `delete`.
    action: &'static str,
    /// `queue` or `view`.
    kind: &'static str,
    name: String,
    fields: BTreeMap<String, Difference>,
    #[serde(skip)]
    call: Call,
}

#[derive(Serialize)]
struct Difference {
    from: Value,
    to: Value,
}

pub enum Call {
    PutQueue,
    SaveView(Box<Filter>),
    DeleteQueue { force: bool, counts: Counts },
    DeleteView,
}

impl Step {
    /// `None` if the thing exists and is as wanted. A new one is compared with its defaults.
    pub fn towards<T>(name: &str, has: Option<T>, wanted: &T, call: Call) -> Option<Self>
    where
        T: Serialize + Default,
    {
        let action = if has.is_some() { "update" } else { "create" };
        let (has, wanted) = (serde_json::json!(has.unwrap_or_default()), serde_json::json!(wanted));
        let names =
            [&has, &wanted].into_iter().filter_map(Value::as_object).flat_map(|all| all.keys());
        let fields: BTreeMap<_, _> = names
            .filter(|&name| has[name] != wanted[name])
            .map(|name| {
                (name.clone(), Difference { from: has[name].clone(), to: wanted[name].clone() })
            })
            .collect();
        (action == "create" || !fields.is_empty()).then(|| Self {
            action,
            fields,
            ..Self::new(name, call)
        })
    }

    pub fn new(name: &str, call: Call) -> Self {
        let kind = match call {
            Call::PutQueue | Call::DeleteQueue { .. } => "queue",
            Call::SaveView(_) | Call::DeleteView => "view",
        };
        Self { action: "delete", kind, name: name.into(), fields: BTreeMap::new(), call }
    }

    /// A dry run asks whether the broker would refuse. Settings are checked without it.
    pub async fn send(&self, admin: &Admin, dry_run: bool) -> Result<()> {
        let (client, name) = (&admin.client, self.name.clone());
        match &self.call {
            Call::PutQueue if dry_run => Ok(()),
            Call::PutQueue => {
                let settings =
                    self.fields.iter().map(|(name, field)| (name.clone(), field.to.clone()));
                client.call(PutQueue { queue: name, settings: settings.collect() }).await.map(drop)
            }
            Call::SaveView(filter) => {
                client.call(SaveView { name, filter: *filter.clone(), dry_run }).await.map(drop)
            }
            &Call::DeleteQueue { force, .. } => {
                client.call(DeleteQueue { queue: name, force, dry_run }).await.map(drop)
            }
            Call::DeleteView => client.call(DeleteView { name, dry_run }).await.map(drop),
        }
    }

    /// Lines for a terminal.
    pub fn describe(&self) -> String {
        let Self { action, kind, name, .. } = self;
        let mut lines = vec![match &self.call {
            Call::DeleteQueue { counts, .. } => {
                format!("delete queue {name} and its items ({})", describe_counts(counts))
            }
            _ => format!("{action} {kind} {name}"),
        }];
        let show = |value: &Value| if value.is_null() { "none".into() } else { value.to_string() };
        lines.extend(self.fields.iter().map(|(name, Difference { from, to })| match *action {
            "create" => format!("  {name} = {to}"),
            _ => format!("  {name}: {} -> {}", show(from), show(to)),
        }));
        lines.iter().map(|line| escape(line) + "\n").collect()
    }
}
