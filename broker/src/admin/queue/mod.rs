mod create;
mod delete;
mod list;
mod pause;
mod resume;
mod settings;
mod show;
mod stats;
mod update;

use botq_protocol::admin::QueueInfo;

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
    /// Delete a queue and all of its items
    Delete(delete::Delete),
}

fn describe_state(queue: &QueueInfo) -> String {
    match (queue.paused, queue.paused_until) {
        (false, _) => "active".into(),
        (true, None) => "paused".into(),
        (true, Some(until)) => format!("paused until {until}"),
    }
}
