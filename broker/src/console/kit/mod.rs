//! What pages are made of. Text is escaped by `maud`; nothing here marks a user's text as markup.

mod chart;
mod choices;
mod field;
mod form;
mod layout;
mod link;
mod parts;
mod schema;
mod text;

pub use chart::{Chart, Expectation, Series};
pub use choices::*;
pub use field::{Field, Kind};
pub use form::Form;
pub use layout::Page;
pub use link::Link;
pub use parts::*;
pub use schema::fields_of;
pub use text::*;
