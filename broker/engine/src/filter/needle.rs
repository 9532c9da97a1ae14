//! Looking for a piece of text, whatever its case and however JSON has escaped it.

use memchr::memmem::Finder;

#[derive(Debug, Clone)]
pub struct Needle(Box<Finder<'static>>);

impl Needle {
    pub fn new(text: &str) -> Self {
        let mut folded = Vec::new();
        fold(text.as_bytes(), &mut folded);
        Self(Box::new(Finder::new(&folded).into_owned()))
    }

    pub(super) fn is_in(&self, text: Option<&str>, scratch: &mut Vec<u8>) -> bool {
        text.is_some_and(|text| self.is_in_folded(text.as_bytes(), fold, scratch))
    }

    /// Data need not be JSON, so it is searched as it stands, and then with its escapes read.
    pub fn is_in_data(&self, data: &[u8], scratch: &mut Vec<u8>) -> bool {
        self.is_in_folded(data, fold, scratch)
            || memchr::memchr(b'\\', data).is_some()
                && self.is_in_folded(data, fold_unescaped, scratch)
    }

    fn is_in_folded(
        &self,
        bytes: &[u8],
        fold: fn(&[u8], &mut Vec<u8>),
        scratch: &mut Vec<u8>,
    ) -> bool {
        scratch.clear();
        fold(bytes, scratch);
        self.0.find(scratch).is_some()
    }
}

/// Appends `bytes` in upper case. Those that are not UTF-8 stay as they are.
fn fold(bytes: &[u8], folded: &mut Vec<u8>) {
    if bytes.is_ascii() {
        return folded.extend(bytes.iter().map(u8::to_ascii_uppercase));
    }
    for chunk in bytes.utf8_chunks() {
        chunk.valid().chars().for_each(|letter| fold_letter(letter, folded));
        folded.extend_from_slice(chunk.invalid());
    }
}

/// Goes by way of lower case, so that ẞ, ß and SS meet, and so do İ, ı and i.
fn fold_letter(letter: char, folded: &mut Vec<u8>) {
    if letter.is_ascii() {
        return folded.push(letter.to_ascii_uppercase() as u8);
    }
    for upper in letter.to_lowercase().next().unwrap_or(letter).to_uppercase() {
        folded.extend_from_slice(upper.encode_utf8(&mut [0; 4]).as_bytes());
    }
}

fn fold_unescaped(mut bytes: &[u8], folded: &mut Vec<u8>) {
    while let Some(at) = memchr::memchr(b'\\', bytes) {
        fold(&bytes[..at], folded);
        let (letter, length) = escape(&bytes[at..]).unwrap_or(('\\', 1));
        fold_letter(letter, folded);
        bytes = &bytes[at + length..];
    }
    fold(bytes, folded);
}

/// The character that the escape at the start of `bytes` stands for, and the escape's length.
fn escape(bytes: &[u8]) -> Option<(char, usize)> {
    let letter = match bytes.get(1)? {
        b'u' => {
            let units = bytes.chunks_exact(6).map_while(|escape| {
                let digits = str::from_utf8(escape.strip_prefix(b"\\u")?).ok()?;
                u16::from_str_radix(digits, 16).ok()
            });
            let letter = char::decode_utf16(units).next()?.ok()?;
            return Some((letter, 6 * letter.len_utf16()));
        }
        b'b' => '\u{8}',
        b'f' => '\u{c}',
        b'n' => '\n',
        b'r' => '\r',
        b't' => '\t',
        same @ (b'"' | b'\\' | b'/') => char::from(*same),
        _ => return None,
    };
    Some((letter, 2))
}
