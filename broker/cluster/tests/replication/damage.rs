use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use botq_cluster::verify_log;

use crate::group::{Group, SECRET};

fn files(data: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let paths = fs::read_dir(data.join("raft")).unwrap().map(|entry| entry.unwrap().path());
    paths.map(|path| (path.clone(), fs::read(path).unwrap())).collect()
}

fn segments(data: &Path) -> Vec<PathBuf> {
    let numbers = botq_store::numbered_files(&data.join("raft"), ".log").unwrap();
    numbers.iter().map(|number| data.join(format!("raft/{number}.log"))).collect()
}

/// A stopped node whose log has several segments.
fn stopped() -> (Group, PathBuf) {
    let mut group = Group::of(1);
    group.write(30, 5000);
    group.stop(0);
    let data = group.hosts[0].data().to_owned();
    assert!(segments(&data).len() >= 3);
    (group, data)
}

#[test]
fn any_file_of_the_log_that_is_changed_cut_or_missing_is_found_and_left_alone() {
    let (mut group, data) = stopped();
    for (path, sound) in files(&data) {
        let changed = (0..sound.len()).step_by(sound.len() / 20 + 1).map(|at| {
            let mut bytes = sound.clone();
            bytes[at] ^= 1;
            bytes
        });
        let cuts = [0, sound.len() / 2, sound.len() - 1].map(|length| sound[..length].to_vec());
        for bytes in changed.chain(cuts) {
            fs::write(&path, bytes).unwrap();
            assert!(verify_log(&data).is_err(), "{}", path.display());
        }
        let before = files(&data);
        assert!(group.hosts[0].try_start(false, SECRET).is_err(), "{}", path.display());
        assert!(files(&data) == before);
        fs::remove_file(&path).unwrap();
        assert!(verify_log(&data).is_err(), "{}", path.display());
        fs::write(&path, sound).unwrap();
    }
    fs::rename(data.join("raft"), data.join("away")).unwrap();
    assert!(group.hosts[0].try_start(false, SECRET).is_err());
    fs::rename(data.join("away"), data.join("raft")).unwrap();
    group.hosts[0].start(false);
    group.assert_alike(1);
}

#[test]
fn a_half_written_entry_is_trimmed_but_damage_behind_an_old_mark_is_not() {
    let (mut group, data) = stopped();
    let (last, mark) = (segments(&data).pop().unwrap(), data.join("raft/mark"));
    let (sound, old_mark) = (fs::read(&last).unwrap(), fs::read(&mark).unwrap());
    fs::write(&last, [&sound, &sound[..100]].concat()).unwrap();
    group.hosts[0].start(false);
    group.write(3, 5000);
    group.assert_alike(1);
    group.stop(0);
    verify_log(&data).unwrap();

    // As after a power loss, which the mark's last writes need not survive.
    fs::write(&mark, old_mark).unwrap();
    verify_log(&data).unwrap();
    let last = segments(&data).pop().unwrap();
    let mut bytes = fs::read(&last).unwrap();
    bytes[1000] ^= 1;
    fs::write(&last, bytes).unwrap();
    assert!(verify_log(&data).is_err());
}

#[test]
fn a_store_that_is_gone_beside_its_log_is_refused() {
    let (mut group, data) = stopped();
    fs::remove_dir_all(data.join("store")).unwrap();
    ["mark", "format"].iter().for_each(|name| fs::remove_file(data.join(name)).unwrap());
    let error = group.hosts[0].try_start(false, SECRET).unwrap_err();
    assert!(error.to_string().contains("cannot resume"), "{error}");
}
