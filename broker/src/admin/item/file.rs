use anyhow::Result;
use botq_protocol::admin::{GetItem, ReadItemFile};
use botq_protocol::json;

use crate::admin::Admin;
use crate::admin::download::Target;
use crate::cli::exit::Exit;

#[derive(clap::Args)]
pub struct File {
    queue: String,
    id: u64,
    /// Its number in `item show`, or its name: the latest of that name
    file: String,
    #[command(flatten)]
    to: Target,
}

impl File {
    pub async fn run(self, admin: &Admin) -> Result<()> {
        let Self { queue, id, file: wanted, to } = self;
        let files = admin.client.call(GetItem { queue: queue.clone(), id }).await?.files;
        let numbered = files.iter().find(|file| wanted.parse() == Ok(file.file));
        let found = numbered.or_else(|| files.iter().rfind(|file| file.name == wanted));
        let missing = || format!("item {id} has no file {wanted:?}; `item show` lists its files");
        let file = found.ok_or_else(|| Exit::NotFound.because(missing()))?.file;
        let read = admin.client.call(ReadItemFile { queue, id, file }).await?;
        let data = json::extract("data", None, Some(&read.data_base64))?;
        to.save(admin, &data.unwrap_or_default()).await
    }
}
