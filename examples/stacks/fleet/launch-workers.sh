#!/bin/sh
# Stands in for a call to a cloud: it returns at once, and the workers report later.
set -eu

boot() {
    number=1
    while [ "$number" -le "$COUNT" ]; do
        sleep 0.4
        "$STEPCLOCK_EXE" signal --timeout 10s --id "worker-$number" --data "10.0.0.$number"
        number=$((number + 1))
    done
}

boot >/dev/null 2>&1 &
echo "launching $COUNT workers"
