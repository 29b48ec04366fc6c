"""Find, repair and measure data leakage in machine-learning code."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from leakcheck.api import audit_file as audit_file
    from leakcheck.api import check as check
    from leakcheck.api import check_source as check_source
    from leakcheck.errors import LeakcheckError as LeakcheckError
    from leakcheck.jupyter import load_ipython_extension as load_ipython_extension
    from leakcheck.jupyter import unload_ipython_extension as unload_ipython_extension
    from leakcheck.lint.finding import Finding as Finding
    from leakcheck.lint.finding import Report as Report

__version__ = "0.3.2"

# In a checkout, `rules/` lies beside this package and not inside it.
if not os.path.isdir(os.path.join(__path__[0], "rules")):
    __path__.append(os.path.dirname(__path__[0]))

_HOMES = {
    "audit_file": "api",
    "check": "api",
    "check_source": "api",
    "LeakcheckError": "errors",
    "load_ipython_extension": "jupyter",
    "unload_ipython_extension": "jupyter",
    "Finding": "lint.finding",
    "Report": "lint.finding",
}


def __getattr__(name: str) -> Any:
    """Import on first use, so that the command starts fast."""
    if name not in _HOMES:
        raise AttributeError(f"module 'leakcheck' has no attribute {name!r}")
    return getattr(import_module(f"leakcheck.{_HOMES[name]}"), name)
