//! The releases that have records, and which of them the binary under test must honour.

use super::{RELEASED_BINARY, folder, sandbox};
use std::path::PathBuf;

#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(crate) enum Release {
    V0_1_0,
    V0_2_0,
}

impl Release {
    /// The oldest is first.
    const ALL: [Self; 2] = [Self::V0_1_0, Self::V0_2_0];

    pub(crate) fn version(self) -> &'static str {
        match self {
            Self::V0_1_0 => "0.1.0",
            Self::V0_2_0 => "0.2.0",
        }
    }

    /// A file or folder of what was recorded from this release.
    pub(crate) fn path(self, name: &str) -> PathBuf {
        folder().join(self.version()).join(name)
    }

    /// Today's binary honours every release. A released one honours itself and those before it.
    pub(crate) fn honoured() -> Vec<Self> {
        let Some(named) = Self::named() else { return Self::ALL.into() };
        Self::ALL.into_iter().filter(|release| *release <= named).collect()
    }

    /// Those of [`Self::honoured`] that have what `first` brought.
    pub(crate) fn honoured_since(first: Self) -> Vec<Self> {
        Self::honoured().into_iter().filter(|release| *release >= first).collect()
    }

    /// A record that was made from today's binary would prove nothing, so a released one has to be named.
    pub(crate) fn to_record() -> Self {
        Self::named().unwrap_or_else(|| panic!("set {RELEASED_BINARY} to the released binary"))
    }

    fn named() -> Option<Self> {
        std::env::var_os(RELEASED_BINARY)?;
        let printed = sandbox().run(&["--version"]).ok();
        let version = printed.trim().trim_start_matches("skein ");
        let release = Self::ALL.into_iter().find(|release| release.version() == version);
        Some(release.unwrap_or_else(|| panic!("add {version} to `Release`")))
    }
}
