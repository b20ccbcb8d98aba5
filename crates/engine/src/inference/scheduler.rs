//! Decides what each step computes. Only arithmetic on token counts: no weights are involved.

use spillway_study::job::Reply;

use super::pages::{Batch, Pages, Path};
use super::sequence::Sequence;

#[derive(Debug, Clone, Copy)]
pub struct Limits {
    /// Sequences in flight.
    pub rows: usize,
    /// Tokens in a step, past which each sequence gets only one more.
    pub tokens: usize,
    /// Rows of logits held at once.
    pub head_rows: usize,
}

impl Limits {
    pub fn halved(self, times: usize) -> Self {
        let [rows, tokens, head_rows] =
            [self.rows, self.tokens, self.head_rows].map(|most| (most >> times).max(1));
        Self { rows, tokens, head_rows }
    }
}

#[derive(Default)]
pub struct Step {
    pub batch: Batch,
    pub outputs: Vec<Output>,
}

/// A token of the batch whose result a sequence waits for.
pub struct Output {
    pub row: u32,
    pub sequence: usize,
    pub position: usize,
}

pub struct Scheduler<'a> {
    pub sequences: Vec<Sequence<'a>>,
    limits: Limits,
    pages: Pages,
    /// The next to start is last.
    waiting: Vec<usize>,
    running: Vec<(usize, Path)>,
    finished: Vec<usize>,
    /// The latest sequence's prefix, kept for the next even if its owner has finished.
    latest: Path,
}

impl<'a> Scheduler<'a> {
    pub fn new(sequences: Vec<Sequence<'a>>, limits: Limits) -> Self {
        // In sorted order, no earlier sequence shares more with one than the one just before it.
        let mut waiting: Vec<usize> = (0..sequences.len()).collect();
        waiting.sort_by(|&a, &b| sequences[b].tokens.cmp(&sequences[a].tokens));
        Self {
            sequences,
            limits,
            pages: Pages::default(),
            waiting,
            running: Vec::new(),
            finished: Vec::new(),
            latest: Path::default(),
        }
    }

    /// Enough pages for the largest sequences to be in flight together.
    pub fn most_pages(&self) -> usize {
        let mut needs: Vec<usize> =
            self.sequences.iter().map(|sequence| sequence.pages_to_come(0)).collect();
        needs.sort_unstable();
        // Finished sequences can leave part-used pages behind under running ones.
        2 * needs.iter().rev().take(self.limits.rows + 1).sum::<usize>()
    }

    /// The next step, or none when all is done.
    pub fn next_step(&mut self, capacity: usize) -> Option<Step> {
        let mut step = Step::default();
        let mut promised = 0;
        for index in 0..self.running.len() {
            promised += self.feed(index, &mut step);
        }
        while self.running.len() < self.limits.rows && step.batch.tokens.len() < self.limits.tokens
        {
            let Some(&next) = self.waiting.last() else { break };
            let sequence = &self.sequences[next];
            let path = self.pages.share(&sequence.tokens[..sequence.first_output]);
            let needed = self.pages.in_use() + promised + sequence.pages_to_come(path.len());
            if needed > capacity && !self.running.is_empty() {
                self.pages.release(path);
                break;
            }
            self.waiting.pop();
            self.running.push((next, path));
            promised += self.feed(self.running.len() - 1, &mut step);
            let latest = self.pages.share(&self.sequences[next].tokens);
            self.pages.release(std::mem::replace(&mut self.latest, latest));
        }
        (!step.batch.tokens.is_empty()).then_some(step)
    }

    /// Puts a running sequence's next tokens in the step. Gives the pages it may still need.
    fn feed(&mut self, running: usize, step: &mut Step) -> usize {
        let (index, path) = &mut self.running[running];
        let sequence = &self.sequences[*index];
        let (start, first_row) = (path.len(), step.batch.tokens.len());
        let room = self.limits.tokens.saturating_sub(first_row).max(1);
        let end = sequence.tokens.len().min(start + room);
        step.batch.extend(&mut self.pages, path, &sequence.tokens[start..end]);
        step.outputs.extend((start.max(sequence.first_output)..end).map(|position| Output {
            row: (first_row + position - start) as u32,
            sequence: *index,
            position,
        }));
        sequence.pages_to_come(end)
    }

    /// Frees what the last step finished, and gives the sequences done so far.
    pub fn retire(&mut self) -> &[usize] {
        self.running.retain_mut(|(index, path)| {
            let sequence = &mut self.sequences[*index];
            if std::mem::take(&mut sequence.rewound) {
                let shared = self.pages.share(&sequence.tokens[..sequence.first_output]);
                self.pages.release(std::mem::replace(path, shared));
            }
            if sequence.reply.is_some() {
                self.pages.release(std::mem::take(path));
                sequence.tokens = Vec::new();
                self.finished.push(*index);
            }
            sequence.reply.is_none()
        });
        &self.finished
    }

    pub fn into_replies(self) -> Vec<Reply> {
        let replies = self.sequences.into_iter().map(|sequence| sequence.reply);
        replies.collect::<Option<_>>().expect("steps go on until every sequence has its reply")
    }
}
