//! permitctl's gateway, with the guard and History on, beside gateways that have neither.
//!
//! `cargo bench --bench gateway` runs all of it. `-- http` or `-- stdio` runs one transport, and a number sets the
//! count of tools. Peers are installed under `PERMITCTL_PEERS`, else `target/peers`.

mod client;
mod contenders;
mod echo;

use anyhow::{Result, ensure};
use client::Client;
use contenders::{Contender, FASTMCP_VERSION, PROXY_VERSION, Stage, Transport};
use std::collections::BTreeMap;
use std::time::{Duration, Instant};
use tokio::task::JoinSet;

const CLIENTS: usize = 64;
const LISTS: usize = 6;
const WARM_UP: Duration = Duration::from_millis(300);
const SAMPLE: Duration = Duration::from_millis(1_500);
/// Long enough for every process to fall asleep between two calls.
const PAUSE: Duration = Duration::from_millis(2);

/// One fresh process. Times are in milliseconds.
#[derive(Default)]
struct Round {
    start: f64,
    first_list: f64,
    list: f64,
    p50: f64,
    p99: f64,
    p999: f64,
    paused_p50: f64,
    calls_a_second: f64,
    memory_mib: f64,
    calls: u64,
}

fn main() -> Result<()> {
    let words: Vec<String> = std::env::args().skip(1).collect();
    match &words[..] {
        [mode, tools] if mode == "echo" => echo::on_stdio(tools.parse()?),
        [mode, tools, port] if mode == "echo" => echo::on_http(tools.parse()?, port.parse()?),
        // `cargo test --all-targets` runs this too, without the flag.
        _ if !words.iter().any(|word| word == "--bench") => Ok(()),
        _ => tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(compare(&words)),
    }
}

async fn compare(words: &[String]) -> Result<()> {
    let peers = contenders::install_peers()?;
    let sizes = words.iter().find_map(|word| word.parse().ok()).map_or(vec![23, 10_000], |tools| vec![tools]);
    let wanted = |other: &str| !words.iter().any(|word| word == other);
    println!("| Job | Tools | Peer | Its figure | permitctl | Ratio |\n|---|--:|---|--:|--:|--:|");
    for tools in sizes {
        let stage = Stage::new(&peers, tools)?;
        for (transport, count, is_wanted) in
            [(Transport::Http, 7, wanted("stdio")), (Transport::Stdio, 3, wanted("http"))]
        {
            if is_wanted {
                report(tools, transport, &interleave(&stage, transport, count).await?);
            }
        }
    }
    Ok(())
}

type Rounds = BTreeMap<Contender, Vec<Round>>;

async fn interleave(stage: &Stage, transport: Transport, count: usize) -> Result<Rounds> {
    let (mut rounds, rows_before) = (Rounds::new(), stage.history_rows()?);
    let mut order = [Contender::Direct, Contender::Peer, Contender::Permitctl];
    for _ in 0..count {
        for contender in order {
            let round = tokio::time::timeout(Duration::from_secs(120), measure(stage, contender, transport)).await??;
            rounds.entry(contender).or_default().push(round);
        }
        order.rotate_left(1);
    }
    let calls: u64 = rounds[&Contender::Permitctl].iter().map(|round| round.calls).sum();
    ensure!(stage.history_rows()? - rows_before == 2 * calls, "History lacks a row for each call and for its outcome");
    Ok(rounds)
}

async fn measure(stage: &Stage, contender: Contender, transport: Transport) -> Result<Round> {
    let spawned = Instant::now();
    let mut running = stage.start(contender, transport)?;
    let mut client = running.client().await?;
    client.call().await?;
    let start = spawned.elapsed().as_secs_f64() * 1e3;
    let mut lists = [0.0; LISTS];
    for time in &mut lists {
        let asked = Instant::now();
        ensure!(client.count_tools().await? == stage.tools, "{contender:?} does not list every tool");
        *time = asked.elapsed().as_secs_f64() * 1e3;
    }
    call_for(&mut client, WARM_UP, None).await?;
    let mut times = call_for(&mut client, SAMPLE, None).await?;
    let mut paused = call_for(&mut client, SAMPLE / 2, Some(PAUSE)).await?;
    let mut round = Round {
        start,
        first_list: lists[0],
        list: percentile(&mut lists[1..], 50.0),
        p50: percentile(&mut times, 50.0),
        p99: percentile(&mut times, 99.0),
        p999: percentile(&mut times, 99.9),
        paused_p50: percentile(&mut paused, 50.0),
        calls: client.calls(),
        ..Round::default()
    };
    if transport == Transport::Http && contender != Contender::Direct {
        let mut crowd = Vec::new();
        for _ in 0..CLIENTS {
            crowd.push(running.client().await?);
        }
        let began = Instant::now();
        let crowd: JoinSet<_> =
            crowd.into_iter().map(|mut client| async move { call_for(&mut client, SAMPLE, None).await }).collect();
        let calls: usize = crowd.join_all().await.into_iter().map(|times| Ok(times?.len())).sum::<Result<_>>()?;
        round.calls_a_second = calls as f64 / began.elapsed().as_secs_f64();
        round.calls += calls as u64;
        round.memory_mib = running.memory_mib()?;
    }
    drop(client);
    running.stop().await?;
    Ok(round)
}

/// One call after another, and at least one. Gives the time of each.
async fn call_for(client: &mut Client, length: Duration, pause: Option<Duration>) -> Result<Vec<f64>> {
    let (began, mut times) = (Instant::now(), Vec::new());
    while times.is_empty() || began.elapsed() < length {
        let sent = Instant::now();
        client.call().await?;
        times.push(sent.elapsed().as_secs_f64() * 1e3);
        pause.into_iter().for_each(std::thread::sleep);
    }
    Ok(times)
}

fn percentile(values: &mut [f64], percent: f64) -> f64 {
    values.sort_by(f64::total_cmp);
    values[(values.len() as f64 * percent / 100.0) as usize]
}

/// Each figure is the median of the rounds. A ratio above 1 is in permitctl's favour.
fn report(tools: usize, transport: Transport, rounds: &Rounds) {
    let peer = match transport {
        Transport::Http => format!("mcp-proxy {PROXY_VERSION}"),
        Transport::Stdio => format!("FastMCP {FASTMCP_VERSION}"),
    };
    let medians = |figure: fn(&Round) -> f64| {
        [Contender::Direct, Contender::Peer, Contender::Permitctl]
            .map(|who| percentile(&mut rounds[&who].iter().map(figure).collect::<Vec<_>>(), 50.0))
    };
    let whole = |figure| <[f64; 2]>::try_from(&medians(figure)[1..]).unwrap_or_default();
    let added = |figure| {
        let [direct, theirs, ours] = medians(figure);
        [theirs - direct, ours - direct]
    };
    let row = |job: &str, [theirs, ours]: [f64; 2], (unit, digits): (&str, usize)| {
        // Noise can make the latency that a gateway adds come out below zero.
        let ratio = if unit.is_empty() { ours / theirs } else { theirs / ours.max(0.0) };
        let ratio = if ratio.is_finite() { format!("{ratio:.1}x") } else { "none added".to_owned() };
        println!("| {job} | {tools} | {peer} | {theirs:.digits$}{unit} | {ours:.digits$}{unit} | {ratio} |");
    };
    let place = if transport == Transport::Http { "over HTTP" } else { "on stdio" };
    row(&format!("A whole call {place}, p50"), whole(|round| round.p50), (" ms", 3));
    row(&format!("Latency added {place}, p50"), added(|round| round.p50), (" ms", 3));
    row("The same, with 2 ms between calls", added(|round| round.paused_p50), (" ms", 3));
    if transport == Transport::Http {
        row("Latency added over HTTP, p99", added(|round| round.p99), (" ms", 3));
        row("The same, p99.9", added(|round| round.p999), (" ms", 3));
        row(&format!("Calls a second from {CLIENTS} clients"), whole(|round| round.calls_a_second), ("", 0));
        row("Memory after that", whole(|round| round.memory_mib), (" MiB", 1));
    } else {
        row("Start to first answer on stdio", whole(|round| round.start), (" ms", 1));
    }
    row(&format!("A process's first list of all tools {place}"), whole(|round| round.first_list), (" ms", 2));
    row("A later one", whole(|round| round.list), (" ms", 2));
}
