description: >
  A development environment: PostgreSQL, Redis, a migration, an API, two workers and nginx.
  It needs those three servers and Python 3. All that it writes is in the folder `var`.

resources:
  setup:
    type: Local::Command
    properties: {command: ./setup.sh, repeatable: true, on_delete: rm -r var}

  db_port: {type: Local::Port}
  cache_port: {type: Local::Port}
  api_port: {type: Local::Port}
  proxy_port: {type: Local::Port}

  db_files:
    type: Local::Command
    properties:
      command: initdb --no-sync --auth=trust --username=app var/db
      env: &path {PATH: {get_attr: [setup, json, path]}}
      user: {get_attr: [setup, json, db_user]}
      creates: var/db/PG_VERSION
      repeatable: true

  db:
    type: Local::Service
    depends_on: db_files
    properties:
      command: [postgres, -D, var/db, -k, "", -h, 127.0.0.1]
      env: &db
        <<: *path
        PGHOST: 127.0.0.1
        PGPORT: {get_attr: [db_port, port]}
        PGUSER: app
        PGDATABASE: postgres
      user: {get_attr: [setup, json, db_user]}
      ready: !Sub "postgres://app@127.0.0.1:${db_port.port}/postgres"
      stop_command: pg_ctl stop -D var/db --mode fast

  cache:
    type: Local::Service
    depends_on: setup
    properties:
      command: redis-server --bind 127.0.0.1 --port "$REDIS_PORT" --dir var
      env: &cache {REDIS_PORT: {get_attr: [cache_port, port]}}
      ready: !Sub "redis://127.0.0.1:${cache_port.port}"

  migrate:
    type: Local::Command
    depends_on: db
    properties:
      command: psql -X -1 -v ON_ERROR_STOP=1 -f schema.sql
      env: *db
      inputs: schema.sql
      repeatable: true

  api:
    type: Local::Service
    depends_on: [migrate, cache]
    properties:
      command: python3 -u src/api.py
      env: {<<: [*db, *cache], PORT: {get_attr: [api_port, port]}}
      env_file: {path: .env, secret: true}
      ready: &health !Sub "http://127.0.0.1:${api_port.port}/health"
      liveness: {target: *health, interval: 1s, failures: 3}
      watch: [src/api.py, .env]
      max_restarts: 2
      stop_timeout: 2s

  workers:
    type: OS::Heat::ResourceGroup
    depends_on: [migrate, cache]
    properties:
      count: 2
      resource_def:
        type: Local::Service
        properties:
          command: python3 -u src/worker.py
          env: {<<: [*db, *cache]}
          ready: "log:waiting for jobs"
          watch: src/worker.py

  proxy_config:
    type: Local::File
    depends_on: setup
    properties:
      path: var/nginx.conf
      template: {get_file: nginx.conf.j2}
      vars: {port: {get_attr: [proxy_port, port]}, api_port: {get_attr: [api_port, port]}}

  proxy:
    type: Local::Service
    depends_on: api
    properties:
      command: nginx -p var -c nginx.conf -e stderr
      env: *path
      ready: !Sub "http://127.0.0.1:${proxy_port.port}/health"
      reload_on: {get_resource: proxy_config}
      reload_signal: HUP

outputs:
  URL: {value: !Sub "http://127.0.0.1:${proxy_port.port}"}
