//! The operations on a cluster's members.

use botq_protocol::admin::*;
use botq_protocol::{Code, Refusal, Welcome};

use super::{Call, Perform, Service};

fn alone() -> Refusal {
    let message = "this broker is in no cluster; start it with --peer and --cluster-secret";
    Refusal::new(Code::WrongState, message)
}

impl Service {
    pub fn welcome(&self) -> Welcome {
        Welcome { broker_version: env!("CARGO_PKG_VERSION").into(), term: 0, members: Vec::new() }
    }
}

impl Perform<GetCluster> for Service {
    async fn perform(&self, _: Call<'_>, _: GetCluster) -> Result<ClusterStatus, Refusal> {
        Ok(ClusterStatus::default())
    }
}

macro_rules! needs_cluster {
    ($($operation:ident)*) => {$(
        impl Perform<$operation> for Service {
            async fn perform(
                &self,
                _: Call<'_>,
                _: $operation,
            ) -> Result<<$operation as Operation>::Reply, Refusal> {
                Err(alone())
            }
        }
    )*};
}

needs_cluster!(AddMember RemoveMember ReplaceMember HandOverLead CompareReplicas);
