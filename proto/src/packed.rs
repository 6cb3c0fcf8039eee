//! A value that stays encoded while it is only kept or passed on.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use std::marker::PhantomData;
use std::sync::Arc;

/// It takes one allocation, where a list of hundreds of structs would take thousands, and its clones share that.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(bound = "")]
pub struct Packed<T> {
    bytes: Arc<[u8]>,
    value: PhantomData<T>,
}

impl<T: Serialize + DeserializeOwned> Packed<T> {
    /// This fails for a path that is not UTF-8.
    pub fn of(value: &T) -> postcard::Result<Self> {
        let bytes = postcard::to_extend(value, Vec::new())?;
        Ok(Self { bytes: bytes.into(), value: PhantomData })
    }

    pub fn unpack(&self) -> T {
        postcard::from_bytes(&self.bytes).expect("a process with the same protocol number packed this type")
    }
}
