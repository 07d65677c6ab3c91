//! The axes and the voxel size of a stack, as ImageJ, OME-TIFF and tifffile store them in
//! `ImageDescription`.

use serde_json::{Map, Value};

use crate::files::calibration::{UNKNOWN_AXIS, VoxelSize, get_unit_length};
use crate::files::imagej::ImagejDescription;

/// The program whose convention a description follows.
pub enum Convention {
    ImageJ(ImagejDescription),
    /// It holds the XML.
    Ome(String),
    Tifffile,
}

/// The letter and the length of each axis, slowest first.
type Axes = Vec<(char, usize)>;

pub struct StackDescription {
    pub convention: Convention,
    /// The axes over the pages, without those of length 1.
    pub axes: Axes,
}

impl StackDescription {
    /// Parses the description of a file whose pages have `size` and `channel_count`.
    pub fn parse(description: &[u8], size: [usize; 2], channel_count: usize) -> Option<Self> {
        let text = String::from_utf8_lossy(description);
        let (mut axes, convention) = if let Some(imagej) = ImagejDescription::parse(description) {
            (imagej.get_axes(), Convention::ImageJ(imagej))
        } else if text.contains("<OME") {
            (parse_ome_axes(&text, channel_count).unwrap_or_default(), Convention::Ome(text.into()))
        } else {
            let page_len = size[0] * size[1] * channel_count;
            (parse_tifffile_axes(description, page_len)?, Convention::Tifffile)
        };
        axes.retain(|&(_, len)| len != 1);
        Some(Self { convention, axes })
    }

    pub fn page_count(&self) -> usize {
        self.axes.iter().fold(1, |count, &(_, len)| count.saturating_mul(len))
    }

    /// Returns the voxel size if the file has one, in a known unit. `resolution` is the pixels for each
    /// unit, `[y, x]`.
    pub fn get_voxel_size(&self, resolution: Option<[f64; 2]>) -> Option<VoxelSize> {
        // The spacing along `[z, y, x]`, and the length of its unit.
        let lengths: [Option<(f64, f64)>; 3] = match &self.convention {
            Convention::ImageJ(description) => {
                let unit: String = description.get_value("unit")?;
                let [y, x] = resolution.unwrap_or([1.0; 2]).map(f64::recip);
                // ImageJ omits a spacing of 1.
                let z = description.get_value("spacing").unwrap_or(1.0);
                [(z, "zunit"), (y, "yunit"), (x, "unit")].map(|(spacing, key)| {
                    let unit = description.get_value(key).unwrap_or_else(|| unit.clone());
                    Some((spacing, get_unit_length(&unit)?))
                })
            }
            Convention::Ome(text) => ['Z', 'Y', 'X'].map(|name| {
                let spacing = find_attribute(text, &format!("PhysicalSize{name}"))?.parse().ok()?;
                let unit = find_attribute(text, &format!("PhysicalSize{name}Unit"));
                Some((spacing, get_unit_length(unit.unwrap_or("um"))?))
            }),
            Convention::Tifffile => return None,
        };
        let (_, unit_length) = lengths[2]?;
        let [z, y, x] = lengths.map(|length| {
            let spacing = length.map(|(spacing, unit)| spacing.abs() * (unit / unit_length));
            spacing.filter(|spacing| spacing.is_normal())
        });
        let has_slices = self.axes.iter().any(|&(name, _)| name == 'Z');
        let slice_spacing = z.filter(|_| has_slices);
        Some(VoxelSize { pixel_spacing: [y?, x?], slice_spacing, unit_length })
    }
}

/// Returns the value of the first XML attribute with this `name`.
fn find_attribute<'a>(text: &'a str, name: &str) -> Option<&'a str> {
    let (_, value) = text.split_once(&format!(" {name}="))?;
    value.split(['"', '\'']).nth(1)
}

/// Reads the attributes of the first `Pixels` element.
fn parse_ome_axes(text: &str, channel_count: usize) -> Option<Axes> {
    let parse_axis = |name: char| {
        let len: usize = find_attribute(text, &format!("Size{name}"))?.parse().ok()?;
        // `SizeC` includes the samples of each pixel.
        Some((name, if name == 'C' { len / channel_count } else { len }))
    };
    find_attribute(text, "DimensionOrder")?
        .strip_prefix("XY")?
        .chars()
        .rev()
        .map(parse_axis)
        .collect()
}

fn parse_tifffile_object(description: &[u8]) -> Option<Map<String, Value>> {
    let json = description.strip_suffix(b"\0").unwrap_or(description);
    serde_json::from_slice::<Map<_, _>>(json).ok().filter(|object| object.contains_key("shape"))
}

/// Its `shape` includes the axes of a page, which have `page_len` elements together.
fn parse_tifffile_axes(description: &[u8], page_len: usize) -> Option<Axes> {
    let object = parse_tifffile_object(description)?;
    let mut shape: Vec<usize> = serde_json::from_value(object["shape"].clone()).ok()?;
    let mut len = 1usize;
    while len < page_len {
        len = len.checked_mul(shape.pop()?)?;
    }
    let names = object.get("axes").and_then(Value::as_str).unwrap_or_default();
    (len == page_len)
        .then(|| names.chars().chain(std::iter::repeat(UNKNOWN_AXIS)).zip(shape).collect())
}

/// Returns the description for an output with the tifffile `shape`, given that of the input.
/// `axis_names` has a letter for each axis of `shape`, if they are known.
pub fn update_description(
    description: Option<&[u8]>,
    shape: &[usize],
    axis_names: Option<String>,
) -> Vec<u8> {
    let mut object = match description.map(|bytes| (bytes, parse_tifffile_object(bytes))) {
        Some((bytes, None)) => return bytes.into(),
        Some((_, Some(object))) => object,
        None => Map::new(),
    };
    // The axis names stay valid unless axes were dropped, or planar samples were interleaved.
    let is_valid = |axes: &str| axes.len() == shape.len() && !axes.ends_with("SYX");
    object.retain(|key, value| key != "axes" || value.as_str().is_some_and(is_valid));
    object.extend(axis_names.map(|names| ("axes".into(), names.into())));
    object.insert("shape".into(), shape.into());
    [Value::from(object).to_string().as_bytes(), b"\0"].concat()
}
