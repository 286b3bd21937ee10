"""Passes a named tuple from one kernel to another by its address.

numba would pass every field of every array in it, some hundred numbers, and copy them all at each use.
"""

from typing import Any

from numba import extending, types
from numba.core import cgutils
from numba.core.datamodel.models import PrimitiveModel
from numba.core.registry import cpu_target
from numba.core.typeconv.castgraph import Conversion
from numba.core.typing.templates import AttributeTemplate

_numba: Any = extending
_utilities: Any = cgutils
_target: Any = cpu_target


class _Reference(types.Type):
    def __init__(self, record: Any) -> None:
        self.record = record
        super().__init__(f"&{record}")

    @property
    def mangling_args(self) -> Any:
        return self.record.instance_class.__name__, ()

    def can_convert_from(self, typing: Any, other: Any) -> Any:
        return Conversion.safe if other == self.record else None


def by_reference(kind: Any) -> Any:
    """The type that a kernel's argument is compiled for."""
    return _Reference(kind) if isinstance(kind, types.BaseNamedTuple) else kind


@_numba.register_model(_Reference)
class _Model(PrimitiveModel):
    def __init__(self, manager: Any, kind: _Reference) -> None:
        address = manager.lookup(kind.record).get_value_type().as_pointer()
        super().__init__(manager, kind, address)  # type: ignore[no-untyped-call]

    def from_argument(self, builder: Any, value: Any) -> Any:
        # No store to an array can change the tuple, so its fields may be read once, ahead of a loop.
        value.add_attribute("noalias")
        value.attributes.dereferenceable = _target.target_context.get_abi_sizeof(self.be_type.pointee)
        return value


def _refer(context: Any, builder: Any, record: Any, reference: Any, value: Any) -> Any:
    return _utilities.alloca_once_value(builder, value)


@_numba.infer_getattr
class _Fields(AttributeTemplate):
    key = _Reference

    def resolve(self, reference: _Reference, name: str) -> Any:
        record = reference.record
        return record[record.fields.index(name)] if name in record.fields else None


def _field(context: Any, builder: Any, reference: _Reference, address: Any, name: str) -> Any:
    place = reference.record.fields.index(name)
    value = builder.load(_utilities.gep_inbounds(builder, address, 0, place))
    if context.enable_nrt:
        context.nrt.incref(builder, reference.record[place], value)
    return value


_numba.lower_cast(types.BaseNamedTuple, _Reference)(_refer)
_numba.lower_getattr_generic(_Reference)(_field)
