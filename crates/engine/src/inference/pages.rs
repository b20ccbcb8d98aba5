//! Which token's keys and values live where. Pages form a tree, so that sequences with a common
//! prefix share it down to the single token.

use std::collections::HashMap;

/// Tokens in a page.
pub const PAGE: usize = 16;

/// The first `count` tokens of a page.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Span {
    pub page: u32,
    pub count: u32,
}

/// A sequence's tokens so far. It keeps its pages alive until it is released.
#[derive(Debug, Default)]
pub struct Path {
    spans: Vec<Span>,
    length: usize,
}

impl Path {
    pub fn len(&self) -> usize {
        self.length
    }
}

#[derive(Default)]
struct Page {
    /// What comes before this page's first token.
    parent: Option<Span>,
    tokens: Vec<u32>,
    /// Paths that end here, and pages that follow on.
    holders: usize,
}

#[derive(Default)]
pub struct Pages {
    pages: Vec<Page>,
    free: Vec<u32>,
    /// The page that starts with a given token after a given span.
    branches: HashMap<(Option<Span>, u32), u32>,
}

impl Pages {
    pub fn in_use(&self) -> usize {
        self.pages.len() - self.free.len()
    }

    /// A path over as much of the start of `tokens` as is already held.
    pub fn share(&mut self, tokens: &[u32]) -> Path {
        let mut path = Path::default();
        for &token in tokens {
            let last = path.spans.last().copied();
            match path.spans.last_mut() {
                Some(span)
                    if self.pages[span.page as usize].tokens.get(span.count as usize)
                        == Some(&token) =>
                {
                    span.count += 1;
                }
                _ => match self.branches.get(&(last, token)) {
                    Some(&page) => path.spans.push(Span { page, count: 1 }),
                    None => break,
                },
            }
            path.length += 1;
        }
        if let Some(last) = path.spans.last() {
            self.pages[last.page as usize].holders += 1;
        }
        path
    }

    fn push(&mut self, path: &mut Path, token: u32) {
        path.length += 1;
        if let Some(span) = path.spans.last_mut() {
            let tokens = &mut self.pages[span.page as usize].tokens;
            if tokens.len() == span.count as usize && tokens.len() < PAGE {
                tokens.push(token);
                span.count += 1;
                return;
            }
        }
        let page = self.free.pop().unwrap_or_else(|| {
            self.pages.push(Page::default());
            self.pages.len() as u32 - 1
        });
        // The path's hold on its old last page passes to the new page.
        let parent = path.spans.last().copied();
        self.pages[page as usize] = Page { parent, tokens: vec![token], holders: 1 };
        self.branches.entry((parent, token)).or_insert(page);
        path.spans.push(Span { page, count: 1 });
    }

    pub fn release(&mut self, path: Path) {
        for span in path.spans.iter().rev() {
            let page = &mut self.pages[span.page as usize];
            page.holders -= 1;
            if page.holders > 0 {
                break;
            }
            let branch = (page.parent, page.tokens[0]);
            if self.branches.get(&branch) == Some(&span.page) {
                self.branches.remove(&branch);
            }
            self.free.push(span.page);
        }
    }
}

/// Where one token of a batch sits.
#[derive(Debug, Clone, Copy)]
pub struct Place {
    pub position: u32,
    /// Page × [`PAGE`] + place in the page.
    pub slot: u32,
    /// The batch's spans that come before this token's own page.
    pub first_span: u32,
    pub earlier_spans: u32,
}

/// The tokens of one step, from many sequences, without padding.
#[derive(Default)]
pub struct Batch {
    pub tokens: Vec<u32>,
    pub places: Vec<Place>,
    pub spans: Vec<Span>,
}

impl Batch {
    /// Adds `tokens` to the end of `path`, to be computed in this step.
    pub fn extend(&mut self, pages: &mut Pages, path: &mut Path, tokens: &[u32]) {
        for &token in tokens {
            pages.push(path, token);
            let own = path.spans[path.spans.len() - 1];
            self.tokens.push(token);
            self.places.push(Place {
                position: path.length as u32 - 1,
                slot: own.page * PAGE as u32 + own.count - 1,
                first_span: self.spans.len() as u32,
                earlier_spans: path.spans.len() as u32 - 1,
            });
        }
        self.spans.extend(&path.spans);
    }

    /// How many pages the cache must have for this batch.
    pub fn pages(&self) -> usize {
        self.places.iter().map(|place| place.slot as usize / PAGE + 1).max().unwrap_or(0)
    }

    pub fn positions(&self) -> Vec<u32> {
        self.places.iter().map(|place| place.position).collect()
    }

    /// What a token attends to, in order and ending with itself.
    #[inline(always)]
    pub fn visible(&self, token: usize) -> impl Iterator<Item = Span> {
        let place = self.places[token];
        let own = Span { page: place.slot / PAGE as u32, count: place.slot % PAGE as u32 + 1 };
        self.spans[place.first_span as usize..][..place.earlier_spans as usize]
            .iter()
            .copied()
            .chain([own])
    }
}

#[cfg(test)]
mod tests {
    use rand::{Rng, SeedableRng};

    use super::*;

    #[test]
    fn every_token_sees_exactly_its_own_past_and_no_page_leaks() {
        let mut rng = rand_chacha::ChaCha8Rng::seed_from_u64(7);
        let mut pages = Pages::default();
        let mut memory = HashMap::new();
        let mut live: Vec<(Vec<u32>, Path)> = Vec::new();
        for _ in 0..3000 {
            if live.len() < 8 {
                let mut tokens = live.first().map(|(tokens, _)| tokens.clone()).unwrap_or_default();
                tokens.truncate(rng.random_range(0..=tokens.len()));
                let path = pages.share(&tokens);
                tokens.truncate(path.len());
                live.push((tokens, path));
            }
            let chosen = rng.random_range(0..live.len());
            let (tokens, path) = &mut live[chosen];
            let new: Vec<u32> =
                (0..rng.random_range(1..20)).map(|_| rng.random_range(0..2)).collect();
            tokens.extend(&new);
            let mut batch = Batch::default();
            batch.extend(&mut pages, path, &new);
            memory.extend(batch.places.iter().map(|place| place.slot).zip(new));
            for (token, place) in batch.places.iter().enumerate() {
                let slots =
                    batch.visible(token).flat_map(|s| (0..s.count).map(move |i| s.page * 16 + i));
                let seen: Vec<u32> = slots.map(|slot| memory[&slot]).collect();
                assert_eq!(seen, tokens[..=place.position as usize]);
            }
            if rng.random_bool(0.4) {
                pages.release(live.remove(chosen).1);
            }
        }
        live.into_iter().for_each(|(_, path)| pages.release(path));
        assert_eq!((pages.in_use(), pages.branches.len()), (0, 0));
    }
}
