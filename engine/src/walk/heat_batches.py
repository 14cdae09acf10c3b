"""Asks Heat's resource group which members each batch changes and removes.

It reads a JSON list of [members before, members after, batch size, fewest in service]. The group's
own methods choose the batches and build their templates. Only its database is left out.
"""

import json
import sys
from unittest import mock

from heat.common import grouputils  # type: ignore[import-untyped]
from heat.engine import rsrc_defn  # type: ignore[import-untyped]
from heat.engine.resources.openstack.heat import resource_group  # type: ignore[import-untyped]
from heat.scaling import template  # type: ignore[import-untyped]


def definition(name: str, version: str) -> object:
    return rsrc_defn.ResourceDefinition(name, "OS::Heat::None", {"version": version})


def batches(before: int, count: int, size: int, in_service: int) -> list[list[list[int]]]:
    group = object.__new__(resource_group.ResourceGroup)
    group.get_size = lambda: count
    group._name_skiplist = set
    group.get_resource_def = lambda _include_all: "new"
    group.build_resource_definition = definition
    group._add_output_defns_to_template = lambda _template, _names: None

    members = {str(number): definition(str(number), "old") for number in range(before)}
    found = []
    for capacity, updates in group._get_batches(count, before, size, in_service):
        existing = sorted(members.items(), key=lambda member: int(member[0]))
        with (
            mock.patch.object(grouputils, "get_member_definitions", return_value=existing),
            mock.patch.object(template, "make_template", lambda made, version: dict(made)),
        ):
            after = group._assemble_for_rolling_update(capacity, updates)
        changed = [int(name) for name in after if after[name] != members.get(name)]
        removed = [int(name) for name in members if name not in after]
        found.append([sorted(changed), sorted(removed)])
        members = after
    return found


json.dump([batches(*case) for case in json.load(sys.stdin)], sys.stdout)
