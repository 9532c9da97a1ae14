//! `botq admin rule`.

use std::path::PathBuf;

use anyhow::Result;
use botq_protocol::admin::*;
use serde_json::{Value, json};

use super::Admin;
use super::confirm::Confirm;
use super::listing::{Listing, Row};
use crate::cli::table::{fields, shorten};
use crate::cli::text::{escape, optional};
use crate::cli::toml_file::TomlFile;

super::commands! {
    /// Save the rule in a TOML file, in place of any that has its name
    Save(Save),
    /// List the rules
    List(List),
    /// Show a rule
    Show(Named),
    /// Switch a rule on. It acts on later events only
    Enable(Switch<true>),
    /// Switch a rule off, which cancels its waiting actions
    Disable(Switch<false>),
    /// Delete a rule, which cancels its waiting actions
    Delete(Delete),
    /// Show what a rule would have done about past events, and do none of it
    Try(Try),
    /// List actions and mails with their outcomes, newest first
    Outcomes(Outcomes),
}

#[derive(clap::Args)]
pub struct Save {
    name: String,
    /// Has `event` or `schedule`, `conditions`, and an [[actions]] table for each action
    file: PathBuf,
    /// Check it, and save nothing
    #[arg(long)]
    dry_run: bool,
}

#[derive(clap::Args)]
pub struct List {
    #[command(flatten)]
    listing: Listing,
}

#[derive(clap::Args)]
pub struct Named {
    name: String,
}

#[derive(clap::Args)]
pub struct Switch<const ON: bool> {
    name: String,
}

#[derive(clap::Args)]
pub struct Delete {
    name: String,
    #[command(flatten)]
    confirm: Confirm,
}

#[derive(clap::Args)]
pub struct Try {
    name: String,
    /// A rule that is not saved yet [default: the saved rule of this name]
    file: Option<PathBuf>,
    #[command(flatten)]
    listing: Listing,
}

#[derive(clap::Args)]
pub struct Outcomes {
    /// Only this rule's
    rule: Option<String>,
    /// waiting, done, failed or cancelled
    #[arg(long)]
    state: Option<ActionState>,
    #[command(flatten)]
    listing: Listing,
}

/// The line that tells a secret which the broker has just made.
pub fn tell_secret(saved: &SavedRule) -> Option<String> {
    let (name, secret) = (&saved.saved.name, saved.new_secret.as_ref()?);
    Some(format!("The webhooks of rule {name} are signed with {secret}; this is not shown again."))
}

impl Save {
    pub async fn run(self, admin: &Admin) -> Result<()> {
        let Self { name, file, dry_run } = self;
        let rule = TomlFile::read(&file)?.parse()?;
        let line = format!("rule {name} {}", if dry_run { "can be saved" } else { "is saved" });
        let saved = admin.client.call(SaveRule { name, rule, dry_run }).await?;
        admin.output.object(&saved, |saved| {
            [line].into_iter().chain(tell_secret(saved)).map(|line| escape(&line) + "\n").collect()
        })
    }
}

impl List {
    pub async fn run(self, admin: &Admin) -> Result<()> {
        let fetch = async |cursor, _| {
            let page = admin.client.call(ListRules { cursor }).await?;
            Ok((page.rules, page.next))
        };
        let if_empty = "There are no rules. Make one with `botq admin rule save NAME FILE`.";
        self.listing.print(admin.output, if_empty, fetch).await
    }
}

impl Named {
    pub async fn run(self, admin: &Admin) -> Result<()> {
        admin.output.object(&admin.client.call(GetRule { name: self.name }).await?, |shown| {
            let rule = &shown.rule;
            let about = [
                ("name", shown.name.clone()),
                ("description", rule.description.clone()),
                ("state", state(rule)),
                ("when", trigger(rule)),
                ("time zone", optional(rule.time_zone.as_ref())),
                ("missed ticks", optional(rule.schedule.as_ref().map(|_| rule.missed))),
                ("next tick", optional(shown.next_tick)),
                ("conditions", pairs(&json!(rule.conditions))),
                ("filter", pairs(&json!(rule.filter))),
                ("saved", format!("{} by {}", shown.saved, shown.saved_by)),
            ];
            fields(about.into_iter().chain(rule.actions.iter().map(|it| ("action", describe(it)))))
        })
    }
}

impl<const ON: bool> Switch<ON> {
    pub async fn run(self, admin: &Admin) -> Result<()> {
        let rule = admin.client.call(SwitchRule { name: self.name, enabled: ON }).await?;
        admin.output.outcome(&rule, &format!("rule {} is {}", rule.name, state(&rule.rule)))
    }
}

impl Delete {
    pub async fn run(self, admin: &Admin) -> Result<()> {
        let delete = |dry_run| DeleteRule { name: self.name.clone(), dry_run };
        let Rule { name, rule, .. } = admin.client.call(delete(true)).await?;
        let deleted = !self.confirm.dry_run;
        if deleted {
            self.confirm.ask(&format!("delete rule {name}"))?;
            admin.client.call(delete(false)).await?;
        }
        let line = format!("{} rule {name}", if deleted { "deleted" } else { "would delete" });
        admin.output.outcome(&json!({"deleted": deleted, "name": name, "rule": rule}), &line)
    }
}

impl Try {
    pub async fn run(self, admin: &Admin) -> Result<()> {
        let rule =
            self.file.map(|file| TomlFile::read(&file)?.parse::<RuleDefinition>()).transpose()?;
        let fetch = async |cursor, _| {
            let trial = TryRule { name: self.name.clone(), rule: rule.clone(), cursor };
            let page = admin.client.call(trial).await?;
            Ok((page.matches, page.next))
        };
        let if_empty =
            "No kept event matches. Those of items are written only while a rule wants them.";
        self.listing.print(admin.output, if_empty, fetch).await
    }
}

impl Outcomes {
    pub async fn run(self, admin: &Admin) -> Result<()> {
        let fetch = async |cursor, _| {
            let list = ListOutcomes { rule: self.rule.clone(), state: self.state, cursor };
            let page = admin.client.call(list).await?;
            Ok((page.outcomes, page.next))
        };
        self.listing.print(admin.output, "No action matches.", fetch).await
    }
}

fn state(rule: &RuleDefinition) -> String {
    if rule.enabled { "on" } else { "off" }.into()
}

fn trigger(rule: &RuleDefinition) -> String {
    rule.schedule.clone().unwrap_or_else(|| optional(rule.event))
}

/// An object's fields that say something, as `name=value`.
fn pairs(object: &Value) -> String {
    let is_telling = |(name, value): &(&String, &Value)| {
        *name != "action" && !value.is_null() && **value != json!([])
    };
    let fields = object.as_object().into_iter().flatten().filter(is_telling);
    fields.map(|(name, value)| format!("{name}={value}")).collect::<Vec<_>>().join(" ")
}

fn describe(action: &RuleAction) -> String {
    format!("{} {}", action.name(), pairs(&json!(action)))
}

impl Row for Rule {
    const HEADER: &[&str] = &["rule", "state", "when", "conditions", "actions"];

    fn cells(&self) -> Vec<String> {
        let rule = &self.rule;
        let actions: Vec<_> = rule.actions.iter().map(RuleAction::name).collect();
        let conditions = shorten(&pairs(&json!(rule.conditions)), 60);
        vec![self.name.clone(), state(rule), trigger(rule), conditions, actions.join(", ")]
    }
}

impl Row for TrialMatch {
    const HEADER: &[&str] = &["event", "time", "subject", "would do"];

    fn cells(&self) -> Vec<String> {
        let Event { id, time, subject, .. } = &self.event;
        let actions: Vec<_> = self.actions.iter().map(|it| shorten(&describe(it), 100)).collect();
        vec![id.to_string(), time.to_string(), subject.clone(), actions.join("; ")]
    }
}

impl Row for ActionOutcome {
    const HEADER: &[&str] =
        &["time", "rule", "event", "action", "target", "state", "tries", "outcome"];

    fn cells(&self) -> Vec<String> {
        vec![
            self.time.to_string(),
            optional(self.rule.as_ref()),
            optional(self.event),
            self.action.clone(),
            self.target.clone(),
            self.state.to_string(),
            self.tries.to_string(),
            self.message.clone(),
        ]
    }
}
