/// One queue, or all of them.
#[derive(clap::Args)]
#[group(required = true, multiple = false)]
pub struct Scope {
    pub queue: Option<String>,
    /// In every queue, instead of one
    #[arg(long)]
    all_queues: bool,
}
