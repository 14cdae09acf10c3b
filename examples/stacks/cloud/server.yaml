description: Stands in for a server, by running its user_data on this machine.

ignore_unknown_properties: true

parameters:
  user_data: {type: string, default: ""}

resources:
  boot:
    type: Local::Command
    condition: {not: {equals: [{get_param: user_data}, ""]}}
    properties:
      script: {get_param: user_data}

outputs:
  first_address: {value: 127.0.0.1}
