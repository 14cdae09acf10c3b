"""Creates stacks with the real Heat, and prints the output `it` of each.

Standard input is JSON: {"files": {PATH: TEXT}, "templates": [TEXT]}. Standard output is a list with
{"value": ...} or {"error": ...} for each.
"""

import importlib
import json
import logging
import sys
from collections.abc import Callable
from typing import Protocol
from unittest import mock

# Imported by name, so that checking this file's types needs no Heat.
backend = importlib.import_module("oslo_service.backend")
backend.init_backend(backend.BackendType.THREADING)
resources = importlib.import_module("heat.engine.resources")
service = importlib.import_module("heat.engine.service")
template_format = importlib.import_module("heat.common.template_format")
utils = importlib.import_module("heat.tests.utils")


class Stack(Protocol):
    def persist_state_and_release_lock(self, engine: object) -> None: ...


class Threads:
    """Runs the work on a nested stack at once, where Heat's service would start a thread."""

    def start_with_lock(
        self,
        _context: object,
        stack: Stack,
        engine: object,
        work: Callable[..., object],
        *args: object,
        **keywords: object,
    ) -> mock.Mock:
        work(*args, **keywords)
        stack.persist_state_and_release_lock(engine)
        return mock.Mock()

    def __getattr__(self, _name: str) -> mock.Mock:
        return mock.Mock()


def call(
    _client: object, context: object, message: tuple[str, dict[str, object]], **_options: object
) -> object:
    """Calls the service directly, in place of a message bus."""
    engine = service.EngineService("host", "topic")
    engine.thread_group_mgr = Threads()
    method, arguments = message
    return getattr(engine, method)(context, **arguments)


def answer(text: str, files: dict[str, str]) -> dict[str, object]:
    try:
        stack = utils.parse_stack(template_format.parse(text), stack_name="demo", files=files)
        try:
            stack.validate()
            stack.create()
            if stack.status != stack.COMPLETE:
                return {"error": stack.status_reason}
            stack._update_all_resource_data(for_resources=False, for_outputs=True)
            return {"value": stack.outputs["it"].get_value()}
        finally:
            # The next stack takes the same name.
            utils.db_api.stack_delete(stack.context, stack.id)
    except Exception as error:  # noqa: BLE001 (Heat refuses with errors of many classes)
        return {"error": repr(error)}


def main() -> None:
    logging.disable(logging.CRITICAL)
    given = json.load(sys.stdin)
    resources.initialise()
    utils.setup_dummy_db()
    # There is no Keystone to ask for a trust, and no message bus to notify.
    utils.cfg.CONF.set_override("deferred_auth_method", "password")
    utils.cfg.CONF.set_override("convergence_engine", False)
    with (
        mock.patch("heat.rpc.client.EngineClient.__init__", return_value=None),
        mock.patch("heat.rpc.client.EngineClient.call", call),
        mock.patch("heat.engine.notification.notify"),
        mock.patch("heat.engine.scheduler.ENABLE_SLEEP", False),
        mock.patch("socket.getaddrinfo", side_effect=OSError("no network")),
    ):
        answers = [answer(text, given["files"]) for text in given["templates"]]
        json.dump(answers, sys.stdout)


if __name__ == "__main__":
    main()
