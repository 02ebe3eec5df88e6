//! Arguments whose own text can make a program do more than the table says.

use super::languages;
use super::table::Role;
use super::word::Word;

/// Whether an argument does no more than its role says.
pub fn is_plain((role, word): &(Role, Word)) -> bool {
    let text = word.known();
    match role {
        Role::Sed => text.is_some_and(languages::is_pure_sed),
        Role::Awk => text.is_some_and(languages::is_pure_awk),
        Role::Jq => text.is_some_and(languages::is_pure_jq),
        Role::Fetch => text.is_some_and(is_web_address),
        // Git expands a pattern itself, to files that need not be on disk.
        Role::Revision => text.is_some_and(|text| !text.rsplit('/').next().is_some_and(is_broad_pattern)),
        // To gawk, a file under `/inet` is a socket.
        Role::Read | Role::Input | Role::Write => !text.is_some_and(|text| text.starts_with("/inet")),
        _ => true,
    }
}

/// A pattern such as `*.rs` picks out one kind of file. Any other could be a way to name a secret.
fn is_broad_pattern(name: &str) -> bool {
    name.strip_prefix("*.").unwrap_or(name).contains(['*', '?', '['])
}

/// curl also speaks `file:` and other protocols, guesses one from a host such as `ftp.example.com`, and expands braces.
fn is_web_address(address: &str) -> bool {
    let address = address.to_ascii_lowercase();
    let rest = address.strip_prefix("https://").or(address.strip_prefix("http://"));
    let host = rest.unwrap_or(&address).split('/').next().unwrap_or_default();
    let is_other = host.ends_with(':')
        || ["ftp.", "dict.", "ldap.", "imap.", "smtp.", "pop3."].iter().any(|name| host.starts_with(name));
    !host.is_empty() && !host.contains(['{', '[', '\\']) && (rest.is_some() || !is_other)
}

pub fn with_scheme(address: &str) -> String {
    let has_scheme = address.split('/').next().is_some_and(|first| first.ends_with(':'));
    if has_scheme { address.to_owned() } else { format!("http://{address}") }
}
