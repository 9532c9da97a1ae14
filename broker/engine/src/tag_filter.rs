//! The tag filter: `urgent; +region:*; -blocked`.

use std::str::FromStr;

use botq_protocol::{Refusal, limits};

use crate::fold_case;

/// Terms that must all hold.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct TagFilter {
    pub(crate) wanted: Vec<Pattern>,
    pub(crate) unwanted: Vec<Pattern>,
}

/// Matches a whole tag, with case folded on both sides.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) enum Pattern {
    Exact(String),
    Wild(Vec<Piece>),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Piece {
    Letter(char),
    AnyOne,
    AnyRun,
}

impl TagFilter {
    /// Whether it lets everything pass.
    pub fn is_empty(&self) -> bool {
        self.wanted.is_empty() && self.unwanted.is_empty()
    }

    pub fn matches(&self, tags: &[String]) -> bool {
        let has = |pattern: &Pattern| tags.iter().any(|tag| pattern.matches(&fold_case(tag)));
        self.wanted.iter().all(has) && !self.unwanted.iter().any(has)
    }
}

impl FromStr for TagFilter {
    type Err = Refusal;

    fn from_str(text: &str) -> Result<Self, Refusal> {
        Refusal::check_limit("the tag filter's size in bytes", text.len(), limits::TEXT_BYTES)?;
        let mut filter = Self::default();
        let terms = text.split(';').map(str::trim).filter(|term| !term.is_empty());
        for (term, number) in terms.zip(1..) {
            Refusal::check_limit("the number of tag terms", number, limits::TAGS_PER_ITEM)?;
            let (list, tag) = match term.strip_prefix('-') {
                Some(tag) => (&mut filter.unwanted, tag),
                None => (&mut filter.wanted, term.strip_prefix('+').unwrap_or(term)),
            };
            if tag.is_empty() {
                return Err(Refusal::invalid(format!(
                    "tags: term {number} is a bare {term:?}; write the tag after it, as in {term}urgent"
                )));
            }
            list.push(Pattern::new(&fold_case(tag.trim_start())));
        }
        Ok(filter)
    }
}

impl Pattern {
    pub(crate) fn new(text: &str) -> Self {
        let mut letters = text.chars().peekable();
        let pieces: Vec<Piece> = std::iter::from_fn(|| {
            Some(match letters.next()? {
                '*' if letters.next_if_eq(&'*').is_none() => Piece::AnyRun,
                '?' => Piece::AnyOne,
                letter => Piece::Letter(letter),
            })
        })
        .collect();
        let letter = |piece: &Piece| match piece {
            Piece::Letter(letter) => Some(*letter),
            Piece::AnyOne | Piece::AnyRun => None,
        };
        pieces.iter().map(letter).collect::<Option<_>>().map_or(Self::Wild(pieces), Self::Exact)
    }

    pub(crate) fn matches(&self, folded_tag: &str) -> bool {
        match self {
            Self::Exact(text) => text == folded_tag,
            Self::Wild(pieces) => matches_wild(pieces, folded_tag),
        }
    }
}

/// On a mismatch only the last run grows, so the time is at most the product of the lengths.
fn matches_wild(mut pieces: &[Piece], tag: &str) -> bool {
    let mut letters = tag.chars();
    let mut last_run = None;
    loop {
        if let [Piece::AnyRun, rest @ ..] = pieces {
            pieces = rest;
            last_run = Some((rest, letters.clone()));
            continue;
        }
        let Some(letter) = letters.next() else {
            return pieces.is_empty();
        };
        match (pieces, &mut last_run) {
            ([Piece::AnyOne, rest @ ..], _) => pieces = rest,
            ([Piece::Letter(wanted), rest @ ..], _) if *wanted == letter => pieces = rest,
            (_, Some((after_run, resume))) => {
                resume.next();
                (pieces, letters) = (*after_run, resume.clone());
            }
            (_, None) => return false,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn terms_hold_as_documented() {
        let cases = [
            ("urgent", "Urgent", true),
            ("urgent", "urgently", false),
            (" +a ; b ;", "b a", true),
            ("a;b", "a", false),
            ("-a", "", true),
            ("a; -b", "a b", false),
            ("- b", "b", false),
            ("region:*", "region:", true),
            ("*:e?", "region:EU", true),
            ("*:e?", "region:e", false),
            ("a*b*c", "abxbcxc", true),
            ("a*b*c", "abxbcx", false),
            ("5**", "5*", true),
            ("5**", "55", false),
            ("5***", "5*star", true),
            ("-*", "any", false),
            ("οδος", "ΟΔΟΣ", true),
            ("stra?e", "STRAßE", true),
            ("+-x", "-x", true),
        ];
        for (filter, tags, expected) in cases {
            let tags: Vec<String> = tags.split_whitespace().map(Into::into).collect();
            let matched = filter.parse::<TagFilter>().unwrap().matches(&tags);
            assert_eq!(matched, expected, "{filter:?} on {tags:?}");
        }
    }

    #[test]
    fn a_bare_sign_is_refused_by_place() {
        assert!("a; -".parse::<TagFilter>().unwrap_err().message.contains("term 2"));
    }
}
