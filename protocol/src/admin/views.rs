//! Saved views: sets of filters with a name.

use super::Filter;

super::arguments! {
    /// Lists views by name.
    pub struct ListViews {
        /// The `next` of the page before.
        pub cursor: Option<String>,
    }

    /// One view.
    pub struct GetView {
        pub name: String,
    }

    /// Makes a view, or replaces the one of this name. Replies with the view as saved.
    pub struct SaveView {
        pub name: String,
        pub filter: Filter,
        /// Check it, and save nothing.
        #[serde(default)]
        pub dry_run: bool,
    }

    /// Replies with the view as it was.
    pub struct DeleteView {
        pub name: String,
        #[serde(default)]
        pub dry_run: bool,
    }
}

super::replies! {
    pub struct ViewList {
        pub views: Vec<View>,
        pub next: Option<String>,
    }

    pub struct View {
        pub name: String,
        pub filter: Filter,
        pub saved: crate::Time,
        pub saved_by: String,
    }
}
