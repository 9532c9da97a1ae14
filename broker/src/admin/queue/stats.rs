use anyhow::Result;
use botq_protocol::admin::{GetStatistics, Period};

use crate::admin::{Admin, statistics};

#[derive(clap::Args)]
pub struct Stats {
    name: String,
    /// Show the course over time too, by minute, hour or day
    #[arg(long)]
    period: Option<Period>,
}

impl Stats {
    pub async fn run(self, admin: &Admin) -> Result<()> {
        let Self { name, period } = self;
        let figures = admin.client.call(GetStatistics { queue: name, period }).await?;
        admin.output.object(&figures, |figures| {
            let course = if period.is_some() { &figures.course[..] } else { &[] };
            statistics::render(figures) + &statistics::render_course(course)
        })
    }
}
