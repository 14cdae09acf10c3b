description: A bucket in the storage service.
parameters:
  api: {type: string}
  region: {type: string, constraints: [{allowed_values: [east, west]}]}
  gigabytes: {type: number, default: 1, constraints: [{range: {min: 1, max: 100}}]}
resources:
  bucket:
    type: Local::Resource
    properties:
      program: ./bucket.py
      env: {API: {get_param: api}}
      input: {region: {get_param: region}, gigabytes: {get_param: gigabytes}}
      replace_on: [region]
      secret_state: [password]
outputs:
  name: {value: {get_attr: [bucket, state, name]}}
  password: {value: {get_attr: [bucket, state, password]}}
