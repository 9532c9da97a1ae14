use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

/// Every file below `folder` with its content, by its path from there.
pub fn files_in(folder: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let mut files = BTreeMap::new();
    for entry in fs::read_dir(folder).expect("a folder") {
        let entry = entry.expect("an entry");
        let name = PathBuf::from(entry.file_name());
        if entry.path().is_dir() {
            let inner = files_in(&entry.path());
            files.extend(inner.into_iter().map(|(path, content)| (name.join(path), content)));
        } else {
            files.insert(name, fs::read(entry.path()).expect("a file"));
        }
    }
    files
}

/// Makes `files` all that is in `folder`.
pub fn put_files(folder: &Path, files: &BTreeMap<PathBuf, Vec<u8>>) {
    fs::remove_dir_all(folder).expect("a folder");
    for (name, content) in files {
        let path = folder.join(name);
        fs::create_dir_all(path.parent().expect("a parent")).expect("a folder");
        fs::write(path, content).expect("a file");
    }
}

/// Each row as an object of its cells by their columns.
pub fn csv_rows(text: &[u8]) -> Vec<serde_json::Value> {
    if text.iter().filter(|&&byte| byte == b'\n').count() == 1 {
        return Vec::new();
    }
    let rows = botq_tables::Reader::from_bytes(text.to_vec(), "rows.csv", &Default::default());
    let items = rows.expect("CSV").map(|row| row.expect("CSV").item.expect("a whole row"));
    items.map(|item| serde_json::from_slice(&item.data).expect("an object")).collect()
}
