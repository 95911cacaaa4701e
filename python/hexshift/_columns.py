"""From one of the caller's columns to a native one, without importing a library that is unused."""

import sys
from collections.abc import Iterable
from typing import Any, Literal

from . import _native
from ._capsules import Column
from .errors import InputError

Reading = Literal["lat", "lon", "whole", "text"]

_NUMBER_FORMATS = {"f4": "f", "f8": "g"} | {
    f"{kind}{1 << power}": letter
    for kind, letters in [("i", "csil"), ("u", "CSIL")]
    for power, letter in enumerate(letters)
}
_TIME_FORMATS = {("s", 1): "tss:", ("ms", 1): "tsm:", ("us", 1): "tsu:", ("ns", 1): "tsn:"}


def is_a(value: object, module: str, *classes: str) -> bool:
    """Nothing can be of a library's class unless the caller has imported that library."""
    library = sys.modules.get(module)
    return any(isinstance(value, getattr(library, name, ())) for name in classes)


def native_column(values: Any, reading: Reading) -> Column:
    """`reading` says how to take Python objects. Typed values keep their own type and memory."""
    if is_a(values, "numpy", "ndarray"):
        return _from_numpy(values, reading)
    if is_a(values, "pandas", "Series", "Index"):
        return _from_pandas(values, reading)
    if hasattr(values, "__arrow_c_array__"):
        return _native.column_from_array(*values.__arrow_c_array__())
    if hasattr(values, "__arrow_c_stream__"):
        return _native.column_from_stream(values.__arrow_c_stream__())
    if isinstance(values, str | bytes) or not isinstance(values, Iterable):
        raise TypeError(f"a column is a list, an array or a Series, not {type(values).__name__}")
    return _native.column_from_objects(values if type(values) is list else list(values), reading)


def _from_numpy(array: Any, reading: Reading) -> Column:
    import numpy

    if array.ndim != 1:
        raise InputError(f"a column has one dimension, but this array has the shape {array.shape}")
    dtype = array.dtype.newbyteorder("=") if array.dtype.kind in "iufM" else array.dtype
    if dtype.kind == "M":
        if numpy.datetime_data(dtype) not in _TIME_FORMATS:
            dtype = numpy.dtype("datetime64[us]")
        arrow_format = _TIME_FORMATS[numpy.datetime_data(dtype)]
    elif (arrow_format := _NUMBER_FORMATS.get(f"{dtype.kind}{dtype.itemsize}", "")) == "":
        return _native.column_from_objects(array.tolist(), reading)
    mask: Any = getattr(array, "mask", None)
    valid = numpy.packbits(~mask, bitorder="little") if numpy.ndim(mask) else None
    plain = numpy.require(array, dtype, ["C", "A", "E"])
    return _native.column_from_buffer(plain.view("u1"), arrow_format, valid)


def _from_pandas(series: Any, reading: Reading) -> Column:
    # For times with a zone, `values` is the instants in UTC.
    values = series.values if is_a(series.dtype, "pandas", "DatetimeTZDtype") else series.array
    if is_a(series.dtype, "numpy", "dtype") and series.dtype.kind != "O":
        values = series.to_numpy()
    if is_a(values, "numpy", "ndarray"):
        return _from_numpy(values, reading)
    if sys.modules.get("pyarrow") and (
        hasattr(values, "__arrow_array__") or is_a(values, "pandas", "Categorical")
    ):
        return native_column(sys.modules["pyarrow"].array(values), reading)
    return _from_numpy(series.to_numpy(dtype=object, na_value=None), reading)
