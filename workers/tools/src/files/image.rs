//! Images for the model. Each is checked before it is stored, since a bad one would be sent with every request.

use super::place::Place;
use super::scaler;
use crate::error::{Result, ToolError};
use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use imagesize::{ImageSize, ImageType};
use proto::tools::ToolResult;
use std::fs::File;
use std::io::{BufReader, Read, Seek, Write};
use std::path::Path;

/// As base64 an image must fit a frame. Providers scale one down to far less than this holds.
pub(super) const BYTES_MAX: u64 = 2 << 20;
const _: () = assert!(BYTES_MAX as usize * 4 / 3 < mailbox::FRAME_BYTES_MAX);

/// This is Anthropic's limit.
const SIDE_PIXELS_MAX: usize = 8000;

/// This is enough of a file to tell its format.
const HEADER_BYTES: u64 = 64;

/// About how large the result of [`read`] will be, or `None` if the file is no image, whatever its name says.
pub(crate) fn result_bytes(place: &Place<'_>, path: &Path) -> Option<usize> {
    let file = place.open(path).ok()?;
    let file_bytes = file.metadata().ok()?.len();
    let mut header = Vec::new();
    file.take(HEADER_BYTES).read_to_end(&mut header).ok()?;
    format_of(&header)?;
    base64::encoded_len(file_bytes.min(BYTES_MAX) as usize, true)
}

/// Errors call the file `name`.
pub(crate) fn read(place: &Place<'_>, path: &Path, name: &str) -> Result<ToolResult> {
    read_open(place, place.open(path).map_err(|error| ToolError::cannot("read", name, &error))?, name)
}

fn read_open(place: &Place<'_>, mut file: File, name: &str) -> Result<ToolResult> {
    let cannot_read = |error| ToolError::cannot("read", name, &error);
    let ImageSize { width, height } = imagesize::reader_size(BufReader::new(&file)).map_err(|_| damaged(name))?;
    file.rewind().map_err(cannot_read)?;
    if file.metadata().map_err(cannot_read)?.len() <= BYTES_MAX && width.max(height) <= SIDE_PIXELS_MAX {
        return check(name, &host::files::read_open_capped(file, BYTES_MAX).map_err(cannot_read)?);
    }
    let scaled = scaler::scale_in_child(place, &file, width, height).map_err(|why| {
        ToolError::new(format!(
            "{name} is too large to send, and could not be scaled down: {why}. Make a smaller copy, and read that."
        ))
    })?;
    let mut result = check(name, &scaled)?;
    result.output += &format!("\n[It is a reduced copy. The file has {width} by {height} pixels.]");
    Ok(result)
}

/// Does as [`read`] for an image from an MCP server. This blocks.
pub(crate) fn from_base64(place: &Place<'_>, data: String) -> Result<ToolResult> {
    const NAME: &str = "The server's image";
    let bytes = BASE64.decode(&data).map_err(|_| damaged(NAME))?;
    drop(data);
    if format_of(&bytes).is_none() {
        return Err(ToolError::new(format!("{NAME} is left out, since it is no PNG, JPEG, GIF or WebP.")));
    }
    if let Ok(result) = check(NAME, &bytes) {
        return Ok(result);
    }
    // The scaler reads a file.
    let cannot_scale = |error| ToolError::cannot("scale", "the server's image", &error);
    let mut file = tempfile::tempfile_in(place.home.data()).map_err(cannot_scale)?;
    file.write_all(&bytes).and_then(|()| file.rewind()).map_err(cannot_scale)?;
    drop(bytes);
    read_open(place, file, NAME)
}

fn format_of(bytes: &[u8]) -> Option<&'static str> {
    match imagesize::image_type(bytes).ok()? {
        ImageType::Png => Some("png"),
        ImageType::Jpeg => Some("jpeg"),
        ImageType::Gif => Some("gif"),
        ImageType::Webp => Some("webp"),
        _ => None,
    }
}

fn damaged(name: &str) -> ToolError {
    ToolError::new(format!("{name} begins as an image does, but is damaged."))
}

fn check(name: &str, bytes: &[u8]) -> Result<ToolResult> {
    let format = format_of(bytes).ok_or_else(|| damaged(name))?;
    let ImageSize { width, height } = imagesize::blob_size(bytes).map_err(|_| damaged(name))?;
    if bytes.len() as u64 > BYTES_MAX || width.max(height) > SIDE_PIXELS_MAX {
        return Err(ToolError::new(format!("{name} is too large to send.")));
    }
    if width.min(height) == 0 {
        return Err(damaged(name));
    }
    let mut url = format!("data:image/{format};base64,");
    url.reserve_exact(bytes.len().div_ceil(3) * 4);
    BASE64.encode_string(bytes, &mut url);
    Ok(ToolResult { image: Some(url), ..ToolResult::success(format!("[An image of {width} by {height} pixels.]")) })
}
