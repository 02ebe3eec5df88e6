//! Finds keys that no name points to, by how random they look.

use std::ops::Range;

/// Shorter runs of letters and digits cannot be told from abbreviations.
const SHORTEST_KEY: usize = 16;
/// How well-known services start their keys.
const KEY_PREFIXES: [&str; 14] = [
    "sk-",
    "sk_",
    "rk_",
    "ghp_",
    "gho_",
    "ghs_",
    "ghu_",
    "github_pat_",
    "glpat-",
    "xoxb-",
    "xoxp-",
    "xapp-",
    "AKIA",
    "AIza",
];

/// The parts of `text` that look like random keys.
pub fn random_parts(text: &str, is_url: bool) -> Vec<Range<usize>> {
    let (mut found, mentions_git) = (Vec::new(), text.contains("git"));
    for word in runs(text, 0..text.len(), |c| c.is_alphanumeric() || "-_+/.~\\@:%\0".contains(c)) {
        let in_url = is_url || text[word.clone()].contains("://");
        let in_file_path = !in_url && is_file_path(&text[word.clone()]);
        // A slash is one of base64's digits, but in a URL it ends a segment.
        for run in runs(text, word, |c| c.is_ascii_alphanumeric() || "-_+".contains(c) || (c == '/' && !in_url)) {
            let (before, token) = (&text[..run.start], &text[run.clone()]);
            // A reviewer needs to see which image or commit is pinned.
            let is_commit = mentions_git && before.ends_with(['@', '#']) && token.len() == 40 && is_hex(token);
            if is_commit || before.ends_with("sha256:") {
                continue;
            }
            if is_base64(token) || (!in_file_path && is_random(token)) {
                found.push(run);
            } else if in_file_path {
                // Folders are often named by hashes and UUIDs, so only mixed-case keys count here.
                found.extend(runs(text, run, |c| c != '/').filter(|folder| is_base64(&text[folder.clone()])));
            }
        }
    }
    found
}

/// The longest stretches of `text[within]` whose characters all pass `belongs`.
pub fn runs(text: &str, within: Range<usize>, belongs: impl Fn(char) -> bool) -> impl Iterator<Item = Range<usize>> {
    let mut from = within.start;
    std::iter::from_fn(move || {
        let start = from + text[from..within.end].find(&belongs)?;
        from = text[start..within.end].find(|c| !belongs(c)).map_or(within.end, |length| start + length);
        Some(start..from)
    })
}

fn is_file_path(word: &str) -> bool {
    let has_drive = matches!(word.as_bytes(), [b'A'..=b'Z' | b'a'..=b'z', b':', b'/' | b'\\', ..]);
    has_drive || ["/", "./", "../", "~/"].iter().any(|start| word.starts_with(start))
}

fn is_hex(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

fn is_random(token: &str) -> bool {
    let pieces = || token.split(|c: char| !c.is_ascii_alphanumeric());
    let length: usize = pieces().map(str::len).sum();
    let hex_digits: usize = pieces().filter(|piece| piece.len() >= 4 && is_hex(piece)).map(str::len).sum();
    length >= SHORTEST_KEY
        && (KEY_PREFIXES.iter().any(|prefix| token.starts_with(prefix))
            || hex_digits >= 24
            || word_breaks(token) * 3 >= length
            || pieces().any(|piece| piece.len() >= SHORTEST_KEY && !reads_as_words(piece)))
}

/// Whether the letter case changes as often as it does in base64.
fn is_base64(token: &str) -> bool {
    let length = token.bytes().filter(u8::is_ascii_alphanumeric).count();
    let pairs = token.as_bytes().windows(2);
    let case_changes = pairs.filter(|pair| pair[0].is_ascii_lowercase() && pair[1].is_ascii_uppercase()).count();
    length >= 20 && case_changes >= 3 && word_breaks(token) * 9 >= length * 2
}

/// Counts the places where a new word would start with no separator: `aB`, `ABc`, `a1` and `1a`.
fn word_breaks(token: &str) -> usize {
    let bytes = token.as_bytes();
    let starts_word = |at: &usize| match (bytes[at - 1], bytes[*at]) {
        (b'a'..=b'z', b'A'..=b'Z') => true,
        (b'A'..=b'Z', b'A'..=b'Z') => bytes.get(at + 1).is_some_and(u8::is_ascii_lowercase),
        (b'0'..=b'9', letter) | (letter, b'0'..=b'9') => letter.is_ascii_alphabetic(),
        _ => false,
    };
    (1..bytes.len()).filter(starts_word).count()
}

/// Words that are run together, as in `modelcontextprotocol`, have many vowels and few breaks.
fn reads_as_words(piece: &str) -> bool {
    let vowels = piece.bytes().filter(|byte| b"aeiouy".contains(&byte.to_ascii_lowercase())).count();
    piece.len() < 32 && vowels * 4 >= piece.len() && word_breaks(piece) * 5 < piece.len()
}
