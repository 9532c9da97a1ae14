//! The programs of the runs on this node. They outlive the agent.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::{ExitStatus, Stdio};
use std::thread::JoinHandle;

use anyhow::{Context, Result};
use botq_protocol::admin::{ProgramEnd, ProgramExit, RunOrder};
use process_wrap::tokio::ChildWrapper;
use serde_json::json;
use sysinfo::{Pid, Process, ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System};

use super::config::Config;
use crate::cli::work::program::spawn_group;
use crate::private_file::write_private;
use crate::service::check_name;

pub struct Programs {
    /// By run, each with its process id.
    watched: BTreeMap<u64, (u32, Watch)>,
    /// Holds the [`Notes`] for the next agent.
    file: PathBuf,
}

/// By run, the process id and the time of its start, which tells it from a later one with that id.
type Notes = BTreeMap<u64, (u32, u64)>;

enum Watch {
    Child(Box<dyn ChildWrapper>),
    /// Started before a relaunch, and waited for by a thread.
    Adopted(Option<JoinHandle<Option<ExitStatus>>>),
    /// Started by an agent that has ended, so the system does not tell its exit status.
    Orphan,
}

impl Programs {
    /// `children` are from a relaunch.
    pub fn adopt(children: BTreeMap<u64, u32>, file: PathBuf) -> Self {
        let notes = std::fs::read(&file).unwrap_or_default();
        let notes: Notes = serde_json::from_slice(&notes).unwrap_or_default();
        let alive = notes.into_iter().filter(|&(_, (id, start))| start_of(id) == Some(start));
        let mut watched: BTreeMap<_, _> =
            alive.map(|(run, (id, _))| (run, (id, Watch::Orphan))).collect();
        for (run, id) in children {
            let waiting = std::thread::spawn(move || with_process(id, Process::wait)?);
            watched.insert(run, (id, Watch::Adopted(Some(waiting))));
        }
        Self { watched, file }
    }

    pub fn runs(&self) -> Vec<u64> {
        self.watched.keys().copied().collect()
    }

    /// The process id of each run whose exit status a relaunched agent can still get.
    pub fn children(&self) -> BTreeMap<u64, u32> {
        let children = self.watched.iter().filter(|(_, (_, it))| !matches!(it, Watch::Orphan));
        children.map(|(&run, (id, _))| (run, *id)).collect()
    }

    fn write_notes(&self) {
        let note = |(&run, &(id, _)): (&u64, &(u32, Watch))| Some((run, (id, start_of(id)?)));
        let notes: Notes = self.watched.iter().filter_map(note).collect();
        if let Err(why) = write_private(&self.file, &json!(notes).to_string()) {
            tracing::warn!("{why:#}; after a restart the agent will not know its programs");
        }
    }

    pub fn start(
        &mut self,
        config: &Config,
        node: &str,
        url: &str,
        order: &RunOrder,
    ) -> Result<()> {
        let bot = config.bots.get(&order.bot);
        let bot = bot.with_context(|| format!("the agent's file has no bot {:?}", order.bot))?;
        let run = order.run.to_string();
        let mut names = vec![("node", node), ("bot", &order.bot), ("run", &run)];
        if let Some(queue) = &order.queue {
            // The one name that is not from the file, which must not pass for an option.
            check_name("queue", queue)?;
            names.push(("queue", queue));
        }
        let mut command = bot.command.fill(&config.folder, &names)?;
        command.env("BOTQ_URL", url).envs(&bot.env).stdin(Stdio::null());
        if let Some(file) = bot.token_file.as_ref().or(config.bot_token_file.as_ref()) {
            command.env("BOTQ_TOKEN", config.token(file)?);
        }
        let child = spawn_group(command).with_context(|| bot.command.cannot_start())?;
        self.watched.insert(order.run, (child.id().unwrap_or_default(), Watch::Child(child)));
        self.write_notes();
        Ok(())
    }

    /// Either way fails only if the program has gone already.
    pub fn kill(&mut self, run: u64) {
        match self.watched.get_mut(&run) {
            Some((_, Watch::Child(child))) => _ = child.start_kill(),
            Some((id, Watch::Adopted(Some(waiting)))) if !waiting.is_finished() => {
                with_process(*id, Process::kill);
            }
            Some((id, Watch::Orphan)) => _ = with_process(*id, Process::kill),
            _ => {}
        }
    }

    /// Forgets those that have ended.
    pub fn take_exits(&mut self) -> Vec<ProgramExit> {
        let mut exits = Vec::new();
        self.watched.retain(|&run, (id, watch)| {
            let ended = match watch {
                // The inner child is the program alone, without the rest of its group.
                Watch::Child(child) => child.inner_mut().try_wait().transpose().map(Result::ok),
                Watch::Adopted(waiting) => {
                    waiting.take_if(|it| it.is_finished()).map(|it| it.join().ok().flatten())
                }
                Watch::Orphan => start_of(*id).is_none().then_some(None),
            };
            exits.extend(ended.map(|status| exit_of(run, status)));
            ended.is_none()
        });
        exits
    }
}

fn exit_of(run: u64, status: Option<ExitStatus>) -> ProgramExit {
    let end = match status.and_then(|status| status.code()) {
        Some(0) => return ProgramExit { run, end: ProgramEnd::Succeeded, error: None },
        Some(_) => ProgramEnd::Failed,
        None => ProgramEnd::Killed,
    };
    let how = status.map_or("an unknown status".into(), |status| status.to_string());
    ProgramExit { run, end, error: Some(format!("the program ended with {how}")) }
}

/// `None` once the process has ended.
fn start_of(id: u32) -> Option<u64> {
    with_process(id, |it| (it.status() != ProcessStatus::Zombie).then(|| it.start_time()))?
}

fn with_process<T>(id: u32, act: fn(&Process) -> T) -> Option<T> {
    let (mut system, id) = (System::new().ok()?, Pid::from_u32(id));
    let only = ProcessesToUpdate::Some(&[id]);
    system.refresh_processes_specifics(only, true, ProcessRefreshKind::nothing());
    system.process(id).map(act)
}
