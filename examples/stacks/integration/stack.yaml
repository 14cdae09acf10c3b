description: >
  PostgreSQL, a migration, three workers and nginx in front of them, for `stepclock up -- ./test.sh`.
  It needs PostgreSQL, nginx, Python 3 and curl. All that it writes is in the folder `var`.

parameters:
  migration: {type: string, default: migrate.sql}

resources:
  setup:
    type: Local::Command
    properties: {command: ./setup.sh, repeatable: true, on_delete: rm -r var}

  db_port: {type: Local::Port}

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
      ready: "cmd:psql -X -c 'select 1'"
      # On TERM, PostgreSQL would wait for its clients to leave.
      stop_signal: INT

  migrate:
    type: Local::Command
    depends_on: db
    properties:
      command: [psql, -X, -1, -v, ON_ERROR_STOP=1, -f, {get_param: migration}]
      env: *db

  ports: {type: OS::Heat::WaitConditionHandle}

  workers:
    type: OS::Heat::ResourceGroup
    depends_on: migrate
    properties:
      count: 3
      resource_def:
        type: Local::Service
        properties:
          command: [python3, worker.py]
          env: *db
          signal: {handle: {get_resource: ports}}

  all_up:
    type: OS::Heat::WaitCondition
    depends_on: workers
    properties: {handle: {get_resource: ports}, count: 3, timeout: 1m}

  port: {type: Local::Port}

  config:
    type: Local::File
    properties:
      path: var/nginx.conf
      template: {get_file: nginx.conf.j2}
      vars:
        port: {get_attr: [port, port]}
        workers: {get_attr: [all_up, signals]}
      # For bad-day.sh, which needs a reload to be owed for a while.
      on_change: ./pause.sh reload

  proxy:
    type: Local::Service
    properties:
      command: nginx -p var -c nginx.conf -e stderr
      env: *path
      ready: &url {list_join: ["", ["http://127.0.0.1:", {get_attr: [port, port]}]]}
      reload_on: [{get_resource: config}]
      reload_signal: HUP

outputs:
  URL: {value: *url}
  DATABASE_URL:
    value: {list_join: ["", ["postgres://app@127.0.0.1:", {get_attr: [db_port, port]}, /postgres]]}
  db_pid: {value: {get_attr: [db, pid]}}
  proxy_pid: {value: {get_attr: [proxy, pid]}}
  worker_pids: {value: {get_attr: [workers, pid]}}
