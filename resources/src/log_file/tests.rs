use std::time::{Duration, UNIX_EPOCH};

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

fn new_log() -> (tempfile::TempDir, LogFile) {
    let scratch = tempfile::tempdir().unwrap();
    let log = LogFile::new(scratch.path().join("log"));
    (scratch, log)
}

fn at(seconds: u64) -> SystemTime {
    UNIX_EPOCH + Duration::from_secs(seconds)
}

fn record(log: &LogFile, seconds: u64, content: Content) {
    let mut length = 0;
    if let Ok(found) = fs::metadata(log.path()) {
        length = found.len();
    }
    let index = Index::new(open_to_append(&index_of(log.path())).unwrap()).unwrap();
    let record = Record {
        offset: length,
        time: at(seconds),
        content,
    };
    index.push(record).unwrap();
}

fn write_untimed(log: &LogFile, text: &str) {
    let mut file = open_to_append(log.path()).unwrap();
    file.write_all(text.as_bytes()).unwrap();
}

fn write_at(log: &LogFile, seconds: u64, text: &str) {
    let length = text.len() as u32;
    record(log, seconds, Content::Output { length });
    write_untimed(log, text);
}

fn rotate(log: &LogFile) {
    fs::rename(log.path(), log.older()).unwrap();
    fs::rename(index_of(log.path()), index_of(&log.older())).unwrap();
}

fn all_entries(log: &LogFile, position: &mut LogPosition, limit: u64) -> Vec<LogEntry> {
    let mut entries = Vec::new();
    loop {
        match log.read_entries(position, limit).unwrap() {
            more if more.is_empty() => return entries,
            more => entries.extend(more),
        }
    }
}

/// Each entry as its second and its text, and an event in brackets.
fn described(log: &LogFile, position: &mut LogPosition) -> Vec<String> {
    let describe = |entry: LogEntry| {
        let seconds = entry
            .time
            .map(|it| it.duration_since(UNIX_EPOCH).unwrap().as_secs());
        let seconds = seconds.map_or("-".into(), |it| it.to_string());
        let text = String::from_utf8(entry.bytes).unwrap();
        if entry.is_event {
            format!("{seconds} [{text}]")
        } else {
            format!("{seconds} {text}")
        }
    };
    all_entries(log, position, 1000)
        .into_iter()
        .map(describe)
        .collect()
}

#[test]
fn a_reader_gets_each_byte_once_across_a_rotation() {
    let (_scratch, log) = new_log();
    assert_eq!(log.read().unwrap(), b"");
    log.append(&vec![b'.'; LogFile::MAX_BYTES as usize - 1])
        .unwrap();
    let mut position = log.end();
    log.append(b"old").unwrap();
    log.append(b"new").unwrap();
    assert_eq!(fs::read(log.path()).unwrap(), b"new");
    assert_eq!(
        log.read_at_most(&mut position, u64::MAX).unwrap(),
        b"oldnew"
    );
    log.append(b"er").unwrap();
    assert_eq!(log.read_at_most(&mut position, u64::MAX).unwrap(), b"er");
    assert_eq!(log.read_at_most(&mut position, u64::MAX).unwrap(), b"");
    let entries = all_entries(&log, &mut LogPosition::default(), u64::MAX);
    assert_eq!(entries.len(), 4);
    assert!(entries.iter().all(|entry| entry.time.is_some()));
}

#[test]
fn the_stored_form_of_a_record_stays_readable() {
    let (_scratch, log) = new_log();
    fs::write(log.path(), "hi\n").unwrap();
    let output = [0, 0, 0, 0, 3, 0, 0, 0, 0x40, 0x42, 0x0f, 0, 0, 0, 0, 0];
    let killed = [3, 0, 0, 0, 9, 0, 0, 0, 0x80, 0x84, 0x1e, 0, 0, 0, 0, 3];
    fs::write(index_of(log.path()), [output, killed].concat()).unwrap();
    assert_eq!(
        described(&log, &mut LogPosition::default()),
        ["1 hi\n", "2 [killed by SIGKILL]"]
    );
}

#[test]
fn what_the_first_release_wrote_has_no_time_and_is_older_than_what_follows() {
    let (_scratch, log) = new_log();
    write_untimed(&log, "old\n");
    let since = |seconds| described(&log, &mut log.seek(None, Some(at(seconds))).unwrap());
    assert_eq!(since(5), ["- old\n"]);
    assert_eq!(since(1 << 40), [""; 0]);
    write_at(&log, 10, "new\n");
    assert_eq!(since(5), ["10 new\n"]);
    assert_eq!(
        described(&log, &mut LogPosition::default()),
        ["- old\n", "10 new\n"]
    );
}

#[test]
fn a_time_in_the_middle_of_a_line_gives_the_whole_line_and_no_earlier_event() {
    let (_scratch, log) = new_log();
    write_at(&log, 1, "one\npass");
    write_at(&log, 2, "word\n");
    record(&log, 3, Content::Event(Event::Exited { status: 1 }));
    record(&log, 4, Content::Event(Event::Started));
    let since = |seconds| described(&log, &mut log.seek(None, Some(at(seconds))).unwrap());
    assert_eq!(since(2)[..2], ["1 pass", "2 word\n"]);
    assert_eq!(since(4), ["4 [started]"]);
}

#[test]
fn a_record_waits_for_its_bytes_unless_their_write_has_failed() {
    let (_scratch, log) = new_log();
    let mut position = LogPosition::default();
    write_at(&log, 1, "a");
    record(&log, 2, Content::Output { length: 1 });
    assert_eq!(described(&log, &mut position), ["1 a"]);
    write_untimed(&log, "b");
    record(&log, 3, Content::Output { length: 100 });
    write_at(&log, 4, "c");
    assert_eq!(described(&log, &mut position), ["2 b", "4 c"]);
}

#[test]
fn a_log_that_was_emptied_by_hand_gets_no_old_times() {
    let (_scratch, log) = new_log();
    write_at(&log, 1, "one\n");
    write_at(&log, 2, "two\n");
    fs::write(log.path(), "").unwrap();
    log.append(b"three\n").unwrap();
    let entries = all_entries(&log, &mut LogPosition::default(), 100);
    assert_eq!(entries.len(), 1);
    assert!(entries[0].time > Some(at(2)));
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 48,
        rng_seed: RngSeed::Fixed(3),
        ..ProptestConfig::default()
    })]

    #[test]
    fn seeking_gives_the_lines_that_a_full_read_would_pick(
        pieces in vec("[ab\n]{1,6}", 1..1300),
        rotation in 1..1300usize,
        lines in 1..900usize,
        since in 0..1300u64,
        limit in 1..9000u64,
    ) {
        let (_scratch, log) = new_log();
        let mut timed_bytes = Vec::new();
        for (number, piece) in pieces.iter().enumerate() {
            if number == rotation {
                rotate(&log);
            }
            write_at(&log, number as u64, piece);
            timed_bytes.extend(piece.bytes().map(|byte| (Some(at(number as u64)), byte)));
        }
        let all = Vec::from_iter(timed_bytes.split_inclusive(|(_, byte)| *byte == b'\n'));
        let is_recent = |line: &&[(Option<SystemTime>, u8)]| {
            line.last().is_some_and(|(time, byte)| *time >= Some(at(since)) || *byte != b'\n')
        };
        let last = all[all.len().saturating_sub(lines)..].iter().copied();
        let expected = Vec::from_iter(last.filter(is_recent)).concat();

        let mut position = log.seek(Some(lines), Some(at(since))).unwrap();
        let mut found = Vec::new();
        for entry in all_entries(&log, &mut position, limit) {
            found.extend(entry.bytes.iter().map(|byte| (entry.time, *byte)));
        }
        prop_assert_eq!(found, expected);
    }
}
