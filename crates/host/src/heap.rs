//! Who allocated the live heap.
//!
//! Each allocation carries two trailing bytes that name its [`Owner`], so the figures hold in a release build and
//! include leaks that no gauge counts.

use crate::platform;
use domain::SessionId;
use proto::status::Allocation;
use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::ffi::OsStr;
use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

/// More than a process has actors. Slot 0 is for whatever has no owner, and for owners past the limit.
const SLOTS: usize = 8192;

/// An index into [`LIVE`], as an allocation's trailer holds it.
type Slot = u16;
const TRAILER_BYTES: usize = size_of::<Slot>();

static LIVE: [AtomicUsize; SLOTS] = [const { AtomicUsize::new(0) }; SLOTS];

/// Indexed by slot, less one.
static NAMES: Mutex<Vec<Name>> = Mutex::new(Vec::new());

thread_local! {
    static CURRENT: Cell<Slot> = const { Cell::new(0) };
}

struct Name {
    owner: &'static str,
    session: Option<SessionId>,
    slot: Weak<Slot>,
}

fn names() -> MutexGuard<'static, Vec<Name>> {
    NAMES.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The system's allocator, with accounting.
pub struct Accounted;

fn with_trailer(size: usize, layout: Layout) -> Option<Layout> {
    Layout::from_size_align(size + TRAILER_BYTES, layout.align()).ok()
}

impl Accounted {
    /// # Safety
    /// `block` is null or holds `size` bytes and a trailer.
    unsafe fn charge(block: *mut u8, size: usize, slot: Slot) -> *mut u8 {
        if !block.is_null() {
            // SAFETY: the trailer is within the block.
            unsafe { block.add(size).cast::<Slot>().write_unaligned(slot) };
            LIVE[usize::from(slot)].fetch_add(size, Relaxed);
        }
        block
    }
}

// SAFETY: every block comes from `System` with a trailer added, and goes back to it with the same layout.
unsafe impl GlobalAlloc for Accounted {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let Some(outer) = with_trailer(layout.size(), layout) else { return std::ptr::null_mut() };
        // SAFETY: `outer` is not empty and has room for the trailer.
        unsafe { Self::charge(System.alloc(outer), layout.size(), CURRENT.get()) }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        let Some(outer) = with_trailer(layout.size(), layout) else { return std::ptr::null_mut() };
        // SAFETY: as in `alloc`.
        unsafe { Self::charge(System.alloc_zeroed(outer), layout.size(), CURRENT.get()) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the block was made above from this layout, so the larger layout is valid and the trailer is set.
        unsafe {
            LIVE[usize::from(block.add(layout.size()).cast::<Slot>().read_unaligned())]
                .fetch_sub(layout.size(), Relaxed);
            System.dealloc(block, Layout::from_size_align_unchecked(layout.size() + TRAILER_BYTES, layout.align()));
        }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        let Some(outer) = with_trailer(size, layout) else { return std::ptr::null_mut() };
        // SAFETY: as in `dealloc`; on failure the old block and its trailer are untouched.
        unsafe {
            let slot = block.add(layout.size()).cast::<Slot>().read_unaligned();
            let old = Layout::from_size_align_unchecked(layout.size() + TRAILER_BYTES, layout.align());
            let moved = System.realloc(block, old, outer.size());
            if !moved.is_null() {
                LIVE[usize::from(slot)].fetch_sub(layout.size(), Relaxed);
            }
            Self::charge(moved, size, slot)
        }
    }
}

/// An actor or a subsystem to which allocations are charged.
#[derive(Clone)]
pub struct Owner(Arc<Slot>);

impl Owner {
    pub fn new(owner: &'static str, session: Option<SessionId>) -> Self {
        /// What an ended owner leaves in shared tables. More than this is a leak, and keeps its name while it can.
        const RESIDUE_BYTES: usize = 4 << 10;
        let mut names = names();
        let live = |index: &usize| LIVE[index + 1].load(Relaxed);
        let full = names.len() == SLOTS - 1;
        let free = (0..names.len()).filter(|index| names[*index].slot.strong_count() == 0).min_by_key(live);
        let index = match free.filter(|index| full || live(index) < RESIDUE_BYTES) {
            Some(index) => index,
            None if full => return Self(Arc::new(0)),
            None => names.len(),
        };
        let slot = Arc::new(index as Slot + 1);
        let name = Name { owner, session, slot: Arc::downgrade(&slot) };
        match names.get_mut(index) {
            Some(old) => *old = name,
            None => names.push(name),
        }
        Self(slot)
    }

    /// Charges this owner for whatever `work` allocates.
    pub fn run<T>(&self, work: impl FnOnce() -> T) -> T {
        struct Restore(Slot);
        impl Drop for Restore {
            fn drop(&mut self) {
                CURRENT.set(self.0);
            }
        }
        let _restore = Restore(CURRENT.replace(*self.0));
        work()
    }

    /// Charges this owner for whatever `future` allocates, each time it is polled.
    pub fn drive<F: Future>(&self, future: F) -> impl Future<Output = F::Output> + use<F> {
        let owner = self.clone();
        let mut future = self.run(|| Box::pin(future));
        std::future::poll_fn(move |context| owner.run(|| future.as_mut().poll(context)))
    }

    pub fn live_bytes(&self) -> u64 {
        LIVE[usize::from(*self.0)].load(Relaxed) as u64
    }
}

/// The live heap by owner, largest first. It adds up to all that `malloc` has handed out.
pub fn allocations() -> Vec<Allocation> {
    let live = |slot: usize| LIVE[slot].load(Relaxed) as u64;
    let mut all = vec![Allocation { owner: "runtime".into(), session: None, bytes: live(0) }];
    all.extend(names().iter().enumerate().map(|(index, name)| Allocation {
        owner: if name.slot.strong_count() == 0 { format!("{} (ended)", name.owner) } else { name.owner.into() },
        session: name.session.clone(),
        bytes: live(index + 1),
    }));
    let foreign = platform::malloc_bytes().saturating_sub(all.iter().map(|allocation| allocation.bytes).sum());
    all.push(Allocation { owner: "C libraries and malloc's overhead".into(), session: None, bytes: foreign });
    all.retain(|allocation| allocation.bytes > 0);
    all.sort_by_key(|allocation| std::cmp::Reverse(allocation.bytes));
    all
}

/// Sets the allocator up to give memory back. Call it first.
pub fn tune() {
    platform::tune_malloc();
}

/// Does for a worker what it cannot do for itself in [`tune`]. A setting of the user's own is left as it is.
pub fn tune_worker(command: &mut Command) {
    if let Some((name, value)) = platform::MALLOC_SETTING
        && std::env::var_os(name).is_none()
        && !command.get_envs().any(|(given, _)| given == name)
    {
        command.env(name, value);
    }
}

/// Whether [`tune_worker`] has set this variable. It is not for the user's programs.
pub(crate) fn is_own_setting(name: &OsStr, value: &OsStr) -> bool {
    platform::MALLOC_SETTING.is_some_and(|(own_name, own_value)| name == own_name && value == own_value)
}

/// Returns the free pages of the heap and of the stack to the system.
pub fn trim() {
    platform::trim_malloc();
    platform::trim_stack();
}

#[cfg(test)]
mod tests {
    use super::*;

    #[global_allocator]
    static HEAP: Accounted = Accounted;

    #[test]
    fn a_users_own_setting_for_the_allocator_is_kept() {
        let Some((name, _)) = platform::MALLOC_SETTING else { return };
        #[expect(clippy::disallowed_methods, reason = "it is never started")]
        let mut command = Command::new("worker");
        command.env(name, "the user's");
        tune_worker(&mut command);
        assert_eq!(command.get_envs().collect::<Vec<_>>(), [(name.as_ref(), Some("the user's".as_ref()))]);
    }

    #[test]
    fn a_block_is_charged_to_its_maker_until_it_is_freed() {
        let maker = Owner::new("maker", None);
        let other = Owner::new("other", None);
        let mut block = maker.run(|| vec![0u8; 50_000]);
        assert_eq!(maker.live_bytes(), 50_000);
        other.run(|| block.reserve_exact(20_000));
        assert_eq!((maker.live_bytes(), other.live_bytes()), (70_000, 0));
        drop(block);
        assert_eq!(maker.live_bytes(), 0);

        std::mem::forget(maker.run(|| vec![0u8; 90_000]));
        drop(maker);
        let _next = Owner::new("next", None);
        assert!(allocations().iter().any(|found| found.owner == "maker (ended)" && found.bytes == 90_000));
    }
}
