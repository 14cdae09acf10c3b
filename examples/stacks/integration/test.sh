#!/bin/sh
# Stands in for a test suite. Run it as `stepclock up -- ./test.sh`, which sets URL.
set -eu

answers=$(curl -fsS "$URL" "$URL" "$URL")
for worker in 0 1 2; do
    echo "$answers" | grep "^workers/$worker .*: hello from PostgreSQL$"
done
