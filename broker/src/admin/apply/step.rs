//! One change to something that the file can name.

use std::collections::BTreeMap;

use botq_client::Result;
use botq_protocol::admin::SavedRule;
use serde::Serialize;
use serde_json::Value;

use super::call::Call;
use crate::admin::{Admin, describe_counts};
use crate::cli::text::escape;

/// The field of a rule that is never shown.
const SECRET: &str = "secret";

#[derive(Serialize)]
pub struct Step {
    /// `create`, `update` or `delete`.
    action: &'static str,
    /// Such as `queue`.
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

impl Step {
    /// A new thing is compared with its defaults.
    pub fn towards<T>(name: &str, has: Option<T>, wanted: &T, call: Call) -> Self
    where
        T: Serialize + Default,
    {
        let action = if has.is_some() { "update" } else { "create" };
        let (has, wanted) = (serde_json::json!(has.unwrap_or_default()), serde_json::json!(wanted));
        let names =
            [&has, &wanted].into_iter().filter_map(Value::as_object).flat_map(|all| all.keys());
        let fields =
            names.filter(|&name| name != SECRET && has[name] != wanted[name]).map(|name| {
                (name.clone(), Difference { from: has[name].clone(), to: wanted[name].clone() })
            });
        Self { action, fields: fields.collect(), ..Self::new(name, call) }
    }

    pub fn new(name: &str, call: Call) -> Self {
        let (kind, fields) = (call.kind(), BTreeMap::new());
        Self { action: "delete", kind, name: name.into(), fields, call }
    }

    pub fn kind(&self) -> &'static str {
        self.kind
    }

    /// As the broker's refusals write it, such as `queue "jobs"`.
    pub fn title(&self) -> String {
        format!("{} {:?}", self.kind, self.name)
    }

    pub fn changes_anything(&self) -> bool {
        self.action != "update" || !self.fields.is_empty()
    }

    /// Asks whether the broker would refuse, and whether a secret differs, which it alone can tell.
    pub async fn check(&mut self, admin: &Admin) -> Result<()> {
        if self.send(admin, true).await?.is_some_and(|rule| rule.secret_changed) {
            let hidden = Difference { from: "(hidden)".into(), to: "(another)".into() };
            self.fields.insert(SECRET.into(), hidden);
        }
        Ok(())
    }

    pub async fn send(&self, admin: &Admin, dry_run: bool) -> Result<Option<SavedRule>> {
        let changed = self.fields.iter().map(|(name, field)| (name.clone(), field.to.clone()));
        self.call.clone().send(&admin.client, self.name.clone(), changed.collect(), dry_run).await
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
