"""Applies the asset declarations to one study: which assets it has, their partitions, and what each one reads."""

import importlib
import pkgutil
from dataclasses import dataclass, replace
from functools import cache
from typing import NamedTuple

from tokenstudy.orchestration import assets
from tokenstudy.orchestration.assets.declaration import EVERY_CHECKED_ASSET, EVERY_OTHER_ASSET, Declaration, Need
from tokenstudy.orchestration.assets.partitions import Key
from tokenstudy.study.model import Study


class Node(NamedTuple):
    """One partition of one asset."""

    asset: str
    key: Key

    def __str__(self) -> str:
        return f"{self.asset} {self.key.name}".strip()


@dataclass(frozen=True)
class WiredAsset:
    declaration: Declaration
    keys: dict[str, Key]  # by partition name; an asset without partitions has the one name ""
    needs: list[Need]

    @property
    def partitioned(self) -> bool:
        return self.declaration.partitions is not None

    @property
    def nodes(self) -> list[Node]:
        return [Node(self.declaration.name, key) for key in self.keys.values()]


@cache
def declarations() -> dict[str, Declaration]:
    modules = (
        importlib.import_module(f"{assets.__name__}.{file.name}") for file in pkgutil.iter_modules(assets.__path__)
    )
    return {
        found.name: found for module in modules for found in vars(module).values() if isinstance(found, Declaration)
    }


class Wiring:
    def __init__(self, study: Study) -> None:
        self.study = study
        self._parents: dict[Node, set[Node]] = {}
        keys = {name: self._keys(declaration) for name, declaration in declarations().items()}
        present = {name: declaration for name, declaration in declarations().items() if keys[name]}
        self.assets = {
            name: WiredAsset(declaration, keys[name], _needs(declaration, present))
            for name, declaration in present.items()
        }

    def _keys(self, declaration: Declaration) -> dict[str, Key]:
        if declaration.when and not declaration.when(self.study):
            return {}
        return {key.name: key for key in (declaration.partitions(self.study) if declaration.partitions else [Key()])}

    def declaration(self, node: Node) -> Declaration:
        return self.assets[node.asset].declaration

    def node(self, asset: str, partition: str = "") -> Node:
        return Node(asset, self.assets[asset].keys[partition])

    def reads(self, node: Node, need: Need) -> list[Node]:
        """The upstream partitions that `node` reads through `need`."""
        return [
            upstream
            for upstream in self.assets[need.asset].nodes
            if (need.where(self.study, node.key, upstream.key) if need.where else node.key.agrees_with(upstream.key))
        ]

    def parents(self, node: Node) -> set[Node]:
        if node not in self._parents:
            self._parents[node] = {
                parent for need in self.assets[node.asset].needs for parent in self.reads(node, need)
            }
        return self._parents[node]

    def upstream_assets(self, asset: WiredAsset) -> list[str]:
        """Needing every asset would bury the drawn graph in lines, so only those that imply the rest are drawn."""
        names = list(dict.fromkeys(need.asset for need in asset.needs))
        if all(need.asset != EVERY_OTHER_ASSET for need in asset.declaration.needs):
            return names
        implied = {further for parent in self.parents(asset.nodes[0]) for further in self.parents(parent)}
        return [name for name in names if not implied.issuperset(self.assets[name].nodes)]

    def with_ancestors(self, nodes: list[Node]) -> set[Node]:
        found, waiting = set(nodes), list(nodes)
        while waiting:
            parents = self.parents(waiting.pop())
            waiting.extend(parents - found)
            found |= parents
        return found


def _needs(declaration: Declaration, present: dict[str, Declaration]) -> list[Need]:
    needs: list[Need] = []
    for need in declaration.needs:
        if need.asset == EVERY_CHECKED_ASSET:
            names = [name for name, other in present.items() if other.checks]
        elif need.asset == EVERY_OTHER_ASSET:
            names = [name for name in present if not _builds_on(present[name], declaration.name, present)]
        else:
            names = [need.asset] if need.asset in present else []
        needs += [replace(need, asset=name) for name in names]
    return needs


def _builds_on(declaration: Declaration, name: str, present: dict[str, Declaration]) -> bool:
    return declaration.name == name or any(
        _builds_on(present[need.asset], name, present) for need in declaration.needs if need.asset in present
    )
