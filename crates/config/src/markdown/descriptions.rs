//! How much of the descriptions of agents and skills travels with each prompt and request.

use domain::text::one_line;

/// Some 3,000 tokens for the subagents, and as many for the skills.
const BYTES_MAX: usize = 12 << 10;

/// Less than this says little more than a name does.
const EACH_BYTES_MIN: usize = 150;

/// Cuts descriptions until they fit together, or else empties them. Each comes with whether it has been cut.
pub(super) fn abridge(mut descriptions: Vec<(&mut String, &mut bool)>) {
    descriptions.sort_by_key(|(description, _)| description.len());
    let total: usize = descriptions.iter().map(|(description, _)| description.len()).sum();
    let has_room_for_each = total <= BYTES_MAX || descriptions.len() * EACH_BYTES_MIN <= BYTES_MAX;
    let mut room = BYTES_MAX;
    let mut left = descriptions.len();
    for (description, is_abridged) in descriptions {
        let share = room / left;
        if !has_room_for_each || description.len() > share {
            *description = if has_room_for_each { one_line(description, share) } else { String::new() };
            *is_abridged = true;
        }
        room = room.saturating_sub(description.len());
        left -= 1;
    }
}
