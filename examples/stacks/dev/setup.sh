#!/bin/sh
# Makes the folder `var`, and says where the programs are and who is to run PostgreSQL.
set -eu

mkdir -p var/db

# PostgreSQL refuses to run as root.
user=
if [ "$(id -u)" = 0 ]; then
    user=postgres
    chown "$user" var/db
fi

# Debian keeps the servers off an ordinary PATH.
for folder in /usr/lib/postgresql/*/bin /usr/sbin; do
    PATH=$PATH:$folder
done
printf '{"path": "%s", "db_user": "%s"}\n' "$PATH" "$user"
