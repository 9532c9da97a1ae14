//! Files that are broken or too large.

use botq_protocol::Code;
use botq_tables::{FILE_BYTES, ImportOptions, Reader};
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;

use crate::xlsx::by_hand;
use crate::{check_refused, rows, zip};

const SAMPLES: &[&[u8]] = &[
    b"Title\n\nid;name;due\r\n1;\"A \"\"b\"\"\r\nc\";2027-03-09\r\n2;Zo\xc3\xab;2h\r\n",
    b"{\"id\":1,\"due\":\"2h\"}\n{\"id\":\"\\u00eb\",\"tags\":[1]}\n",
    include_bytes!("saved/values.xlsx"),
    include_bytes!("saved/values.xls"),
    include_bytes!("saved/values.ods"),
];

pub fn seeded(cases: u32) -> ProptestConfig {
    let rng_seed = RngSeed::Fixed(7);
    ProptestConfig { cases, rng_seed, failure_persistence: None, ..ProptestConfig::default() }
}

/// A workbook whose first part claims to unpack to `size` bytes.
fn declaring(size: u32) -> Vec<u8> {
    let mut file = by_hand("", &[]);
    let entry = file.windows(4).position(|bytes| bytes == b"PK\x01\x02").unwrap();
    file[entry + 24..entry + 28].copy_from_slice(&size.to_le_bytes());
    file
}

#[test]
fn a_file_above_the_limit_is_refused_unread() {
    let file = tempfile::NamedTempFile::new().unwrap();
    file.as_file().set_len(FILE_BYTES + 1).unwrap();
    let refusal = Reader::open(file.path(), "big", &ImportOptions::default()).err().unwrap();
    assert_eq!(refusal.code, Code::LimitExceeded);
}

#[test]
fn an_archive_is_judged_by_its_unpacked_size() {
    check_refused(declaring(1 << 31), "", &["1 GiB"]);
    check_refused(declaring(10), "", &["damaged"]);
}

#[test]
fn a_row_above_the_limits_is_refused() {
    check_refused(format!("id\n\"{}", "x".repeat(9 << 20)), "", &["row 2", "8 MiB"]);
    check_refused("a,".repeat(20_000), r#""delimiter":",""#, &["row 1", "16384 columns"]);
}

#[test]
fn other_archives_and_cut_files_are_named() {
    check_refused(zip(&[("data.csv", "id\n1\n")]), "", &["zip archive", "unpack"]);
    for workbook in &SAMPLES[2..] {
        check_refused(&workbook[..workbook.len() / 2], "", &["damaged or cut short"]);
    }
}

proptest! {
    #![proptest_config(seeded(1500))]

    #[test]
    fn changed_bytes_give_rows_in_order_or_a_refusal(
        sample in 0..SAMPLES.len(),
        changes in prop::collection::vec(
            (any::<Index>(), prop_oneof![any::<u8>(), select(&b"\"\r\n;, \0\xff"[..])]),
            1..8,
        ),
    ) {
        let mut file = SAMPLES[sample].to_vec();
        for (at, byte) in changes {
            *at.get_mut(&mut file) = byte;
        }
        match rows(file, "") {
            Ok(rows) => prop_assert!(rows.is_sorted_by(|a, b| a.number < b.number)),
            Err(refusal) => {
                prop_assert!(!refusal.message.contains(char::is_control), "{refusal}");
                prop_assert!(!refusal.message.contains("the file is damaged"), "a panic");
            }
        }
    }
}
