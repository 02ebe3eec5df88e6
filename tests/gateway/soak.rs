//! Steady calls while servers are killed at random. `PERMITCTL_SOAK_SECONDS=600` makes it the long run.

#![cfg(target_os = "linux")]

use crate::framing::setting;
use crate::rig::{Rig, eventually, is_running, signal, tools};
use serde_json::json;
use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::{Duration, Instant};

const SERVERS: [&str; 2] = ["a", "b"];

#[derive(Debug, Clone, Copy)]
struct Usage {
    memory_kib: u64,
    handles: usize,
    log_bytes: u64,
}

fn usage(rig: &Rig, pid: u32) -> Usage {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
    let memory =
        status.lines().find_map(|line| line.strip_prefix("RssAnon:")?.trim().strip_suffix(" kB")?.parse().ok());
    Usage {
        memory_kib: memory.unwrap(),
        handles: std::fs::read_dir(format!("/proc/{pid}/fd")).unwrap().count(),
        log_bytes: rig.store().with_extension("db-wal").metadata().unwrap().len(),
    }
}

#[test]
fn killed_servers_lose_no_record_repeat_no_call_and_leak_nothing() {
    let rig = Rig::new();
    SERVERS.iter().for_each(|server| rig.add(server, &tools(&["t"]), ""));
    let mut served = rig.serve(&rig.trust());
    let (done, mut random) = (AtomicBool::new(false), fastrand::Rng::with_seed(setting("SEED", 4)));
    let (length, mut samples) = (Duration::from_secs(setting("SOAK_SECONDS", 3)), Vec::new());
    let answered: Vec<String> = std::thread::scope(|scope| {
        let work = |client: usize| {
            let calls = (0..).take_while(|_| !done.load(SeqCst)).filter_map(|number: usize| {
                let mark = format!("{client}-{number}");
                let result = served.call(&format!("{}__t", SERVERS[number % 2]), json!({ "mark": mark }));
                assert!(
                    result["structuredContent"]["mark"] == mark || result.to_string().contains("the server"),
                    "{result}"
                );
                std::thread::sleep(Duration::from_millis(10));
                result["isError"].is_null().then_some(mark)
            });
            calls.collect::<Vec<_>>()
        };
        let (clients, start) = ([0, 1, 2, 3].map(|client| scope.spawn(move || work(client))), Instant::now());
        while start.elapsed() < length {
            std::thread::sleep(Duration::from_millis(random.u64(100..500)));
            samples.push(usage(&rig, served.process.id()));
            // The first of each is the one that `server add` ran.
            let pids = rig.pids(SERVERS[random.usize(..2)]);
            pids[1..].last().filter(|pid| is_running(**pid)).into_iter().for_each(|pid| signal(*pid, "KILL"));
        }
        done.store(true, SeqCst);
        clients.into_iter().flat_map(|client| client.join().unwrap()).collect()
    });
    signal(served.process.id(), "TERM");
    assert!(served.process.wait().unwrap().success());

    let sent: Vec<_> = SERVERS.iter().flat_map(|server| rig.received(server, "tools/call")).collect();
    let marks: BTreeSet<_> = sent.iter().map(|call| call["params"]["arguments"]["mark"].as_str().unwrap()).collect();
    assert_eq!(marks.len(), sent.len(), "no call went out twice");
    assert!(!answered.is_empty() && answered.iter().all(|mark| marks.contains(&**mark)));
    let count = |test: &str| {
        rig.db()
            .query_row(&format!("SELECT count(*) FROM history WHERE {test}"), [], |row| row.get::<_, u32>(0))
            .unwrap() as usize
    };
    assert!(count("event = 'call'") >= sent.len());
    assert_eq!(
        (count("event = 'outcome'"), count("detail LIKE '%\"ok\"%'")),
        (count("event = 'call'"), answered.len())
    );
    rig.ok("history verify");

    let (middle, last) = (samples[samples.len() / 2], samples[samples.len() - 1]);
    let starts: usize = SERVERS.iter().map(|server| rig.pids(server).len() - 1).sum();
    println!("{} calls, {starts} server starts; halfway {middle:?}, at the end {last:?}", sent.len());
    assert!(
        last.memory_kib < middle.memory_kib + 4_096 && last.handles < 64 && last.log_bytes < 32 << 20,
        "{samples:?}"
    );
    eventually("no server is left", || !SERVERS.iter().flat_map(|server| rig.pids(server).pop()).any(is_running));
}
