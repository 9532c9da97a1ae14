use crate::{Refusal, limits};

pub fn check_label(label: &str) -> Result<(), Refusal> {
    check_word("label", label)
}

/// For names that are compared exactly, and typed in lists: they hold nothing that is easy to overlook.
pub fn check_word(noun: &str, word: &str) -> Result<(), Refusal> {
    if word.len() > limits::NAME_BYTES {
        Refusal::check_limit(&format!("a {noun}'s size in bytes"), word.len(), limits::NAME_BYTES)?;
    }
    let is_odd = |letter: char| letter.is_control() || letter == ',';
    if word.is_empty() || word.trim() != word || word.contains(is_odd) {
        return Err(Refusal::invalid(format!(
            "{word:?} cannot be a {noun}: give some text, without commas, control characters or \
             spaces at its ends"
        )));
    }
    Ok(())
}
