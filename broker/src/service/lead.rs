//! Keeping a cluster's deposed leader from answering with what it last knew.

use botq_cluster::Term;
use botq_protocol::Refusal;

use super::Service;

impl Service {
    pub fn in_term(mut self, term: Option<&Term>) -> Self {
        self.cluster = term.map(|term| term.cluster.clone());
        self.lease = term.map(|term| term.lease.clone());
        self
    }

    /// True if no other node can have answered anything yet, as is always so for a single node.
    pub fn surely_leads(&self) -> bool {
        self.lease.as_ref().is_none_or(|lease| lease.holds())
    }

    /// Waits until that is so again, or the term has ended.
    pub async fn confirm_lead(&self) -> Result<(), Refusal> {
        match &self.lease {
            // Boxed, or a single node's every call would carry its timer.
            Some(lease) if !lease.holds() => Ok(Box::pin(lease.confirm()).await?),
            _ => Ok(()),
        }
    }
}
