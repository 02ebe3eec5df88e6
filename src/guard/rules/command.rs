//! The `command` matcher: each simple command of a shell line is a value.

use super::answer::Answer;
use crate::model::matches_stars;
use crate::policy::{CommandPattern, PatternList, Side};
use crate::shell::{self, Command, Word};

pub(super) fn test_line(list: &PatternList<CommandPattern>, line: &str, side: Side, answer: &mut dyn FnMut(Answer)) {
    let Ok(commands) = shell::commands(line) else {
        return answer(Answer::unclear("does not parse as a shell line"));
    };
    for command in &commands {
        let excepted = any(&list.exceptions, command, side.opposite());
        if side == Side::Against || command.needs_allowance() {
            answer(any(&list.patterns, command, side).min(!excepted));
        } else if excepted != Answer::No {
            answer(!excepted);
        }
        // Allowing `echo` must not allow `echo x > ~/.bashrc`.
        if side == Side::Favours && command.redirects().iter().any(|redirect| redirect.writes) {
            answer(Answer::unclear("writes a file through a redirect"));
        }
    }
}

fn any(patterns: &[CommandPattern], command: &Command, side: Side) -> Answer {
    if patterns.is_empty() {
        return Answer::No;
    }
    let spellings = match side {
        Side::Favours => command.spellings_for_allowances(),
        Side::Against => command.spellings_for_restrictions(),
    };
    let spellings = spellings.iter().filter(|words| !words.is_empty());
    let answers = spellings.flat_map(|words| patterns.iter().map(|pattern| starts_with(words, pattern.words())));
    answers.max().unwrap_or(Answer::No)
}

/// One pass over the words, however many stars the pattern has.
fn starts_with(words: &[Word], pattern: &[String]) -> Answer {
    let depends = Answer::unclear("depends on a variable or a glob");
    // `reached[n]` says whether the words so far match the first `n` words of the pattern.
    let mut reached = vec![Answer::No; pattern.len() + 1];
    reached[0] = Answer::Yes;
    let skip_stars = |reached: &mut [Answer]| {
        for (index, _) in pattern.iter().enumerate().filter(|(_, wanted)| *wanted == "*") {
            reached[index + 1] = reached[index + 1].max(reached[index]);
        }
    };
    skip_stars(&mut reached);
    for word in words {
        let mut next = vec![Answer::No; reached.len()];
        next[pattern.len()] = reached[pattern.len()];
        // An unquoted variable can stand for any number of words, so it can lead from any place to any later one.
        let mut so_far = Answer::No;
        for (index, wanted) in pattern.iter().enumerate() {
            let here = reached[index];
            if wanted == "*" {
                next[index] = next[index].max(here);
            }
            let fits = match word {
                Word::Known(text) => here.min(matches_stars(wanted, text).into()),
                Word::Unknown(unknown) if unknown.is_one_word() => here.min(depends),
                Word::Unknown(_) => {
                    so_far = so_far.max(here.min(depends));
                    next[index] = next[index].max(so_far);
                    so_far
                }
            };
            next[index + 1] = next[index + 1].max(fits);
        }
        skip_stars(&mut next);
        reached = next;
        if reached[..pattern.len()].iter().all(|answer| *answer == Answer::No) {
            break;
        }
    }
    reached[pattern.len()]
}
