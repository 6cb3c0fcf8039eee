//! Decides which sections come first, and in what order.

use crate::list::Use;
use crate::objects::{Objects, Section, SectionId};
use crate::{Fingerprint, List};
use anyhow::Result;
use std::collections::{BTreeMap, BTreeSet, HashSet};

/// A table larger than this is left where it is. Little of it may be read, and it would push the small constants apart.
const LARGEST_CONSTANT_BYTES: u64 = 8 << 10;

/// The parts of the program that are mapped from its file.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Area {
    Code,
    Constants,
    /// Constants that hold addresses.
    Tables,
}

impl Area {
    pub(crate) const ALL: [Self; 3] = [Self::Code, Self::Constants, Self::Tables];

    /// The name of the linker's output section, with which the names of its input sections begin.
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Code => ".text",
            Self::Constants => ".rodata",
            Self::Tables => ".data.rel.ro",
        }
    }

    pub(crate) fn of(section: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|area| section.starts_with(area.name()))
    }
}

/// For each scene in turn, its functions and what they lead to. A section is in the first scene that needs it.
pub(crate) fn order(objects: &Objects, list: &List) -> Result<Vec<BTreeSet<SectionId>>> {
    let mut scenes: BTreeMap<usize, BTreeSet<SectionId>> = BTreeMap::new();
    for id in objects.section_ids() {
        if let Some(Use::Scene(scene)) = use_of(&objects.section(id)?, list) {
            scenes.entry(scene).or_default().insert(id);
        }
    }
    let mut seen = HashSet::new();
    for sections in scenes.values_mut() {
        add_what_they_lead_to(objects, list, sections, &mut seen)?;
    }
    Ok(scenes.into_values().collect())
}

/// `None` if the section is not code.
fn use_of(section: &Section, list: &List) -> Option<Use> {
    let is_code = Area::of(section.name) == Some(Area::Code);
    is_code.then(|| list.use_of(Fingerprint::of(section.object.name, section.name)))
}

/// Most constants have no name that lasts, so they are found through the code that refers to them. So is a function
/// that is newer than the list: if it does run, it would cost a whole block anywhere else.
fn add_what_they_lead_to(
    objects: &Objects,
    list: &List,
    sections: &mut BTreeSet<SectionId>,
    seen: &mut HashSet<SectionId>,
) -> Result<()> {
    let mut to_visit: Vec<_> = sections.iter().copied().collect();
    while let Some(id) = to_visit.pop() {
        for referred in objects.references(id)? {
            if !seen.insert(referred) {
                continue;
            }
            let section = objects.section(referred)?;
            let belongs = match use_of(&section, list) {
                Some(function) => function == Use::Unknown,
                None => section.bytes <= LARGEST_CONSTANT_BYTES,
            };
            if belongs {
                sections.insert(referred);
                to_visit.push(referred);
            }
        }
    }
    Ok(())
}
