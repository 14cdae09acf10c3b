description: |
  nginx, configured from Consul and reloaded when a key or the health of a service changes.
  It needs nginx, and a Consul agent at CONSUL_HTTP_ADDR, such as `consul agent -dev`.

    ./seed.sh
    stepclock up -d
    curl "$(stepclock output url)/motd"
    consul kv put shop/live green
    curl "$(stepclock output url)/motd"
    stepclock down

resources:
  port: {type: Local::Port}

  config:
    type: Local::File
    properties:
      path: nginx.conf
      template: {get_file: nginx.conf.j2}
      vars: {port: {get_attr: [port, port]}}
      settle: {min: 200ms, max: 2s}
      check: mkdir -p run && nginx -t -q -e stderr -p run -c "$STAGED"

  proxy:
    type: Local::Service
    properties:
      command: [nginx, -e, stderr, -p, run, -c, ../nginx.conf]
      ready: {list_join: ["", ["http://127.0.0.1:", {get_attr: [port, port]}, /motd]]}
      reload_on: [{get_resource: config}]
      reload_signal: HUP

outputs:
  url:
    value: {list_join: ["", ["http://127.0.0.1:", {get_attr: [port, port]}]]}
