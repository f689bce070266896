//! The dot product of a stored vector of bytes and a query of 16-bit integers, which is the whole work of a scan.
//!
//! The compiler vectorises the plain loop for the baseline of each architecture. AVX2 has a kernel of its own.

/// Returns the product, which wraps if it does not fit. Each of `codes` is a signed byte.
pub fn dot(codes: &[u8], query: &[i16]) -> i32 {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") {
        // SAFETY: the processor has AVX2.
        return unsafe { avx2(codes, query) };
    }
    portable(codes, query)
}

fn portable(codes: &[u8], query: &[i16]) -> i32 {
    let products = codes.iter().zip(query).map(|(code, part)| i32::from(*code as i8) * i32::from(*part));
    products.fold(0, i32::wrapping_add)
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2")]
fn avx2(codes: &[u8], query: &[i16]) -> i32 {
    use std::arch::x86_64::*;
    /// The kernel takes this many dimensions at a time, and leaves the rest to `portable`.
    const STEP: usize = 16;
    let ((codes, last_codes), (query, last_parts)) = (codes.as_chunks::<STEP>(), query.as_chunks::<STEP>());
    let mut sums = _mm256_setzero_si256();
    for (codes, parts) in codes.iter().zip(query) {
        // SAFETY: each load reads exactly one chunk.
        let (codes, parts) =
            unsafe { (_mm_loadu_si128(codes.as_ptr().cast()), _mm256_loadu_si256(parts.as_ptr().cast())) };
        sums = _mm256_add_epi32(sums, _mm256_madd_epi16(_mm256_cvtepi8_epi16(codes), parts));
    }
    let four = _mm_add_epi32(_mm256_castsi256_si128(sums), _mm256_extracti128_si256::<1>(sums));
    let two = _mm_add_epi32(four, _mm_unpackhi_epi64(four, four));
    _mm_cvtsi128_si32(two).wrapping_add(_mm_extract_epi32::<1>(two)).wrapping_add(portable(last_codes, last_parts))
}

/// Starts to bring these bytes into the cache.
#[inline]
pub fn prefetch(bytes: &[u8]) {
    #[cfg(target_arch = "x86_64")]
    for line in bytes.chunks(64) {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        // SAFETY: every x86-64 processor has SSE, and a prefetch changes nothing that a program can see.
        unsafe { _mm_prefetch::<_MM_HINT_T0>(line.as_ptr().cast()) };
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = bytes;
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_kernel_of_this_processor_gives_the_portable_product() {
        let mut random = fastrand::Rng::with_seed(1);
        for dimensions in (0..70).chain([384, 1536]) {
            let codes: Vec<u8> = (0..dimensions).map(|_| random.u8(..)).collect();
            let query: Vec<i16> = (0..dimensions).map(|_| random.i16(..)).collect();
            assert_eq!(super::dot(&codes, &query), super::portable(&codes, &query), "{dimensions}");
        }
    }
}
