parameters:
  size: {type: number, default: 40}
resources:
  data:
    type: Acme::Volume
    properties: {size: {get_param: size}}
  mount:
    type: Local::Command
    properties:
      command: [echo, mounted, {get_resource: data}]
      repeatable: true
outputs:
  volume: {value: {get_attr: [data, id]}}
