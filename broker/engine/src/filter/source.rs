//! One filter's text, and errors that point into it.

use std::fmt::Display;

use botq_protocol::Refusal;

#[derive(Clone, Copy)]
pub struct Source<'a> {
    pub name: &'a str,
    pub text: &'a str,
}

impl<'a> Source<'a> {
    /// The parts between commas, trimmed.
    pub fn parts(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        self.text.split(',').map(str::trim)
    }

    pub fn list<T>(&self, read: impl Fn(&str) -> Result<T, Refusal>) -> Result<Vec<T>, Refusal> {
        self.parts().map(|part| read(part).map_err(|why| self.refuse(part, why))).collect()
    }

    /// `part` is a slice of the text.
    pub fn refuse(&self, part: &str, why: impl Display) -> Refusal {
        let offset = part.as_ptr().addr().saturating_sub(self.text.as_ptr().addr());
        let column = 1 + self.text.char_indices().take_while(|(at, _)| *at < offset).count();
        let Self { name, text } = self;
        Refusal::invalid(format!("{name}, at character {column} of \"{text:.80}\": {why}"))
    }
}
