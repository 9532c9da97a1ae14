mod create;
mod delete;
mod list;
mod pause;
mod reopen;
mod resume;
mod settings;
mod show;
mod stats;
mod update;

use botq_protocol::admin::QueueInfo;

use super::Admin;

super::commands! {
    /// Make a queue. Making it again with the same settings changes nothing
    Create(create::Create),
    /// List the queues, with their counts
    List(list::List),
    /// Show a queue's counts, settings and bots
    Show(show::Show),
    /// Show a queue's totals, work times, rates and failures
    Stats(stats::Stats),
    /// Change a queue's settings
    Update(update::Update),
    /// Stop handing out items. Adds and outcomes go on
    Pause(pause::Pause),
    /// Hand out items again
    Resume(resume::Resume),
    /// Hand out items again after an emergency stop
    Reopen(reopen::Reopen),
    /// Delete a queue and all of its items
    Delete(delete::Delete),
}

fn describe_state(queue: &QueueInfo) -> String {
    let pause = queue.paused_until.map_or("paused".into(), |until| format!("paused until {until}"));
    match (queue.stopped.is_some(), queue.paused) {
        (false, false) => "active".into(),
        (false, true) => pause,
        (true, false) => "stopped".into(),
        (true, true) => format!("stopped and {pause}"),
    }
}

fn report_state(admin: &Admin, queue: &QueueInfo) -> anyhow::Result<()> {
    admin.output.outcome(queue, &format!("queue {} is {}", queue.name, describe_state(queue)))
}
