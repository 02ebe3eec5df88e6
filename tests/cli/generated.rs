//! Files that are made from the code. `PERMITCTL_TEST_UPDATE=1 cargo test generated` rewrites them.

use std::collections::BTreeMap;
use std::path::Path;

fn commands(command: clap::Command) -> Vec<clap::Command> {
    let children: Vec<_> = command.get_subcommands().cloned().flat_map(commands).collect();
    [vec![command], children].concat()
}

fn expected() -> BTreeMap<String, String> {
    let mut root = permitctl::cli::command().disable_help_subcommand(true);
    root.build();
    let mut files = BTreeMap::new();
    let mut reference =
        "# Commands\n\nGenerated from `--help`. The options of the first block work on every command.\n".to_owned();
    for (index, command) in commands(root).into_iter().enumerate() {
        let page = clap_mangen::Man::new(command.clone()).source(concat!("permitctl ", env!("CARGO_PKG_VERSION")));
        let mut roff = Vec::new();
        page.render(&mut roff).unwrap();
        files.insert(format!("man/{}", page.get_filename()), String::from_utf8(roff).unwrap());
        if index == 0 || !command.has_subcommands() || command.get_name() == "history" {
            let name = command.get_bin_name().unwrap_or("permitctl").to_owned();
            let mut command = command.term_width(100).mut_args(|arg| {
                if index > 0 && (arg.is_global_set() || arg.get_id() == "help") { arg.hide(true) } else { arg }
            });
            reference += &format!("\n## {name}\n\n```text\n{}\n```\n", command.render_help().to_string().trim_end());
        }
    }
    for (shell, file) in
        permitctl::cli::SHELLS.into_iter().zip(["permitctl.bash", "_permitctl", "permitctl.fish", "_permitctl.ps1"])
    {
        files.insert(format!("completions/{file}"), permitctl::cli::completion_script(shell).unwrap());
    }
    files.insert("docs/commands.md".into(), reference);
    files.insert("docs/permitctl.schema.json".into(), format!("{:#}\n", permitctl::policy_file::schema()));
    files
}

#[test]
fn generated_files_are_current() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let expected = expected();
    let folders = ["man", "completions"];
    if std::env::var_os("PERMITCTL_TEST_UPDATE").is_some() {
        for folder in folders {
            let _ = std::fs::remove_dir_all(root.join(folder));
            std::fs::create_dir(root.join(folder)).unwrap();
        }
        expected.iter().for_each(|(name, text)| std::fs::write(root.join(name), text).unwrap());
    }
    let on_disk = folders.into_iter().flat_map(|folder| {
        std::fs::read_dir(root.join(folder))
            .unwrap()
            .map(move |file| format!("{folder}/{}", file.unwrap().file_name().display()))
    });
    let is_stale = |name: &String| std::fs::read_to_string(root.join(name)).ok().as_ref() != expected.get(name);
    let stale: Vec<_> = on_disk.chain(expected.keys().cloned()).filter(is_stale).collect();
    assert!(stale.is_empty(), "{stale:?} are stale; run: PERMITCTL_TEST_UPDATE=1 cargo test generated");
}
