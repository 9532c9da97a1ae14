use botq_protocol::Refusal;
use botq_protocol::admin::{GetStatistics, Statistics};

use super::{Call, Perform, Service};

impl Perform<GetStatistics> for Service {
    async fn perform(&self, _: Call<'_>, get: GetStatistics) -> Result<Statistics, Refusal> {
        let (queue, period) = (self.directory.get(&get.queue)?, get.period.unwrap_or_default());
        queue.ask(move |actor, now| Ok(actor.queue.statistics(period, now))).await
    }
}
