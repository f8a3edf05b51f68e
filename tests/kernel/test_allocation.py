"""No hook that can run under a run queue's lock may allocate.

Before Linux 6.1 an allocation there may wake kswapd, which needs the same lock, and the node hangs.
The verifier does not check this for tp_btf programs, and no kernel of the tests would show it, so
the built objects are read instead. A hook or a helper that is not listed here counts as unsafe.
"""

import collections
import fnmatch
import json
import struct

import pytest
from elftools.elf.elffile import ELFFile

from lab.system import BUILD, ROOT, run

pytestmark = pytest.mark.quick

# Sections of the hooks that never run under that lock.
MAY_ALLOCATE = """iter/* raw_tp uprobe tp_btf/sched_process_fork tp_btf/task_rename
    tp_btf/block_* tp_btf/fuse_* tp_btf/nfs_* tp_btf/rpc_* tp_btf/net_dev_* tp_btf/netif_*
    tp_btf/napi_gro_* tp_btf/tcp_* tp_btf/inet_sock_set_state tp_btf/sk_data_ready
    tp_btf/sock_recv_length tp_btf/skb_copy_datagram_iovec tp_btf/consume_skb
    tp_btf/kfree_skb tp_btf/io_uring_*""".split()

# Helpers, by their numbers in linux/bpf.h.
NEVER_ALLOCATE = {
    1: "map_lookup_elem",
    5: "ktime_get_ns",
    8: "get_smp_processor_id",
    112: "probe_read_user",
    113: "probe_read_kernel",
    115: "probe_read_kernel_str",
    118: "jiffies64",
    130: "ringbuf_output",
    134: "ringbuf_query",
    158: "get_current_task_btf",
    175: "task_pt_regs",
}
MAP_UPDATE, MAP_DELETE, TASK_STORAGE_GET = 2, 3, 156
NO_PREALLOC, TASK_STORAGE = 1, 29

CALL, CLASS_BITS, JUMP_CLASSES, STORE_CLASSES = 0x85, 7, (5, 6), (2, 3)
SET_CONSTANT = (0xB4, 0xB7)
INSTRUCTION_BYTES = 8
Instruction = collections.namedtuple("Instruction", "code destination source offset constant")


class BpfObject:
    def __init__(self, path):
        self.growing_maps = growing_maps(path)
        with open(path, "rb") as file:
            elf = ELFFile(file)
            self.sections = [(one.name, one.data()) for one in elf.iter_sections()]
            symbols = list(elf.get_section_by_name(".symtab").iter_symbols())
            self.references = {
                (table["sh_info"], entry["r_offset"]): symbols[entry["r_info_sym"]]
                for table in elf.iter_sections("SHT_REL")
                for entry in table.iter_relocations()
            }
        self.functions = {
            (one["st_shndx"], one["st_value"]): one
            for one in symbols
            if one["st_info"]["type"] == "STT_FUNC"
        }

    def programs(self):
        """Each entry point, by its name and its hook."""
        for (section, _), function in self.functions.items():
            if (hook := self.sections[section][0]) != ".text":
                yield function, hook

    def instructions(self, function):
        start = function["st_value"]
        code = self.sections[function["st_shndx"]][1][start : start + function["st_size"]]
        return [
            Instruction(operation, registers & 15, registers >> 4, offset, constant)
            for operation, registers, offset, constant in struct.iter_unpack("<BBhi", code)
        ]

    def allocations(self, program):
        """How the program, with all that it calls, could allocate."""
        found, maps, changes_a_map = set(), set(), False
        reached = [program]
        for function in reached:
            body = self.instructions(function)
            for index, one in enumerate(body):
                place = (function["st_shndx"], function["st_value"] + index * INSTRUCTION_BYTES)
                symbol = self.references.get(place)
                if one.code != CALL:
                    maps |= {symbol.name} if symbol else set()
                elif one.source:
                    section, base = (symbol["st_shndx"], symbol["st_value"]) if symbol else place
                    start = base + (one.constant + 1) * INSTRUCTION_BYTES
                    if (callee := self.functions.get((section, start))) is None:
                        found.add(f"calls the kernel's {symbol.name}")
                    elif callee not in reached:
                        reached.append(callee)
                elif one.constant in (MAP_UPDATE, MAP_DELETE):
                    changes_a_map = True
                elif one.constant == TASK_STORAGE_GET:
                    found |= set() if flags_are_zero(body, index) else {"may create task storage"}
                elif one.constant not in NEVER_ALLOCATE:
                    found.add(f"calls helper {one.constant}")
        # Which map a call is given is not followed: any that the program names will do.
        if changes_a_map:
            found |= {f"may add to {name}" for name in maps & self.growing_maps}
        return found


def growing_maps(path):
    """The names of the maps that allocate when a program adds an entry."""
    dump = json.loads(run("bpftool", "--json", "btf", "dump", "file", path))["types"]
    types = {one["id"]: one for one in dump}

    def number(definition, field):
        """__uint() spells a number as a pointer to an array of that length."""
        pointers = [types[m["type_id"]] for m in definition["members"] if m["name"] == field]
        return types[pointers[0]["type_id"]]["nr_elems"] if pointers else 0

    maps = [types[v["type_id"]] for one in dump if one["name"] == ".maps" for v in one["vars"]]
    return {
        one["name"]
        for one in maps
        if number(types[one["type_id"]], "map_flags") & NO_PREALLOC
        and number(types[one["type_id"]], "type") != TASK_STORAGE
    }


def flags_are_zero(body, call):
    """Whether the call's fourth argument is set to 0 on the only way that leads to it."""
    jumps = [i for i, one in enumerate(body) if one.code & CLASS_BITS in JUMP_CLASSES]
    targets = {i + 1 + body[i].offset for i in jumps}
    for index in reversed(range(call)):
        one = body[index]
        if index + 1 in targets:
            return False
        if one.destination == 4 and one.code & CLASS_BITS not in STORE_CLASSES:
            return one.code in SET_CONSTANT and one.constant == 0
    return False


def unsafe_programs(path):
    """Maps each program that must not allocate to the ways in which it could."""
    built = BpfObject(path)
    return {
        function.name: built.allocations(function)
        for function, hook in built.programs()
        if not any(fnmatch.fnmatch(hook, pattern) for pattern in MAY_ALLOCATE)
    }


def test_no_hook_under_a_run_queues_lock_can_allocate():
    checked = {}
    for source in (ROOT / "bpf").glob("*.bpf.c"):
        checked |= unsafe_programs(BUILD / "bpf" / source.name.replace(".bpf.c", ".o"))
    assert {"on_switch", "on_waking", "on_switch_with_stacks"} <= checked.keys()
    assert {name: ways for name, ways in checked.items() if ways} == {}


PLANTED = """
#include "sched/thread.h"
HASH_MAP(growing, __u32, __u32, 1);
PREALLOCATED_HASH_MAP(fixed, __u32, __u32, 1);
extern void bpf_rcu_read_lock(void) __ksym;
static __noinline long inner(__u32 key) { return %s; }
__noinline int outer(__u32 key) { return inner(key); }
SEC("tp_btf/sched_migrate_task") int hook(__u32* key) { return outer(*key); }
"""


@pytest.mark.parametrize(
    "expression, ways",
    [
        ("bpf_map_update_elem(&fixed, &key, &key, 0)", set()),
        ("bpf_map_update_elem(&growing, &key, &key, 0)", {"may add to growing"}),
        ("!new_thread(bpf_get_current_task_btf(), key)", {"may create task storage"}),
        ("bpf_send_signal(key)", {"calls helper 109"}),
        ("bpf_rcu_read_lock(), key", {"calls the kernel's bpf_rcu_read_lock"}),
    ],
)
def test_a_planted_allocation_is_found(tmp_path, expression, ways):
    folders = [f"-I{ROOT / name}" for name in ["bpf", "include", "vmlinux"]]
    compiler = "clang-16 -target bpf -mcpu=v3 -O2 -g -D__TARGET_ARCH_x86 -x c -c - -o".split()
    run(*compiler, tmp_path / "planted.o", *folders, input=PLANTED % expression, stdin=None)
    assert unsafe_programs(tmp_path / "planted.o") == {"hook": ways}
