resource_registry:
  Acme::Bucket: bucket.yaml
