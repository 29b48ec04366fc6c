"""From findings to text. Each format is a module with `render(report, style) -> str`."""

from collections.abc import Mapping
from importlib import import_module
from typing import NamedTuple

from leakcheck.lint.finding import Report
from leakcheck.lint.registry import Rule

FORMATS = ("full", "concise", "json", "github", "gitlab", "sarif", "junit", "html")


class Style(NamedTuple):
    colour: bool = False
    rules: Mapping[str, Rule] = {}
    contents: Mapping[str, bytes] = {}
    """Files that were read from standard input."""
    verbose: bool = False


def render(output_format: str, report: Report, style: Style) -> str:
    text: str = import_module(f"{__name__}.{output_format}").render(report, style)
    return text
