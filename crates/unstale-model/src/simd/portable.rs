//! Plain Rust, for any CPU. The compiler vectorises what it can.

use super::Simd;

type Vector = [f32; 4];

#[derive(Clone, Copy)]
pub struct Portable;

#[inline(always)]
fn each(lane: impl Fn(usize) -> f32) -> Vector {
    [lane(0), lane(1), lane(2), lane(3)]
}

macro_rules! lanewise {
    ($($name:ident($($vector:ident),* $(; $scalar:ident: $type:ty)?) => $body:expr;)*) => {$(
        #[inline(always)]
        fn $name(self, $($vector: Vector,)* $($scalar: $type)?) -> Vector {
            each(#[inline(always)] |_lane| {
                $(let $vector = $vector[_lane];)*
                $body
            })
        }
    )*};
}

impl Simd for Portable {
    type Vector = Vector;
    const LANES: usize = 4;
    const ROWS: usize = 4;

    #[inline(never)]
    fn run<R>(self, work: impl FnOnce() -> R) -> R {
        work()
    }

    lanewise! {
        splat(; x: f32) => x;
        add(a, b) => a + b;
        sub(a, b) => a - b;
        mul(a, b) => a * b;
        div(a, b) => a / b;
        min(a, b) => if a < b { a } else { b };
        max(a, b) => if a > b { a } else { b };
        sqrt(a) => a.sqrt();
        // This is not fused, because `f32::mul_add` calls into the C library on a CPU without the instruction.
        mul_add(a, b, c) => a * b + c;
        to_float(a) => a.to_bits() as i32 as f32;
        add_shifted(a, b; bits: i32) => f32::from_bits(a.to_bits().wrapping_add(b.to_bits() << bits));
        dot(sum, bytes, weights) => {
            let pairs = bytes.to_le_bytes().into_iter().zip(weights.to_le_bytes());
            let products = pairs.map(|(byte, weight)| i32::from(byte) * i32::from(weight as i8));
            f32::from_bits(products.fold(sum.to_bits(), u32::wrapping_add_signed))
        };
    }
}
