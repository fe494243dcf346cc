"""The groups of variables that mean field keeps joint."""

import math
from collections.abc import Iterable

import numpy as np

from bridge.core.arrays import Floats, Ints, concatenated, starts_of
from bridge.core.errors import OptionError
from bridge.core.limits import Limits
from bridge.core.names import Names
from bridge.engines.builtin.kernels.coordinate_ascent import Groups
from bridge.engines.builtin.kernels.factors import Factors, pack, unpack


def checked_groups(names: Names, groups: object) -> list[list[int]]:
    """The positions of the variables in each of a user's groups."""

    def listed(value: object) -> list[object]:
        if isinstance(value, str) or not isinstance(value, Iterable):
            raise OptionError("Give `groups` as a list of lists of variables, such as [['a', 'b'], ['c', 'd']].")
        return list(value)

    positions = sorted(sorted(names.position(name) for name in listed(group)) for group in listed(groups))
    members = np.array([v for group in positions for v in group], dtype=np.int64)
    counts = np.bincount(members, minlength=1)
    if counts.max() > 1:
        raise OptionError(f"`groups` names {names[int(counts.argmax())]!r} twice. Groups may not overlap.")
    return positions


def singletons(factors: Factors) -> Groups:
    """Each variable in a group of its own."""
    each, starts = np.arange(len(factors.sizes) + 1), factors.state_starts
    states = np.arange(starts[-1]) - np.repeat(starts[:-1], factors.sizes)
    return Groups(factors, each[:-1], each, each[:-1], starts, starts, states)


def grouped(factors: Factors, groups: list[list[int]], limits: Limits) -> Groups:
    """The given groups, then each other variable alone."""
    sizes = factors.sizes.tolist()
    groups = [free for group in groups if len(free := [v for v in group if sizes[v] > 1]) > 1]
    if not groups:
        return singletons(factors)
    groups += [[v] for v in sorted(set(range(len(sizes))).difference(*groups))]
    owner = {v: g for g, group in enumerate(groups) for v in group}
    parts, merged = _merged(factors, owner)
    owners = np.array([owner[part[0]] for part in parts])
    counts = [math.prod(float(sizes[v]) for v in group) for group in groups]
    needed = 40 * (sum(counts[g] for g in owners) + 6 * sum(counts))  # the maps, and the copies that `spread` makes
    what = f"These groups, the largest of which has {max(counts):.3g} joint states,"
    limits.require_memory(needed, what, "Use smaller groups.")
    maps = [_part_states(part, groups[g], sizes) for part, g in zip(parts, owners, strict=True)]
    return Groups(
        merged,
        owners,
        starts_of(np.bincount(owners)),
        np.argsort(owners, kind="stable"),
        starts_of(counts),
        starts_of([len(states) for states in maps]),
        np.concatenate(maps),
    )


def spread(groups: Groups, marginals: Floats) -> tuple[Floats, Floats]:
    """The groups' tables and the parts' marginals, where the variables are independent with these flat marginals."""
    factors, lengths = groups.factors, np.diff(groups.map_starts)
    states = groups.maps + np.repeat(factors.state_starts[:-1], lengths)
    joint_states = np.arange(len(states)) + np.repeat(
        groups.joint_starts[groups.owners] - groups.map_starts[:-1], lengths
    )
    alone = states < len(marginals)
    joint = np.ones(groups.joint_starts[-1])
    np.multiply.at(joint, joint_states[alone], marginals[states[alone]])
    return joint, np.bincount(states, joint[joint_states], minlength=factors.state_starts[-1]).astype(np.float64)


def _merged(factors: Factors, owner: dict[int, int]) -> tuple[list[tuple[int, ...]], Factors]:
    """The parts, and the factors with one axis for each part of their scopes."""
    numbers: dict[tuple[int, ...], int] = {(v,): v for v in range(len(factors.sizes))}
    scopes, tables = [], []
    for scope, table in unpack(factors):
        shared: dict[int, list[int]] = {}
        for v in sorted(scope):
            shared.setdefault(owner[v], []).append(v)
        scopes.append([numbers.setdefault(tuple(part), len(numbers)) for part in shared.values()])
        tables.append(table.transpose([scope.index(v) for part in shared.values() for v in part]))
    sizes = [math.prod(factors.sizes[v] for v in part) for part in numbers]
    return list(numbers), pack(sizes, scopes, concatenated(tables), factors.log_constant)


def _part_states(part: tuple[int, ...], group: list[int], sizes: list[int]) -> Ints:
    """The state of a part in each joint state of its group."""
    shape = [sizes[v] if v in part else 1 for v in group]
    return np.broadcast_to(np.arange(math.prod(shape)).reshape(shape), [sizes[v] for v in group]).ravel()
