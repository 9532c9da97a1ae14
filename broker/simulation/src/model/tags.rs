//! The tag filter, matched by trying every way.

/// `filter` must be one that a queue accepts.
pub fn passes_tag_filter(filter: &str, tags: &[String]) -> bool {
    let letters = |text: &str| Vec::from_iter(text.to_lowercase().chars());
    filter.split(';').map(str::trim).filter(|term| !term.is_empty()).all(|term| {
        let pattern = letters(term.strip_prefix(['+', '-']).unwrap_or(term).trim());
        tags.iter().any(|tag| fits(&pattern, &letters(tag))) != term.starts_with('-')
    })
}

fn fits(pattern: &[char], tag: &[char]) -> bool {
    match (pattern, tag) {
        ([], _) => tag.is_empty(),
        (['*', '*', rest @ ..], _) => tag.first() == Some(&'*') && fits(rest, &tag[1..]),
        (['*', rest @ ..], _) => (0..=tag.len()).any(|skipped| fits(rest, &tag[skipped..])),
        ([wanted, rest @ ..], [letter, after @ ..]) => {
            (*wanted == '?' || wanted == letter) && fits(rest, after)
        }
        (_, []) => false,
    }
}
