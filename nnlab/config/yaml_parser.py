"""YAML parsing into a tree of strings with locations.

Scalars stay strings, because the schema decides what is a number: in YAML 1.1, `1e-3` would be
text and `no` a Boolean.
"""

import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple, NoReturn

import yaml

from nnlab import limits
from nnlab.config.errors import ConfigError, ConfigIssue, SourceLocation
from nnlab.config.schema.base import Section
from nnlab.text import truncate_end

_STANDARD_TAGS = {
    f"tag:yaml.org,2002:{name}" for name in ("str", "int", "float", "bool", "null", "seq", "map")
}


class Node(NamedTuple):
    """A config value and its location. `value` is a string, a list of nodes or a dict of nodes."""

    value: Any
    location: SourceLocation
    is_quoted: bool = False

    @property
    def is_null(self) -> bool:
        return not self.is_quoted and self.value in ("", "~", "null", "Null", "NULL")


def parse_file(path: Path, issues: list[ConfigIssue]) -> Node:
    """Parse a config file. Duplicate keys are appended to `issues`; other errors are raised."""
    location = SourceLocation(str(path), path.parent.resolve())
    try:
        with path.open("rb") as file:
            content = file.read(limits.MAX_CONFIG_BYTES + 1)
    except OSError as error:
        message = f"cannot read this config: {error.strerror}. Give the path of a YAML file"
        _raise_error(location, message)
    if len(content) > limits.MAX_CONFIG_BYTES:
        _raise_error(location, f"a config may have at most {limits.MAX_CONFIG_BYTES:,} bytes")
    return _Parser(content, location, issues, has_line_numbers=True).parse_document()


def parse_override_value(text: str, location: SourceLocation, issues: list[ConfigIssue]) -> Node:
    """Parse the VALUE of `KEY=VALUE`. Only brackets and quotes start YAML, so paths are literal."""
    if not text.startswith(("[", "{", "'", '"')):
        return Node(text, location)
    return _Parser(os.fsencode(text), location, issues, has_line_numbers=False).parse_document()


def convert_to_node(value: Any, location: SourceLocation, depth: int = 0) -> Node:
    """Return the tree that parsing the YAML form of a Python value would give."""
    _check_depth(depth, location)
    if isinstance(value, Section):
        value = vars(value)
    elif hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, str | os.PathLike):
        return Node(str(os.fspath(value)), location, is_quoted=True)
    if isinstance(value, Mapping):
        entries = {
            str(name): convert_to_node(item, location, depth + 1) for name, item in value.items()
        }
        return Node(entries, location)
    if isinstance(value, Iterable):
        return Node([convert_to_node(item, location, depth + 1) for item in value], location)
    return Node("" if value is None else str(value), location)


def describe_duplicate(first_node: Node) -> str:
    """Return the error message for a key that repeats the key of `first_node`."""
    line = first_node.location.line
    return f"given twice (first on line {line}). Keep one" if line else "given twice. Keep one"


def _check_depth(depth: int, location: SourceLocation) -> None:
    if depth > limits.MAX_CONFIG_DEPTH:
        _raise_error(location, f"values are nested more than {limits.MAX_CONFIG_DEPTH} deep")


def _raise_error(location: SourceLocation, message: str) -> NoReturn:
    raise ConfigError([ConfigIssue(location, "", message)]) from None


class _Parser:
    """Builds nodes from PyYAML's events, so that limits apply before aliases are expanded."""

    def __init__(
        self,
        content: bytes,
        location: SourceLocation,
        issues: list[ConfigIssue],
        has_line_numbers: bool,
    ) -> None:
        self.content = content
        self.location = location
        self.issues = issues
        self.has_line_numbers = has_line_numbers
        loader = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
        self.events: Iterator[Any] = yaml.parse(content, loader)
        self.anchors: dict[str, Node] = {}
        self.value_count = 0

    def parse_document(self) -> Node:
        try:
            roots = [
                self._parse_node(next(self.events), depth=0)
                for event in self.events
                if isinstance(event, yaml.DocumentStartEvent)
            ]
        except yaml.MarkedYAMLError as error:
            self._raise_syntax_error(error)
        except yaml.YAMLError:
            _raise_error(self.location, "this is not YAML text. Save the config as UTF-8")
        roots = [root for root in roots if not root.is_null]
        if len(roots) > 1:
            message = "a second document starts here. Keep one experiment in a file"
            _raise_error(roots[1].location, message)
        return roots[0] if roots else Node({}, self.location)

    def _get_location(self, mark: Any) -> SourceLocation:
        return (
            self.location._replace(line=mark.line + 1) if self.has_line_numbers else self.location
        )

    def _raise_syntax_error(self, error: Any) -> NoReturn:
        mark = error.problem_mark
        location = self._get_location(mark)
        lines = self.content.splitlines()
        line = lines[mark.line] if mark.line < len(lines) else b""
        if line.lstrip(b" \0").startswith(b"\t"):
            _raise_error(location, "YAML cannot be indented with tabs. Use spaces")
        if line.startswith(b"```"):
            _raise_error(location, "``` is Markdown, not YAML. Remove the lines that have it")

        problem = error.problem
        if (offset := self.content.find("\N{NO-BREAK SPACE}".encode())) >= 0:
            line_number = self.content.count(b"\n", 0, offset) + 1
            problem += f" (line {line_number} has a no-break space, which is not YAML whitespace)"
        if error.context and self.has_line_numbers and error.context_mark.line != mark.line:
            problem += f" ({error.context} from line {error.context_mark.line + 1})"
        if "escape" in problem or "hexdecimal" in problem:  # libyaml's spelling
            hint = "Put a path with backslashes in single quotes"
        else:
            hint = "Check the indentation, brackets and quotes, and that a space follows each colon"
        _raise_error(location, f"not valid YAML: {problem}. {hint}")

    def _parse_node(self, event: Any, depth: int) -> Node:
        location = self._get_location(event.start_mark)
        if isinstance(event, yaml.AliasEvent):
            anchor = str(event.anchor)
            if anchor not in self.anchors:
                _raise_error(location, f"*{truncate_end(anchor)} names no earlier anchor")
            node = self.anchors[anchor]
            self._count_values(node.value, location, depth)
            return node
        self._count_values("", location, depth)
        if event.tag and event.tag not in _STANDARD_TAGS:
            _raise_error(location, f"the tag {truncate_end(event.tag)} is not supported. Remove it")
        if isinstance(event, yaml.ScalarEvent):
            node = Node(event.value, location, is_quoted=bool(event.style))
        elif isinstance(event, yaml.SequenceStartEvent):
            node = Node(list(self._iterate_children(depth)), location)
        else:
            node = Node(self._parse_mapping(self._iterate_children(depth)), location)
        if event.anchor:
            self.anchors[event.anchor] = node
        return node

    def _iterate_children(self, depth: int) -> Iterator[Node]:
        while not isinstance(event := next(self.events), yaml.CollectionEndEvent):
            yield self._parse_node(event, depth + 1)

    def _parse_mapping(self, children: Iterator[Node]) -> dict[str, Node]:
        """Pair alternating keys and values. Each value takes the location of its key."""
        entries: dict[str, Node] = {}
        merged_entries: dict[str, Node] = {}
        for key in children:
            value = next(children)
            if not isinstance(key.value, str):
                _raise_error(key.location, "a key must be a name, not a list or mapping")
            if key.value == "<<":
                mappings = value.value if isinstance(value.value, list) else [value]
                for mapping in reversed(mappings):  # An earlier mapping takes precedence.
                    if not isinstance(mapping.value, dict):
                        _raise_error(key.location, "<< must be followed by a mapping")
                    merged_entries |= mapping.value
            elif key.value in entries:
                message = describe_duplicate(entries[key.value])
                self.issues.append(ConfigIssue(key.location, key.value, message))
            else:
                entries[key.value] = value._replace(location=key.location)
        return merged_entries | entries

    def _count_values(self, value: Any, location: SourceLocation, depth: int) -> None:
        """Count `value` and its descendants against the limits on size and depth."""
        _check_depth(depth, location)
        self.value_count += 1
        if self.value_count > limits.MAX_CONFIG_VALUES:
            limit = limits.MAX_CONFIG_VALUES
            message = f"a config may hold at most {limit:,} values, with aliases expanded"
            _raise_error(location, message)
        if not isinstance(value, str):
            for item in value.values() if isinstance(value, dict) else value:
                self._count_values(item.value, location, depth + 1)
