//! How the user who runs a broker finds its tokens and certificate without setting anything.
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
/// The certificate of the authority that signs the broker's own.
pub const CA_FILE: &str = "ca.pem";
const DATA_FOLDER: &str = "data";
/// Comes before the folder in the announcement of a broker that speaks TLS.
const TLS_MARK: &str = "tls ";

/// Where a broker keeps its data unless told otherwise.
pub fn default_data_dir() -> io::Result<PathBuf> {
    Ok(home()?.join(DATA_FOLDER))
}

/// Points clients to a broker's data folder until it is dropped.
#[derive(Debug)]
#[must_use = "dropping an announcement withdraws it"]
pub struct Announcement {
    pointer: PathBuf,
    text: String,
}

/// Tells this user's clients that the broker on `address` keeps its tokens in `data_dir`, and
/// whether it speaks TLS.
///
/// An announcement left by a crash is replaced by that of the next broker on its port.
pub fn announce(address: SocketAddr, data_dir: &Path, tls: bool) -> io::Result<Announcement> {
    announce_in(&home()?, address, data_dir, tls)
}

fn announce_in(
    home: &Path,
    address: SocketAddr,
    data_dir: &Path,
    tls: bool,
) -> io::Result<Announcement> {
    let data_dir = std::path::absolute(data_dir)?.into_os_string().into_string();
    let data_dir = data_dir.map_err(|_| io::Error::other("the folder's path is not Unicode"))?;
    let text = if tls { format!("{TLS_MARK}{data_dir}") } else { data_dir };
    let pointer = pointer(home, address);
    pointer.parent().map_or(Ok(()), fs::create_dir_all)?;
    // Renamed into place, so that a client never reads half a path.
    let draft = pointer.with_extension(std::process::id().to_string());
    fs::write(&draft, &text)?;
    fs::rename(&draft, &pointer)?;
    Ok(Announcement { pointer, text })
}

impl Drop for Announcement {
    fn drop(&mut self) {
        // Another broker may have taken the port since.
        if fs::read_to_string(&self.pointer).is_ok_and(|text| text == self.text) {
            let _ = fs::remove_file(&self.pointer);
        }
    }
}

/// The token good for `role` of this user's broker on `address`. Never one for another machine.
pub fn find_token(address: SocketAddr, role: Role) -> Option<String> {
    find_token_in(&home().ok()?, address, role)
}

fn find_token_in(home: &Path, address: SocketAddr, role: Role) -> Option<String> {
    let file = if role > Role::Bot { ADMIN_TOKEN_FILE } else { BOT_TOKEN_FILE };
    read_token(&find_file(home, address, file)?).ok()
}

/// The token in a file, without what an editor puts around it.
pub fn read_token(file: &Path) -> io::Result<String> {
    read_ascii(file).map(|text| text.trim().into())
}

/// Of a file that is ASCII by nature, this undoes byte-order marks, UTF-16 and no-break spaces alike.
pub(crate) fn read_ascii(file: &Path) -> io::Result<String> {
    Ok(fs::read(file)?.into_iter().filter(|byte| (1..128).contains(byte)).map(char::from).collect())
}

/// The [`CA_FILE`] of this user's broker on `address`.
pub(crate) fn find_authority(address: SocketAddr) -> Option<PathBuf> {
    find_file(&home().ok()?, address, CA_FILE)
}

/// Whether this user's broker on `address` has announced that it does.
pub(crate) fn speaks_tls(address: SocketAddr) -> bool {
    let text = home().and_then(|home| fs::read_to_string(pointer(&home, address)));
    text.is_ok_and(|text| text.starts_with(TLS_MARK))
}

fn find_file(home: &Path, address: SocketAddr, name: &str) -> Option<PathBuf> {
    if !address.ip().to_canonical().is_loopback() {
        return None;
    }
    let announced = fs::read_to_string(pointer(home, address));
    let announced = announced.map(|text| PathBuf::from(text.trim_start_matches(TLS_MARK)));
    // Any other port may be a tunnel or a stranger's program.
    let default = (address.port() == DEFAULT_PORT).then(|| home.join(DATA_FOLDER));
    announced.into_iter().chain(default).map(|folder| folder.join(name)).find(|file| file.exists())
}

fn pointer(home: &Path, address: SocketAddr) -> PathBuf {
    home.join("ports").join(address.port().to_string())
}

fn home() -> io::Result<PathBuf> {
    let folder = dirs::data_local_dir().map(|folder| folder.join("botq"));
    folder.ok_or_else(|| io::Error::new(io::ErrorKind::NotFound, "this user has no home folder"))
}

#[cfg(test)]
mod tests {
    use tempfile::TempDir;

    use super::*;

    /// Makes a data folder whose tokens are `NAME-admin` and `NAME-bot`.
    fn folder(home: &TempDir, name: &str) -> PathBuf {
        let folder = home.path().join(name);
        fs::create_dir(&folder).unwrap();
        fs::write(folder.join(ADMIN_TOKEN_FILE), format!("{name}-admin\n")).unwrap();
        fs::write(folder.join(BOT_TOKEN_FILE), format!("\u{feff}{name}-bot\r\n")).unwrap();
        folder
    }

    fn announce(home: &TempDir, address: &str, name: &str) -> Announcement {
        announce_in(home.path(), address.parse().unwrap(), &folder(home, name), name == "other")
            .unwrap()
    }

    fn find(home: &TempDir, address: &str, role: Role) -> String {
        find_token_in(home.path(), address.parse().unwrap(), role).unwrap_or("none".into())
    }

    #[test]
    fn tokens_are_found_for_their_own_port_on_loopback_alone() {
        let home = TempDir::new().unwrap();
        folder(&home, DATA_FOLDER);
        let _announcement = announce(&home, "0.0.0.0:9000", "other");
        assert_eq!(find(&home, "127.0.0.1:9000", Role::Bot), "other-bot");
        assert_eq!(find(&home, "[::1]:9000", Role::Admin), "other-admin");
        assert_eq!(find(&home, "127.0.0.1:7433", Role::Bot), "data-bot");
        for address in ["127.0.0.1:9001", "192.0.2.1:9000", "192.0.2.1:7433"] {
            assert_eq!(find(&home, address, Role::Admin), "none", "{address}");
        }
    }

    #[test]
    fn an_announcement_withdraws_only_itself() {
        let (home, address) = (TempDir::new().unwrap(), "127.0.0.1:9000");
        let (first, second) = (announce(&home, address, "old"), announce(&home, address, "new"));
        drop(first);
        assert_eq!(find(&home, address, Role::Bot), "new-bot");
        drop(second);
        assert_eq!(find(&home, address, Role::Bot), "none");
    }

    #[test]
    fn a_stale_announcement_does_not_hide_the_default_folder() {
        let home = TempDir::new().unwrap();
        folder(&home, DATA_FOLDER);
        let _stale = announce(&home, "127.0.0.1:7433", "gone");
        fs::remove_dir_all(home.path().join("gone")).unwrap();
        assert_eq!(find(&home, "127.0.0.1:7433", Role::Bot), "data-bot");
    }
}
