pub const PAGE_SLOTS: usize = 1_024;

/// An array whose pages are allocated when first written. Unlike a map, it never stalls to resize.
pub struct Paged<T> {
    pages: Vec<Option<Box<[T]>>>,
    allocated: usize,
}

impl<T> Default for Paged<T> {
    fn default() -> Self {
        Self { pages: Vec::new(), allocated: 0 }
    }
}

impl<T: Default> Paged<T> {
    #[inline]
    pub fn get(&self, index: usize) -> Option<&T> {
        self.page(index / PAGE_SLOTS)?.get(index % PAGE_SLOTS)
    }

    #[inline]
    pub fn get_mut(&mut self, index: usize) -> Option<&mut T> {
        self.pages.get_mut(index / PAGE_SLOTS)?.as_mut()?.get_mut(index % PAGE_SLOTS)
    }

    pub fn get_or_default(&mut self, index: usize) -> &mut T {
        let number = index / PAGE_SLOTS;
        if self.pages.len() <= number {
            self.pages.resize_with(number + 1, || None);
        }
        let page = self.pages[number].get_or_insert_with(|| {
            self.allocated += 1;
            std::iter::repeat_with(T::default).take(PAGE_SLOTS).collect()
        });
        &mut page[index % PAGE_SLOTS]
    }

    #[inline]
    pub fn page(&self, number: usize) -> Option<&[T]> {
        self.pages.get(number)?.as_deref()
    }

    /// One more than the last page's number.
    pub fn page_count(&self) -> usize {
        self.pages.len()
    }

    /// The next index after `index` that is on an allocated page, wrapping around.
    pub fn next_index(&self, index: usize) -> usize {
        let next = index + 1;
        if self.get(next).is_some() {
            return next;
        }
        let mut numbers = (next / PAGE_SLOTS..self.pages.len()).chain(0..self.pages.len());
        numbers.find(|number| self.page(*number).is_some()).unwrap_or(0) * PAGE_SLOTS
    }

    pub fn allocated_slots(&self) -> usize {
        self.allocated * PAGE_SLOTS
    }

    pub fn bytes(&self) -> usize {
        self.allocated_slots() * size_of::<T>()
    }
}
