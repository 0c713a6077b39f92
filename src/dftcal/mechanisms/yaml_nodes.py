"""YAML as a graph of nodes, each with its position in the text."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from dftcal.core.errors import InputError
from dftcal.mechanisms.sources import Edit, SourceFile

_MAX_DEPTH = 4
_ANCHOR = re.compile(r"[:-] +&\w")
_REACTION_SECTION = re.compile(r"(?m)^[\w-]*reactions:.*\n(?:(?:[ \t#-].*|\r)?(?:\n|\Z))*")


def _mask_reactions(source: SourceFile) -> str:
    """Return the text with spaces for its reactions, which take most of the time to parse."""
    text = _REACTION_SECTION.sub(
        lambda match: match[0] if _ANCHOR.search(match[0]) else re.sub(r"[^\r\n]", " ", match[0]),
        source.printable_text,
    )
    return text.replace("\t", " ").rstrip()


def parse_document(source: SourceFile) -> dict[str, Any]:
    """Return the node of each top-level key."""
    from ruamel.yaml import YAML, YAMLError

    try:
        sections = get_items(YAML(typ="safe", pure=True).compose(_mask_reactions(source)))
    except (YAMLError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        position = f"Line {mark.line + 1} of " if mark else ""
        cause = getattr(error, "problem", None) or "it cannot be parsed"
        raise InputError(f"{position}{source.path.name} is not valid YAML: {cause}.") from error
    if "extensions" in sections:
        raise InputError(
            f"{source.path.name} has extensions, which would run code. Audit a copy without."
        )
    return sections


def get_items(node: Any) -> dict[str, Any]:
    """Return the value node of each key of a mapping; nothing for any other node."""
    pairs = node.value if node and node.id == "mapping" else ()
    return {key.value: value for key, value in pairs if key.id == "scalar"}


def get_children(node: Any) -> list[Any]:
    """Return the nodes of a sequence; nothing for any other node."""
    return node.value if node and node.id == "sequence" else []


def get_text(node: Any) -> str:
    """Return the text of a scalar; an empty one for any other node."""
    return node.value if node and node.id == "scalar" else ""


def get_span(node: Any, source: SourceFile) -> tuple[int, int]:
    """Return the indices of a scalar's text, without its quotes, tag or anchor."""
    start = source.printable_text.rfind(node.value, node.start_mark.index, node.end_mark.index)
    if start < 0:
        raise InputError(
            f"Line {node.start_mark.line + 1}: Write the value on one line, unescaped."
        )
    return start, start + len(node.value)


def convert_node(node: Any, depth: int = 0) -> Any:
    """Return a node as dictionaries, lists, numbers and text."""
    if depth > _MAX_DEPTH:
        raise ValueError("it is nested too deeply")
    if node.id == "mapping":
        return {key: convert_node(value, depth + 1) for key, value in get_items(node).items()}
    if node.id == "sequence":
        return [convert_node(child, depth + 1) for child in node.value]
    with suppress(ValueError):
        return float(node.value)
    return {"true": True, "false": False}.get(node.value.lower(), node.value)


def _walk_nodes(roots: Sequence[Any]) -> Iterator[Any]:
    stack = list(roots)
    visited = set()
    while stack:
        if id(node := stack.pop()) not in visited:
            visited.add(id(node))
            yield node
            stack += [*get_children(node), *get_items(node).values()]


def expand_aliases(source: SourceFile, indices: Sequence[int]) -> SourceFile:
    """Replace each alias of a node that spans one of `indices` by a copy of that node."""
    from ruamel.yaml import YAML, AliasEvent

    nodes = [node for node in _walk_nodes(list(parse_document(source).values())) if node.anchor]
    nodes.sort(key=lambda node: node.start_mark.index)
    edits = []
    for event in YAML(typ="safe", pure=True).parse(_mask_reactions(source)):
        if isinstance(event, AliasEvent):
            start = event.start_mark.index
            earlier = [n for n in nodes if n.anchor == event.anchor and n.start_mark.index < start]
            for node in earlier[-1:]:
                span = range(node.start_mark.index, node.end_mark.index)
                is_species = "name" in get_items(node) or any(map(get_items, get_children(node)))
                if not is_species and any(index in span for index in indices):
                    edits.append(Edit(start, event.end_mark.index, _format_flow(node)))
    return source.apply_edits(edits)


def _format_flow(node: Any) -> str:
    if node.id == "mapping":
        pairs = (f"{_format_flow(key)}: {_format_flow(value)}" for key, value in node.value)
        return f"{{{', '.join(pairs)}}}"
    if node.id == "sequence":
        return f"[{', '.join(map(_format_flow, node.value))}]"
    is_plain = not node.style and re.fullmatch(r"[\w.+-]+", node.value)
    return node.value if is_plain else json.dumps(node.value)
