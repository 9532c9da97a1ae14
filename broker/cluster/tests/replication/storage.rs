use botq_cluster::storage::{Log, Machine, Replica, Types};
use botq_store::{Store, StoreOptions};
use openraft::StorageError;
use openraft::testing::log::{StoreBuilder, Suite};
use tempfile::TempDir;

struct Builder;

impl StoreBuilder<Types, Log, Machine, TempDir> for Builder {
    async fn build(&self) -> Result<(TempDir, Log, Machine), StorageError<Types>> {
        let folder = crate::group::folder();
        let options = StoreOptions { disk_reserve: Some(0), ..StoreOptions::default() };
        let replica = Replica::new(Store::open(folder.path(), &options).unwrap(), options);
        let log = Log::open(&folder.path().join("raft"), 0).unwrap();
        Ok((folder, log, Machine::new(replica).unwrap()))
    }
}

#[tokio::test]
async fn the_log_and_the_store_pass_the_suite_of_openraft() {
    Suite::test_all(Builder).await.unwrap();
}
