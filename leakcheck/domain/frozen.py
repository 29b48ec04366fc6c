"""Frozen values. The type checker keeps them so: checks at run time would cost a tenth of the analysis."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, dataclass_transform


@dataclass_transform(frozen_default=True, eq_default=False, field_specifiers=(field,))
def frozen[Kind](of: type[Kind]) -> type[Kind]:
    return dataclass(eq=False, repr=False, match_args=False)(of)


@dataclass_transform(frozen_default=True, eq_default=False, kw_only_default=True, field_specifiers=(field,))
def frozen_by_keywords[Kind](of: type[Kind]) -> type[Kind]:
    return dataclass(eq=False, repr=False, match_args=False, kw_only=True)(of)


if TYPE_CHECKING:
    from dataclasses import replace as replace
else:

    def replace(value, /, **changes):
        """As `dataclasses.replace`, without calling `__init__`."""
        copy = object.__new__(type(value))
        copy.__dict__ = value.__dict__ | changes
        return copy
