#!/bin/sh
# Kills things with -9 at the worst moments, and checks what becomes of the stack. It needs Linux,
# and `stepclock` on the PATH. It deletes the stack at the end.
set -eu
cd "$(dirname "$0")"
trap 'rm -f var/*.hold; stepclock down -q' EXIT

await() { stepclock wait -q -t 60 "$@"; }
parent_of() { sed -n 's/^PPid:\t//p' "/proc/$1/status"; }
supervisor() { stepclock status | sed -n '1s/.*held by process \([0-9]*\) .*/\1/p'; }
kill_supervisor() { kill -9 "$(supervisor)" && await 'cmd:! stepclock status | grep -q "held by"'; }
rows() { curl -fsS "$(stepclock output URL)" | grep -c "hello from PostgreSQL"; }
expect() { [ "$2" = "$3" ] && echo "ok: $1" || { echo "FAILED: $1: $2 is not $3"; exit 1; }; }

begin_migration() {
    mkdir -p var && rm -f var/migration.pid && touch var/migration.hold
    stepclock up -q -p "migration=$1" >/dev/null &
    await file:var/migration.pid
}

echo "The supervisor dies in the middle of a migration."
begin_migration slow.sql
database=$(head -n 1 var/db/postmaster.pid)
kill_supervisor
rm var/migration.hold
stepclock up -qd >/dev/null
expect "the migration ran once" "$(rows)" 1
expect "PostgreSQL was adopted" "$(stepclock output db_pid)" "$database"

echo "It dies while a reload is owed."
url=$(stepclock output URL) proxy=$(stepclock output proxy_pid) workers=$(stepclock output worker_pids)
touch var/reload.hold
echo goodbye >var/motd
await file:var/reload.pid
kill_supervisor
rm var/reload.hold
expect "nginx runs on, with the old file" "$(curl -fsS "$url/motd")" hello
stepclock up -qd >/dev/null
await "$url/motd" --contains goodbye
expect "nginx was adopted and reloaded" "$(stepclock output proxy_pid)" "$proxy"
expect "the workers were adopted" "$(stepclock output worker_pids)" "$workers"

echo "The nginx master dies."
orphans=$(grep -ls "^PPid:.$proxy$" /proc/[0-9]*/status || true)
kill -9 "$proxy"
await "cmd:[ \$(stepclock output proxy_pid) != $proxy ]"
expect "its workers are gone" "${orphans:+had some}, $(cat $orphans 2>/dev/null | wc -c)" "had some, 0"
expect "a new one answers" "$(rows)" 1

echo "The supervisor and a migration's keeper both die."
kill_supervisor
begin_migration ./slow.sql
keeper=$(parent_of "$(cat var/migration.pid)")
kill_supervisor
kill -9 "$keeper"
rm var/migration.hold
await "cmd:[ \$(curl -fsS $url | wc -l) = 2 ]"
stepclock up -qd 2>&1 | grep "migrate is UPDATE_UNKNOWN"
stepclock resolve migrate --done
stepclock up -qd >/dev/null
expect "the second migration ran once" "$(rows)" 2
