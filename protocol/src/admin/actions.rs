//! What operators do to items.

crate::names! {
    /// An operator's action.
    pub enum Verb { Unlock, Abort, Fail, Defer, Cancel, Retry, Resolve, Drop, Edit, Delete, Erase }
}
