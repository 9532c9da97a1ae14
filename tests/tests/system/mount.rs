use std::path::PathBuf;
use std::process::Command;

use tempfile::TempDir;

use crate::run;

/// A file system of its own in a temporary folder. It must outlive the broker that uses it.
pub struct Mount(TempDir);

impl Mount {
    fn new() -> Self {
        let mount = Self(TempDir::with_prefix("botq-mount-").unwrap());
        std::fs::create_dir(mount.path()).unwrap();
        mount
    }

    pub fn tmpfs(size: &str) -> Self {
        let mount = Self::new();
        run(Command::new("mount")
            .args(["-t", "tmpfs", "-o", &format!("size={size}"), "tmpfs"])
            .arg(mount.path()));
        mount
    }

    /// On a sparse image.
    pub fn ext4() -> Self {
        let mount = Self::new();
        std::fs::File::create(mount.image()).unwrap().set_len(16 << 30).unwrap();
        let options = ["-q", "-N", "20000", "-E", "nodiscard,lazy_journal_init=1"];
        run(Command::new("mkfs.ext4").args(options).arg(mount.image()));
        mount.attach();
        mount
    }

    pub fn path(&self) -> PathBuf {
        self.0.path().join("mounted")
    }

    fn image(&self) -> PathBuf {
        self.0.path().join("image")
    }

    fn attach(&self) {
        run(Command::new("mount").args(["-o", "loop"]).arg(self.image()).arg(self.path()));
    }

    /// Stops the file system without flushing anything, lets `die` end its user, and mounts what
    /// had reached the image.
    pub fn lose_power(&self, die: impl FnOnce()) {
        // On a folder that is not a mount, this would stop the machine's own file system.
        run(Command::new("mountpoint").arg(self.path()));
        run(Command::new("xfs_io").args(["-x", "-c", "shutdown"]).arg(self.path()));
        die();
        run(Command::new("umount").arg(self.path()));
        self.attach();
    }
}

impl Drop for Mount {
    fn drop(&mut self) {
        // It fails only if nothing is mounted.
        _ = Command::new("umount").arg("--lazy").arg(self.path()).output();
    }
}
