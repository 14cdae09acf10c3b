#!/bin/sh
# Records a visit five times a second, each with the login that the file has at that moment.
set -a
while sleep 0.2; do
    . ./login.env
    psql -X -q -A -t -c 'insert into visits values (current_user) returning who' || echo 'the query failed'
done
