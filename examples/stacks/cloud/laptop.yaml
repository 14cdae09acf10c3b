# Runs a template for OpenStack on this machine:  stepclock up -e laptop.yaml
#
# A server's user_data then runs here, with your rights. Read it first.
resource_registry:
  OS::Nova::Server: server.yaml
  "*": OS::Heat::None
