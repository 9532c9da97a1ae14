//! How the user who runs a broker finds its tokens without setting anything.
//!
//! A broker keeps [`ADMIN_TOKEN_FILE`] and [`BOT_TOKEN_FILE`] in its data folder, and
//! [announces](announce) that folder in a file named after its port.

use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::{fs, io};

use botq_protocol::DEFAULT_PORT;
use botq_protocol::admin::Role;

pub const ADMIN_TOKEN_FILE: &str = "admin.token";
pub const BOT_TOKEN_FILE: &str = "bot.token";

/// Where a broker keeps its data unless told otherwise.
pub fn default_data_dir() -> io::Result<PathBuf> {
    Ok(home()?.join("data"))
}

/// Points clients to a broker's data folder until it is dropped.
#[derive(Debug)]
#[must_use = "dropping an announcement withdraws it"]
pub struct Announcement {
    pointer: PathBuf,
    data_dir: String,
}

/// Tells this user's clients that the broker on `address` keeps its tokens in `data_dir`.
///
/// An announcement left by a crash is replaced by that of the next broker on its port.
pub fn announce(address: SocketAddr, data_dir: &Path) -> io::Result<Announcement> {
    let data_dir = std::path::absolute(data_dir)?.into_os_string().into_string();
    let data_dir = data_dir.map_err(|_| io::Error::other("the folder's path is not Unicode"))?;
    let pointer = pointer(address.port())?;
    pointer.parent().map_or(Ok(()), fs::create_dir_all)?;
    // Renamed into place, so that a client never reads half a path.
    let draft = pointer.with_extension(std::process::id().to_string());
    fs::write(&draft, &data_dir)?;
    fs::rename(&draft, &pointer)?;
    Ok(Announcement { pointer, data_dir })
}

impl Drop for Announcement {
    fn drop(&mut self) {
        // Another broker may have taken the port since.
        if fs::read_to_string(&self.pointer).is_ok_and(|data_dir| data_dir == self.data_dir) {
            let _ = fs::remove_file(&self.pointer);
        }
    }
}

/// The token good for `role` of this user's broker on `address`. Never one for another machine.
pub fn find_token(address: SocketAddr, role: Role) -> Option<String> {
    if !address.ip().to_canonical().is_loopback() {
        return None;
    }
    let file = if role > Role::Bot { ADMIN_TOKEN_FILE } else { BOT_TOKEN_FILE };
    let announced = pointer(address.port()).and_then(fs::read_to_string).map(PathBuf::from);
    // Any other port may be a tunnel or a stranger's program.
    let default = default_data_dir().ok().filter(|_| address.port() == DEFAULT_PORT);
    let mut folders = announced.into_iter().chain(default);
    let token = folders.find_map(|folder| fs::read_to_string(folder.join(file)).ok())?;
    Some(token.trim_start_matches('\u{feff}').trim().to_owned())
}

fn pointer(port: u16) -> io::Result<PathBuf> {
    Ok(home()?.join("ports").join(port.to_string()))
}

fn home() -> io::Result<PathBuf> {
    let folder = dirs::data_local_dir().map(|folder| folder.join("botq"));
    folder.ok_or_else(|| io::Error::new(io::ErrorKind::NotFound, "this user has no home folder"))
}
