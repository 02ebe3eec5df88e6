//! The manual's commands, run as a reader would run them.

use crate::common::{Run, Sandbox};
use std::path::{Path, PathBuf};

fn pages() -> Vec<(PathBuf, String)> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let guides = std::fs::read_dir(root.join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let pages = guides
        .chain(["README.md", "CONTRIBUTING.md"].map(|name| root.join(name)))
        .filter(|path| path.extension() == Some("md".as_ref()));
    pages.map(|path| (path.clone(), std::fs::read_to_string(path).unwrap())).collect()
}

/// Each fenced block's info line and body.
fn blocks(page: &str) -> impl Iterator<Item = (&str, &str)> {
    page.split("```").skip(1).step_by(2).map(|block| block.split_once('\n').unwrap())
}

fn without_yaml(line: &str) -> &str {
    line.trim_start_matches([' ', '-']).trim_start_matches("run: ").trim_start_matches("entry: ")
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_ascii_alphanumeric() && c != '-' && c != ':')
}

fn is_token(word: &str) -> bool {
    [8, 40].contains(&word.len()) && word.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// Without the tokens and times, which differ from run to run.
fn steady(text: &str) -> String {
    let is_time = |word: &str| word.len() == 20 && word.starts_with("20") && word.ends_with('Z');
    let changing = words(text).map(|word| word.trim_end_matches(':')).filter(|word| is_token(word) || is_time(word));
    changing.fold(text.to_owned(), |text, word| text.replacen(word, "_", 1))
}

fn run_session(sandbox: &Sandbox, session: &str, token: &mut String) {
    for step in format!("\n{session}").split("\n$ ").skip(1) {
        let (line, expected) = step.split_once('\n').unwrap_or((step, ""));
        let exit = line.split_once("# exit ").map_or(0, |(_, exit)| exit.parse().unwrap());
        let mut typed = words(line)
            .find(|word| is_token(word))
            .map_or(line.to_owned(), |shown| line.replace(shown, &token[..shown.len()]));
        if typed.contains("--code 123456") {
            typed = typed.replace("123456", &sandbox.enroll("alice").code());
        }
        let run = Run::of(sandbox.program("sh").args(["-c", &typed]), b"").exits(exit);
        token.insert_str(0, words(&run.stdout).find(|word| is_token(word) && word.len() == 40).unwrap_or_default());
        // The manual shows the data, and may leave out what goes to standard error.
        let fits = |shown: &str| match steady(expected).trim_end().strip_suffix("...") {
            Some(start) => steady(shown).starts_with(start),
            None => steady(shown).trim_end() == steady(expected).trim_end(),
        };
        assert!(
            fits(&run.stdout) || fits(&(run.stdout.clone() + &run.stderr)),
            "$ {line}\n{}{}",
            run.stdout,
            run.stderr
        );
    }
}

#[cfg(target_os = "linux")]
#[test]
fn each_console_block_prints_what_it_shows() {
    let mut sessions = 0;
    for (_, page) in pages() {
        let (sandbox, mut token) = (Sandbox::empty(), String::new());
        for (info, body) in blocks(&page) {
            if let Some((_, name)) = info.split_once("file=") {
                sandbox.write(name, body);
            } else if info == "console" {
                run_session(&sandbox, body, &mut token);
                sessions += 1;
            }
        }
    }
    assert!(sessions > 10);
}

/// The gateway's tests run the `sh` blocks too, with stand-ins.
#[test]
fn every_other_command_in_the_manual_parses() {
    for (path, page) in pages() {
        let lines = blocks(&page).filter(|(info, _)| ["sh", "yaml"].contains(info)).flat_map(|(_, body)| body.lines());
        for command in lines.map(without_yaml).filter(|line| line.starts_with("permitctl ")) {
            let words = shlex::split(command).unwrap().into_iter().take_while(|word| !word.starts_with(['>', '|']));
            permitctl::cli::command()
                .try_get_matches_from(words)
                .unwrap_or_else(|error| panic!("{}: {command}: {error}", path.display()));
        }
    }
}

#[cfg(target_os = "linux")]
#[test]
fn each_ci_recipe_passes_a_safe_change_and_fails_one_that_widens() {
    let (repository, page) = (Sandbox::empty(), include_str!("../../docs/ci.md"));
    let shell = |line: &str| {
        let variables = [
            ("GITHUB_BASE_REF", "main"),
            ("GITHUB_STEP_SUMMARY", "summary"),
            ("CI_MERGE_REQUEST_DIFF_BASE_SHA", "HEAD"),
        ];
        Run::of(repository.program("sh").args(["-c", line]).envs(variables), b"")
    };
    let policy = blocks(page).find(|(info, _)| info.ends_with("permitctl.toml")).unwrap().1;
    repository.write("permitctl.toml", policy);
    shell("git init -q && git add . && git -c user.name=a -c user.email=a@example.com commit -qm a && git branch origin/main").exits(0);
    for (text, diff_exit) in [(policy.replace("autonomous", "draft"), 0), (policy.replace("\"off\"", "\"ask\""), 1)] {
        repository.write("permitctl.toml", text);
        let lines = blocks(page).filter(|(info, _)| *info == "yaml").flat_map(|(_, body)| body.lines());
        let commands: Vec<_> = lines.map(without_yaml).filter(|line| line.starts_with("permitctl ")).collect();
        assert_eq!(commands.len(), 5);
        for command in commands {
            let run = shell(command).exits(if command.contains(" diff ") { diff_exit } else { 0 });
            if run.exit == 1 {
                let shown = run.stdout + &std::fs::read_to_string(repository.path("summary")).unwrap();
                let id = shown.split_whitespace().rfind(|word| word.starts_with("widening-")).unwrap();
                shell(&format!("export PERMITCTL_ACKNOWLEDGE={id} CI_MERGE_REQUEST_DESCRIPTION={id}; {command}"))
                    .exits(0);
            }
        }
    }
}

#[test]
fn every_link_between_pages_leads_somewhere() {
    for (path, page) in pages() {
        let targets = page
            .split("](")
            .skip(1)
            .map(|rest| rest.split_once(')').unwrap().0)
            .filter(|target| !target.contains("://"));
        for target in targets {
            let (file, anchor) = target.split_once('#').unwrap_or((target, ""));
            let linked = if file.is_empty() { path.clone() } else { path.with_file_name(file) };
            let has_heading = || {
                let text = std::fs::read_to_string(&linked).unwrap().to_lowercase();
                text.lines()
                    .filter(|line| line.starts_with('#'))
                    .any(|line| line.trim_start_matches(['#', ' ']).replace(' ', "-") == anchor)
            };
            assert!(linked.exists() && (anchor.is_empty() || has_heading()), "{}: {target}", path.display());
        }
    }
}
