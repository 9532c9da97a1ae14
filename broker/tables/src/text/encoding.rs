//! Chooses the encoding of a text file.

use std::collections::HashSet;
use std::io::{BufRead, Read};

use botq_protocol::Refusal;
use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252};

use crate::Result;
use crate::source::{Source, unreadable};

const SAMPLE_BYTES: usize = 256 * 1024;

pub fn choose(source: &Source, label: Option<&str>) -> Result<&'static Encoding> {
    let named = |label: &str| {
        Encoding::for_label_no_replacement(label.as_bytes()).ok_or_else(|| {
            Refusal::invalid(format!(
                "{label:?} is not an encoding; give --encoding a name such as utf-8 or windows-1252"
            ))
        })
    };
    let named = label.map(named).transpose()?;
    let head = source.head()?;
    if head.starts_with(b"\xff\xfe\0\0") || head.starts_with(b"\0\0\xfe\xff") {
        return Err(Refusal::invalid("the file is UTF-32, which is not read; save it as UTF-8"));
    }
    let marked = Encoding::for_bom(&head).map(|(encoding, _)| encoding);
    match marked.or(named).or_else(|| unmarked_utf16(&head)) {
        Some(encoding) => Ok(encoding),
        None => Ok(guess(&sample(source)?)),
    }
}

/// Delimiters, digits and line ends leave a zero in every other byte of UTF-16.
fn unmarked_utf16(head: &[u8]) -> Option<&'static Encoding> {
    let zeros = |from| head.iter().skip(from).step_by(2).filter(|&&byte| byte == 0).count();
    let dominates = |many: usize, few: usize| many > head.len() / 8 && many > few * 4;
    let (even, odd) = (zeros(0), zeros(1));
    dominates(odd, even).then_some(UTF_16LE).or(dominates(even, odd).then_some(UTF_16BE))
}

/// The first lines that are not plain ASCII, however late they come.
fn sample(source: &Source) -> Result<Vec<u8>> {
    let (mut input, mut sample) = (source.open()?, Vec::new());
    while sample.len() < SAMPLE_BYTES {
        let kept = sample.len();
        let mut line = input.by_ref().take(SAMPLE_BYTES as u64);
        if line.read_until(b'\n', &mut sample).map_err(unreadable)? == 0 {
            break;
        }
        if sample[kept..].is_ascii() {
            sample.truncate(kept);
        }
    }
    Ok(sample)
}

fn guess(sample: &[u8]) -> &'static Encoding {
    // UTF-8 with a few damaged bytes must give a few bad rows, not garble all the others.
    let (mut sound, mut damaged) = (0, 0);
    for chunk in sample.utf8_chunks() {
        sound += chunk.valid().chars().filter(|c| !c.is_ascii()).count();
        damaged += usize::from(!chunk.invalid().is_empty());
    }
    if sound >= damaged {
        return UTF_8;
    }
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    detector.feed(sample, false);
    let guess = detector.guess(None, Utf8Detection::Deny);
    // One odd letter is no sign of another alphabet: the detector reads a column of `£` as `Ł`.
    let differs = |&byte: &u8| guess.decode(&[byte]).0 != WINDOWS_1252.decode(&[byte]).0;
    let odd_letters = sample.iter().copied().collect::<HashSet<u8>>().into_iter().filter(differs);
    if guess.is_single_byte() && odd_letters.count() <= 1 { WINDOWS_1252 } else { guess }
}
