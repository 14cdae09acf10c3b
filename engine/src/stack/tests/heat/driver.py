"""Creates stacks with the real Heat, and prints the output `it` of each.

Standard input is a JSON list of templates. Standard output is a list with
{"value": ...} or {"error": ...} for each.
"""

import importlib
import json
import logging
import sys
from unittest import mock

# Imported by name, so that checking this file's types needs no Heat.
resources = importlib.import_module("heat.engine.resources")
template_format = importlib.import_module("heat.common.template_format")
utils = importlib.import_module("heat.tests.utils")


def answer(text: str) -> dict[str, object]:
    try:
        stack = utils.parse_stack(template_format.parse(text), stack_name="demo")
        try:
            stack.validate()
            stack.create()
            stack._update_all_resource_data(for_resources=False, for_outputs=True)
            return {"value": stack.outputs["it"].get_value()}
        finally:
            # The next stack takes the same name.
            utils.db_api.stack_delete(stack.context, stack.id)
    except Exception as error:  # noqa: BLE001 (Heat refuses with errors of many classes)
        return {"error": repr(error)}


def main() -> None:
    logging.disable(logging.CRITICAL)
    templates: list[str] = json.load(sys.stdin)
    resources.initialise()
    utils.setup_dummy_db()
    # There is no Keystone to ask for a trust, and no message bus to notify.
    utils.cfg.CONF.set_override("deferred_auth_method", "password")
    with (
        mock.patch("heat.engine.notification.notify"),
        mock.patch("heat.engine.scheduler.ENABLE_SLEEP", False),
        mock.patch("socket.getaddrinfo", side_effect=OSError("no network")),
    ):
        json.dump([answer(text) for text in templates], sys.stdout)


if __name__ == "__main__":
    main()
