//! NEON with the dot product: Apple silicon, Graviton 2 and later.

use std::arch::aarch64::*;

use super::{Simd, operations};

#[derive(Clone, Copy, Debug)]
pub struct Neon(());

impl Neon {
    pub fn detect() -> Option<Self> {
        std::arch::is_aarch64_feature_detected!("dotprod").then_some(Self(()))
    }
}

impl Simd for Neon {
    type Vector = float32x4_t;
    const LANES: usize = 4;
    const ROWS: usize = 8;
    const BYTE_OFFSET: i32 = 128;

    #[inline(always)]
    fn run<R>(self, work: impl FnOnce() -> R) -> R {
        #[target_feature(enable = "neon,dotprod")]
        fn enabled<R>(work: impl FnOnce() -> R) -> R {
            work()
        }
        // SAFETY: `detect` found these features.
        unsafe { enabled(work) }
    }

    operations! {
        splat(; x: f32) => vdupq_n_f32(x);
        add(a, b) => vaddq_f32(a, b);
        sub(a, b) => vsubq_f32(a, b);
        mul(a, b) => vmulq_f32(a, b);
        div(a, b) => vdivq_f32(a, b);
        min(a, b) => vminq_f32(a, b);
        max(a, b) => vmaxq_f32(a, b);
        sqrt(a) => vsqrtq_f32(a);
        mul_add(a, b, c) => vfmaq_f32(c, a, b);
        to_float(a) => vcvtq_f32_s32(vreinterpretq_s32_f32(a));
        add_shifted(a, b; bits: i32) => {
            let shifted = vshlq_u32(vreinterpretq_u32_f32(b), vdupq_n_s32(bits));
            vreinterpretq_f32_u32(vaddq_u32(vreinterpretq_u32_f32(a), shifted))
        };
        dot(sum, bytes, weights) => signed_dot(sum, veorq_u8(vreinterpretq_u8_f32(bytes), vdupq_n_u8(128)), weights);
    }
}

/// Runs `sdot` through inline assembly, because stable Rust has no intrinsic for it.
#[inline]
#[target_feature(enable = "neon,dotprod")]
fn signed_dot(mut sum: float32x4_t, bytes: uint8x16_t, weights: float32x4_t) -> float32x4_t {
    // SAFETY: it reads and writes these registers only.
    unsafe {
        std::arch::asm!(
            "sdot {0:v}.4s, {1:v}.16b, {2:v}.16b",
            inout(vreg) sum, in(vreg) bytes, in(vreg) weights,
            options(pure, nomem, nostack, preserves_flags),
        );
    }
    sum
}
