//! Reads a command's options and operands as the table describes them.

use super::glob;
use super::table::{self, Entry, Operands, Role, Switch};
use super::word::Word;

/// What a command's words mean to its program.
#[derive(Clone, Debug, Default)]
pub struct Usage {
    /// The table accounts for every word. If not, the other fields hold what could be read.
    pub is_understood: bool,
    /// An unknown option or word came before the operands, so even their roles are in doubt.
    pub is_lost: bool,
    /// The program and its subcommands, as far as they are known.
    pub name: String,
    pub arguments: Vec<(Role, Word)>,
    /// The commands that it starts.
    pub inner: Vec<Vec<Word>>,
    /// The words after the program, without the options that come before a subcommand.
    pub short_form: Vec<Word>,
    /// One of the options left out of the short form can change what the command does.
    pub short_form_hides: bool,
    /// The name under which the table lists it: `podman ps` is `docker ps` there.
    section: String,
    switches: Vec<Switch>,
}

impl Usage {
    pub fn of(program: &str, words: &[Word]) -> Self {
        let start =
            Self { name: program.to_owned(), section: program.to_owned(), is_understood: true, ..Self::default() };
        // A name with a space is a subcommand or a shared list of options, and never a program.
        match table::entry(program).filter(|_| !program.contains(' ')) {
            Some(entry) => start.read_any(entry, words),
            None => Self { is_understood: false, short_form: words.to_vec(), ..start },
        }
    }

    pub fn has(&self, switch: Switch) -> bool {
        self.switches.contains(&switch)
    }

    pub fn words(&self, role: Role) -> impl Iterator<Item = &Word> {
        self.arguments.iter().filter(move |(other, _)| *other == role).map(|(_, word)| word)
    }

    /// Reads the words by this entry, or else by the one that it names under `or`.
    fn read_any(self, entry: &'static Entry, words: &[Word]) -> Self {
        if let [Word::Known(only)] = words
            && (only == "--help" || only == "--version" && !self.name.contains(' '))
            && !entry.always.contains(&Switch::Runs)
            && !entry.always.contains(&Switch::SameShell)
        {
            return Self { short_form: [&self.short_form, words].concat(), ..self };
        }
        let Some(alternative) = entry.or.as_deref().and_then(table::entry) else { return self.read(entry, words) };
        let first = self.clone().read(entry, words);
        if first.is_understood {
            return first;
        }
        Some(self.read_any(alternative, words)).filter(|second| second.is_understood).unwrap_or(first)
    }

    fn read(mut self, entry: &'static Entry, words: &[Word]) -> Self {
        self.switches.extend(&entry.always);
        let entries = entry.like.split_terminator(", ").filter_map(table::entry);
        let mut reader =
            Reader { entries: [entry].into_iter().chain(entries).collect(), usage: self, words, has_needed: false };
        let operands = reader.options_and_operands();
        let Reader { mut usage, has_needed, .. } = reader;
        usage.is_understood &= has_needed || entry.needs.is_empty();
        if entry.operands.roles == [Role::Subcommand] {
            return usage.read_subcommand(entry, &operands);
        }
        usage.short_form.extend_from_slice(words);
        usage.assign_roles(entry, operands);
        let is_barred = |word: &Word| {
            let mut patterns = entry.never.split_whitespace();
            word.known().is_none_or(|text| patterns.any(|pattern| glob::matches(pattern, &text.to_lowercase())))
        };
        if !entry.never.is_empty() && !usage.has(Switch::AnyWords) {
            usage.is_understood &= !usage.arguments.iter().any(|(_, word)| is_barred(word));
        } else if !entry.never.is_empty() {
            usage.is_understood &= !words.iter().any(|word| word.known().is_some() && is_barred(word));
        }
        usage.is_understood &= !usage.has(Switch::Runs) && usage.words(Role::Unsafe).next().is_none();
        usage
    }

    fn read_subcommand(mut self, entry: &Entry, operands: &[Word]) -> Self {
        self.short_form_hides |=
            !self.is_understood || self.has(Switch::Runs) || self.words(Role::Unsafe).next().is_some();
        if self.is_lost {
            // The unknown option may have taken the next word as its value.
            self.short_form.push(Word::anything("an option that permitctl does not know"));
        } else if let [Word::Known(subcommand), rest @ ..] = operands
            && subcommand.chars().all(|c| c.is_ascii_alphanumeric() || c == '-')
        {
            self.name = format!("{} {subcommand}", self.name);
            self.section = format!("{} {subcommand}", entry.alias.as_ref().unwrap_or(&self.section));
            if let Some(entry) = table::entry(&self.section) {
                self.short_form.push(subcommand.as_str().into());
                return self.read_any(entry, rest);
            }
        }
        self.short_form.extend_from_slice(operands);
        Self { is_understood: false, ..self }
    }

    fn assign_roles(&mut self, entry: &Entry, mut operands: Vec<Word>) {
        let Operands { roles, repeated } = &entry.operands;
        let skipped = usize::from(self.has(Switch::NoFirstOperand)).min(roles.len());
        let (before, after) = roles.split_at(repeated.unwrap_or(roles.len()).max(skipped));
        let before = &before[skipped..];
        // Without `-r`, grep reads its input and not the folder.
        let has_default = !entry.switches.contains_key(&Switch::Recursive) || self.has(Switch::Recursive);
        if operands.len() <= before.len() && has_default {
            operands.extend(entry.default.as_deref().map(Word::from));
        }
        let (count, mut command) = (operands.len(), Vec::new());
        for (index, word) in operands.into_iter().enumerate() {
            let from_end = after.len().checked_sub(count - index).filter(|&place| place > 0);
            // If this word is several or none, those after it have other roles than they seem to.
            self.is_lost |= index < before.len() && !word.is_one_word();
            match before.get(index).or_else(|| after.get(from_end.unwrap_or(0))) {
                Some(Role::Command) => command.push(word),
                Some(&role) => self.arguments.push((role, word)),
                None => self.is_understood = false,
            }
        }
        self.is_understood &= !self.is_lost;
        self.inner.extend(Some(command).filter(|command| !command.is_empty()));
    }
}

/// How many of the following words an option takes, and in what role.
enum Takes {
    Nothing,
    Attached,
    Value(Role),
    Pair(Role),
}

struct Reader<'a> {
    /// The program's entry, then those whose options it shares.
    entries: Vec<&'static Entry>,
    usage: Usage,
    words: &'a [Word],
    has_needed: bool,
}

fn lists(list: &str, option: &str) -> bool {
    list.split_ascii_whitespace().any(|listed| listed == option)
}

impl<'a> Reader<'a> {
    fn next(&mut self) -> Option<&'a Word> {
        self.words.split_off_first()
    }

    fn lose_track(&mut self) {
        self.usage.is_understood = false;
        self.usage.is_lost = true;
    }

    /// Records each option, and returns the operands.
    fn options_and_operands(&mut self) -> Vec<Word> {
        if self.usage.has(Switch::AnyWords) {
            return self.words.to_vec();
        }
        let roles = &self.entries[0].operands.roles;
        let options_first = self.usage.has(Switch::OptionsFirst)
            || roles.iter().any(|role| matches!(role, Role::Subcommand | Role::Command));
        if self.usage.has(Switch::BareOptions)
            && let Some(letters) = self.words.first().and_then(Word::known).filter(|word| !word.starts_with('-'))
        {
            // In `tar cfz a.tgz`, each letter takes its value from the words that follow.
            self.next();
            letters.chars().for_each(|letter| self.option(&format!("-{letter}")));
        }
        let mut operands = Vec::new();
        while let Some(word) = self.next() {
            match word {
                Word::Known(text) if text == "--" => break,
                Word::Known(text) if text.len() > 1 && text.starts_with('-') || self.look_up(text).is_some() => {
                    self.option(text);
                    continue;
                }
                Word::Unknown(unknown) if unknown.may_be_option => self.lose_track(),
                _ => {}
            }
            operands.push(word.clone());
            if options_first {
                break;
            }
        }
        operands.extend_from_slice(self.words);
        operands
    }

    fn option(&mut self, word: &str) {
        // `needs` can name an option together with its value, as in `--method=GET`.
        let value = self.words.first().and_then(Word::known).unwrap_or_default();
        let joined = format!("{word}{}{value}", if word.starts_with("--") { "=" } else { "" });
        if word.len() > 1 && lists(&self.entries[0].needs, &joined) && value.starts_with(char::is_uppercase) {
            self.has_needed = true;
            self.next();
            return;
        }
        let is_number = word.strip_prefix('-').is_some_and(|digits| digits.bytes().all(|byte| byte.is_ascii_digit()));
        if let Some(takes) = self.look_up(word).or_else(|| is_number.then(|| self.look_up("-NUMBER"))?) {
            return self.take(takes, None);
        }
        if word.starts_with("--") {
            return match word.split_once('=').and_then(|(name, value)| Some((self.look_up(name)?, value))) {
                Some((takes, value)) => self.take(takes, Some(value)),
                None => self.lose_track(),
            };
        }
        for (index, letter) in word.char_indices().skip(1) {
            let rest = &word[index + letter.len_utf8()..];
            match self.look_up(&format!("-{letter}")) {
                Some(Takes::Nothing) => {}
                Some(takes) => return self.take(takes, Some(rest).filter(|rest| !rest.is_empty())),
                None => return self.lose_track(),
            }
        }
    }

    fn take(&mut self, takes: Takes, attached: Option<&str>) {
        let role = match takes {
            Takes::Nothing => return,
            Takes::Attached => {
                // `sed -i` makes a backup whose name can hold a folder, and BSD's takes an empty word for "no backup".
                let names_backup = self.usage.has(Switch::InPlace);
                self.usage.is_understood &= !(names_backup
                    && attached.is_some_and(|suffix| !suffix.starts_with(['.', '~']) || suffix.contains(['/', '*'])));
                if names_backup && attached.is_none() && self.words.first().and_then(Word::known) == Some("") {
                    self.next();
                }
                return;
            }
            Takes::Value(Role::Exec) => return self.exec(),
            Takes::Value(role) => role,
            Takes::Pair(role) => {
                self.take(Takes::Value(Role::Text), attached);
                return self.take(Takes::Value(role), None);
            }
        };
        match attached.map(Word::from).or_else(|| self.next().cloned()) {
            Some(value) if value.is_one_word() => self.usage.arguments.push((role, value)),
            _ => self.lose_track(),
        }
    }

    fn exec(&mut self) {
        let mut command: Vec<Word> = Vec::new();
        while let Some(word) = self.next() {
            match word.known() {
                Some(";") => break,
                Some("+") if command.last().and_then(Word::known) == Some("{}") => break,
                // An unknown word could be the `;`.
                None => self.usage.is_understood = false,
                Some(_) => {}
            }
            command.push(word.clone());
        }
        self.usage.inner.push(command);
    }

    /// What the option takes, if the program has it. This also turns on the option's switches.
    fn look_up(&mut self, option: &str) -> Option<Takes> {
        let needed = lists(&self.entries[0].needs, option);
        self.has_needed |= needed;
        let switches = self.entries.iter().flat_map(|entry| &entry.switches).filter(|(_, list)| lists(list, option));
        let mut is_switch = false;
        for (&switch, _) in switches {
            is_switch = true;
            if !self.usage.has(switch) {
                self.usage.switches.push(switch);
            }
        }
        let letter = option.strip_prefix('-').filter(|letter| letter.len() == 1);
        let listed = self.entries.iter().find_map(|entry| {
            let value = entry.values.iter().find(|(_, list)| lists(list, option)).map(|(&role, _)| Takes::Value(role));
            let pair = || entry.pairs.iter().find(|(_, list)| lists(list, option)).map(|(&role, _)| Takes::Pair(role));
            let is_flag = || lists(&entry.flags, option) || letter.is_some_and(|letter| entry.letters.contains(letter));
            let attached = || lists(&entry.attached, option).then_some(Takes::Attached);
            value.or_else(pair).or_else(attached).or_else(|| is_flag().then_some(Takes::Nothing))
        });
        listed.or((needed || is_switch).then_some(Takes::Nothing))
    }
}
