"""One sample of a subscription, in the encoding that was asked for."""

import collections
import json
import time

import gnmi_pb2 as gnmi  # compiled by lab.switches

from lab.gnmi_target import models

ROOTS = {"interfaces", "qos", "lldp"}


class UnknownPath(Exception):
    pass


def to_path(steps):
    return gnmi.Path(elem=[gnmi.PathElem(name=n, key={k: v} if k else {}) for n, k, v in steps])


def is_under(steps, elements):
    return len(steps) >= len(elements) and all(
        name == wanted and keys in ({}, {key: "*"}, {key: value})
        for (name, key, value), (wanted, keys) in zip(steps, elements)
    )


def subtree(leaves):
    """Lists are arrays whose entries hold their keys, and numbers are strings."""
    if () in leaves:
        return str(leaves[()])
    children, tree = collections.defaultdict(dict), {}
    for steps, value in leaves.items():
        children[steps[0]][steps[1:]] = value
    for (name, key, value), below in children.items():
        if key:
            tree.setdefault(name, []).append({key: value, **subtree(below)})
        else:
            tree[name] = subtree(below)
    return tree


def json_value(tree, encoding):
    field = "json_ietf_val" if encoding == gnmi.JSON_IETF else "json_val"
    return gnmi.TypedValue(**{field: json.dumps(tree).encode()})


def scalar(value):
    return gnmi.TypedValue(**{"uint_val" if isinstance(value, int) else "string_val": value})


def notification(**fields):
    return gnmi.SubscribeResponse(update=gnmi.Notification(timestamp=time.time_ns(), **fields))


class TreeSampler:
    """JSON comes as subtrees in one message, with deletes. PROTO comes as single leaves under a
    prefix, and what is gone just stops coming."""

    def __init__(self, request, model, unsupported):
        self.encoding, self.model, self.sent = request.encoding, model, set()
        self.wanted = [
            [
                (element.name, dict(element.key))
                for element in [*request.prefix.elem, *one.path.elem]
            ]
            for one in request.subscription
        ]
        if not all(elements and elements[0][0] in ROOTS for elements in self.wanted):
            raise UnknownPath
        paths = ["/".join(name for name, _ in elements) for elements in self.wanted]
        if any(path.startswith(unsupported) for path in paths):
            raise UnknownPath

    def sample(self, ports):
        nodes = collections.defaultdict(dict)
        for port in ports:
            for steps, value in self.model(port).items():
                for elements in self.wanted:
                    if is_under(steps, elements):
                        nodes[steps[: len(elements)]][steps[len(elements) :]] = value
        if self.encoding == gnmi.PROTO:
            return [
                notification(
                    prefix=to_path(node[:3]),
                    update=[
                        gnmi.Update(path=to_path(node[3:] + steps), val=scalar(value))
                        for steps, value in leaves.items()
                    ],
                )
                for node, leaves in nodes.items()
            ]
        gone, self.sent = self.sent - nodes.keys(), set(nodes)
        updates = [
            gnmi.Update(path=to_path(node), val=json_value(subtree(leaves), self.encoding))
            for node, leaves in nodes.items()
        ]
        return [notification(update=updates, delete=map(to_path, gone))] if updates or gone else []


class TableSampler:
    """SONiC sends a whole table as one value, under the path that was asked for. As in
    dbTableKeySubscribe of sonic-gnmi's db_client.go, a row that is deleted stays: empty in a real
    table, and with its last counts under a wildcard."""

    def __init__(self, request, first_aliases):
        self.prefix, self.first_aliases = request.prefix, first_aliases
        self.paths = {
            (request.prefix.target, "/".join(element.name for element in one.path.elem)): one.path
            for one in request.subscription
        }
        if not self.paths.keys() <= models.SONIC_TABLES.keys():
            raise UnknownPath
        self.sent = {table: {} for table in self.paths}

    def sample(self, ports):
        updates = []
        for table, path in self.paths.items():
            if table[0] == "COUNTERS_DB":
                known = [p for p in ports if p.alias == self.first_aliases.get(p.name)]
                rows = self.sent[table]
            else:
                known, rows = ports, dict.fromkeys(self.sent[table], {})
            self.sent[table] = rows | {
                key: {name: str(value) for name, value in row.items()}
                for port in known
                for key, row in models.SONIC_TABLES[table](port).items()
            }
            updates.append(gnmi.Update(path=path, val=json_value(self.sent[table], gnmi.JSON_IETF)))
        return [notification(prefix=self.prefix, update=updates)]


def sampler_for(profile, request, first_aliases):
    if profile == "sonic":
        return TableSampler(request, first_aliases)
    return TreeSampler(request, getattr(models, profile), models.UNSUPPORTED.get(profile, ()))
