//! Reading server-sent events, in bounded memory.

use std::time::Duration;

#[derive(Debug, Default)]
pub struct Events {
    line: Vec<u8>,
    data: Vec<u8>,
    after_return: bool,
    /// It becomes `last_id` only once its event is whole, since resuming would otherwise skip that event.
    next_id: Option<String>,
    /// Where to resume the stream.
    pub last_id: Option<String>,
    /// How long to wait before resuming it.
    pub retry: Option<Duration>,
}

impl Events {
    /// Takes in a piece of the stream, and gives the data of each event that it completes.
    /// `None` if one is longer than `limit`.
    pub fn feed(&mut self, mut piece: &[u8], limit: usize) -> Option<Vec<Vec<u8>>> {
        let mut events = Vec::new();
        while let Some(first) = piece.first() {
            if std::mem::take(&mut self.after_return) && *first == b'\n' {
                piece = &piece[1..];
                continue;
            }
            let end = memchr::memchr2(b'\n', b'\r', piece);
            self.line.extend_from_slice(&piece[..end.unwrap_or(piece.len())]);
            if self.line.len() + self.data.len() > limit + "data: ".len() {
                return None;
            }
            let Some(end) = end else { break };
            self.after_return = piece[end] == b'\r';
            piece = &piece[end + 1..];
            events.extend(self.end_line());
        }
        Some(events)
    }

    /// Call when a new stream begins. It drops any unfinished event.
    pub fn restart(&mut self) {
        *self = Self { last_id: self.last_id.take(), retry: self.retry, ..Self::default() };
    }

    fn end_line(&mut self) -> Option<Vec<u8>> {
        let line = std::mem::take(&mut self.line);
        if line.is_empty() {
            if let Some(id) = self.next_id.take() {
                self.last_id = Some(id).filter(|id| !id.is_empty());
            }
            let mut data = std::mem::take(&mut self.data);
            data.pop();
            return (!data.trim_ascii().is_empty()).then_some(data);
        }
        let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&line);
        let (field, value) = memchr::memchr(b':', line).map_or((line, &[][..]), |at| (&line[..at], &line[at + 1..]));
        let value = value.strip_prefix(b" ").unwrap_or(value);
        match field {
            b"data" => {
                self.data.extend_from_slice(value);
                self.data.push(b'\n');
            }
            b"id" if !value.contains(&0) => self.next_id = Some(String::from_utf8_lossy(value).into_owned()),
            b"retry" => self.retry = Some(Duration::from_millis(str::from_utf8(value).ok()?.parse().ok()?)),
            _ => {}
        }
        None
    }
}
