"""The parts that a recipe is made of, and how they are written into stored files."""

from __future__ import annotations

from dataclasses import dataclass, fields
from typing import Any, ClassVar, Self, get_type_hints

_BY_KIND: dict[str, type[Component]] = {}


@dataclass(frozen=True)
class Component:
    """A front end, a speech selector or a back end.

    Its fields are its parameters. A subclass that can be stored gives itself a name that no later
    release may change, as in ``class Mfcc(FrontEnd, kind="mfcc")``.
    """

    kind: ClassVar[str]

    def __init_subclass__(cls, kind: str | None = None) -> None:
        if kind is not None:
            cls.kind, _BY_KIND[kind] = kind, cls

    def to_dict(self) -> dict[str, Any]:
        """The kind and the parameters, as plain values for JSON."""
        values = {one.name: getattr(self, one.name) for one in fields(self) if one.compare}
        return {"kind": self.kind} | values

    @classmethod
    def from_dict(cls, values: dict[str, Any]) -> Self:
        """The inverse of ``to_dict``, after JSON has turned named tuples into lists."""
        own: Any = _BY_KIND[values["kind"]]
        types = get_type_hints(own)
        parameters = {name: value for name, value in values.items() if name != "kind"}
        return own(**{k: types[k](*v) if isinstance(v, list) else v for k, v in parameters.items()})
