//! Reads big-endian wire formats. Input that ends early is an error, and no length that it claims is ever allocated.

use super::Error;

#[derive(Debug, PartialEq)]
pub struct Malformed;

impl From<Malformed> for Error {
    fn from(_: Malformed) -> Self {
        Error::Outage("the server sent a message that its protocol does not allow; check the URL's port".into())
    }
}

pub struct Reader<'a>(pub &'a [u8]);

impl<'a> Reader<'a> {
    pub fn take(&mut self, length: usize) -> Result<&'a [u8], Malformed> {
        self.0.split_off(..length).ok_or(Malformed)
    }

    pub fn array<const N: usize>(&mut self) -> Result<[u8; N], Malformed> {
        self.take(N)?.try_into().map_err(|_| Malformed)
    }

    pub fn u8(&mut self) -> Result<u8, Malformed> {
        self.array().map(u8::from_be_bytes)
    }

    pub fn i16(&mut self) -> Result<i16, Malformed> {
        self.array().map(i16::from_be_bytes)
    }

    pub fn i32(&mut self) -> Result<i32, Malformed> {
        self.array().map(i32::from_be_bytes)
    }

    pub fn u32(&mut self) -> Result<u32, Malformed> {
        self.array().map(u32::from_be_bytes)
    }

    pub fn i64(&mut self) -> Result<i64, Malformed> {
        self.array().map(i64::from_be_bytes)
    }

    pub fn u64(&mut self) -> Result<u64, Malformed> {
        self.array().map(u64::from_be_bytes)
    }

    /// Seven bits a byte, lowest first.
    pub fn unsigned_varint(&mut self) -> Result<u64, Malformed> {
        let mut value = 0;
        for shift in (0..64).step_by(7) {
            let byte = self.u8()?;
            value |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Ok(value);
            }
        }
        Err(Malformed)
    }

    /// Reads a varint in zigzag encoding, where the lowest bit is the sign.
    pub fn varint(&mut self) -> Result<i64, Malformed> {
        self.unsigned_varint().map(|zigzag| (zigzag >> 1) as i64 ^ -((zigzag & 1) as i64))
    }

    /// `length` bytes, where a negative length means null.
    pub fn nullable(&mut self, length: impl Into<i64>) -> Result<Option<&'a [u8]>, Malformed> {
        usize::try_from(length.into()).ok().map(|length| self.take(length)).transpose()
    }

    /// Bytes after a 32-bit length.
    pub fn sized(&mut self) -> Result<Option<&'a [u8]>, Malformed> {
        let length = self.i32()?;
        self.nullable(length)
    }

    /// Text that a NUL ends.
    pub fn terminated(&mut self) -> Result<String, Malformed> {
        let text = self.take(self.0.iter().position(|byte| *byte == 0).ok_or(Malformed)?)?;
        self.take(1)?;
        Ok(String::from_utf8_lossy(text).into())
    }
}
