description: One web server. It keeps its port when its version changes.

parameters:
  version: {type: string}

resources:
  port: {type: Local::Port}

  server:
    type: Local::Service
    properties:
      command: [python3, server.py]
      env:
        PORT: {get_attr: [port, port]}
        VERSION: {get_param: version}
      ready: {list_join: ["", ["http://127.0.0.1:", {get_attr: [port, port]}]]}

outputs:
  port: {value: {get_attr: [port, port]}}
