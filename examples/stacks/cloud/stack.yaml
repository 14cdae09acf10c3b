heat_template_version: 2021-04-16

description: >
  A template for an OpenStack cloud: a network, some servers, and a wait for their boot scripts.
  With laptop.yaml it runs here instead, and needs curl.

parameters:
  servers: {type: number, default: 2}

resources:
  network:
    type: OS::Neutron::Net

  booted:
    type: OS::Heat::WaitConditionHandle

  web:
    type: OS::Heat::ResourceGroup
    properties:
      count: {get_param: servers}
      resource_def:
        type: OS::Nova::Server
        properties:
          image: debian-12
          flavor: m1.small
          networks: [{network: {get_resource: network}}]
          user_data_format: RAW
          user_data:
            str_replace:
              template: |
                #!/bin/sh
                echo "setting up web-%index%"
                NOTIFY --data-binary '{"status": "SUCCESS", "id": "web-%index%", "data": "serving"}'
              params:
                NOTIFY: {get_attr: [booted, curl_cli]}

  all_booted:
    type: OS::Heat::WaitCondition
    properties:
      handle: {get_resource: booted}
      count: {get_param: servers}
      timeout: 600

outputs:
  addresses: {value: {get_attr: [web, first_address]}}
  reports: {value: {get_attr: [all_booted, data]}}
