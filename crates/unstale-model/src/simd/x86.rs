//! AVX-512 with VNNI, and AVX2 with FMA and perhaps VNNI.

use std::arch::x86_64::*;

use super::{Simd, operations};

#[derive(Clone, Copy, Debug)]
pub struct Avx512(());

impl Avx512 {
    pub fn detect() -> Option<Self> {
        (is_x86_feature_detected!("avx512f") && is_x86_feature_detected!("avx512vnni")).then_some(Self(()))
    }
}

impl Simd for Avx512 {
    type Vector = __m512;
    const LANES: usize = 16;
    const ROWS: usize = 8;

    #[inline(always)]
    fn run<R>(self, work: impl FnOnce() -> R) -> R {
        #[target_feature(enable = "avx512f,avx512vnni")]
        fn enabled<R>(work: impl FnOnce() -> R) -> R {
            work()
        }
        // SAFETY: `detect` found these features.
        unsafe { enabled(work) }
    }

    operations! {
        splat(; x: f32) => _mm512_set1_ps(x);
        add(a, b) => _mm512_add_ps(a, b);
        sub(a, b) => _mm512_sub_ps(a, b);
        mul(a, b) => _mm512_mul_ps(a, b);
        div(a, b) => _mm512_div_ps(a, b);
        min(a, b) => _mm512_min_ps(a, b);
        max(a, b) => _mm512_max_ps(a, b);
        sqrt(a) => _mm512_sqrt_ps(a);
        mul_add(a, b, c) => _mm512_fmadd_ps(a, b, c);
        to_float(a) => _mm512_cvtepi32_ps(_mm512_castps_si512(a));
        add_shifted(a, b; bits: i32) => {
            let shifted = _mm512_sll_epi32(_mm512_castps_si512(b), _mm_cvtsi32_si128(bits));
            _mm512_castsi512_ps(_mm512_add_epi32(_mm512_castps_si512(a), shifted))
        };
        dot(sum, bytes, weights) => {
            let (bytes, weights) = (_mm512_castps_si512(bytes), _mm512_castps_si512(weights));
            _mm512_castsi512_ps(_mm512_dpbusd_epi32(_mm512_castps_si512(sum), bytes, weights))
        };
    }

    #[inline(always)]
    fn prefetch(self, address: *const u8) {
        prefetch(address);
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Avx2<const VNNI: bool>(());

impl<const VNNI: bool> Avx2<VNNI> {
    pub fn detect() -> Option<Self> {
        let has_dot = !VNNI || is_x86_feature_detected!("avxvnni");
        (is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma") && has_dot).then_some(Self(()))
    }
}

impl<const VNNI: bool> Simd for Avx2<VNNI> {
    type Vector = __m256;
    const LANES: usize = 8;
    const ROWS: usize = 4;
    const BYTE_ROWS: usize = if VNNI { 4 } else { 2 };
    const HAS_HALF_SUMS: bool = !VNNI;

    #[inline(always)]
    fn run<R>(self, work: impl FnOnce() -> R) -> R {
        #[target_feature(enable = "avx2,fma")]
        fn enabled<R>(work: impl FnOnce() -> R) -> R {
            work()
        }
        #[target_feature(enable = "avx2,fma,avxvnni")]
        fn enabled_with_vnni<R>(work: impl FnOnce() -> R) -> R {
            work()
        }
        // SAFETY: `detect` found these features.
        unsafe { if VNNI { enabled_with_vnni(work) } else { enabled(work) } }
    }

    operations! {
        splat(; x: f32) => _mm256_set1_ps(x);
        add(a, b) => _mm256_add_ps(a, b);
        sub(a, b) => _mm256_sub_ps(a, b);
        mul(a, b) => _mm256_mul_ps(a, b);
        div(a, b) => _mm256_div_ps(a, b);
        min(a, b) => _mm256_min_ps(a, b);
        max(a, b) => _mm256_max_ps(a, b);
        sqrt(a) => _mm256_sqrt_ps(a);
        mul_add(a, b, c) => _mm256_fmadd_ps(a, b, c);
        to_float(a) => _mm256_cvtepi32_ps(_mm256_castps_si256(a));
        add_shifted(a, b; bits: i32) => {
            let shifted = _mm256_sll_epi32(_mm256_castps_si256(b), _mm_cvtsi32_si128(bits));
            _mm256_castsi256_ps(_mm256_add_epi32(_mm256_castps_si256(a), shifted))
        };
        dot(sum, bytes, weights) => {
            let (bytes, weights) = (_mm256_castps_si256(bytes), _mm256_castps_si256(weights));
            _mm256_castsi256_ps(if VNNI {
                _mm256_dpbusd_avx_epi32(_mm256_castps_si256(sum), bytes, weights)
            } else {
                _mm256_add_epi16(_mm256_castps_si256(sum), _mm256_maddubs_epi16(bytes, weights))
            })
        };
        widen(sums) => _mm256_castsi256_ps(_mm256_madd_epi16(_mm256_castps_si256(sums), _mm256_set1_epi16(1)));
    }

    #[inline(always)]
    fn prefetch(self, address: *const u8) {
        prefetch(address);
    }
}

#[inline(always)]
fn prefetch(address: *const u8) {
    // SAFETY: every x86-64 CPU has SSE, and a prefetch of any address is harmless.
    unsafe { _mm_prefetch::<_MM_HINT_T0>(address.cast()) }
}
