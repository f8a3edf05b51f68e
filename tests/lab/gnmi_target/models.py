"""Where each kind of switch keeps the facts of a port. A path is a tuple of (name, key, value).

The namespaces have no queues and send no pauses, so those leaves hold fixed numbers."""

import functools

QUEUE_DROPS, PAUSE_FRAMES, PAUSE_MICROSECONDS, MENDED_SYMBOLS = 11, 12, 1_500_000, 13
# From the deviations of Cumulus Linux 5.16 and 5.18, in NVIDIA/networking-yang.
UNSUPPORTED = {
    "cumulus": ("interfaces/interface/subinterfaces", "interfaces/interface/ethernet/phy")
}


@functools.cache
def path(text):
    steps = (step.replace("=", "[").rstrip("]").split("[") + ["", ""] for step in text.split("/"))
    return tuple(tuple(step[:3]) for step in steps)


def under(root, leaves):
    return {path(f"{root}/{name}"): value for name, value in leaves.items()}


def common_leaves(port):
    counters = port.counters
    interface = f"interfaces/interface[name={port.name}]"
    traffic = {n.replace("_", "-"): v for n, v in counters.items() if n.startswith(("in_", "out_"))}
    leaves = under(f"{interface}/state/counters", traffic) | under(
        interface,
        {
            "state/counters/carrier-transitions": counters["transitions"],
            "state/oper-status": "UP" if port.is_up else "DOWN",
        },
    )
    return leaves | under(
        f"lldp/interfaces/interface[name={port.name}]/neighbors/neighbor[id=1]/state",
        dict(zip(["system-name", "port-id", "chassis-id"], port.neighbor)),
    )


def address_leaves(port):
    leaves = {}
    for address, length in port.addresses:
        leaves |= under(
            f"interfaces/interface[name={port.name}]/subinterfaces/subinterface[index=0]"
            f"/ipv{6 if ':' in address else 4}/addresses/address[ip={address}]/state",
            {"ip": address, "prefix-length": length},
        )
    return leaves


def openconfig(port):
    counters = port.counters
    return (
        common_leaves(port)
        | address_leaves(port)
        | under(
            f"interfaces/interface[name={port.name}]",
            {
                "ethernet/state/port-speed": f"openconfig-if-ethernet:{port.speed}",
                "state/counters/in-fcs-errors": counters["crc"],
                "ethernet/state/counters/in-crc-errors": counters["crc"],
                "ethernet/state/counters/in-symbol-error": counters["symbol"],
                "ethernet/state/counters/fec-uncorrectable-blocks": counters["fec_uncorrectable"],
                "ethernet/state/counters/in-mac-pause-frames": PAUSE_FRAMES,
            },
        )
        | under(
            f"qos/interfaces/interface[interface-id={port.name}]/output/queues/queue[name=3]/state",
            {"transmit-octets": counters["out_octets"], "dropped-pkts": QUEUE_DROPS},
        )
    )


def cumulus(port):
    counters = port.counters
    return (
        common_leaves(port)
        | under(
            f"interfaces/interface[name={port.name}]",
            {
                "ethernet/state/port-speed": "SPEED_800GB",  # the highest that it offers
                "ethernet/state/negotiated-port-speed": port.speed,
                "ethernet/state/counters/in-crc-errors": counters["crc"],
                "ethernet/state/counters/in-fcs-errors": counters["crc"],
                "ethernet/state/counters/in-symbol-error": counters["symbol"],
                "phy/state/symbol-errors": counters["symbol"],
                "phy/fec/state/rs-fec-uncorrectable-blocks": counters["fec_uncorrectable"],
            },
        )
        | under(
            f"qos/interfaces/interface[interface-id={port.name}]",
            {
                "output/queues/queue[name=3]/state/transmit-octets": counters["out_octets"],
                "output/queues/queue[name=3]/state/no-buffer-uc-dropped-pkts": QUEUE_DROPS,
                "switch-priority[priority=3]/state/counters/in-pause-pkts": PAUSE_FRAMES,
                "switch-priority[priority=3]/state/in-pause-duration": PAUSE_MICROSECONDS,
            },
        )
    )


# Of those that orchagent polls, in portsorch.cpp of sonic-swss.
SONIC_COUNTERS = {
    "IF_IN_OCTETS": "in_octets",
    "IF_OUT_OCTETS": "out_octets",
    "IF_IN_UCAST_PKTS": "in_pkts",
    "IF_OUT_UCAST_PKTS": "out_pkts",
    "IF_IN_DISCARDS": "in_discards",
    "IF_OUT_DISCARDS": "out_discards",
    "IF_IN_ERRORS": "in_errors",
    "IF_OUT_ERRORS": "out_errors",
    "DOT3_STATS_FCS_ERRORS": "crc",
    "DOT3_STATS_SYMBOL_ERRORS": "symbol",
    "IF_IN_FEC_NOT_CORRECTABLE_FRAMES": "fec_uncorrectable",
}


def sonic_counters(port):
    counters = {sai: port.counters[ours] for sai, ours in SONIC_COUNTERS.items()}
    counters |= {"PFC_3_RX_PKTS": PAUSE_FRAMES, "IF_IN_FEC_SYMBOL_ERRORS": MENDED_SYMBOLS}
    return {port.alias: {f"SAI_PORT_STAT_{name}": count for name, count in counters.items()}}


def sonic_queues(port):
    return {
        f"{port.alias}:3": {
            "SAI_QUEUE_STAT_BYTES": port.counters["out_octets"],
            "SAI_QUEUE_STAT_DROPPED_PACKETS": QUEUE_DROPS,
        },
        f"{port.alias}:3:periodic": {"SAI_QUEUE_STAT_SHARED_WATERMARK_BYTES": 192},
    }


def sonic_ports(port):
    megabits = int(port.speed[len("SPEED_") : -2]) * (1000 if port.speed.endswith("GB") else 1)
    status = "up" if port.is_up else "down"
    return {
        port.name: {"alias": port.alias, "oper_status": status, "speed": megabits},
        "PortInitDone": {"lanes": 0},
    }


def sonic_neighbors(port):
    row = dict(zip(["lldp_rem_sys_name", "lldp_rem_port_id", "lldp_rem_chassis_id"], port.neighbor))
    return {port.name: row} if row else {}


def sonic_addresses(port):
    return {
        f"{port.name}:{address}/{length}": {"family": "IPv6" if ":" in address else "IPv4"}
        for address, length in port.addresses
    }


# What gives a port's rows, by target and path. The wildcards answer by alias, as v2rEthPortStats
# and v2rEthPortQueStats do in sonic-gnmi's virtual_db.go.
SONIC_TABLES = {
    ("COUNTERS_DB", "COUNTERS/Ethernet*"): sonic_counters,
    ("COUNTERS_DB", "COUNTERS/Ethernet*/Queues"): sonic_queues,
    ("APPL_DB", "PORT_TABLE"): sonic_ports,
    ("APPL_DB", "LLDP_ENTRY_TABLE"): sonic_neighbors,
    ("APPL_DB", "INTF_TABLE"): sonic_addresses,
}
