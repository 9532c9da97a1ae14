//! The programs of the runs on this node. They outlive the agent.

use std::collections::BTreeMap;
use std::process::{ExitStatus, Stdio};
use std::thread::JoinHandle;

use anyhow::{Context, Result};
use botq_protocol::admin::{ProgramEnd, ProgramExit, RunOrder};
use process_wrap::tokio::ChildWrapper;
use sysinfo::{Pid, Process, ProcessRefreshKind, ProcessesToUpdate, System};

use super::config::Config;
use crate::cli::work::program::spawn_group;
use crate::service::check_name;

/// By run, each with its process id.
#[derive(Default)]
pub struct Programs(BTreeMap<u64, (u32, Watch)>);

enum Watch {
    Child(Box<dyn ChildWrapper>),
    /// Started before a relaunch, and waited for by a thread.
    Adopted(Option<JoinHandle<Option<ExitStatus>>>),
}

impl Programs {
    pub fn adopt(processes: BTreeMap<u64, u32>) -> Self {
        let watch = |(run, id)| {
            let waiting = std::thread::spawn(move || with_process(id, Process::wait)?);
            (run, (id, Watch::Adopted(Some(waiting))))
        };
        Self(processes.into_iter().map(watch).collect())
    }

    /// The process id of each run.
    pub fn processes(&self) -> BTreeMap<u64, u32> {
        self.0.iter().map(|(&run, (id, _))| (run, *id)).collect()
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
        self.0.insert(order.run, (child.id().unwrap_or_default(), Watch::Child(child)));
        Ok(())
    }

    /// Either way fails only if the program has gone already.
    pub fn kill(&mut self, run: u64) {
        match self.0.get_mut(&run) {
            Some((_, Watch::Child(child))) => _ = child.start_kill(),
            Some((id, Watch::Adopted(Some(waiting)))) if !waiting.is_finished() => {
                with_process(*id, Process::kill);
            }
            _ => {}
        }
    }

    /// Forgets those that have ended.
    pub fn take_exits(&mut self) -> Vec<ProgramExit> {
        let mut exits = Vec::new();
        self.0.retain(|&run, (_, watch)| {
            let ended = match watch {
                // The inner child is the program alone, without the rest of its group.
                Watch::Child(child) => child.inner_mut().try_wait().transpose().map(Result::ok),
                Watch::Adopted(waiting) => {
                    waiting.take_if(|it| it.is_finished()).map(|it| it.join().ok().flatten())
                }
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

fn with_process<T>(id: u32, act: fn(&Process) -> T) -> Option<T> {
    let (mut system, id) = (System::new().ok()?, Pid::from_u32(id));
    let only = ProcessesToUpdate::Some(&[id]);
    system.refresh_processes_specifics(only, true, ProcessRefreshKind::nothing());
    system.process(id).map(act)
}
