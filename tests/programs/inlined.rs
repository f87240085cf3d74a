//! A generic function with a method inlined in it.
mod shop {
    pub struct Till(pub u64);

    impl Till {
        #[inline(always)]
        pub fn add(&mut self, value: u64) {
            unsafe { std::ptr::write_volatile(&mut self.0, self.0 * 3 + value) }
        }
    }

    #[inline(never)]
    pub fn total<T: Into<u64> + Copy>(values: &[T]) -> u64 {
        let mut till = Till(0);
        for value in values {
            till.add((*value).into());
        }
        till.0
    }
}

fn main() {
    let values: Vec<u32> = std::env::args().map(|word| word.len() as u32).collect();
    println!("{}", shop::total(&values));
}
