//! From a file and the broker's present state to the steps between them, all checked.

use std::collections::BTreeMap;

use anyhow::Result;
use botq_protocol::admin::*;
use botq_protocol::{Code, Settings};
use serde::Deserialize;
use toml::Spanned;

use super::Apply;
use super::call::{Call, Hours};
use super::step::Step;
use crate::admin::Admin;
use crate::cli::toml_file::TomlFile;
use crate::service::check_name;

type Tables<T> = BTreeMap<Spanned<String>, T>;
/// Things by name, and the cursor of the next page.
type Page<T> = (BTreeMap<String, T>, Option<String>);

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Wanted {
    queues: Tables<Settings>,
    views: Tables<Filter>,
    calendars: Tables<Hours>,
    rules: Tables<RuleDefinition>,
    monitors: Tables<MonitorDefinition>,
    sources: Tables<SourceDefinition>,
}

pub struct Plan {
    /// What others name comes before them. Deletions come last, so that a run that is cut short has
    /// lost nothing.
    pub steps: Vec<Step>,
    /// How many things stay, although the file does not name them.
    pub unnamed: usize,
}

struct Planner<'a> {
    file: &'a TomlFile,
    admin: &'a Admin,
    steps: Vec<Step>,
    deletions: Vec<Step>,
}

impl Apply {
    pub(super) async fn plan(&self, file: &TomlFile, admin: &Admin) -> Result<Plan> {
        let Wanted { queues, views, calendars, rules, monitors, sources } = file.parse()?;
        let others = views.len() + calendars.len() + rules.len() + monitors.len() + sources.len();
        if queues.len() + others == 0 {
            return Err(file.error(0, "the file names nothing; add a table such as [queues.jobs]"));
        }
        let mut planner = Planner { file, admin, steps: Vec::new(), deletions: Vec::new() };
        planner.queues(queues, self.force).await?;
        let has = planner.all(&views, |cursor| ListViews { cursor }, views_of).await?;
        planner.compare(views, has, Call::SaveView, Call::DeleteView).await?;
        let has = planner.all(&calendars, |cursor| ListCalendars { cursor }, calendars_of).await?;
        planner.compare(calendars, has, Call::SaveCalendar, Call::DeleteCalendar).await?;
        let has = planner.all(&rules, |cursor| ListRules { cursor }, rules_of).await?;
        planner.compare(rules, has, Call::SaveRule, Call::DeleteRule).await?;
        let list = |cursor| ListMonitors { queue: None, cursor };
        let has = planner.all(&monitors, list, monitors_of).await?;
        planner.compare(monitors, has, Call::SaveMonitor, Call::DeleteMonitor).await?;
        let list = |cursor| ListSources { cursor, ..ListSources::default() };
        let has = planner.all(&sources, list, sources_of).await?;
        planner.compare(sources, has, Call::SaveSource, Call::DeleteSource).await?;

        let Planner { mut steps, deletions, .. } = planner;
        if !self.prune {
            return Ok(Plan { steps, unnamed: deletions.len() });
        }
        for step in deletions.into_iter().rev() {
            // A calendar can be in use by a monitor that is about to go.
            if step.kind() != "calendar" {
                step.send(admin, true).await?;
            }
            steps.push(step);
        }
        Ok(Plan { steps, unnamed: 0 })
    }
}

impl Planner<'_> {
    /// Every page of a list. A kind that the caller may not see is left alone, unless it is `wanted`.
    async fn all<O: Operation, T, W>(
        &self,
        wanted: &Tables<W>,
        list: fn(Option<String>) -> O,
        unpack: fn(O::Reply) -> Page<T>,
    ) -> Result<BTreeMap<String, T>> {
        let (mut all, mut next) = (BTreeMap::new(), Some(None));
        while let Some(cursor) = next {
            let (page, cursor) = match self.admin.client.call(list(cursor)).await {
                Err(why) if why.code() == Some(Code::Forbidden) && wanted.is_empty() => break,
                page => unpack(page?),
            };
            all.extend(page);
            next = cursor.map(Some);
        }
        Ok(all)
    }

    async fn queues(&mut self, wanted: Tables<Settings>, force: bool) -> Result<()> {
        let mut queues = self.all(&wanted, |cursor| ListQueues { cursor }, queues_of).await?;
        for (name, settings) in &wanted {
            let (offset, name) = (name.span().start, name.get_ref());
            check_name("queue", name)
                .and_then(|()| Settings::default().patched(&settings.to_patch()))
                .map_err(|why| self.file.error(offset, format_args!("queue {name:?}: {why}")))?;
            let has = queues.remove(name).map(|queue| queue.settings);
            let step = Step::towards(name, has, settings, Call::PutQueue);
            self.steps.extend(Some(step).filter(Step::changes_anything));
        }
        let delete =
            |QueueInfo { name, counts, .. }| Step::new(&name, Call::DeleteQueue { force, counts });
        self.deletions.extend(queues.into_values().rev().map(delete));
        Ok(())
    }

    /// For a kind whose things the broker checks in a dry run.
    async fn compare<T: serde::Serialize + Default + Clone>(
        &mut self,
        wanted: Tables<T>,
        mut has: BTreeMap<String, T>,
        save: fn(Box<T>) -> Call,
        delete: Call,
    ) -> Result<()> {
        for (name, thing) in wanted {
            let (offset, name) = (name.span().start, name.get_ref());
            let mut step =
                Step::towards(name, has.remove(name), &thing, save(thing.clone().into()));
            match step.check(self.admin).await {
                Err(why) if self.will_be_made(&why) => {}
                Err(why) if is_about_the_file(why.code()) => {
                    let kind = step.kind();
                    return Err(self.file.error(offset, format_args!("{kind} {name:?}: {why}")));
                }
                other => other?,
            }
            self.steps.extend(Some(step).filter(Step::changes_anything));
        }
        self.deletions.extend(has.keys().rev().map(|name| Step::new(name, delete.clone())));
        Ok(())
    }

    /// Whether a dry run misses something that an earlier step makes.
    fn will_be_made(&self, why: &botq_client::Error) -> bool {
        let is_missed = |step: &Step| why.to_string().contains(&format!("no {}", step.title()));
        matches!(why.code(), Some(Code::NotFound | Code::UnknownQueue))
            && self.steps.iter().any(is_missed)
    }
}

fn is_about_the_file(code: Option<Code>) -> bool {
    matches!(code, Some(Code::Invalid | Code::LimitExceeded | Code::NotFound | Code::UnknownQueue))
}

fn queues_of(list: QueueList) -> Page<QueueInfo> {
    (list.queues.into_iter().map(|queue| (queue.name.clone(), queue)).collect(), list.next)
}

fn views_of(list: ViewList) -> Page<Filter> {
    (list.views.into_iter().map(|view| (view.name, view.filter)).collect(), list.next)
}

fn calendars_of(list: CalendarList) -> Page<Hours> {
    let named = |CalendarInfo { name, time_zone, hours, holidays, .. }| {
        (name, Hours { time_zone, hours, holidays })
    };
    (list.calendars.into_iter().map(named).collect(), list.next)
}

fn rules_of(list: RuleList) -> Page<RuleDefinition> {
    (list.rules.into_iter().map(|rule| (rule.name, rule.rule)).collect(), list.next)
}

fn monitors_of(list: MonitorList) -> Page<MonitorDefinition> {
    (list.monitors.into_iter().map(|it| (it.name, it.monitor)).collect(), list.next)
}

fn sources_of(list: SourceList) -> Page<SourceDefinition> {
    (list.sources.into_iter().map(|it| (it.name, it.source)).collect(), list.next)
}
