//! The columns of each log, and their cells.

use botq_engine::statistics::Spread;
use botq_engine::{ItemError, Probe};
use botq_protocol::admin::{Event, EventType, LogKind, Totals};
use botq_protocol::{Span, Time};

use crate::cli::text::optional;
use crate::service::events::plain;

/// The text of some rows of one log.
pub struct Rows {
    pub log: LogKind,
    pub count: u64,
    pub text: Vec<u8>,
}

pub fn header(log: LogKind) -> Vec<u8> {
    let columns = match log {
        LogKind::Audit => "id,time,actor,actor_kind,operation,queue,outcome,changed,arguments",
        LogKind::QueueErrors => "event,time,type,queue,subject,code,message",
        LogKind::ItemErrors => {
            "time,queue,item,attempt,step,batch,kind,cause,state,retry_at,actor,run,worked_ms"
        }
        LogKind::Performance => {
            "time,seconds,scope,queue,added,completed,failed,failures,locks,\
             added_per_second,completed_per_second,failures_per_second,\
             size_mean,size_p50,size_p90,size_p99,size_max,\
             wait_mean_ms,wait_p50_ms,wait_p90_ms,wait_p99_ms,wait_max_ms,\
             work_mean_ms,work_p50_ms,work_p90_ms,work_p99_ms,work_max_ms"
        }
    };
    format!("{columns}\r\n").into()
}

fn is_error(event: &Event) -> bool {
    use EventType::*;
    match event.kind {
        QueueStopped | FollowUpRefused | MonitorRaised | BrokerLowDisk | ShippingFailed => true,
        SourceFailed | SourceUnreachable => true,
        ImportFinished => event.details.contains_key("code"),
        _ => false,
    }
}

fn detail(event: &Event, name: &str) -> String {
    event.details.get(name).map(plain).unwrap_or_default()
}

/// The counts in a row of the performance log.
pub type Counted = [u64; 5];

pub fn counted(totals: Totals) -> Counted {
    [totals.added, totals.completed, totals.failed, totals.failures, totals.locks]
}

fn spread_cells(spread: &Spread) -> impl Iterator<Item = String> {
    let percentiles = [50, 90, 99, 100].map(|percent| optional(spread.percentile(percent)));
    [optional(spread.mean().map(|mean| format!("{mean:.1}")))].into_iter().chain(percentiles)
}

impl Rows {
    pub fn new(log: LogKind) -> Self {
        Self { log, count: 0, text: Vec::new() }
    }

    fn push(&mut self, cells: impl IntoIterator<Item = String>) {
        botq_tables::append_csv_row(&mut self.text, cells);
        self.count += 1;
    }

    pub fn audit(&mut self, entry: &Event) {
        self.push([
            entry.id.to_string(),
            entry.time.to_string(),
            entry.actor.clone(),
            detail(entry, "actor_kind"),
            entry.subject.clone(),
            optional(entry.queue.as_ref()),
            detail(entry, "outcome"),
            detail(entry, "changed"),
            detail(entry, "arguments"),
        ]);
    }

    /// Passes over an event that is no error.
    pub fn queue_error(&mut self, event: &Event) {
        if is_error(event) {
            self.push([
                event.id.to_string(),
                event.time.to_string(),
                event.kind.to_string(),
                optional(event.queue.as_ref()),
                event.subject.clone(),
                detail(event, "code"),
                detail(event, "message"),
            ]);
        }
    }

    pub fn item_error(&mut self, queue: &str, error: ItemError) {
        self.push([
            error.time.to_string(),
            queue.into(),
            error.item.to_string(),
            error.attempt.to_string(),
            optional(error.step),
            optional(error.batch),
            error.kind.to_string(),
            error.cause,
            error.to.state().to_string(),
            optional(error.to.ready()),
            optional(error.actor),
            optional(error.run),
            optional(error.worked.map(|worked| worked.0)),
        ]);
    }

    /// For the `span` that ends at `time`. Without a queue it is the total.
    pub fn performance(
        &mut self,
        (time, span): (Time, Span),
        queue: Option<&str>,
        counted: Counted,
        probe: &Probe,
    ) {
        let seconds = span.max(Span(1)).as_seconds();
        let scope = if queue.is_some() { "queue" } else { "total" };
        let start = [time.to_string(), format!("{seconds:.3}"), scope.into(), optional(queue)];
        let [added, completed, _, failures, _] = counted;
        let rates = [added, completed, failures].map(|it| format!("{:.3}", it as f64 / seconds));
        let spreads = [&probe.sizes, &probe.waits, &probe.work].into_iter().flat_map(spread_cells);
        let counts = counted.map(|count| count.to_string());
        self.push(start.into_iter().chain(counts).chain(rates).chain(spreads));
    }
}
