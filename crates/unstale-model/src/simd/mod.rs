//! The few vector operations that the encoder is written in, for each instruction set.
//!
//! No operation mixes lanes, so every set with a fused multiply-add computes the very same bits.

#[cfg(target_arch = "aarch64")]
mod neon;
mod portable;
#[cfg(target_arch = "x86_64")]
mod x86;

/// A value of this type is proof that the CPU has the instructions.
pub trait Simd: Copy {
    /// 32-bit lanes: floats, except where a method says that they are integers.
    type Vector: Copy;
    const LANES: usize;
    /// How many output rows a matrix product computes at once: as many as fit in the registers. It divides 8.
    const ROWS: usize;
    /// The same for a product of bytes.
    const BYTE_ROWS: usize = Self::ROWS;
    /// Whether `dot` keeps two sums of 16 bits in each lane, which must be widened after each run.
    const HAS_HALF_SUMS: bool = false;
    /// The amount that `dot` subtracts from each unsigned byte, on CPUs whose instruction takes signed bytes.
    const BYTE_OFFSET: i32 = 0;

    /// Runs `work` with the instructions enabled. All that it calls must be inlined into it.
    fn run<R>(self, work: impl FnOnce() -> R) -> R;

    fn splat(self, x: f32) -> Self::Vector;
    fn add(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    fn sub(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    fn mul(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    fn div(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    fn min(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    fn max(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    fn sqrt(self, a: Self::Vector) -> Self::Vector;
    /// `a * b + c`.
    fn mul_add(self, a: Self::Vector, b: Self::Vector, c: Self::Vector) -> Self::Vector;
    /// `a + (b << bits)`, on integers.
    fn add_shifted(self, a: Self::Vector, b: Self::Vector, bits: i32) -> Self::Vector;
    fn to_float(self, integers: Self::Vector) -> Self::Vector;
    /// Adds to each integer of `sum` the products of four unsigned `bytes` and four signed `weights`.
    fn dot(self, sum: Self::Vector, bytes: Self::Vector, weights: Self::Vector) -> Self::Vector;

    /// Adds the two halves of each lane into one integer. It is needed only with `HAS_HALF_SUMS`.
    #[inline(always)]
    fn widen(self, sums: Self::Vector) -> Self::Vector {
        sums
    }

    #[inline(always)]
    fn splat_integer(self, x: i32) -> Self::Vector {
        self.splat(f32::from_bits(x as u32))
    }

    #[inline(always)]
    fn prefetch(self, _address: *const u8) {}
}

/// The lanes of `vectors`, in order.
#[inline(always)]
pub fn lanes<S: Simd>(vectors: &[S::Vector]) -> &[f32] {
    const { assert!(size_of::<S::Vector>() == S::LANES * 4 && align_of::<S::Vector>() >= 4) };
    // SAFETY: every `Vector` is `LANES` floats and nothing else.
    unsafe { std::slice::from_raw_parts(vectors.as_ptr().cast(), vectors.len() * S::LANES) }
}

#[inline(always)]
pub fn lanes_mut<S: Simd>(vectors: &mut [S::Vector]) -> &mut [f32] {
    const { assert!(size_of::<S::Vector>() == S::LANES * 4 && align_of::<S::Vector>() >= 4) };
    // SAFETY: as in `lanes`, and any floats make a valid `Vector`.
    unsafe { std::slice::from_raw_parts_mut(vectors.as_mut_ptr().cast(), vectors.len() * S::LANES) }
}

/// Work that is written once for every instruction set.
pub trait Job {
    type Output;

    fn run<S: Simd>(self, simd: S) -> Self::Output;
}

/// An instruction set that this CPU has.
#[derive(Clone, Copy, Debug)]
pub struct Instructions(Set);

#[derive(Clone, Copy, Debug)]
enum Set {
    #[cfg(target_arch = "x86_64")]
    Avx512(x86::Avx512),
    #[cfg(target_arch = "x86_64")]
    Avx2Vnni(x86::Avx2<true>),
    #[cfg(target_arch = "x86_64")]
    Avx2(x86::Avx2<false>),
    #[cfg(target_arch = "aarch64")]
    Neon(neon::Neon),
    Portable,
}

impl Instructions {
    /// The instruction sets that this CPU supports, fastest first.
    pub fn available() -> impl Iterator<Item = Self> {
        let sets = [
            #[cfg(target_arch = "x86_64")]
            x86::Avx512::detect().map(Set::Avx512),
            #[cfg(target_arch = "x86_64")]
            x86::Avx2::detect().map(Set::Avx2Vnni),
            #[cfg(target_arch = "x86_64")]
            x86::Avx2::detect().map(Set::Avx2),
            #[cfg(target_arch = "aarch64")]
            neon::Neon::detect().map(Set::Neon),
            Some(Set::Portable),
        ];
        sets.into_iter().flatten().map(Self)
    }

    pub(crate) fn best() -> Self {
        Self::available().next().unwrap_or(Self(Set::Portable))
    }

    pub fn name(self) -> &'static str {
        match self.0 {
            #[cfg(target_arch = "x86_64")]
            Set::Avx512(_) => "avx512",
            #[cfg(target_arch = "x86_64")]
            Set::Avx2Vnni(_) => "avx2-vnni",
            #[cfg(target_arch = "x86_64")]
            Set::Avx2(_) => "avx2",
            #[cfg(target_arch = "aarch64")]
            Set::Neon(_) => "neon",
            Set::Portable => "portable",
        }
    }

    pub(crate) fn run<J: Job>(self, job: J) -> J::Output {
        match self.0 {
            #[cfg(target_arch = "x86_64")]
            Set::Avx512(simd) => job.run(simd),
            #[cfg(target_arch = "x86_64")]
            Set::Avx2Vnni(simd) => job.run(simd),
            #[cfg(target_arch = "x86_64")]
            Set::Avx2(simd) => job.run(simd),
            #[cfg(target_arch = "aarch64")]
            Set::Neon(simd) => job.run(simd),
            Set::Portable => job.run(portable::Portable),
        }
    }
}

/// Writes methods of `Simd` that are each one expression of intrinsics.
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
macro_rules! operations {
    ($($name:ident($($vector:ident),* $(; $scalar:ident: $type:ty)?) => $body:expr;)*) => {$(
        #[inline(always)]
        fn $name(self, $($vector: Self::Vector,)* $($scalar: $type)?) -> Self::Vector {
            // SAFETY: `self` exists only if the CPU has these instructions, and none of them touches memory.
            unsafe { $body }
        }
    )*};
}
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
use operations;
