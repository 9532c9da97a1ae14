//! Users' text, made fit for a terminal.

use std::fmt::Write;

use serde::Serialize;

/// Whether a terminal or a line reader would act on this character instead of showing it.
fn is_active(character: char) -> bool {
    character.is_control() || matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// `text` on one line, with control characters spelt out as `\n` or `\u{1b}`.
pub fn escape(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        if is_active(character) {
            escaped.extend(character.escape_default());
        } else {
            escaped.push(character);
        }
    }
    escaped
}

/// `value` as one line of JSON without control characters. Embedded JSON is never parsed, so its
/// numbers keep their exact text.
pub fn json_line(value: &impl Serialize) -> serde_json::Result<String> {
    let json = serde_json::to_string(value)?;
    let mut line = String::with_capacity(json.len() + 1);
    for character in json.chars() {
        match character {
            // In valid JSON these stand only between tokens, and the others only inside strings.
            '\n' | '\r' | '\t' => {}
            _ if is_active(character) => _ = write!(line, "\\u{:04x}", u32::from(character)),
            _ => line.push(character),
        }
    }
    line.push('\n');
    Ok(line)
}

/// Such as `1 item` or `2 items`.
pub fn count(number: u64, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// A duration in its two largest units, such as `3h 5m`.
pub fn rough_span(seconds: u64) -> String {
    match seconds {
        0..60 => format!("{seconds}s"),
        60..3600 => format!("{}m {}s", seconds / 60, seconds % 60),
        3600..86_400 => format!("{}h {}m", seconds / 3600, seconds % 3600 / 60),
        _ => format!("{}d {}h", seconds / 86_400, seconds % 86_400 / 3600),
    }
}

/// Nothing for an absent value.
pub fn optional(value: Option<impl ToString>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use serde_json::Value;
    use serde_json::value::RawValue;

    use super::*;

    #[test]
    fn control_characters_are_spelt_out() {
        assert_eq!(escape("é\n\x1b[2J\u{9b}\u{202e}字"), r"é\n\u{1b}[2J\u{9b}\u{202e}字");
    }

    #[test]
    fn a_json_line_means_what_its_source_did() {
        let source = "{\r\n\t\"a\": 1.50,\n\"b\": \"x\\n\u{9b}\u{7f}\u{2028}\"}";
        let line = json_line(&RawValue::from_string(source.into()).unwrap()).unwrap();
        assert_eq!(line, "{\"a\": 1.50,\"b\": \"x\\n\\u009b\\u007f\\u2028\"}\n");
        let parse = |json| serde_json::from_str::<Value>(json).unwrap();
        assert_eq!(parse(&line), parse(source));
    }
}
