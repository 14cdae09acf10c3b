#!/bin/sh
# Puts the keys that nginx.conf.j2 needs into Consul.
set -e
consul kv put shop/blue/motd "Hello from blue"
consul kv put shop/green/motd "Hello from green"
consul kv put shop/live blue
