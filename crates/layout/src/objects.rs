//! The objects of a link, and which of their sections refer to which.

use crate::inputs::InputFile;
use anyhow::{Context, Result};
use object::read::archive::ArchiveFile;
use object::read::elf::ElfFile64;
use object::{Object as _, ObjectSection, ObjectSymbol, RelocationTarget};
use std::collections::HashMap;

pub(crate) struct Object<'a> {
    pub(crate) archive: Option<&'a str>,
    pub(crate) name: &'a str,
    elf: ElfFile64<'a>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct SectionId {
    object: usize,
    section: usize,
}

pub(crate) struct Section<'a> {
    pub(crate) object: &'a Object<'a>,
    pub(crate) name: &'a str,
    pub(crate) bytes: u64,
}

pub(crate) struct Objects<'a> {
    objects: Vec<Object<'a>>,
    /// Where each global symbol is defined.
    definitions: HashMap<&'a [u8], SectionId>,
}

impl<'a> Objects<'a> {
    pub(crate) fn parse(files: &'a [InputFile]) -> Result<Self> {
        let mut objects = Vec::new();
        for file in files {
            objects.extend(objects_in(file).with_context(|| format!("cannot read {}", file.name))?);
        }
        let mut definitions = HashMap::new();
        for (number, object) in objects.iter().enumerate() {
            for symbol in object.elf.symbols().filter(ObjectSymbol::is_global) {
                if let Some(section) = symbol.section_index() {
                    definitions.entry(symbol.name_bytes()?).or_insert(SectionId { object: number, section: section.0 });
                }
            }
        }
        Ok(Self { objects, definitions })
    }

    pub(crate) fn section_ids(&self) -> impl Iterator<Item = SectionId> {
        self.objects.iter().enumerate().flat_map(|(number, object)| {
            object.elf.sections().map(move |section| SectionId { object: number, section: section.index().0 })
        })
    }

    pub(crate) fn section(&self, id: SectionId) -> Result<Section<'_>> {
        let object = &self.objects[id.object];
        let section = object.elf.section_by_index(object::SectionIndex(id.section))?;
        Ok(Section { object, name: section.name()?, bytes: section.size() })
    }

    /// The sections that this one has an address in.
    pub(crate) fn references(&self, id: SectionId) -> Result<Vec<SectionId>> {
        let elf = &self.objects[id.object].elf;
        let mut found = Vec::new();
        for (_, relocation) in elf.section_by_index(object::SectionIndex(id.section))?.relocations() {
            let RelocationTarget::Symbol(index) = relocation.target() else { continue };
            let symbol = elf.symbol_by_index(index)?;
            match symbol.section_index() {
                Some(section) => found.push(SectionId { object: id.object, section: section.0 }),
                None => found.extend(self.definitions.get(symbol.name_bytes()?)),
            }
        }
        Ok(found)
    }
}

fn objects_in(file: &InputFile) -> Result<Vec<Object<'_>>> {
    let bytes = &file.bytes[..];
    if file.name.ends_with(".o") {
        return Ok(vec![Object { archive: None, name: &file.name, elf: ElfFile64::parse(bytes)? }]);
    }
    let mut objects = Vec::new();
    for member in ArchiveFile::parse(bytes)?.members() {
        let member = member?;
        let name = str::from_utf8(member.name())?;
        // An rlib also holds its crate's metadata.
        if name.ends_with(".o") {
            objects.push(Object { archive: Some(&file.name), name, elf: ElfFile64::parse(member.data(bytes)?)? });
        }
    }
    Ok(objects)
}
