use std::borrow::Cow;

/// `text` with letter case removed, in any script. Each character stays one character.
pub fn fold_case(text: &str) -> Cow<'_, str> {
    if text.bytes().all(|byte| byte.is_ascii() && !byte.is_ascii_uppercase()) {
        Cow::Borrowed(text)
    } else if text.is_ascii() {
        Cow::Owned(text.to_ascii_lowercase())
    } else {
        Cow::Owned(text.chars().map(fold_char).collect())
    }
}

/// Goes by way of upper case, which joins letters with two lower cases, such as σ and ς.
fn fold_char(letter: char) -> char {
    let mut upper = letter.to_uppercase();
    let upper = if upper.len() == 1 { upper.next() } else { None }.unwrap_or(letter);
    upper.to_lowercase().next().unwrap_or(letter)
}
