#!/bin/sh
# Waits for as long as var/NAME.hold exists. Meanwhile var/NAME.pid has its caller's process id.
if [ -e "var/$1.hold" ]; then
    echo "$PPID" >"var/$1.new" && mv "var/$1.new" "var/$1.pid"
    while [ -e "var/$1.hold" ]; do sleep 0.1; done
fi
