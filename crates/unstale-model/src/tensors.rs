//! A safetensors file, mapped into memory. Only the pages that a text needs are ever read.

use std::fs::File;
use std::ops::{Deref, Range};
use std::path::Path;
use std::sync::Arc;

use memmap2::Mmap;
use safetensors::tensor::{Dtype, Metadata, SafeTensors, TensorInfo};

/// A model that was saved with a head on top keeps its encoder under one of these.
const PREFIXES: [&str; 5] = ["", "bert.", "roberta.", "mpnet.", "model."];

pub struct Tensors {
    map: Arc<Mmap>,
    /// Where the data starts, after the header.
    start: usize,
    metadata: Metadata,
}

#[derive(Clone)]
pub enum Floats {
    Mapped(Arc<Mmap>, Range<usize>),
    /// A converted copy, for tensors that the file holds as 16-bit floats or unaligned.
    Copied(Arc<[f32]>),
}

/// A table or a weight matrix, which is read some rows at a time.
#[derive(Clone)]
pub struct Matrix {
    values: Values,
    columns: usize,
    first_row: usize,
}

#[derive(Clone)]
enum Values {
    Floats(Floats),
    /// These are widened as they are read. That costs almost nothing, while a wide copy of a model would take longer to
    /// make than a query takes to embed.
    Bfloat16(Arc<Mmap>, Range<usize>),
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

    pub fn has(&self, name: &str) -> bool {
        self.info(name).is_some()
    }

    fn info(&self, name: &str) -> Option<&TensorInfo> {
        PREFIXES.iter().find_map(|prefix| self.metadata.info(&format!("{prefix}{name}")))
    }

    /// Returns a tensor's type, and where its bytes lie.
    fn locate(&self, name: &str, shape: &[usize]) -> Result<(Dtype, Range<usize>), String> {
        let info = self.info(name).ok_or_else(|| format!("it has no tensor {name}"))?;
        if info.shape != shape {
            return Err(format!("{name} has the shape {:?}, and config.json says {shape:?}", info.shape));
        }
        Ok((info.dtype, self.start + info.data_offsets.0..self.start + info.data_offsets.1))
    }

    pub fn matrix(&self, name: &str, rows: usize, columns: usize) -> Result<Matrix, String> {
        let values = match self.locate(name, &[rows, columns])? {
            (Dtype::BF16, range) => Values::Bfloat16(self.map.clone(), range),
            _ => Values::Floats(self.floats(name, &[rows, columns])?),
        };
        Ok(Matrix { values, columns, first_row: 0 })
    }

    pub fn floats(&self, name: &str, shape: &[usize]) -> Result<Floats, String> {
        let (dtype, range) = self.locate(name, shape)?;
        let bytes = &self.map[range.clone()];
        let halves = || bytes.as_chunks().0.iter().copied().map(u16::from_le_bytes);
        Ok(Floats::Copied(match dtype {
            Dtype::F32 if cfg!(target_endian = "little") && bytes.as_ptr().cast::<f32>().is_aligned() => {
                return Ok(Floats::Mapped(self.map.clone(), range));
            }
            Dtype::F32 => bytes.as_chunks().0.iter().copied().map(f32::from_le_bytes).collect(),
            Dtype::F16 => halves().map(widen).collect(),
            Dtype::BF16 => halves().map(widen_bfloat16).collect(),
            other => return Err(format!("{name} holds {other:?}; use weights in F32, F16 or BF16")),
        }))
    }
}

impl Matrix {
    #[cfg(test)]
    pub fn of(floats: &[f32], columns: usize) -> Self {
        Self { values: Values::Floats(Floats::Copied(floats.into())), columns, first_row: 0 }
    }

    pub fn columns(&self) -> usize {
        self.columns
    }

    /// The same matrix without its first rows.
    pub fn starting_at(&self, row: usize) -> Self {
        Self { first_row: self.first_row + row, ..self.clone() }
    }

    /// Whether `rows` returns the values where they lie, and copies nothing.
    pub fn holds_floats(&self) -> bool {
        matches!(self.values, Values::Floats(_))
    }

    #[inline(always)]
    pub fn rows<'a>(&'a self, rows: Range<usize>, scratch: &'a mut Vec<f32>) -> &'a [f32] {
        let wanted = (self.first_row + rows.start) * self.columns..(self.first_row + rows.end) * self.columns;
        match &self.values {
            Values::Floats(floats) => &floats[wanted],
            Values::Bfloat16(map, range) => {
                scratch.resize(wanted.len(), 0.0);
                for (float, half) in scratch.iter_mut().zip(&map[range.clone()].as_chunks().0[wanted]) {
                    *float = widen_bfloat16(u16::from_le_bytes(*half));
                }
                scratch
            }
        }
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

#[inline(always)]
fn widen_bfloat16(half: u16) -> f32 {
    f32::from_bits(u32::from(half) << 16)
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
