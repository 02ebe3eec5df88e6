//! Reads and writes one message a line, in bounded memory.

use std::io;
use tokio::io::{AsyncBufReadExt, AsyncRead, BufReader};

pub struct Lines<R> {
    source: BufReader<R>,
    limit: usize,
    /// The rest of a line that was too long is still to come.
    skipping: bool,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Line {
    Whole(Vec<u8>),
    /// Reported as soon as the limit is passed. The next read skips the rest of it.
    TooLong,
}

impl<R: AsyncRead + Unpin> Lines<R> {
    pub fn new(source: R, limit: usize) -> Self {
        Self { source: BufReader::with_capacity(limit.min(64 << 10), source), limit, skipping: false }
    }

    /// `None` at the end of the input.
    pub async fn next(&mut self) -> io::Result<Option<Line>> {
        let mut line = Vec::new();
        loop {
            // Lines that are already buffered would otherwise never let another task run.
            tokio::task::consume_budget().await;
            let buffer = self.source.fill_buf().await?;
            if buffer.is_empty() {
                return Ok((!line.is_empty()).then_some(Line::Whole(line)));
            }
            let end = memchr::memchr(b'\n', buffer);
            let part = &buffer[..end.unwrap_or(buffer.len())];
            let (used, too_long) = (part.len() + usize::from(end.is_some()), line.len() + part.len() > self.limit);
            let skipped = self.skipping;
            if !skipped && !too_long {
                line.extend_from_slice(part);
            }
            self.source.consume(used);
            self.skipping = (skipped || too_long) && end.is_none();
            match end {
                _ if skipped => {}
                _ if too_long => return Ok(Some(Line::TooLong)),
                Some(_) => return Ok(Some(Line::Whole(line))),
                None => {}
            }
        }
    }
}

/// A message as one line, with its line break. JSON has raw line breaks only between tokens, where they mean nothing.
pub fn one_line(json: &str) -> Vec<u8> {
    let mut line = Vec::with_capacity(json.len() + 1);
    json.split('\n').flat_map(|part| part.split('\r')).for_each(|part| line.extend_from_slice(part.as_bytes()));
    line.push(b'\n');
    line
}
