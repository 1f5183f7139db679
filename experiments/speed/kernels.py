"""The kernels that a compiled GPU program launches and the bytes that they move, from its HLO."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

_LAUNCH_SECONDS, _BYTES_A_SECOND = 2e-6, 3e12

_NO_KERNEL = {"after-all", "bitcast", "constant", "get-tuple-element", "opt-barrier", "parameter"}
_INSTRUCTION = re.compile(
    r" +(?:ROOT )?%(?P<name>\S+) = (?P<shape>.+?) (?P<opcode>[a-z-]+)\((?P<operands>[^)]*)\)"
)


class Cost(NamedTuple):
    kernels: int
    bytes: int

    @property
    def seconds(self) -> float:
        """An estimate for an H100, which leaves out arithmetic, caches and occupancy."""
        return self.kernels * _LAUNCH_SECONDS + self.bytes / _BYTES_A_SECOND


class Instruction(NamedTuple):
    opcode: str
    bytes: int
    """Of its result."""
    operands: list[str]
    text: str

    def attribute(self, name: str) -> str:
        """The computation that it names so."""
        return re.findall(rf"\b{name}=%([\w.-]+)", self.text)[0]


Computation = dict[str, Instruction]


def cost_of(hlo: str) -> Cost:
    """For the text of an optimised module. A loop's body counts once for each trip."""
    module: dict[str, Computation] = defaultdict(dict)
    for line in hlo.splitlines():
        if header := re.match(r"(ENTRY )?%(\S+) .*\{$", line):
            computation = module["entry" if header[1] else header[2]]
        elif found := _INSTRUCTION.match(line):
            operands = re.findall(r"%([\w.-]+)", found["operands"])
            computation[found["name"]] = Instruction(
                found["opcode"], _bytes_of(found["shape"]), operands, line
            )
    launches = list(_launches(module, "entry"))
    return Cost(len(launches), sum(launches))


def _bytes_of(shape: str) -> int:
    total = 0
    for element, lengths in re.findall(r"(\w+)\[([\d,]*)\]", shape):
        bits = re.search(r"\d+", element)
        total += math.prod(map(int, re.findall(r"\d+", lengths))) * (int(bits[0]) if bits else 8)
    return total // 8


def _launches(module: dict[str, Computation], name: str) -> Iterator[int]:
    """The bytes of each kernel."""
    for step in module[name].values():
        if step.opcode in _NO_KERNEL | {"tuple"} or step.opcode.endswith("-done"):
            continue
        trips = re.search(r'"known_trip_count":\{"n":"(\d+)"', step.text)
        if step.opcode == "while" and trips:
            yield from int(trips[1]) * list(_launches(module, step.attribute("body")))
        elif step.opcode in ("while", "conditional"):
            raise ValueError(f"The program asks its host how to go on: {step.text[:200]}")
        elif step.opcode == "call":
            yield from _launches(module, step.attribute("to_apply"))
        elif step.opcode.startswith("fusion"):
            yield _traffic(module[step.attribute("calls")])
        else:
            yield step.bytes + sum(module[name][operand].bytes for operand in step.operands)


def _traffic(fusion: Computation) -> int:
    """Its inputs and results, less what it slices away or leaves in place."""
    origin: dict[str, str] = {}
    read: dict[str, int] = defaultdict(int)
    untouched = 0
    for name, step in fusion.items():
        if step.opcode == "parameter":
            origin[name] = name
        elif step.opcode == "bitcast" and step.operands[0] in origin:
            origin[name] = origin[step.operands[0]]
            continue
        for place, operand in enumerate(step.operands):
            if place == 0 and step.opcode == "dynamic-update-slice":
                untouched += step.bytes - fusion[step.operands[1]].bytes
            elif operand in origin:
                sliced = place == 0 and step.opcode in ("slice", "dynamic-slice", "gather")
                read[origin[operand]] += step.bytes if sliced else fusion[operand].bytes
    written = step.bytes - untouched if untouched < step.bytes else step.bytes
    return written + sum(min(size, fusion[name].bytes) for name, size in read.items())
