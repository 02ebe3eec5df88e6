//! Timing a process that goes on running: until it has drawn some text on a terminal.

use crate::support::{Job, megabytes_of};
use anyhow::{Result, ensure};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt};
use std::fs::File;
use std::io::{Read, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::time::Instant;

const PATIENCE: Timespec = Timespec { tv_sec: 10, tv_nsec: 0 };

/// Its milliseconds, its megabytes and the bytes that it drew.
pub fn first_screen(job: &Job, typed: &str, expected: &str) -> Result<[f64; 3]> {
    let mut terminal = File::from(openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC)?);
    grantpt(&terminal).and_then(|()| unlockpt(&terminal))?;
    let (path, flags) = (ptsname(&terminal, [])?.into_string()?, OpenptFlags::NOCTTY.bits().cast_signed());
    let side = File::options().read(true).write(true).custom_flags(flags).open(path)?;
    let mut command = job.command();
    command.env("TERM", "xterm").stdin(side.try_clone()?).stdout(side.try_clone()?).stderr(side);
    terminal.write_all(typed.as_bytes())?;
    let started = Instant::now();
    let mut process = command.spawn()?;
    // With no other holder of its side, reading ends if the process does.
    drop(command);
    let (mut screen, mut piece) = (String::new(), [0; 4_096]);
    while !screen.contains(expected)
        && poll(&mut [PollFd::new(&terminal, PollFlags::IN)], Some(&PATIENCE))? > 0
        && let Ok(count @ 1..) = terminal.read(&mut piece)
    {
        screen += &String::from_utf8_lossy(&piece[..count]);
    }
    let milliseconds = started.elapsed().as_secs_f64() * 1e3;
    let peak = megabytes_of(&process, "VmHWM");
    process.kill().and_then(|()| process.wait())?;
    ensure!(screen.contains(expected), "no {expected:?} in {screen:.2000}");
    Ok([milliseconds, peak?, screen.len() as f64])
}
