#!/bin/sh
# Has Vault issue logins for the database at this URL. Each lasts 9 s, and can be renewed up to 20 s.
set -eu
url=$1

psql -X -q "$url" -c 'create table visits (who text); grant select, insert on visits to public'
vault secrets enable database
vault write database/config/main plugin_name=postgresql-database-plugin allowed_roles=app connection_url="$url"
vault write database/roles/app db_name=main default_ttl=9s max_ttl=20s \
    creation_statements="create role \"{{name}}\" login password '{{password}}' valid until '{{expiration}}'"
