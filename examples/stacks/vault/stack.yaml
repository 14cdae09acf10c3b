description: |
  A program that logs in to PostgreSQL with short leases from Vault, and never has a login fail.
  It needs psql, a PostgreSQL that PGHOST and the like name, and a Vault at VAULT_ADDR, such as
  `vault server -dev`.

    ./seed.sh postgres://ADMIN:PASSWORD@HOST/DATABASE
    stepclock up

resources:
  login:
    type: Local::File
    properties:
      path: login.env
      syntax: go
      template: |
        {{- with secret "database/creds/app" -}}
        PGUSER='{{ .Data.username }}'
        PGPASSWORD='{{ .Data.password }}'
        {{ end -}}

  app:
    type: Local::Service
    depends_on: login
    properties: {command: ./app.sh}
