//! Looks at what the draft is to bring with it: dropped images, lines of files, and the changes for a review.

use super::clipboard_image;
use super::input::{Cx, Input};
use crate::app::Message;
use crate::app::dropped::{self, Image, ImageSource};
use domain::text::size;
use domain::{CommandTerms, PromptKind};
use host::{Home, files};
use imagesize::ImageType;
use proto::Grant;
use std::fs::File;
use std::io::{self, BufReader, Read, Seek};
use std::path::{Path, PathBuf};
use std::time::Duration;

/// These are the most that the `read` tool scales down.
pub(super) const IMAGE_BYTES_MAX: u64 = 128 << 20;
const IMAGE_PIXELS_MAX: usize = 64_000_000;

/// This is enough of a file to tell its format.
const HEADER_BYTES: u64 = 64;

/// Keys wait meanwhile, and a file may be on a mount that has stopped answering.
const LOOKING_TIME: Duration = Duration::from_secs(6);

const IMAGE_EXTENSIONS: [&str; 5] = ["png", "jpg", "jpeg", "gif", "webp"];

/// `None` if it has not ended in time.
async fn look<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Option<T> {
    tokio::time::timeout(LOOKING_TIME, tokio::task::spawn_blocking(work)).await.ok()?.ok()
}

pub(super) fn check_draft(
    manner: PromptKind,
    text: String,
    command: Option<Box<CommandTerms>>,
    grant: Grant,
    cx: &mut Cx,
) {
    let first_fault = move || client::preflight::fault(&grant, &text, command.as_deref());
    let renderer = cx.address();
    let check = async move {
        // If this takes too long the draft is sent, since the session looks again.
        let fault = look(first_fault).await.flatten();
        let _ = renderer.send(Input::Message(Message::DraftChecked(manner, fault))).await;
    };
    cx.spawn(check).detach();
}

pub(super) fn find_images(source: ImageSource, home: Home, grant: Grant, cx: &mut Cx) {
    let wanted = source.clone();
    let find = move || match wanted {
        ImageSource::Clipboard => clipboard_image::keep(&home, &grant).map(|image| vec![image]),
        ImageSource::Dropped(pasted) => dropped_images(&pasted, &home, &grant),
    };
    let renderer = cx.address();
    let answer = async move {
        let images = look(find).await.unwrap_or_else(|| Err("No image was attached: reading it took too long.".into()));
        let _ = renderer.send(Input::Message(Message::Images(source, images))).await;
    };
    cx.spawn(answer).detach();
}

/// There are none if the paste is only text.
fn dropped_images(pasted: &str, home: &Home, grant: &Grant) -> Result<Vec<Image>, String> {
    let readings = dropped::readings(pasted);
    let on_disk = |paths: &Vec<String>| paths.iter().map(|path| find_file(path, grant)).collect::<Option<Vec<_>>>();
    let Some(paths) = readings.iter().find_map(on_disk) else {
        let is_named_as_image = |path: &&String| {
            path.rsplit_once('.').is_some_and(|(_, end)| IMAGE_EXTENSIONS.contains(&end.to_lowercase().as_str()))
        };
        return match readings.iter().flatten().filter(is_named_as_image).find(|path| find_file(path, grant).is_none()) {
            Some(path) => Err(format!("The path stays as text, since this machine has no file {path}.")),
            None => Ok(Vec::new()),
        };
    };
    let image_at = |path: &String| {
        let name = path.rsplit('/').next().unwrap_or_default();
        match check_image(Path::new(path)).and_then(|()| lasting_path(path, home)) {
            Ok(path) => Ok(Image { path, name: name.into() }),
            Err(error) if error.kind() == io::ErrorKind::InvalidData => Err(format!(
                "The path stays as text, since {name} is not an image: {error}. @ before a path attaches text."
            )),
            Err(error) => Err(format!("The path stays as text, since {name} cannot be attached: {error}.")),
        }
    };
    paths.iter().map(image_at).collect()
}

fn find_file(path: &str, grant: &Grant) -> Option<String> {
    let path = match path.strip_prefix("~/") {
        Some(rest) => format!("{}/{rest}", grant.variable("HOME")?),
        None => path.into(),
    };
    // macOS puts a narrow space before a screenshot's AM or PM, which becomes a plain one in some pastes.
    let narrowed = path.replace(" AM", "\u{202f}AM").replace(" PM", "\u{202f}PM");
    [path, narrowed].into_iter().find(|path| Path::new(path).is_file())
}

/// The error is of the kind `InvalidData` if the file is no image at all.
pub(super) fn check_image(path: &Path) -> io::Result<()> {
    let mut file = files::open_regular(path)?;
    let mut header = Vec::new();
    (&file).take(HEADER_BYTES).read_to_end(&mut header)?;
    if !matches!(
        imagesize::image_type(&header),
        Ok(ImageType::Png | ImageType::Jpeg | ImageType::Gif | ImageType::Webp)
    ) {
        return Err(io::Error::new(io::ErrorKind::InvalidData, "it is no PNG, JPEG, GIF or WebP"));
    }
    if file.metadata()?.len() > IMAGE_BYTES_MAX {
        return Err(io::Error::other(format!("it is over {}; make a smaller copy", size(IMAGE_BYTES_MAX))));
    }
    file.rewind()?;
    let sides = imagesize::reader_size(BufReader::new(file)).map_err(|_| io::Error::other("it is damaged"))?;
    if sides.width.saturating_mul(sides.height) > IMAGE_PIXELS_MAX {
        let millions = IMAGE_PIXELS_MAX / 1_000_000;
        return Err(io::Error::other(format!("it has over {millions} million pixels; make a smaller copy")));
    }
    Ok(())
}

/// A prompt cannot name a path with a quote in it, and macOS deletes a screenshot soon after its thumbnail is dragged.
fn lasting_path(path: &str, home: &Home) -> io::Result<String> {
    if !path.contains(['"', '\n']) && !path.contains("/TemporaryItems/") {
        return Ok(path.into());
    }
    let (copy, mut file) = new_file(home)?;
    if let Err(error) = io::copy(&mut files::open_regular(path.as_ref())?.take(IMAGE_BYTES_MAX), &mut file) {
        let _ = std::fs::remove_file(&copy);
        return Err(error);
    }
    Ok(copy.display().to_string())
}

/// It lies among the captured output, and goes with age as that does.
pub(super) fn new_file(home: &Home) -> io::Result<(PathBuf, File)> {
    let path = home.output().join(host::new_id("image"));
    let file = files::open_private(&path, File::options().write(true))?;
    Ok((path, file))
}
