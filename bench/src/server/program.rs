//! Where each system's server is, and how it is started at its best with every write synced.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use crate::driver::System;

const SERVE: &str = "serve --data data --listen 127.0.0.1:0 --http 127.0.0.1:0";

pub struct Program {
    pub system: System,
    path: PathBuf,
}

impl Program {
    pub fn find(system: System, given: Option<&Path>) -> Result<Self> {
        if let Some(path) = given {
            let path = path.canonicalize().with_context(|| format!("cannot find {path:?}"))?;
            return Ok(Self { system, path });
        }
        let mut folders: Vec<_> =
            env::split_paths(&env::var_os("PATH").unwrap_or_default()).collect();
        let (name, advice) = match system {
            System::Botq | System::Replicas | System::Http | System::Python => {
                folders.insert(0, env::current_exe()?.with_file_name(""));
                ("botq", ", nor beside this program; build it, or give --botq PATH")
            }
            System::Redis => ("redis-server", ""),
            System::Beanstalkd => ("beanstalkd", ""),
            System::Nats => ("nats-server", ""),
            System::Postgres => ("postgres", ""),
        };
        let file = format!("{name}{}", env::consts::EXE_SUFFIX);
        let path = folders.iter().map(|folder| folder.join(&file)).find(|path| path.is_file());
        let path = path.with_context(|| format!("`{name}` was not found on PATH{advice}"))?;
        // Links are kept, since Redis acts by the name that it is called by.
        Ok(Self { system, path: std::path::absolute(path)? })
    }

    /// Readies an empty `folder` for the server's first start.
    pub(super) fn install(&self, folder: &Path) -> Result<()> {
        match self.system {
            // The driver does not answer pings.
            System::Nats => std::fs::write(folder.join("nats.conf"), "ping_interval: \"720h\"\n")?,
            System::Postgres => super::run(
                self.postgres_tool("initdb", folder)?
                    .args("-D data -U postgres -A trust -E UTF8 --no-locale --no-sync".split(' ')),
            )?,
            _ => {}
        }
        Ok(())
    }

    /// The command that serves from `folder`. botq picks its own ports for clients.
    pub(super) fn serve(&self, folder: &Path, port: u16) -> Result<Command> {
        let mut command = Command::new(&self.path);
        let arguments = match self.system {
            System::Botq | System::Http | System::Python => SERVE.into(),
            System::Replicas => format!("{SERVE} --peer 127.0.0.1:{port}"),
            System::Redis => {
                command.args(["--save", ""]);
                format!(
                    "--bind 127.0.0.1 --port {port} --appendonly yes --appendfsync always \
                     --auto-aof-rewrite-percentage 0"
                )
            }
            System::Beanstalkd => format!("-l 127.0.0.1 -p {port} -b . -f 0 -z 200000"),
            System::Nats => format!("-c nats.conf -a 127.0.0.1 -p {port} -js -sd data"),
            // A plan made while a table is still empty would otherwise scan it ever after.
            System::Postgres => {
                command = self.postgres_tool("postgres", folder)?;
                format!(
                    "-D data -h 127.0.0.1 -p {port} -c unix_socket_directories= \
                     -c shared_buffers=512MB -c max_wal_size=8GB -c autovacuum_naptime=1s \
                     -c jit=off -c enable_seqscan=off -c enable_bitmapscan=off"
                )
            }
        };
        command.args(arguments.split(' ')).current_dir(folder);
        Ok(command)
    }

    /// Crashes PostgreSQL with all its processes, which killing the first would leave behind.
    pub(super) fn crash_helpers(&self, folder: &Path) -> Result<()> {
        if self.system != System::Postgres {
            return Ok(());
        }
        super::run(
            self.postgres_tool("pg_ctl", folder)?.args("stop -D data -m immediate".split(' ')),
        )
    }

    fn postgres_tool(&self, name: &str, folder: &Path) -> Result<Command> {
        let mut command = Command::new(self.path.canonicalize()?.with_file_name(name));
        command.current_dir(folder);
        #[cfg(unix)]
        {
            use std::os::unix::{fs, fs::MetadataExt, process::CommandExt};
            // PostgreSQL refuses to run as root.
            const NOBODY: u32 = 65534;
            if folder.join("..").metadata()?.uid() == 0 {
                fs::chown(folder, Some(NOBODY), Some(NOBODY))?;
                command.uid(NOBODY).gid(NOBODY);
            }
        }
        Ok(command)
    }
}
