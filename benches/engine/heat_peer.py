"""Time Heat's engine on request.

Each line of input is a template, as JSON. Each line of output is the time that Heat took to store
and create that stack, in nanoseconds.

Heat gets its best form: a warm process, a template that is already parsed and is not validated,
a database in memory, no sleeps, no log, and stand-ins for its message bus and identity service.
"""

import gc
import importlib
import json
import logging
import sys
import time
import warnings

# Heat has no type information, and need not be installed where this file is checked.
warnings.simplefilter("ignore")
config = importlib.import_module("oslo_config.cfg")
keystone = importlib.import_module("heat.engine.clients.os.keystone")
fake_keystone = importlib.import_module("heat.engine.clients.os.keystone.fake_keystoneclient")
messaging = importlib.import_module("heat.common.messaging")
resources = importlib.import_module("heat.engine.resources")
scheduler = importlib.import_module("heat.engine.scheduler")
utils = importlib.import_module("heat.tests.utils")


def create(line: str) -> int:
    """Create a stack in an empty database, and check that its output came through."""
    template = json.loads(line)
    utils.setup_dummy_db()
    gc.collect()
    start = time.perf_counter_ns()
    stack = utils.parse_stack(template)
    stack.create()
    elapsed = time.perf_counter_ns() - start

    assert stack.state == ("CREATE", "COMPLETE"), stack.status_reason
    assert len(stack.resources) == len(template["resources"])
    assert all(resource.state == stack.state for resource in stack.resources.values())
    stack._update_all_resource_data(for_resources=False, for_outputs=True)
    assert stack.outputs["last"].get_value() == "text"
    return elapsed


def main() -> None:
    """Answer requests until the input ends."""
    logging.disable(logging.CRITICAL)
    vars(scheduler)["ENABLE_SLEEP"] = False
    keystone.KeystoneClientPlugin._create = lambda _: fake_keystone.FakeKeystoneClient()
    config.CONF.set_override("deferred_auth_method", "password")
    messaging.setup("fake://", optional=True)
    resources.initialise()
    for line in sys.stdin:
        print(create(line), flush=True)


if __name__ == "__main__":
    main()
