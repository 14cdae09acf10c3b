# Start the service with `./api.py 18080`, and then run `stepclock up -e env.yaml`.
parameters:
  api: {type: string, default: "http://127.0.0.1:18080"}
  region: {type: string, default: east}
  gigabytes: {type: number, default: 5}
resources:
  photos:
    type: Acme::Bucket
    properties: {api: {get_param: api}, region: {get_param: region}, gigabytes: {get_param: gigabytes}}
outputs:
  name: {value: {get_attr: [photos, name]}}
  password: {value: {get_attr: [photos, password]}}
