//! Prints `daily.txt`. Each line of its input has a scene, an object and a section, with tabs between them.

use anyhow::{Result, bail};
use skein_layout::{Fingerprint, List};

fn main() -> Result<()> {
    let mut list = List::default();
    for line in std::io::stdin().lines() {
        let line = line?;
        let fields: Vec<_> = line.split('\t').collect();
        let [scene, object, section] = fields[..] else { bail!("`{line}` does not have three fields") };
        list.add(scene, Fingerprint::of(object, section));
    }
    print!("{list}");
    Ok(())
}
