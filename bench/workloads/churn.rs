// Generic code over many types, to keep the compiler busy.
use std::collections::{BTreeMap, BinaryHeap, HashMap};
use std::fmt::Debug;
use std::hash::Hash;

fn churn<T: Clone + Debug + Default + Hash + Ord + Send + 'static>() {
    let mut items = vec![T::default(); std::env::args().count()];
    items.sort();
    let mut tree: BTreeMap<_, _> = items.iter().cloned().zip(0..).collect();
    let table: HashMap<_, _> = tree.clone().into_iter().collect();
    tree.remove(&items[0]);
    let heap: BinaryHeap<_> = items.into_iter().collect();
    std::thread::spawn(move || println!("{tree:?} {table:?} {:?}", heap.into_sorted_vec()));
}

macro_rules! churn_all {
    ($($item:ty),*) => {
        $(churn::<$item>(); churn::<Vec<$item>>(); churn::<(Option<$item>, String)>();)*
    };
}

fn main() {
    churn_all!(u8, u16, u64, char, String);
}
