use std::env::{self, consts::EXE_SUFFIX};
use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use tempfile::TempDir;

/// The binary under test.
pub fn binary() -> PathBuf {
    let named = env::var_os("BOTQ_BINARY").or_else(|| env::var_os("CARGO_BIN_EXE_botq-under-test"));
    named.map(PathBuf::from).unwrap_or_else(|| {
        // Tests are built one folder below the binaries.
        let test = env::current_exe().expect("the test's own path");
        test.with_file_name(format!("../botq-under-test{EXE_SUFFIX}"))
    })
}

/// A scratch home folder, so that commands neither see nor touch the real user's broker.
pub struct Home(TempDir);

impl Default for Home {
    fn default() -> Self {
        Self(TempDir::with_prefix("botq-test-").expect("a temporary folder"))
    }
}

impl Home {
    pub fn path(&self) -> &Path {
        self.0.path()
    }

    /// `botq` with these arguments, in this folder, with no `BOTQ_*` variable and no input.
    pub fn command(&self, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Command {
        let mut command = Command::new(binary());
        command.args(arguments).current_dir(self.path()).stdin(Stdio::null());
        for (name, _) in env::vars_os() {
            if ["BOTQ_", "XDG_"].iter().any(|prefix| name.to_string_lossy().starts_with(prefix)) {
                command.env_remove(name);
            }
        }
        let folders = ["HOME", "USERPROFILE", "APPDATA", "LOCALAPPDATA", "TMPDIR", "TMP", "TEMP"];
        command.envs(folders.map(|name| (name, self.path())));
        command
    }

    /// Makes a file that commands can name by `name` alone.
    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path().join(name);
        fs::write(&path, contents).expect("a writable home");
        path
    }

    /// A file that a command has written; empty if there is none yet.
    pub fn read(&self, name: &str) -> String {
        read_text(&self.path().join(name))
    }
}

pub(crate) fn read_text(path: &Path) -> String {
    String::from_utf8_lossy(&fs::read(path).unwrap_or_default()).into_owned()
}
