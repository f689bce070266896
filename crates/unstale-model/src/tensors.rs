//! A safetensors file, mapped into memory. Only the pages that a text needs are ever read.

use std::fs::File;
use std::ops::{Deref, Range};
use std::path::Path;
use std::sync::Arc;

use memmap2::Mmap;
use safetensors::tensor::{Dtype, Metadata, SafeTensors};

pub struct Tensors {
    map: Arc<Mmap>,
    /// Where the data starts, after the header.
    start: usize,
    metadata: Metadata,
}

pub enum Floats {
    Mapped(Arc<Mmap>, Range<usize>),
    /// A converted copy, for tensors that the file holds as 16-bit floats or unaligned.
    Copied(Vec<f32>),
}

impl Tensors {
    pub fn open(path: &Path) -> Result<Self, String> {
        let file = File::open(path).map_err(|error| error.to_string())?;
        // SAFETY: the map is only read, and a download replaces a file by renaming, never by writing to it.
        let map = unsafe { Mmap::map(&file) }.map_err(|error| error.to_string())?;
        let (header, metadata) = SafeTensors::read_metadata(&map)
            .map_err(|error| format!("it is damaged, or a Git LFS pointer ({error}); download it again"))?;
        Ok(Self { map: Arc::new(map), start: size_of::<u64>() + header, metadata })
    }

    pub fn floats(&self, name: &str, shape: &[usize]) -> Result<Floats, String> {
        // A model saved with a head on top keeps its encoder under this prefix.
        let info = self.metadata.info(name).or_else(|| self.metadata.info(&format!("bert.{name}")));
        let info = info.ok_or_else(|| format!("it has no tensor {name}"))?;
        if info.shape != shape {
            return Err(format!("{name} has the shape {:?}, and config.json says {shape:?}", info.shape));
        }
        let range = self.start + info.data_offsets.0..self.start + info.data_offsets.1;
        let bytes = &self.map[range.clone()];
        let halves = || bytes.as_chunks().0.iter().copied().map(u16::from_le_bytes);
        Ok(Floats::Copied(match info.dtype {
            Dtype::F32 if cfg!(target_endian = "little") && bytes.as_ptr().cast::<f32>().is_aligned() => {
                return Ok(Floats::Mapped(self.map.clone(), range));
            }
            Dtype::F32 => bytes.as_chunks().0.iter().copied().map(f32::from_le_bytes).collect(),
            Dtype::F16 => halves().map(widen).collect(),
            Dtype::BF16 => halves().map(|half| f32::from_bits(u32::from(half) << 16)).collect(),
            other => return Err(format!("{name} holds {other:?}; use weights in F32, F16 or BF16")),
        }))
    }
}

impl Deref for Floats {
    type Target = [f32];

    fn deref(&self) -> &[f32] {
        match self {
            // SAFETY: any four bytes are a float.
            Self::Mapped(map, range) => unsafe { map[range.clone()].align_to().1 },
            Self::Copied(floats) => floats,
        }
    }
}

/// IEEE half precision to single.
fn widen(half: u16) -> f32 {
    let (sign, rest) = (u32::from(half >> 15) << 31, u32::from(half & 0x7fff) << 13);
    // Multiplying by 2^112 moves the exponent from one bias to the other, for subnormals too.
    let size =
        if half & 0x7c00 == 0x7c00 { f32::NAN } else { f32::from_bits(rest) * f32::from_bits((127 + 112) << 23) };
    f32::from_bits(size.to_bits() | sign)
}

#[cfg(test)]
mod tests {
    #[test]
    fn half_precision_widens_exactly() {
        for (half, single) in [(0x3c00, 1.0), (0xc100, -2.5), (0x7bff, 65_504.0), (1, 2f32.powi(-24)), (0, 0.0)] {
            assert_eq!(super::widen(half), single);
        }
    }
}
