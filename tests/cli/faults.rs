//! A store that is locked, full, damaged or killed under. `PERMITCTL_TEST_SCALE` multiplies the rounds.

use crate::column;
use crate::common::{BINARY, Run, Sandbox, text};
use std::time::{Duration, Instant};

fn scaled(rounds: u64) -> u64 {
    rounds * std::env::var("PERMITCTL_TEST_SCALE").map_or(1, |scale| scale.parse().unwrap())
}

/// Even an Allow tool is refused, and an Ask tool hands out no link.
fn assert_refuses(run: impl Fn(&str) -> Run + Sync, cause: &str) {
    std::thread::scope(|scope| {
        for tool in ["repo.read", "pr.create"] {
            let run = &run;
            scope.spawn(move || {
                let report =
                    run(&format!("guard {tool} --json")).exits(7).says(cause).never_says("/connect/approve/").json();
                assert_eq!([&report["decision"], &report["step"]], ["refuse", "not_recorded"]);
            });
        }
    });
}

#[test]
fn a_request_that_cannot_be_stored_whole_leaves_nothing_behind() {
    let shop = Sandbox::new();
    let jam = "CREATE TRIGGER jam BEFORE INSERT ON token_arguments BEGIN SELECT RAISE(ABORT, 'jammed'); END";
    shop.db().execute_batch(jam).unwrap();
    let before = shop.contents();
    shop.run(r#"guard pr.create --args '{"title":"x"}'"#).exits(7).never_says("/connect/approve/");
    assert_eq!(shop.contents(), before);
}

#[test]
fn a_lock_is_waited_for_and_one_held_too_long_refuses_the_call() {
    let shop = Sandbox::new();
    let holder = shop.db();
    holder.execute_batch("BEGIN IMMEDIATE").unwrap();
    shop.ok("simulate repo.read");
    assert_refuses(|line| shop.run(line), "locked by another writer");
    let waiting = shop.command("guard repo.read").spawn().unwrap();
    std::thread::sleep(Duration::from_millis(300));
    holder.execute_batch("ROLLBACK").unwrap();
    Run::from(waiting.wait_with_output().unwrap()).exits(0);
}

#[cfg(unix)]
#[test]
fn a_store_that_cannot_grow_refuses_the_call_and_loses_nothing() {
    let shop = Sandbox::new();
    let before = shop.contents();
    // A reader keeps the side files open, so that it is the commit itself that finds no room.
    let reader = shop.db();
    reader.query_row("SELECT 1 FROM store", [], |_| Ok(())).unwrap();
    let cramped = |line: &str| {
        Run::of(shop.program("sh").args(["-c", &format!("trap '' XFSZ; ulimit -f 1; exec permitctl {line}")]), b"")
    };
    assert_refuses(cramped, "free");
    cramped("set repo.read off").exits(7).says("nothing was saved");
    assert_eq!(shop.contents(), before);
}

#[cfg(unix)]
#[test]
fn a_read_only_store_or_folder_refuses_the_call() {
    use std::os::unix::fs::{MetadataExt, PermissionsExt};
    use std::os::unix::process::CommandExt;
    for (file_mode, folder_mode) in [(0o444, 0o777), (0o666, 0o555)] {
        let shop = Sandbox::empty();
        shop.ok("--store kept/s.db init shop --owner alice");
        std::fs::copy(BINARY, shop.path("permitctl")).unwrap();
        let chmod =
            |name: &str, mode| std::fs::set_permissions(shop.path(name), PermissionsExt::from_mode(mode)).unwrap();
        [(".", 0o755), ("kept/s.db", file_mode), ("kept", folder_mode)]
            .into_iter()
            .for_each(|(name, mode)| chmod(name, mode));
        let run = |line: &str| {
            let mut command = shop.program("sh");
            command.args(["-c", &format!("exec ./permitctl --store kept/s.db --as alice {line}")]);
            // Permissions do not bind root.
            if shop.path("permitctl").metadata().unwrap().uid() == 0 {
                command.uid(65_534);
            }
            Run::of(&mut command, b"")
        };
        assert_refuses(run, "permissions");
        chmod("kept", 0o755);
    }
}

#[test]
fn a_damaged_store_refuses_the_call() {
    let harms: [fn(&mut Vec<u8>); 4] = [
        |bytes| bytes[..16].fill(b'x'),
        |bytes| bytes.truncate(bytes.len() / 3),
        |bytes| bytes[4096..].fill(0xaa),
        Vec::clear,
    ];
    for harm in harms {
        let shop = Sandbox::new();
        let mut bytes = std::fs::read(shop.store()).unwrap();
        harm(&mut bytes);
        std::fs::write(shop.store(), bytes).unwrap();
        assert_refuses(|line| shop.run(line), "store");
        shop.run("simulate repo.read").exits(7);
    }
    let shop = Sandbox::new();
    shop.ok("set repo.read pr.create off");
    shop.db().execute_batch("PRAGMA ignore_check_constraints = ON; UPDATE tools SET state = 'of'").unwrap();
    assert_refuses(|line| shop.run(line), "damaged");
}

#[test]
fn a_store_from_a_newer_release_or_another_program_is_refused_untouched() {
    for (pragma, cause) in [("user_version = 999", "newer release"), ("application_id = 7", "not a permitctl store")] {
        let shop = Sandbox::new();
        shop.db().execute_batch(&format!("PRAGMA {pragma}")).unwrap();
        let before = std::fs::read(shop.store()).unwrap();
        for line in ["tools", "set repo.read off", "init other", "guard repo.read"] {
            shop.run(line).exits(7).says(cause);
        }
        assert_eq!(std::fs::read(shop.store()).unwrap(), before);
    }
}

/// Runs a command and kills it at a random moment of its usual time. `true` if it had finished and said so.
fn survives(shop: &Sandbox, random: &mut fastrand::Rng, usual: Duration, line: &str) -> bool {
    let mut child = shop.command(line).spawn().unwrap();
    std::thread::sleep(usual.mul_f64(random.f64() * 1.5));
    child.kill().unwrap();
    child.wait().unwrap().success()
}

#[test]
fn a_kill_at_any_moment_loses_nothing_acknowledged_and_leaves_nothing_half_done() {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..scaled(10) {
        let shop = Sandbox::empty();
        let started = Instant::now();
        shop.ok("--store timing.db init shop");
        let usual = started.elapsed();
        if !survives(&shop, &mut random, usual, "init shop") {
            assert!([0, 2].contains(&shop.run("init shop").exit));
        }
        let started = Instant::now();
        let token = shop.token_for("guard env.set", 4);
        let mut killed = |line: &str| survives(&shop, &mut random, started.elapsed().min(usual), line);

        let saved = killed("set pr.create branch.create off");
        let recorded = shop.json("history --tool pr.create").as_array().unwrap().len();
        let states = [shop.state("pr.create"), shop.state("branch.create")];
        assert_eq!(states, if saved || recorded == 1 { ["off set"; 2] } else { ["ask default"; 2] });
        assert_eq!(recorded == 1, states[0] == "off set");

        if !killed(&format!("token approve {token}")) && shop.status(&token) == "pending" {
            shop.ok(&format!("token approve {token}"));
        }
        let runs = usize::from(killed("guard env.set")) + usize::from(shop.run("guard env.set").exit == 0);
        let signed =
            column(&shop.json("history --tool env.set"), "step").iter().filter(|step| *step == "signed").count();
        assert!(runs <= 1 && signed == 1 && shop.status(&token) == "used");

        killed("history prune --before 2999-01-01");
        shop.ok("history verify");
    }
}

#[test]
fn sixty_four_processes_take_turns_and_lose_no_update() {
    let shop = Sandbox::new();
    let rounds = scaled(1);
    std::thread::scope(|scope| {
        for worker in 0..64 {
            let shop = &shop;
            scope.spawn(move || {
                for round in 0..rounds {
                    let action = format!("app/job{worker}.{round}");
                    shop.ok(&format!("token approve {}", shop.token_for(&format!("guard {action}"), 4)));
                    shop.ok(&format!("guard {action}"));
                    shop.ok(&format!("agent set default --forbid {action}"));
                }
            });
        }
    });
    assert_eq!(shop.json("agent show")["forbids"].as_array().unwrap().len() as u64, 64 * rounds);
    assert_eq!(shop.json("history verify")["rows"], 2 + 64 * rounds * 5);
}

#[test]
fn a_backup_is_consistent_private_holds_no_open_token_and_restores() {
    let shop = Sandbox::new();
    shop.ok("set commit.push off");
    let token = shop.token_for("guard pr.create", 4);
    shop.ok(&format!("token approve {token}"));
    std::thread::scope(|scope| {
        scope.spawn(|| (0..20).for_each(|_| drop(shop.ok("guard repo.read"))));
        shop.ok("backup copy.db");
    });
    #[cfg(unix)]
    assert_eq!(std::os::unix::fs::MetadataExt::mode(&shop.path("copy.db").metadata().unwrap()) & 0o777, 0o600);
    shop.run("backup copy.db").exits(2);
    shop.write("old.db-wal", "the log of another file");
    shop.run("backup old.db").exits(2).says("old.db-wal already exists");
    shop.ok("guard pr.create");

    std::fs::copy(shop.path("copy.db"), shop.store()).unwrap();
    shop.ok("history verify");
    assert_eq!([shop.state("commit.push"), shop.status(&token)], ["off set", "expired"]);
    assert_ne!(text(&shop.run("guard pr.create --json").exits(4).json()["token"]), token);
}
