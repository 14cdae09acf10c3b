description: >
  Six web servers behind nginx. A new `version` reaches them two at a time, and one that starts
  with `bad` never becomes ready. It needs nginx and Python 3.

parameters:
  version: {type: string, default: v1}

resources:
  web:
    type: OS::Heat::ResourceGroup
    update_policy:
      rolling_update: {max_batch_size: 2, min_in_service: 4}
    properties:
      count: 6
      resource_def:
        type: web.yaml
        properties: {version: {get_param: version}}

  port: {type: Local::Port}

  config:
    type: Local::File
    properties:
      path: var/nginx.conf
      template: {get_file: nginx.conf.j2}
      vars:
        port: {get_attr: [port, port]}
        servers: {get_attr: [web, port]}

  proxy:
    type: Local::Service
    properties:
      command: PATH=$PATH:/usr/sbin exec nginx -p var -c nginx.conf -e stderr
      ready: &url {list_join: ["", ["http://127.0.0.1:", {get_attr: [port, port]}]]}
      reload_on: [{get_resource: config}]
      reload_signal: HUP

outputs:
  url: {value: *url}
