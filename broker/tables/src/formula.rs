//! The apostrophe that keeps a spreadsheet from running a CSV cell as a formula.

/// Whether a cell is written behind an apostrophe. One that only looks guarded is guarded too, so
/// that [`unguard`] gives back exactly what was written.
pub fn needs_guard(cell: &str) -> bool {
    let bare = cell.trim_start_matches('\'');
    let starts_formula =
        bare.starts_with(['\t', '\r']) || bare.trim_start().starts_with(['=', '+', '-', '@']);
    starts_formula && !is_negative_number(bare)
}

pub fn unguard(cell: &str) -> &str {
    cell.strip_prefix('\'').filter(|rest| needs_guard(rest)).unwrap_or(cell)
}

fn is_negative_number(cell: &str) -> bool {
    let Some(number) = cell.strip_prefix('-') else { return false };
    let (digits, exponent) = number.split_once(['e', 'E']).unwrap_or((number, "0"));
    digits.contains(|c: char| c.is_ascii_digit())
        && digits.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'.' | b','))
        && exponent.parse::<i16>().is_ok()
}
