"""Moves visits from the queue in Redis to the table in PostgreSQL."""

import os
import subprocess

print("waiting for jobs")
while True:
    pop = ["redis-cli", "-p", os.environ["REDIS_PORT"], "--raw", "blpop", "visits", "0"]
    _, name = subprocess.check_output(pop, text=True).removesuffix("\n").split("\n", 1)
    insert = "insert into visits values (:'name')"
    psql = ["psql", "-Xq", "-v", "ON_ERROR_STOP=1", "-v", f"name={name}"]
    subprocess.run(psql, input=insert, text=True, check=True)
    print(f"stored the visit of {name}")
