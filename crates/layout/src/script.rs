//! Writes an order of sections as a script for lld.

use crate::objects::{Object, Objects, SectionId};
use crate::plan::Area;
use anyhow::Result;
use std::collections::BTreeSet;
use std::fmt::Write;

/// All else about the program's layout stays as lld would have it.
pub(crate) fn write(objects: &Objects, scenes: &[BTreeSet<SectionId>]) -> Result<String> {
    let mut script = String::from("OVERWRITE_SECTIONS {\n");
    for area in Area::ALL {
        let name = area.name();
        writeln!(script, "{name} : {{")?;
        for scene in scenes {
            write_scene(&mut script, objects, scene, area)?;
        }
        writeln!(script, "*({name} {name}.*)\n}}")?;
    }
    Ok(script + "}\n")
}

/// One line for each object, since lld goes through every section of the link for each line.
fn write_scene(script: &mut String, objects: &Objects, scene: &BTreeSet<SectionId>, area: Area) -> Result<()> {
    let mut sections = scene.iter().map(|id| objects.section(*id)).collect::<Result<Vec<_>>>()?;
    sections.retain(|section| Area::of(section.name) == Some(area));
    for of_one_object in sections.chunk_by(|first, second| std::ptr::eq(first.object, second.object)) {
        write!(script, "{}(", file_pattern(of_one_object[0].object))?;
        for section in of_one_object {
            write!(script, " \"{}\"", section.name)?;
        }
        writeln!(script, " )")?;
    }
    Ok(())
}

fn file_pattern(object: &Object) -> String {
    match object.archive {
        Some(archive) => format!("*/{archive}:{}", object.name),
        None => format!("*/{}", object.name),
    }
}
