//! Binary search over candidates of which some cannot tell.

pub struct Search {
    /// The candidates that may yet tell, in order.
    open: Vec<usize>,
    /// The latest that is known to be as the first is, and whether it is bad.
    before: Option<(usize, bool)>,
    /// The same for the earliest that is as the last is.
    after: Option<(usize, bool)>,
}

#[derive(Debug, PartialEq, Eq)]
pub enum SearchResult {
    /// Those between the two could not tell.
    Change {
        before: usize,
        after: usize,
        is_break: bool,
    },
    Same {
        is_bad: bool,
    },
    TooFew,
}

impl Search {
    pub fn new(count: usize) -> Self {
        Self { open: (0..count).collect(), before: None, after: None }
    }

    pub fn has_both_ends(&self) -> bool {
        self.after.is_some()
    }

    /// The candidate to try next.
    pub fn next(&self) -> Option<usize> {
        match (self.before, self.after) {
            (None, _) => self.open.first(),
            (_, None) => self.open.last(),
            (Some((_, first)), Some((_, last))) => self.open.get(self.open.len() / 2).filter(|_| first != last),
        }
        .copied()
    }

    pub fn tell(&mut self, candidate: usize, is_bad: Option<bool>) {
        let Some(is_bad) = is_bad else { return self.open.retain(|&other| other != candidate) };
        if self.before.is_none_or(|(_, first)| self.after.is_some() && first == is_bad) {
            self.before = Some((candidate, is_bad));
            self.open.retain(|&other| other > candidate);
        } else {
            self.after = Some((candidate, is_bad));
            self.open.retain(|&other| other < candidate);
        }
    }

    pub fn found(&self) -> SearchResult {
        match self.before.zip(self.after) {
            None => SearchResult::TooFew,
            Some(((_, first), (_, last))) if first == last => SearchResult::Same { is_bad: first },
            Some(((before, _), (after, is_break))) => SearchResult::Change { before, after, is_break },
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn search(count: usize, is_bad: impl Fn(usize) -> Option<bool>) -> (SearchResult, Vec<usize>) {
        let mut search = Search::new(count);
        let mut tried = Vec::new();
        while let Some(next) = search.next() {
            tried.push(next);
            search.tell(next, is_bad(next));
        }
        (search.found(), tried)
    }

    #[test]
    fn a_break_or_a_fix_is_found_after_both_ends_in_log_n_runs() {
        for (after, is_break) in (1..66).flat_map(|after| [(after, true), (after, false)]) {
            let (found, tried) = search(66, |driver| Some((driver >= after) == is_break));
            assert_eq!(found, SearchResult::Change { before: after - 1, after, is_break });
            assert!(tried.starts_with(&[0, 65]) && tried.len() <= 2 + 7, "{tried:?}");
        }
    }

    #[test]
    fn whichever_cannot_tell_the_nearest_two_that_can_are_found() {
        for mute in 0..1 << 8 {
            let tells = |driver: &usize| mute >> driver & 1 == 0;
            let (found, _) = search(8, |driver| tells(&driver).then_some(driver >= 4));
            match ((0..4).rfind(tells), (4..8).find(tells)) {
                (Some(before), Some(after)) => {
                    assert_eq!(found, SearchResult::Change { before, after, is_break: true })
                }
                (_, after) if (0..8).filter(tells).count() > 1 => {
                    assert_eq!(found, SearchResult::Same { is_bad: after.is_some() })
                }
                _ => assert_eq!(found, SearchResult::TooFew),
            }
        }
    }
}
