use crate::{Refusal, limits};

/// Labels are compared exactly, and typed in lists, so they hold nothing that is easy to overlook.
pub fn check_label(label: &str) -> Result<(), Refusal> {
    Refusal::check_limit("a label's size in bytes", label.len(), limits::NAME_BYTES)?;
    let is_odd = |letter: char| letter.is_control() || letter == ',';
    if label.is_empty() || label.trim() != label || label.contains(is_odd) {
        return Err(Refusal::invalid(format!(
            "{label:?} cannot be a label: give some text, without commas, control characters or \
             spaces at its ends"
        )));
    }
    Ok(())
}
