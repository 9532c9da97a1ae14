/// Stands where text was erased.
pub(crate) const ERASED: &str = "[erased]";
