"""Time bare durable commits on request.

Each line of input is a JSON pair of a new database's path and a count. Each line of output is the
time for one commit of one short row, in nanoseconds. The settings are those of stepclock's store.
"""

import json
import sqlite3
import sys
import time
from contextlib import closing


def commit(path: str, count: int) -> float:
    """Insert rows, each in a transaction of its own."""
    with closing(sqlite3.connect(path, isolation_level=None)) as database:
        database.execute("PRAGMA journal_mode = WAL")
        database.execute("PRAGMA synchronous = FULL")
        database.execute("CREATE TABLE rows (record TEXT)")
        start = time.perf_counter_ns()
        for number in range(count):
            database.execute("INSERT INTO rows VALUES (?)", (f"record {number}",))
        elapsed = time.perf_counter_ns() - start
        assert database.execute("SELECT count(*) FROM rows").fetchone() == (count,)
    return elapsed / count


if __name__ == "__main__":
    for line in sys.stdin:
        print(commit(*json.loads(line)), flush=True)
