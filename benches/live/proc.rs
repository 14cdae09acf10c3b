//! What `/proc` says of a process.

use std::fs;

/// The number on a line of a file under `/proc`.
pub(crate) fn field(file: &str, name: &str) -> u64 {
    let text = fs::read_to_string(format!("/proc/{file}")).unwrap();
    let mut values = text
        .lines()
        .filter_map(|line| line.strip_prefix(name)?.strip_prefix(':'));
    values
        .next()
        .unwrap()
        .trim()
        .trim_end_matches(" kB")
        .parse()
        .unwrap()
}

pub(crate) fn resident_mib(pid: &str) -> f64 {
    field(&format!("{pid}/status"), "VmRSS") as f64 / 1024.0
}

pub(crate) fn private_mib(pid: &str) -> f64 {
    let kib =
        ["Private_Clean", "Private_Dirty"].map(|name| field(&format!("{pid}/smaps_rollup"), name));
    (kib[0] + kib[1]) as f64 / 1024.0
}

pub(crate) fn switches(pid: &str) -> u64 {
    let threads = fs::read_dir(format!("/proc/{pid}/task")).unwrap();
    let of_thread = |thread: fs::DirEntry| {
        let status = format!("{pid}/task/{}/status", thread.file_name().display());
        field(&status, "voluntary_ctxt_switches") + field(&status, "nonvoluntary_ctxt_switches")
    };
    threads.flatten().map(of_thread).sum()
}
