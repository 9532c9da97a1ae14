//! The folder of the logs, which only the broker's user can read.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use botq_store::{make_private, sync_folder};

#[derive(Clone)]
pub struct Folder(PathBuf);

impl Folder {
    pub fn new(data: &Path) -> Self {
        Self(data.join("logs"))
    }

    /// Runs `act` on the path of a file, on a thread that may block.
    async fn at<T, F>(&self, verb: &str, name: &str, act: F) -> Result<T>
    where
        T: Send + 'static,
        F: FnOnce(&Path) -> io::Result<T> + Send + 'static,
    {
        let path = self.0.join(name);
        let acting = tokio::task::spawn_blocking(move || act(&path));
        acting.await?.with_context(|| format!("cannot {verb} {}", self.0.join(name).display()))
    }

    /// Of all files, by name.
    pub async fn lengths(&self) -> Result<HashMap<String, u64>> {
        let length = |entry: fs::DirEntry| {
            Some((entry.file_name().into_string().ok()?, entry.metadata().ok()?.len()))
        };
        self.at("read", "", move |folder| match fs::read_dir(folder) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(HashMap::new()),
            entries => Ok(entries?.flatten().filter_map(length).collect()),
        })
        .await
    }

    pub async fn length(&self, name: &str) -> Option<u64> {
        self.at("read", name, |path| Ok(path.metadata()?.len())).await.ok()
    }

    pub async fn create(&self, name: &str) -> Result<()> {
        self.at("write", name, |path| {
            let (folder, mut options) = (path.with_file_name(""), File::options());
            make_private(&folder)?;
            #[cfg(unix)]
            std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
            options.write(true).create_new(true).open(path)?.sync_all()?;
            sync_folder(&folder)
        })
        .await
    }

    /// Makes `text` all that follows the first `kept` bytes, durably.
    pub async fn write(&self, name: &str, kept: u64, text: Vec<u8>) -> Result<()> {
        self.at("write", name, move |path| {
            let mut file = File::options().write(true).open(path)?;
            file.set_len(kept)?;
            file.seek(SeekFrom::Start(kept))?;
            file.write_all(&text)?;
            file.sync_data()
        })
        .await
    }

    pub async fn read(&self, name: &str, bytes: Range<u64>) -> Result<Vec<u8>> {
        self.at("read", name, move |path| {
            let mut file = File::open(path)?;
            let mut text = vec![0; (bytes.end - bytes.start) as usize];
            file.seek(SeekFrom::Start(bytes.start))?;
            file.read_exact(&mut text).map(|()| text)
        })
        .await
    }

    pub async fn delete(&self, name: &str) -> Result<()> {
        self.at("delete", name, |path| match fs::remove_file(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            other => other,
        })
        .await
    }
}
